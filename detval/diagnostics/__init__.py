"""Evidence of misread inputs, and warnings."""

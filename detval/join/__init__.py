"""Ground truth + detections -> one dataset."""

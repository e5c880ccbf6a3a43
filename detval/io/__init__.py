"""Files and objects -> checked columns."""

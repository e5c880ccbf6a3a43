"""What is compared: a module for each iou_type."""

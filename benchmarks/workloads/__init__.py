"""Seeded, synthetic COCO files shaped like a detector's output."""

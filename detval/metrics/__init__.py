"""The classic metrics on plain arrays. An undefined number is NaN."""

from detval.metrics.counts import Confusion, ConfusionMatrix, confusion, confusion_matrix
from detval.metrics.ranked import PRCurve, Roc, pr_curve, roc
from detval.metrics.reliability import Calibration, calibration

__all__ = [
    "Calibration",
    "Confusion",
    "ConfusionMatrix",
    "PRCurve",
    "Roc",
    "calibration",
    "confusion",
    "confusion_matrix",
    "pr_curve",
    "roc",
]

"""Draws what the analyses computed, with matplotlib.

Each function draws on `ax`, or else on a new pyplot figure, and returns the axes. In place of a
computed value it takes a `Result`, whose analysis it then runs with the defaults. `curves` is one,
or several by name. `kind` is "raw", "envelope" or "both".
"""

from detval.plot.matrix import confusion_matrix
from detval.plot.precision import pr_by_class, pr_by_iou, pr_curve
from detval.plot.rows import comparison, errors, per_class_ap
from detval.plot.scores import froc, reliability, roc, score_curves
from detval.plot.shapes import image

__all__ = [
    "comparison",
    "confusion_matrix",
    "errors",
    "froc",
    "image",
    "per_class_ap",
    "pr_by_class",
    "pr_by_iou",
    "pr_curve",
    "reliability",
    "roc",
    "score_curves",
]

"""A fast, exact evaluator for object detectors on COCO-format data."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from detval.utils import collector as _collector

with _collector.for_good():
    from detval.errors import InputError, InputWarning
    from detval.evaluation import evaluate, load_detections, load_ground_truth
    from detval.io.columns import Detections, GroundTruth
    from detval.result import Result
    from detval.version import __version__

if TYPE_CHECKING:
    from detval import compat, mask, metrics, plot, report, training
    from detval.comparison import compare
    from detval.training.evaluator import Evaluator

__all__ = [
    "Detections",
    "Evaluator",
    "GroundTruth",
    "InputError",
    "InputWarning",
    "Result",
    "__version__",
    "compare",
    "compat",
    "evaluate",
    "load_detections",
    "load_ground_truth",
    "mask",
    "metrics",
    "plot",
    "report",
    "training",
]

_SUBMODULES = ("compat", "mask", "metrics", "plot", "report", "training")
_LAZY_NAMES = {"Evaluator": "training.evaluator", "compare": "comparison"}


def __getattr__(name: str) -> Any:
    """Imports the rest on first use, which keeps `import detval` light."""
    if name in _SUBMODULES:
        return import_module(f"detval.{name}")
    if name in _LAZY_NAMES:
        return getattr(import_module(f"detval.{_LAZY_NAMES[name]}"), name)
    raise AttributeError(f"module 'detval' has no attribute {name!r}")

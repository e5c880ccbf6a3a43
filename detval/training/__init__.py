"""Evaluation from training code. Only `MeanAveragePrecision` needs torch and torchmetrics."""

from typing import Any

from detval.training.evaluator import Evaluator

__all__ = ["Evaluator"]


def __getattr__(name: str) -> Any:
    if name == "MeanAveragePrecision":
        from detval.training.metric import MeanAveragePrecision

        return MeanAveragePrecision
    raise AttributeError(f"module 'detval.training' has no attribute {name!r}")

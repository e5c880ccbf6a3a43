"""What can be learnt from an evaluation's matches. Each module is imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from detval.analysis import (  # noqa: F401
        class_lookup,
        confusion,
        explanation,
        image_roc,
        intervals,
        label_issues,
        lrp,
        operating,
        outcomes,
        precision,
        slice_scores,
        slices,
        slicing,
        subset,
        tables,
        threshold_search,
        thresholds,
        tide,
    )  # fmt: skip
else:

    def __getattr__(name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return import_module(f"{__name__}.{name}")

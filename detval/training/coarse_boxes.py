"""Boxes that came in a floating-point type too coarse for them, as under autocast."""

from typing import Any

import numpy as np

from detval.core.box_formats import NORMALISED, has_y_first, to_xywh
from detval.errors import Findings
from detval.io.tensors import precision_of, type_name

_COARSE_SAMPLE = 500
_COARSE = 0.015  # the mean step between a type's numbers, as a share of the box's side


def warn_of_coarse_boxes(
    boxes: np.ndarray, types: tuple[Any, ...], name: str, box_format: str, findings: Findings
) -> None:
    """`types` are the dtypes that the boxes came in."""
    dtype, layout = min(types, key=precision_of, default=None), box_format.removesuffix(NORMALISED)
    boxes = boxes[:: len(boxes) // _COARSE_SAMPLE + 1].astype(np.float64)
    if precision_of(dtype) == 53 or not len(boxes := boxes[np.isfinite(boxes).all(axis=1)]):
        return
    sides = abs(to_xywh(boxes, layout, None)[:, 2:])[:, :: -1 if has_y_first(layout) else 1]
    reach = np.maximum(abs(boxes[:, :2]), abs(boxes[:, 2:]))
    steps = np.ldexp(1.0, np.frexp(reach)[1] - precision_of(dtype))
    shares = (steps / np.maximum(sides, steps))[sides > 0]
    if len(shares) and shares.mean() > _COARSE:
        findings.warn(
            "coarse boxes",
            f"the {name}' boxes came as {type_name(dtype)}, which is too coarse for them: its "
            f"steps average {shares.mean():.0%} of a box's side, and that lowers AP; compute the "
            "boxes in a wider type, outside autocast, since a later cast brings nothing back",
        )

"""Signs that the boxes given to `update` are not what they were said to be.

Predictions and targets share one format, so a wrong one misreads both alike and still gives a
likely score. The evidence has to come from the targets' numbers alone.
"""

import numpy as np

from detval.core.box_formats import NORMALISED, to_xywh
from detval.errors import Findings, counted
from detval.io.tensors import precision_of, type_name
from detval.training.batches import Rows

_SAMPLE = 2_000
_ENOUGH = 7  # boxes that speak for another format
_COARSE = 0.015  # the mean step between a type's numbers, as a share of the box's side


def _sample(rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    step = len(rows.labels) // _SAMPLE + 1
    boxes, values = rows.boxes[::step].astype(np.float64), rows.values[::step]
    boxed = np.isfinite(boxes[:, 0])
    return boxes[boxed], values[boxed]


def warn_of_coarse_boxes(rows: Rows, name: str, box_format: str, findings: Findings) -> None:
    dtype = min(rows.box_types, key=precision_of, default=None)
    boxes = _sample(rows)[0]
    if precision_of(dtype) == 53 or not len(boxes):
        return
    layout = box_format.removesuffix(NORMALISED)
    sides = abs(to_xywh(boxes, layout, None)[:, 2:])
    sides = sides[:, ::-1] if layout == "yxyx" else sides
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


def warn_of_inverted_targets(
    index: str, box: np.ndarray, count: int, total: int, box_format: str, findings: Findings
) -> None:
    findings.warn(
        "negative size",
        f"{index} has the box {box.tolist()}, which as {box_format} has a negative width or height "
        f"({count:,} of {counted(total, 'target')}); such a box can never be found, so check "
        "box_format, which holds for targets as well as predictions",
    )


def warn_of_target_format(targets: Rows, box_format: str, findings: Findings) -> None:
    boxes, areas = _sample(targets)
    if not len(boxes):
        return
    layout = box_format.removesuffix(NORMALISED)
    with np.errstate(all="ignore"):
        evidence = _wrong_layout(boxes, areas, layout) or _wrong_scale(boxes, layout, box_format)
    if evidence:
        findings.warn(
            "target format",
            f"box_format is {box_format!r}, but the targets' boxes, such as {boxes[0].tolist()}, "
            f"{evidence}",
        )


def _wrong_scale(boxes: np.ndarray, layout: str, box_format: str) -> str | None:
    if layout == box_format and 0 < abs(boxes).max() < 1.5 and (boxes % 1).any():
        return (
            "all lie within one pixel, so every object counts as small; if they are normalised, "
            f"pass box_format='{layout}{NORMALISED}' and give each target an 'orig_size'"
        )
    if layout != box_format and np.median(abs(boxes).max(axis=1)) > 2:
        return f"mostly lie far beyond 1; if they are in pixels, pass box_format={layout!r}"
    return None


def _wrong_layout(boxes: np.ndarray, areas: np.ndarray, layout: str) -> str | None:
    """Corners read as something else come out inverted, and are caught by that."""
    if layout not in ("xywh", "cxcywh"):
        return None
    first, last = boxes[:, :2], boxes[:, 2:]
    has_true_sides = np.mean(abs(areas / last.prod(axis=1) - 1) < 0.02) > 0.5
    if not has_true_sides and _are_ordered(first, last):
        return "all end beyond where they start, as corners do; if so, pass box_format='xyxy'"
    if layout == "xywh" and _are_ordered(last / 2, first):
        return "all keep half their size from the origin, as centres do; if so, pass 'cxcywh'"
    outside = np.count_nonzero((first < 0.375 * last).any(axis=1))
    if layout == "cxcywh" and first.min() >= 0 and outside >= max(_ENOUGH, len(boxes) / 5):
        return "often start well outside the image; if they start at a corner, pass 'xywh'"
    return None


def _are_ordered(low: np.ndarray, high: np.ndarray) -> bool:
    """Whether no `low` exceeds its `high`, though many would if they were paired by chance."""
    low = low - 1e-3 * abs(low)  # rounding
    if (low > high).any():
        return False
    pairs = sum(np.searchsorted(np.sort(high[:, axis]), low[:, axis]).sum() for axis in (0, 1))
    return bool(pairs / len(low) >= _ENOUGH)

"""One image's masks and keypoints -> what is kept of them. Bad values raise BadValue."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from detval._kernels.read_objects import BadValue, read_masks
from detval._kernels.rle_columns import POLYGONS
from detval._kernels.table import SIDE_LIMIT
from detval.core import mask_columns
from detval.core.annotations import Masks
from detval.io.tensors import is_tensor, to_numbers
from detval.training.fields import check_count, check_finite

_PROBABILITY_SLACK = 0.01  # resizing overshoots a little
_FULL_BYTE = 255
_MOST_MARKS = 16


def to_masks(given: Any, count: int, is_target: bool) -> tuple[Masks | None, list[int]]:
    """From [N, H, W] or [N, 1, H, W] pixels or a list of COCO RLEs; and the rows that hold NaN."""
    if isinstance(given, list | tuple) and given and isinstance(given[0], Mapping):
        check_count(len(given), count, (len(given),))
        return _from_rles(list(given)), []
    # Thresholding on the device leaves a quarter to copy.
    on_device = is_tensor(given) and given.device.type not in ("cpu", "meta") and given.numel()
    diverged: list[int] = []
    if on_device and given.is_floating_point() and given.ndim:
        given, diverged = _threshold(given.detach(), is_target)
    pixels = to_numbers(given)
    shape = pixels.shape
    if not pixels.size:
        check_count(0, count, shape)
        return None, []
    if pixels.ndim == 4 and shape[1] == 1:
        pixels = pixels[:, 0]
    if pixels.ndim != 3:
        raise BadValue(f"must have shape [N, H, W] or [N, 1, H, W], or be RLEs, not {list(shape)}")
    check_count(len(pixels), count, shape)
    if max(shape[-2:]) > SIDE_LIMIT or shape[-2] * shape[-1] >= 2**32:
        raise BadValue(f"must have sides of up to {SIDE_LIMIT:,}, and under 2**32 pixels a mask")
    if pixels.dtype.kind == "f":
        pixels, diverged = _threshold(pixels, is_target)
    elif pixels.dtype != bool and _are_soft(pixels):
        pixels = pixels > _FULL_BYTE // 2
    return mask_columns.from_bitmaps(pixels), diverged


def _threshold(probabilities: Any, is_target: bool) -> tuple[Any, list[int]]:
    low, high = float(probabilities.min()), float(probabilities.max())
    if not (is_target or math.isfinite(high - low)):
        rows = [row for row, mask in enumerate(probabilities) if not (abs(mask) < math.inf).all()]
        return probabilities > 0.5, rows
    if not -_PROBABILITY_SLACK <= low <= high <= 1 + _PROBABILITY_SLACK:
        raise BadValue(
            f"holds floats from {low:g} to {high:g}, which are not probabilities; threshold them "
            "first, as in `logits > 0`"
        )
    return probabilities > 0.5, []


def _are_soft(pixels: np.ndarray) -> bool:
    """Whether integers are probabilities out of 255, and not a mark or a few for the foreground."""
    high = pixels.max()
    if high <= 1 or all(
        np.count_nonzero(m == m.max()) == np.count_nonzero(m) for m in pixels if m.any()
    ):
        return False
    if high > _FULL_BYTE or pixels.min() < 0:
        raise BadValue(
            f"holds several integers from {pixels.min()} to {high} in one mask, which are not "
            "probabilities out of 255; threshold them first"
        )
    return bool(
        high > _FULL_BYTE // 2 or np.count_nonzero(np.bincount(pixels.ravel())) > _MOST_MARKS
    )


def _from_rles(rles: list[Any]) -> Masks:
    columns, faults = read_masks(rles)
    if faults:
        raise BadValue(f"has a mask in row {faults[0][0]} that {faults[0][1]}")
    masks = Masks(*columns)
    if len(rows := np.flatnonzero(masks.kinds <= POLYGONS)):
        raise BadValue(f"must be RLEs with 'size' and 'counts' throughout, unlike row {rows[0]}")
    problems = mask_columns.measure(masks, None, 1).problems
    if len(rows := np.flatnonzero(problems)):
        raise BadValue(
            f"has a mask in row {rows[0]} that {mask_columns.PROBLEMS[problems[rows[0]]]}"
        )
    if (masks.sizes != masks.sizes[0]).any():
        raise BadValue("must be masks of one size, their image's")
    return mask_columns.take(masks, np.arange(len(rles)))  # without the reader's spare room


def to_points(given: Any, count: int, sigma_count: int, is_target: bool) -> np.ndarray:
    """float64 [N, K, 2], with NaN for a target's unlabelled points."""
    array = to_numbers(given)
    if not array.size:
        check_count(0, count, array.shape)
        return np.empty((0, sigma_count, 2))
    layouts = [(sigma_count, 3), (sigma_count * 3,)] + [(sigma_count, 2)] * (not is_target)
    if array.shape[1:] not in layouts:
        raise BadValue(
            f"must have shape [N, {sigma_count}, 3], for x, y and visibility, not "
            f"{list(array.shape)}; a skeleton other than COCO's needs sigmas="
        )
    check_count(len(array), count, array.shape)
    array = array.reshape(count, sigma_count, -1).astype(np.float64)
    if not is_target:
        return array[..., :2]
    check_finite(array[..., 2])
    unlabelled = array[..., 2:] <= 0
    check_finite(np.where(unlabelled, 0, array[..., :2]))
    return np.where(unlabelled, np.nan, array[..., :2])

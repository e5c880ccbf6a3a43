"""Masks and keypoints as arrays -> their columns. Bad values raise BadValue."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from detval._kernels.read_objects import BadValue, read_masks
from detval._kernels.table import MASK_LIMITS, are_mask_sizes
from detval.core import mask_columns
from detval.core.annotations import Masks
from detval.io.tensors import check_count, check_finite, is_tensor, to_numbers

_PROBABILITY_SLACK = 0.01  # resizing overshoots a little
_FULL_BYTE = 255
_MOST_MARKS = 16


def to_segmentations(given: Any, count: int) -> Masks:
    """From a bitmap, polygons or an RLE for each row."""

    def as_coco(row: Any) -> Any:
        if not _is_bitmap(row):
            return [] if row is None else row
        masks, _ = to_masks(to_numbers(row)[None], 1, must_be_finite=True)
        return mask_columns.to_rles(masks, None)[0] if masks else []

    check_count(len(given), count, (len(given),))
    columns, faults = read_masks(list(map(as_coco, given)))
    if faults:
        raise BadValue(f"has a mask in row {faults[0][0]} that {faults[0][1]}")
    return mask_columns.compact(Masks(*columns))


def _is_bitmap(row: Any) -> bool:
    """An outline as an array is flat or has pairs, and as lists it has more than two values."""
    if hasattr(row, "shape"):
        return len(row.shape) >= 2 and (min(row.shape[-2:]) > 2 or "bool" in str(row.dtype))
    if not (isinstance(row, list) and len(row) > 2 and all(type(line) is list for line in row)):
        return False
    return all(value in (0, 1, _FULL_BYTE) for line in row for value in line)


def to_masks(given: Any, count: int, must_be_finite: bool) -> tuple[Masks | None, list[int]]:
    """From [N, H, W] or [N, 1, H, W] pixels or from RLEs; and the rows that hold NaN."""
    if isinstance(given, list | tuple) and given and isinstance(given[0], Mapping):
        return to_segmentations(given, count), []
    # Thresholding on the device leaves a quarter to copy.
    on_device = is_tensor(given) and given.device.type not in ("cpu", "meta") and given.numel()
    diverged: list[int] = []
    if on_device and given.is_floating_point() and given.ndim:
        given, diverged = _threshold(given.detach(), must_be_finite)
    pixels = to_numbers(given)
    shape = pixels.shape
    if pixels.size and not (len(shape) == 3 or (len(shape) == 4 and shape[1] == 1)):
        raise BadValue(f"must have shape [N, H, W] or [N, 1, H, W], or be RLEs, not {list(shape)}")
    check_count(pixels.size and len(pixels), count, shape)
    if not pixels.size:
        return None, []
    if not are_mask_sizes(np.array([shape[-2:]]))[0]:
        raise BadValue(f"must have sides that are {MASK_LIMITS}")
    pixels = pixels[:, 0] if len(shape) == 4 else pixels
    if pixels.dtype.kind == "f":
        pixels, diverged = _threshold(pixels, must_be_finite)
    elif pixels.dtype != bool and _are_soft(pixels):
        pixels = pixels > _FULL_BYTE // 2
    return mask_columns.from_bitmaps(pixels), diverged


def _threshold(probabilities: Any, must_be_finite: bool) -> tuple[Any, list[int]]:
    low, high = float(probabilities.min()), float(probabilities.max())
    if not (must_be_finite or math.isfinite(high - low)):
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
    high, count = pixels.max(), np.count_nonzero
    if high <= 1 or all(count(mask) in (0, count(mask == mask.max())) for mask in pixels):
        return False
    if high > _FULL_BYTE or pixels.min() < 0:
        raise BadValue(
            f"holds several integers from {pixels.min()} to {high} in one mask, which are not "
            "probabilities out of 255; threshold them first"
        )
    return bool(high > _FULL_BYTE // 2 or count(np.bincount(pixels.ravel())) > _MOST_MARKS)


def to_points(given: Any, count: int, length: int | None, has_visibility: bool) -> np.ndarray:
    """float64 [N, K, 2], with NaN for unlabelled points. K is `length`, if that is given."""
    array = to_numbers(given)
    shape = array.shape
    length = length or max(1, shape[1] // (3 if len(shape) == 2 else 1) if len(shape) > 1 else 1)
    layouts = [(length, 3), (length * 3,)] + [(length, 2)] * (not has_visibility)
    if array.size and shape[1:] not in layouts:
        raise BadValue(
            f"must have shape [N, {length}, 3], for x, y and visibility, not {list(shape)}; a "
            "skeleton other than COCO's needs sigmas="
        )
    check_count(array.size and len(array), count, shape)
    array = array.reshape(count, length, -1 if count else 3).astype(np.float64, copy=False)
    if not has_visibility:
        return np.ascontiguousarray(array[..., :2])
    check_finite(array[..., 2])
    unlabelled = array[..., 2:] <= 0
    check_finite(np.where(unlabelled, 0, array[..., :2]))
    return np.where(unlabelled, np.nan, array[..., :2])


def are_invisible(poses: np.ndarray) -> np.ndarray:
    """Whether no point of each detection has a confidence above 0."""
    if poses.shape[2:] == (2,) or not poses.size:
        return np.zeros(len(poses), bool)
    return np.all(poses.reshape(len(poses), -1, 3)[..., 2] <= 0, axis=1)

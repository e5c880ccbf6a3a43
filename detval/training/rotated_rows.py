"""Rotated boxes in a batch, as they were written, so that their angles can still be questioned.

A row has eight numbers, of which a box with an angle uses five, and then the flag of its field.
An upright box has NaN and no flag.
"""

from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from detval._kernels.read_objects import BadValue
from detval._kernels.table import FLAGS
from detval.core.angles import CORNER, USUAL, corners_of
from detval.core.annotations import Annotations, rotated_columns
from detval.errors import Findings
from detval.io.tensors import check_finite, own_layout, to_numbers
from detval.settings import Settings
from detval.training.batches import Rows
from detval.training.fields import Records

Side = TypeVar("Side", bound=Annotations)

WIDTH = 9
_KEYS = ("poly", "obb", "rbox")
_TORCHVISION = {"cxcywhr": USUAL["bbox with angle"], "xywhr": USUAL["bbox with angle"] + CORNER}


def has_rotated_boxes(records: Records) -> bool:
    if not (keys := records.keys.intersection(_KEYS)):
        return False
    return any(record.get(key) is not None for key in keys for record in records.dicts)


def put_under_poly(records: Records, is_target: bool) -> None:
    """From whichever key has them."""
    for index, record in enumerate(records.dicts):
        if key := next((k for k in (*_KEYS, "boxes") if record.get(k) is not None), ""):
            rows = records.read(index, key, partial(_to_rows, key=key, is_target=is_target))
            upright = record.get("boxes") if not rows[:, -1].all() else None
            records.dicts[index] = record | {"poly": rows, "boxes": upright}


def _to_rows(given: Any, key: str, is_target: bool) -> np.ndarray:
    numbers = to_numbers(given).astype(np.float64)
    numbers = numbers.reshape(-1, 8) if numbers.shape[1:] == (4, 2) or not numbers.size else numbers
    width = numbers.shape[1] if numbers.ndim == 2 else 0
    if width not in {"poly": (8,), "boxes": (4, 5, 8)}.get(key, (5,)) and numbers.size:
        raise BadValue(f"must be rotated boxes, [N, 5] or [N, 8], not {list(numbers.shape)}")
    if is_target:
        check_finite(numbers)
    if width == 4:
        return _upright(len(numbers))
    if width == 5 and (angles := _TORCHVISION.get(str(own_layout(given)))):
        numbers, width = corners_of(numbers, angles).reshape(-1, 8), 8
    rows = np.zeros((len(numbers), WIDTH))
    rows[:, :width] = np.where(np.isfinite(numbers), numbers, np.inf)
    rows[:, -1] = FLAGS["poly" if width == 8 else "bbox with angle" if key == "boxes" else "obb"]
    return rows


def _upright(count: int) -> np.ndarray:
    return np.tile([np.nan] * 8 + [0], (count, 1))


def rows_of(loaded: Annotations) -> np.ndarray:
    """Of a table."""
    if loaded.rotated_boxes is not None:
        return _to_rows(loaded.rotated_boxes, "obb", False)
    rows, (corners, counts) = _upright(len(loaded)), loaded.corners()
    rows[counts == 4] = _to_rows(corners[counts == 4], "poly", False)
    return rows


def as_written(loaded: Side, rows: Rows) -> Side:
    """`loaded` was built with each row's eight numbers as its corners."""
    if rows.points is None or rows.points.ndim != 2:
        return loaded
    kinds = rows.points[:, -1].astype(np.uint16)
    flags = loaded.flags | kinds
    columns: dict[str, Any] = {"polygons": None}
    columns |= rotated_columns(rows.points[kinds != 0, :8], flags)
    return replace(loaded, flags=flags, **columns)


def warn_of_unscored(rows: Rows, side: str, settings: Settings, findings: Findings) -> None:
    if rows.is_rotated and settings.geometry.field == "bbox" and "iou_type" not in settings.stated:
        findings.warn(
            "rotated boxes",
            f"the {side} have rotated boxes, but their upright boxes are scored, which gives "
            "another AP; pass iou_type='rotated'",
            ("iou_type", "rotated"),
        )

"""Brings what only some geometries and protocols read into the usual keys of a batch."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from detval._kernels.read_objects import BadValue
from detval.core.angles import CORNER, USUAL, corners_of, upright_corners
from detval.core.box_formats import to_xywh
from detval.io.shapes import are_invisible
from detval.io.tensors import check_finite, own_layout, to_numbers
from detval.settings import Settings
from detval.training.fields import Records

_TORCHVISION = {"cxcywhr": USUAL["bbox with angle"], "xywhr": USUAL["bbox with angle"] + CORNER}
_ROTATED_KEYS = ("poly", "obb", "rbox", "boxes")


def conform(records: Records, settings: Settings, is_target: bool) -> None:
    """The caller's dicts stay as they are."""
    protocol, dicts = settings.protocol, records.dicts
    if settings.geometry.field == "poly":
        for index, record in enumerate(dicts):
            for key in [key for key in _ROTATED_KEYS if record.get(key) is not None][:1]:
                convert = partial(_to_corners, key=key, settings=settings, is_target=is_target)
                dicts[index] = record | {"poly": records.read(index, key, convert), "boxes": None}
    if protocol.drops_invisible and not is_target:
        for index, record in enumerate(dicts):
            if record.get("keypoints") is not None:
                points = records.read(index, "keypoints", to_numbers)
                if points.ndim > 1 and points.shape[-1] % 3 == 0 and are_invisible(points).any():
                    records.keep_rows(index, ~are_invisible(points))
    if protocol.crowds == "groups" and "is_group_of" in records.keys:
        dicts[:] = [{"iscrowd": record.get("is_group_of")} | record for record in dicts]
        records.keys.add("iscrowd")


def _to_corners(given: Any, key: str, settings: Settings, is_target: bool) -> np.ndarray:
    numbers = to_numbers(given).astype(np.float64)
    numbers = numbers.reshape(-1, 8) if numbers.shape[1:] == (4, 2) or not numbers.size else numbers
    width, layout = numbers.shape[1] if numbers.ndim == 2 else 0, own_layout(given)
    if width not in {"poly": (8,), "boxes": (4, 5, 8)}.get(key, (5,)) and numbers.size:
        raise BadValue(f"must be rotated boxes, [N, 5] or [N, 8], not {list(numbers.shape)}")
    if is_target:
        check_finite(numbers)
    if width == 8:
        corners = numbers.reshape(-1, 4, 2)
    elif width == 4:
        corners = upright_corners(to_xywh(numbers, layout or settings.box_format, None))
    else:
        angles = _TORCHVISION.get(str(layout)) or (
            settings.gt_angles if is_target else settings.angles
        )
        corners = corners_of(
            numbers, angles or USUAL["bbox with angle" if key == "boxes" else "obb"]
        )
    return np.where(np.isfinite(corners), corners, np.inf)


def in_corners(settings: Settings, has_file: bool = False) -> Settings:
    """For batches, whose angles have been used up."""
    used = ("angles",) if has_file else ("angles", "gt_angles")
    stated = {key: value for key, value in settings.stated.items() if key not in used}
    return replace(settings.changed(**dict.fromkeys(used)), stated=stated)

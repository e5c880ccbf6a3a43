"""The images of other libraries -> the usual dict. None of the libraries is imported."""

import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from detval.core.box_formats import NORMALISED
from detval.errors import InputError
from detval.io.tensors import to_column, to_floats, to_integers
from detval.settings import Settings
from detval.training.fields import Records, to_size, to_text_labels

_FLOAT32_SLACK = 2.0**-22


def from_supervision(item: Any) -> dict[str, Any] | None:
    """None unless it is a `supervision.Detections`."""
    detections_type: Any = getattr(sys.modules.get("supervision"), "Detections", ())
    if not isinstance(item, detections_type):
        return None
    metadata, data = getattr(item, "metadata", {}), item.data
    record = {key: metadata[key] for key in ("image_id", "orig_size") if key in metadata}
    if not len(item):
        return record | {"boxes": item.xyxy}
    record |= {key: data[key] for key in ("area", "iscrowd", "ignore", "difficult") if key in data}
    return record | {
        "boxes": item.xyxy, "scores": item.confidence, "labels": item.class_id,
        "masks": item.mask, "class_name": data.get("class_name"), "poly": data.get("xyxyxyxy"),
    }  # fmt: skip


def conform_supervision(records: Records, is_target: bool, prefers_numbers: bool) -> None:
    """Labels the rows by name where they have one, since two sources may number differently."""
    if records.box_format != "xyxy":
        for index, record in enumerate(records.dicts):
            boxes = record.get("boxes")
            if index not in records.foreign and boxes is not None and len(boxes):
                raise mixed_formats(records.name)
        records.box_format = "xyxy"
    for index in records.foreign:
        record = records.dicts[index]
        if not len(record["boxes"]):
            continue
        where = f"{records.name}[{index}]"
        if not is_target and record["scores"] is None:
            raise InputError(f"{where} has no confidence, which predictions need")
        if record["class_name"] is None:
            if record["labels"] is None:
                raise InputError(f"{where} has neither a class_id nor data['class_name']")
        elif record["labels"] is None:
            record["labels"] = record["class_name"]
        elif not prefers_numbers and (names := records.read(index, "class_name", to_text_labels)):
            numbers = records.read(index, "labels", partial(_to_labels, count=len(names)))
            records.numbering.update(zip(numbers, names, strict=True))
            record["labels"] = names


def _to_labels(value: Any, count: int) -> list[int]:
    return to_column(to_integers(value), 0, count).tolist()


def mixed_formats(side: str) -> InputError:
    option = "target_box_format" if side == "targets" else "box_format"
    return InputError(
        f"some {side} are supervision's Detections, whose boxes are xyxy, and others are written "
        f"as {option} says; give all in one way, or the others as xyxy too"
    )


def maps_numbers(settings: Settings) -> bool:
    """Whether label_map speaks of the predictions' numbers rather than their names."""
    if isinstance(label_map := settings.label_map, Mapping):
        return not any(isinstance(label, str) for label in label_map)
    return label_map is not None


def conform_transformers(records: Records, settings: Settings) -> None:
    """Its image processors scale `area` to `size`, but normalised boxes go back to `orig_size`."""
    is_resized = NORMALISED in records.box_format and not settings.geometry.needs_image_sizes
    for index, record in enumerate(records.dicts):
        if record.get("class_labels") is None or record.get("labels") is not None:
            continue
        record = records.dicts[index] = record | {"labels": record["class_labels"]}
        if is_resized and all(record.get(key) is not None for key in ("area", "size", "orig_size")):
            old, new = (records.read(index, key, to_size).prod() for key in ("orig_size", "size"))
            areas = records.read(index, "area", partial(to_floats, width=0, count=None))
            areas = areas.astype(np.float64) * old / new
            # The way there was in float32, which must not push 32 * 32 out of a size class.
            is_whole = np.isclose(areas, areas.round(), rtol=_FLOAT32_SLACK, atol=0)
            record["area"] = np.where(is_whole, areas.round(), areas)

"""The fields of the ground truth that no evaluation needs."""

import json
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from detval.core.dataset import Dataset
from detval.errors import Findings, InputError
from detval.io import read_ground_truth
from detval.io.catalogues import to_attribute
from detval.io.columns import GroundTruth
from detval.io.frames import is_missing
from detval.io.origin import Origin
from detval.io.request import Request
from detval.utils.text import show

_OWNERS = ("images", "annotations")
_NESTS = ("attributes", "flags")  # where labelling tools keep the user's own fields


class Field(NamedTuple):
    values: np.ndarray  # None or NaN where there is none
    of_images: bool  # or else of the objects


def label_of(value: Any) -> Any:
    """A field's value as a plain number or as text, or None if it is missing."""
    if isinstance(value, np.datetime64):
        value = np.datetime_as_string(value, "auto")
    elif isinstance(value, np.floating):
        value = float(str(value))  # a float32 keeps its few digits
    elif isinstance(value, np.ndarray | np.generic) and value.dtype.kind != "m":
        value = value.tolist()
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    if is_missing(value):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)  # a gap turns a data frame's integers into floats
    if isinstance(value, int | float):
        return value
    text = unicodedata.normalize("NFC", str(value).strip())
    return None if text == "NaT" else text


def _split(name: str) -> tuple[tuple[str, ...], str]:
    """A name such as "annotations.source" says where to look."""
    owner, _, rest = name.partition(".")
    return ((owner,), rest) if owner in _OWNERS and rest else (_OWNERS, name)


def keys_for(name: str) -> tuple[str, ...]:
    """What a reader has to keep for the field to be found."""
    name = _split(name)[1]
    return tuple(dict.fromkeys([name, name.partition(".")[0], *_NESTS]))


def _inside(value: Any, keys: list[str]) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, Mapping) else None
    return value


def find_field(ground_truth: GroundTruth, name: str) -> Field | None:
    owners, name = _split(name)
    for owner in owners:
        attributes = (ground_truth.images if owner == "images" else ground_truth).attributes
        for key, *inner in ([name], name.split("."), *([nest, name] for nest in _NESTS)):
            values = [_inside(value, inner) for value in attributes.get(key, ())]
            if any(value is not None for value in values):
                return Field(to_attribute(values), owner == "images")
    return None


def field_for(dataset: Dataset, ground_truth: GroundTruth, name: str) -> Field | None:
    """Of the ground truth that the dataset was joined from."""
    if (field := find_field(ground_truth, name)) is None:
        return None
    if field.of_images:
        return Field(spread(field.values, ground_truth.images.ids.find(dataset.images.ids)), True)
    return field


def with_field(loaded: GroundTruth, origin: Origin | None, name: str, threads: int) -> GroundTruth:
    """With the attributes that hold the field, if its origin has them."""
    if find_field(loaded, name) is not None:
        return loaded
    if origin is None:
        raise InputError(
            f"{loaded.source} was read without {show(name)} and cannot be read again; pass "
            f"attributes=[{show(name)}] to load_ground_truth, or give the values as a table"
        )
    request = Request("bbox", threads, Findings(), keys_for(name), origin.options, is_shared=True)
    fresh = read_ground_truth(origin.given, request)
    is_same = fresh.image_ids.tolist() == loaded.image_ids.tolist() and (
        fresh.conventions.is_normalised or np.array_equal(fresh.boxes, loaded.boxes, True)
    )
    if not is_same:
        raise InputError(f"{loaded.source} has changed since it was read; evaluate it again")
    rows = fresh.images.ids.find(loaded.images.ids)
    of_images = {key: spread(column, rows) for key, column in fresh.images.attributes.items()}
    return replace(
        loaded,
        attributes={**fresh.attributes, **loaded.attributes},
        images=replace(loaded.images, attributes={**of_images, **loaded.images.attributes}),
    )


def spread(values: Any, rows: np.ndarray) -> np.ndarray:
    """`values[rows]`, with None for a row of -1."""
    return np.append(to_attribute(values).astype(object), np.array([None]))[rows]

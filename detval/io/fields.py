"""The fields that no evaluation needs: from the ground truth, or from a table beside it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from detval.core.annotations import Images
from detval.core.dataset import Dataset
from detval.core.ids import Ids
from detval.core.names import find_file_names
from detval.errors import Findings, InputError
from detval.io import cells, read_ground_truth, roles
from detval.io.catalogues import by_name, to_attribute
from detval.io.columns import GroundTruth
from detval.io.files import Probe
from detval.io.formats.table import open_table
from detval.io.frames import Frame, RowNames
from detval.io.origin import Origin
from detval.io.request import Request
from detval.utils.text import show

_OWNERS = ("images", "annotations")
_NESTS = ("attributes", "flags")  # where labelling tools keep the user's own fields
_OBJECT_IDS = ("objectid", "annotationid", "annid")


class Field(NamedTuple):
    values: np.ndarray  # None or NaN where there is none
    of_images: bool  # or else of the objects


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
    if ground_truth.conventions.format == "table":
        # A flat table repeats an image's fields in the rows of all its objects.
        rows = np.flatnonzero(dataset.objects.images >= 0)
        images, samples = dataset.objects.images[rows], np.full(dataset.image_count, -1)
        samples[images] = rows
        own, shared = field.values[rows], field.values[samples[images]]
        if ((own == shared) | (own != own) & (shared != shared)).all():
            return Field(spread(field.values, samples), True)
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


def field_of_table(given: Any, name: str, images: Images, object_ids: Ids | None) -> Field:
    """A column of a table that has a row for each image, or for each object."""
    frame = _open(given, name)
    source, titles = frame.locate.source, [title for title in frame.readers if title != name]
    if name not in frame.readers:
        raise InputError(f"{source} has no column {show(name)}, only {show(titles)}")
    found = roles.find_roles(titles, None, source)
    of_objects = [title for title in titles if roles.plain(title) in _OBJECT_IDS]
    key = next(iter(of_objects or found.get("image") or found.get("image_id") or ()), None)
    if (key := key or next(iter(found.get("id", ())), None)) is None:
        raise InputError(
            f"{source} needs a column file_name, image_id or object_id to be joined by, but has "
            f"only {show(titles)}"
        )
    keys = cells.coded(frame, key)
    ids = Ids.of(["" if value is None else value for value in keys.values])
    if of_objects:
        if object_ids is None:
            raise InputError(f"{source} goes by {key}, but the ground truth's objects have no ids")
        owners, _, indices = object_ids.distinct()
        targets = owners.find(ids)
    else:
        owners, indices = images.ids, np.arange(len(images.ids))
        ways = [owners.find(ids), find_file_names(ids, images)]
        first, second = ways[::-1] if roles.role_of(key) == "image" else ways
        targets = first if (first >= 0).any() else second
    if not (targets >= 0).any():
        raise InputError(
            f"{source} has the {key} {show(keys.values)}, but none of them names exactly one of "
            f"the evaluation's {'objects' if of_objects else 'images'}"
        )
    column, targets = cells.coded(frame, name), targets[keys.codes]
    rows, codes = np.flatnonzero(targets >= 0), np.full(len(owners), -1)
    codes[targets[rows]] = column.codes[rows]
    if len(torn := rows[codes[targets[rows]] != column.codes[rows]]):
        raise InputError(
            f"{frame.locate(torn[0])} and a later row give the {key} "
            f"{show(keys.values[keys.codes[torn[0]]])} different values of {show(name)}"
        )
    return Field(spread(column.values, codes[indices]), not of_objects)


def _open(given: Any, name: str) -> Frame:
    if not isinstance(given, Mapping):
        return open_table(Probe(given), "table", Request(None, 1, Findings(), (name,)))
    if not all(map(cells.is_sequence, given.values())):
        given = {"image_id": list(given), name: list(given.values())}
    columns = by_name(given, "table", "a mapping")
    readers: Any = {str(title): column.tolist for title, column in columns.items()}
    return Frame(RowNames("table"), max(map(len, columns.values()), default=0), readers)

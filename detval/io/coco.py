"""A file or parsed JSON -> its lists as raw columns, by the fast reader or the general one."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from detval._kernels.read_json import IN_ANNOTATIONS, IN_CATEGORIES, IN_IMAGES, Block
from detval._kernels.read_objects import MISSING, read_records
from detval._kernels.table import DETECTIONS, GROUND_TRUTH, IMAGES, Table
from detval.core.annotations import Fault, Masks, Poses, locate_record
from detval.core.ids import Ids
from detval.errors import InputError, more_like_it, show
from detval.io.json_blocks import read_blocks
from detval.io.json_text import parse_json
from detval.io.sources import Source

MAX_ROWS = 500_000_000

_SWAPPED = "the ground truth comes first and the detections second"


@dataclass(frozen=True, eq=False)
class Document:
    """Each list is None if the document lacks it."""

    source: str
    list_name: str
    annotations: dict[str, Any]  # see Table.columns
    images: dict[str, Any] | None
    categories: list[Any] | None
    faults: list[Fault] = field(default_factory=list)
    is_verbatim: bool = False  # the columns hold all that the records do

    def common_columns(self) -> dict[str, Any]:
        """The fields of `Annotations`."""
        columns = self.annotations
        names, masks = tuple(columns["names"]), Masks(*columns["masks"])
        return {
            "source": self.source,
            "list_name": self.list_name,
            "image_ids": Ids(columns["images"], names),
            "category_ids": Ids(columns["categories"], names),
            "boxes": columns["boxes"],
            "flags": columns["flags"],
            "masks": masks if masks.kinds.any() else None,
            "poses": Poses(columns["points"], columns["point_spans"])
            if len(columns["points"])
            else None,
            "faults": tuple(self.faults),
        }


def read_document(
    given: Any, name: str, kind: int, with_masks: bool, with_points: bool, threads: int
) -> Document:
    """`given` is a Source, or Python objects that messages call `name`."""
    if isinstance(given, Source):
        name = given.name
        block = read_blocks(given, kind, with_masks, with_points, threads)
        if block is not None and (document := _from_block(block, name, kind)):
            return document
        given = parse_json(given)
    return _from_objects(given, name, Table(kind, with_masks, with_points))


def _from_block(block: Block, name: str, kind: int) -> Document | None:
    if not block.lists & IN_ANNOTATIONS or (kind == GROUND_TRUTH and not block.wrapped):
        return None
    categories = json.loads(b"[%s]" % block.categories.to_array(np.uint8)[:-1].tobytes())
    return Document(
        name,
        "annotations" if block.wrapped else "results",
        block.annotations.columns(),
        block.images.columns() if block.lists & IN_IMAGES else None,
        categories if block.lists & IN_CATEGORIES else None,
        is_verbatim=block.is_verbatim,
    )


def _from_objects(given: Any, name: str, table: Table) -> Document:
    list_name = "annotations"
    is_record = isinstance(given, Mapping) and "image_id" in given and "annotations" not in given
    if table.kind == DETECTIONS and is_record:
        given = [given]  # JSON Lines with one line
    if table.kind == DETECTIONS and _is_list(given):
        given, list_name = {"annotations": given}, "results"
    if not isinstance(given, Mapping):
        if table.kind == GROUND_TRUTH and _is_list(given):
            raise InputError(f"{name} is a list, like results, not ground truth; {_SWAPPED}")
        expected = "a list" if table.kind == DETECTIONS else "a dictionary with 'annotations'"
        raise InputError(f"{name} must be {expected}, not {show(given)}")
    annotations, images, categories = (
        _list_in(given, key, name) for key in ("annotations", "images", "categories")
    )
    if annotations is None:
        expected = (
            "ground truth needs" if table.kind == GROUND_TRUTH else "results are a list, or hold"
        )
        raise InputError(
            f"{name} has no 'annotations', only {show(list(given))}; {expected} a list of that name"
        )
    image_table = Table(IMAGES)
    faults = [
        *_read_list(image_table, images or [], name, "images"),
        *_read_list(table, annotations, name, list_name),
    ]
    image_columns = None if images is None else image_table.columns()
    return Document(name, list_name, table.columns(), image_columns, categories, faults)


def _is_list(given: object) -> bool:
    return isinstance(given, list | tuple | Iterator) or type(given) is type({}.values())


def _list_in(document: Mapping[str, Any], key: str, name: str) -> list[Any] | None:
    items = document.get(key)
    if items is not None and not _is_list(items):
        raise InputError(f"{name}: {key!r} must be a list, not {show(items)}")
    return items if items is None or type(items) is list else list(items)


def check_row_count(count: int, name: str) -> None:
    if count > MAX_ROWS:
        raise InputError(f"{name} has {count:,} rows, more than the limit of {MAX_ROWS:,}")


def _read_list(table: Table, records: list[Any], name: str, list_name: str) -> Iterator[Fault]:
    check_row_count(len(records), name)
    faults = read_records(table, records)
    if not faults:
        return
    columns = table.columns()
    ids = None if table.kind == DETECTIONS else Ids(columns["ids"], tuple(columns["names"]))
    for (key, problem), (row, value, count) in faults.items():
        location = locate_record(name, list_name, row, ids)
        if problem == MISSING:
            message = f"{location} has no {key!r}, only {show(value)}{more_like_it(count)}; "
            looks_like_truth = key == "score" and list_name == "annotations"
            message += (
                f"if this is ground truth, {_SWAPPED}" if looks_like_truth else "each needs one"
            )
        else:
            message = f"{location}: {key} is {show(value)}{more_like_it(count)}, but it {problem}"
        yield Fault(
            "image entry" if key == "id" and table.kind == IMAGES else key, problem, message
        )

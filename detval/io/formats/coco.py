"""COCO JSON, as a file or parsed, by the fast reader or the general one."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import repeat
from operator import contains
from typing import Any, NamedTuple

import numpy as np

from detval._kernels.read_json import IN_ANNOTATIONS, IN_CATEGORIES, IN_IMAGES
from detval._kernels.table import DETECTIONS, GROUND_TRUTH, IMAGES, NO_KEY, Table
from detval.core.annotations import (
    ROTATED,
    Annotations,
    Attributes,
    Masks,
    Points,
    lacks_area,
    rotated_columns,
)
from detval.core.ids import Ids
from detval.errors import InputError
from detval.io.catalogues import read_categories, read_images, to_attribute
from detval.io.columns import Detections, GroundTruth
from detval.io.files import Probe
from detval.io.json_blocks import read_blocks
from detval.io.json_text import parse_json
from detval.io.records import SWAPPED, read_list
from detval.io.request import Request
from detval.io.sources import Source, is_source, opened
from detval.utils.text import show

# No evaluation can do without these. Faults in other fields wait until the field is needed.
_ESSENTIAL_FIELDS = ("record", "image entry", "image_id", "category_id", "score", "area")
_OWN_KEYS = re.compile(r'"(annotations|images|info|licenses)"\s*:|^[^{]*\{[^{]*"category_id"\s*:')
# LabelMe's, or a table's.
_OTHERS_KEYS = re.compile(r'"(shapes|imageData|objects)"\s*:\s*[\[{"n]|"(x1|xmin)"\s*:')


class Document(NamedTuple):
    """The lists as raw columns (see Table.columns), with None for one that is lacking."""

    source: str
    list_name: str
    annotations: dict[str, Any]
    images: dict[str, Any] | None
    categories: list[Any] | None
    faults: tuple[Any, ...] = ()
    attributes: tuple[Attributes, Attributes] = ({}, {})  # of the annotations and of the images
    is_verbatim: bool = False  # the columns hold all that the records do

    def common_columns(self) -> dict[str, Any]:
        """The fields of `Annotations`."""
        columns, names = self.annotations, tuple(self.annotations["names"])
        masks, poses = Masks(*columns["masks"]), Points(columns["points"], columns["point_spans"])
        return {
            "source": self.source, "list_name": self.list_name, "faults": self.faults,
            "image_ids": Ids(columns["images"], names), "boxes": columns["boxes"],
            "category_ids": Ids(columns["categories"], names), "flags": columns["flags"],
            "masks": masks if masks.kinds.any() else None, "attributes": self.attributes[0],
            "poses": poses if len(poses.points) else None,
            **rotated_columns(columns["rotated"], columns["flags"]),
        }  # fmt: skip


def recognises(probe: Probe, request: Request) -> bool:
    if not probe.is_file:
        return not probe.is_folder and (is_source(probe.given) or type(probe.given) in (list, dict))
    if not probe.head.startswith(("{", "[")):
        return probe.suffix == ".json" or (probe.suffix == ".jsonl" and not probe.head)
    return bool(_OWN_KEYS.search(probe.head) or not _OTHERS_KEYS.search(probe.head))


def read(probe: Probe, request: Request) -> GroundTruth | Detections:
    if request.is_ground_truth:
        return ground_truth_from(read_document(probe.given, GROUND_TRUTH, request), request)
    return detections_from(read_document(probe.given, DETECTIONS, request), request)


def ground_truth_from(document: Document, request: Request) -> GroundTruth:
    source, findings, columns = document.source, request.findings, document.common_columns()
    if document.images is None or document.categories is None:
        key = "images" if document.images is None else "categories"
        raise InputError(f"{source} has no {key!r}; ground truth needs a list of them")
    images, listings = read_images(document.images, document.attributes[1], source, findings)
    ground_truth = GroundTruth(
        **columns,
        ids=Ids(document.annotations["ids"], columns["image_ids"].names),
        areas=document.annotations["values"],
        images=images,
        categories=read_categories(document.categories, source, findings),
        listings=listings,
    )
    ground_truth.require(_ESSENTIAL_FIELDS, findings)
    return ground_truth


def detections_from(document: Document, request: Request) -> Detections:
    source, findings, columns = document.source, request.findings, document.common_columns()
    if len(named := document.annotations["listings"]):
        columns["file_names"] = Ids(
            np.full(len(columns["flags"]), NO_KEY), columns["image_ids"].names
        )
        columns["file_names"].keys[named["row"]] = named["key"]
    if document.images is not None:
        columns["images"], _ = read_images(
            document.images, document.attributes[1], source, findings
        )
    if document.categories is not None:
        columns["categories"] = read_categories(document.categories, source, findings)
    detections = Detections(**columns, scores=document.annotations["values"])
    detections.require(_ESSENTIAL_FIELDS, findings)
    return detections


def read_document(given: Any, kind: int, request: Request) -> Document:
    name = "ground truth" if kind == GROUND_TRUTH else "detections"
    with opened(given, name) as given:
        given = list(given) if hasattr(given, "__next__") else given  # it may be read twice
        document = _read(given, name, kind, request)
        if needs_other_shapes(document, kind, request.field):
            return _read(given, name, kind, request._replace(field=None))
    return document


def needs_other_shapes(document: Document, kind: int, field: str | None) -> bool:
    """Whether a box or an area has to be worked out from something that was passed over."""
    if field in (None, "segmentation", "poly"):
        return False
    rows = Annotations(**document.common_columns())
    is_boxless = ~rows.has("bbox", *ROTATED) if not rows.all_have("bbox") else np.empty(0, bool)
    if is_boxless.any() and (field == "bbox" or rows.has("segmentation")[is_boxless].any()):
        return True
    if kind == DETECTIONS:
        return False
    return bool(
        rows.has("segmentation")[lacks_area(document.annotations["values"], rows.boxes)].any()
    )


def _read(given: Any, name: str, kind: int, request: Request) -> Document:
    shapes = request.field in (None, "segmentation"), request.field in (None, "keypoints")
    if not isinstance(given, Source):
        return _from_objects(given, name, Table(kind, *shapes), request)
    keys = tuple(dict.fromkeys(request.attributes + request.optional))
    block = read_blocks(given, kind, *shapes, request.threads, None, keys)
    if (
        block is None
        or not block.lists & IN_ANNOTATIONS
        or not (block.wrapped or kind == DETECTIONS)
    ):
        return _from_objects(parse_json(given), given.name, Table(kind, *shapes), request)
    annotations, images = block.annotations.columns(), block.images.columns()
    categories = json.loads(b"[%s]" % block.categories.to_array(np.uint8)[:-1].tobytes())
    return Document(
        given.name,
        "annotations" if block.wrapped else "results",
        annotations,
        images if block.lists & IN_IMAGES else None,
        categories if block.lists & IN_CATEGORIES else None,
        attributes=(_kept_in(annotations, keys), _kept_in(images, keys)),
        is_verbatim=block.is_verbatim,
    )


def _kept_in(columns: dict[str, Any], keys: tuple[str, ...]) -> Attributes:
    entries, text = columns["kept"]
    if not len(entries):
        return {}
    values = np.fromiter(json.loads(b"[%s]" % text[:-1].tobytes()), object, len(entries))
    lists = {}
    for index in np.flatnonzero(np.bincount(entries["key"])).tolist():
        column, is_own = np.full(len(columns["flags"]), None), entries["key"] == index
        column[entries["row"][is_own]] = values[is_own]
        lists[keys[index]] = column.tolist()
    return _to_attributes(lists)


def _from_objects(given: Any, name: str, table: Table, request: Request) -> Document:
    list_name, are_results = "annotations", table.kind == DETECTIONS
    is_record = isinstance(given, Mapping) and "image_id" in given and "annotations" not in given
    if are_results and (is_record or _is_list(given)):  # JSON Lines may have just one line
        given, list_name = {"annotations": [given] if is_record else given}, "results"
    if _is_list(given):
        if isinstance(first := next(iter(given), None), Mapping) and "annotations" in first:
            raise InputError(
                f"{name} is a list of images, each with its own annotations; COCO ground truth is "
                "one dictionary of 'images', 'categories' and all the 'annotations'"
            )
        raise InputError(f"{name} is a list, like results, not ground truth; {SWAPPED}")
    if not isinstance(given, Mapping):
        expected = "a list" if are_results else "a dictionary with 'annotations'"
        raise InputError(f"{name} must be {expected}, not {show(given)}")
    annotations, images, categories = (
        _list_in(given, key, name) for key in ("annotations", "images", "categories")
    )
    if annotations is None:
        expected = "results are a list, or hold" if are_results else "ground truth needs"
        raise InputError(
            f"{name} has no 'annotations', only {show(list(given))}; {expected} a list of that name"
        )
    image_table = Table(IMAGES)
    faults = (
        *read_list(image_table, images or [], name, "images"),
        *read_list(table, annotations, name, list_name),
    )
    # Only poses have fields that a protocol reads, and looking through all records takes time.
    is_plain = are_results and not len(table.columns()["points"])
    attributes = (
        _attributes_in(annotations, request, annotations[:1] if is_plain else annotations),
        _attributes_in(images or [], request, images or []),
    )
    image_columns = None if images is None else image_table.columns()
    return Document(name, list_name, table.columns(), image_columns, categories, faults, attributes)


def _attributes_in(records: list[Any], request: Request, sample: list[Any]) -> Attributes:
    keys = list(request.attributes)
    with suppress(TypeError):  # what is no record has its fault
        keys += [key for key in request.optional if any(map(contains, sample, repeat(key)))]
    return _to_attributes(
        {k: [r.get(k) if isinstance(r, Mapping) else None for r in records] for k in keys}
    )


def _to_attributes(columns: dict[str, list[Any]]) -> Attributes:
    """Those that any record has, with None for the records that lack one."""
    return {k: to_attribute(c) for k, c in columns.items() if any(v is not None for v in c)}


def _is_list(given: object) -> bool:
    return isinstance(given, list | tuple | Iterator) or type(given) is type({}.values())


def _list_in(document: Mapping[str, Any], key: str, name: str) -> list[Any] | None:
    items = document.get(key)
    if items is not None and not _is_list(items):
        raise InputError(f"{name}: {key!r} must be a list, not {show(items)}")
    return items if items is None or type(items) is list else list(items)

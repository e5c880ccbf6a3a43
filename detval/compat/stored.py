"""What a `COCO` holds until its dicts are touched. Copies share the columns."""

import copy
from collections.abc import Callable, Container, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from detval._kernels.copying import deep_copy
from detval._kernels.order import group_rows
from detval._kernels.read_objects import NOT_A_BOX
from detval._kernels.table import DETECTIONS, GROUND_TRUTH, NO_KEY
from detval.compat.catalogue import request_for
from detval.compat.edits import Originals, areas_in, earlier_values
from detval.compat.identifiers import id_column, with_missing_ids
from detval.compat.packing import Packed, pack, unpack
from detval.compat.result_dicts import array_to_dicts, complete_results
from detval.core.annotations import rows_in
from detval.core.ids import Ids
from detval.errors import Findings, InputError
from detval.io import read_detections, read_ground_truth
from detval.io.columns import Detections, GroundTruth
from detval.io.formats.coco import Document, detections_from, ground_truth_from, read_document
from detval.io.json_text import parse_json
from detval.io.sources import Source, opened
from detval.join.classes import link_classes
from detval.join.images import link_images
from detval.utils import collector
from detval.utils.caching import cached_property
from detval.utils.parallel import thread_count
from detval.utils.text import more_like_it, show

_GLIMPSE_BYTES = 64 << 10
_KEYS = {"image_id": "image_ids", "category_id": "category_ids", "bbox": "boxes", "score": "scores"}


class _UnknownImageError(InputError, AssertionError):
    """Clients catch pycocotools' AssertionError."""


def parse_dataset(source: Source) -> dict[str, Any]:
    with collector.paused():
        dataset = parse_json(source)
    if not isinstance(dataset, dict):
        raise InputError(
            f"{source.name} must hold a dictionary, not {show(dataset)}; results go to loadRes"
        )
    return dataset


def likely_iou_type(given: Any) -> str:
    """Which geometry to read first. A wrong guess only costs a second reading."""
    keys: Any = given[0] if isinstance(given, list) and given and type(given[0]) is dict else ()
    if isinstance(given, Source):
        last = max(given.size - _GLIMPSE_BYTES, _GLIMPSE_BYTES)
        text = given.read(0, _GLIMPSE_BYTES) + given.read(last, _GLIMPSE_BYTES)
        keys = [key for key in ("keypoints", "segmentation", "bbox") if f'"{key}"'.encode() in text]
    if "keypoints" in keys:
        return "keypoints"
    return "segm" if "segmentation" in keys and "bbox" not in keys else "bbox"


def header_of(dataset: dict[str, Any]) -> dict[str, Any]:
    """What results take over from their ground truth."""
    return {
        "info": copy.copy(dataset.get("info", {})),
        "images": list(dataset.get("images", ())),
        "categories": list(map(dict, dataset.get("categories", ()))),
    }


class StoredGroundTruth:
    def __init__(self, source: Source, iou_type: str) -> None:
        """Raises InputError for a file that cannot be scored as it is."""
        document = read_document(source, GROUND_TRUTH, request := request_for(iou_type))
        self.catalogue = ground_truth_from(document, request)
        self.source, self._columns = source.in_memory(request.threads), {iou_type: self.catalogue}
        assert document.images is not None and document.categories is not None
        self._listed_images = Ids(document.images["ids"], tuple(document.images["names"]))
        self.category_ids = [category["id"] for category in document.categories]

    def __deepcopy__(self, memo: Any) -> "StoredGroundTruth":
        """Shares the columns, but not the header, whose dicts results hand out to be edited."""
        twin = object.__new__(StoredGroundTruth)
        vars(twin).update(vars(self))
        vars(twin).pop("header", None)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredGroundTruth, (self.source, next(iter(self._columns)))

    def columns(self, iou_type: str) -> GroundTruth:
        if iou_type not in self._columns:
            self._columns[iou_type] = read_ground_truth(self.source, request_for(iou_type))
        return self._columns[iou_type]

    @cached_property
    def image_ids(self) -> list[Any]:
        """In the file's order."""
        return list(dict.fromkeys(self._listed_images.tolist()))

    @cached_property
    def integer_ids(self) -> set[Any]:
        return set() if self._listed_images.names else set(self.image_ids)

    @cached_property
    def annotation_ids(self) -> np.ndarray:
        ids = self.catalogue.ids
        assert ids is not None
        if ids.names or (ids.keys == NO_KEY).any():
            return id_column(with_missing_ids(ids.tolist()))
        return ids.keys

    @cached_property
    def shadowed_rows(self) -> np.ndarray:
        """The annotations whose id a later one has too."""
        assert self.catalogue.ids is not None
        keys = self.catalogue.ids.keys
        order = np.argsort(keys, kind="stable")
        rows = order[:-1][keys[order[:-1]] == keys[order[1:]]]
        return rows[keys[rows] != NO_KEY]

    @cached_property
    def _by_image(self) -> tuple[np.ndarray, np.ndarray]:
        listed = self.catalogue.images.ids
        return group_rows(listed.find(self.catalogue.image_ids), len(listed))

    def rows_on(self, images: np.ndarray) -> np.ndarray:
        """The annotations of the images at these indices, in time that the others do not add to."""
        rows, starts = self._by_image
        return rows[rows_in(starts[images], starts[images + 1])]

    @cached_property
    def header(self) -> dict[str, Any]:
        return header_of(parse_dataset(self.source))

    def dataset(self) -> tuple[dict[str, Any], None]:
        dataset = parse_dataset(self.source)
        header = header_of(dataset)
        vars(self).setdefault("header", header | {"images": list(map(dict, header["images"]))})
        assert self.catalogue.ids is not None
        for row in np.flatnonzero(self.catalogue.ids.keys == NO_KEY).tolist():
            dataset["annotations"][row]["id"] = self.annotation_ids.item(row)
        return dataset, None


class StoredResults:
    given: Source | np.ndarray | list[Any] | dict[str, Any] | tuple[str, ...]

    def __init__(
        self,
        given: Any,
        catalogue: Callable[[bool], GroundTruth],
        owner: StoredGroundTruth | dict[str, Any],
        integer_ids: Container[Any],
        findings: Findings,
    ) -> None:
        """`catalogue(with_names)` lists the images and categories. `owner` is or has the header.

        Results on the images in `integer_ids` need no more of the catalogue.
        """
        self.owner, self._respelled, self._packed = owner, dict[str, Ids](), None
        self._columns: dict[str, Detections] = {}
        if type(given) is list:
            self.given, self._iou_type = list(given), likely_iou_type(given)
            packed = pack(self.given, DETECTIONS, self._iou_type)
            if packed and all(
                id_ in integer_ids for id_ in {*memoryview(packed.image_ids).cast("q")}
            ):
                self._packed, self._areas = packed, areas_in(self.given)
                return
        self._load(given, catalogue, findings)

    def _load(
        self, given: Any, catalogue: Callable[[bool], GroundTruth], findings: Findings
    ) -> None:
        threads = thread_count()
        with opened(given, "results") as given:
            given = list(given) if isinstance(given, list | tuple | Iterator) else given
            self._iou_type = likely_iou_type(given)
            request = request_for(self._iou_type)
            if hasattr(given, "__array__"):
                self.given = np.asarray(given).copy()
                detections = read_detections(self.given, request)
            else:
                document = read_document(given, DETECTIONS, request)
                detections = detections_from(document, request)
                if document.is_verbatim:  # so the keys' order is all that is left to keep
                    start = given.read(0, _GLIMPSE_BYTES)
                    self.given = tuple(sorted(_KEYS, key=lambda key: start.find(key.encode())))
                else:
                    self.given = given.in_memory(threads) if isinstance(given, Source) else given
        # Boxes of another length are for a subclass that computes its own overlaps.
        for fault in detections.faults:
            if fault.field == "bbox" and fault.problem != NOT_A_BOX and not fault.is_diverged:
                raise InputError(fault.message)
        with_names = any(part is not None for part in (detections.categories, detections.images))
        with_names |= bool(detections.file_names or detections.image_ids.names)
        self._respelled = _in_ground_truths_terms(detections, catalogue(with_names), findings)
        self._loaded = detections
        self._areas = areas_in(self._callers_dicts())
        self._columns = {self._iou_type: detections}

    @cached_property
    def _loaded(self) -> Detections:
        assert self._packed is not None
        columns = unpack([self._packed], DETECTIONS, self._iou_type)
        document = Document("detections", "results", columns, None, None)
        return detections_from(document, request_for(self._iou_type))

    def packed(self, iou_type: str) -> Packed | None:
        """None if they cannot be, or have been edited."""
        if self._packed is None or areas_in(records := self._callers_dicts()) != self._areas:
            return None
        if pack(records, DETECTIONS, self._iou_type) != self._packed:
            return None
        return self._packed if iou_type == self._iou_type else pack(records, DETECTIONS, iou_type)

    def __deepcopy__(self, memo: Any) -> "StoredResults":
        """Shares the columns, but nothing that `dataset` hands out to be edited."""
        twin, owner = object.__new__(StoredResults), deep_copy(self.owner, memo)
        given = deep_copy(self.given, memo) if isinstance(self.given, list | dict) else self.given
        vars(twin).update(vars(self), given=given, owner=owner, _columns=dict(self._columns))
        return twin

    def _read(self, iou_type: str) -> Detections:
        given = self._loaded if isinstance(self.given, tuple) else self.given
        return read_detections(given, request_for(iou_type))

    def _callers_dicts(self) -> list[Any]:
        return _records_in(self.given) if isinstance(self.given, list | Mapping) else []

    def _edits(self) -> list[tuple[int, str, Any]]:
        """Reads the caller's dicts again, since nothing else shows an edit inside a box."""
        if not (records := self._callers_dicts()):
            return []
        self._columns = {self._iou_type: (now := self._read(self._iou_type))}
        return earlier_values(self._loaded, self._areas, now, records)

    def columns(self, iou_type: str) -> Detections | None:
        """None if it takes the dicts, after an edit."""
        if self._edits():
            return None
        if iou_type not in self._columns:
            self._columns[iou_type] = self._read(iou_type)
        changes: dict[str, Any] = {"images": None, "categories": None, "file_names": None}
        changes |= self._respelled
        return replace(self._columns[iou_type], **changes)

    def dataset(self) -> tuple[dict[str, Any], Originals | None]:
        header = self.owner.header if isinstance(self.owner, StoredGroundTruth) else self.owner
        records, originals = self._records(), None
        if callers := self._callers_dicts():
            for row, key, value in self._edits():
                records[row][key] = value
            originals = Originals(callers, list(map(dict, records)), records)
        dataset = {
            "info": copy.deepcopy(header["info"]),
            "images": list(header["images"]),
            "categories": copy.deepcopy(header["categories"]),
            "annotations": records,
        }
        for column, ids in self._respelled.items():
            for record, id_ in zip(records, ids.tolist(), strict=True):
                record[column.removesuffix("s")] = id_
        complete_results(dataset)
        if originals:
            originals.pass_on_edits()
        return dataset, originals

    def _records(self) -> list[Any]:
        """Dicts that are ours to change."""
        if isinstance(self.given, tuple):
            columns = [getattr(self._loaded, _KEYS[key]).tolist() for key in self.given]
            first, second, third, fourth = self.given
            rows = zip(*columns, strict=True)
            return [{first: a, second: b, third: c, fourth: d} for a, b, c, d in rows]
        if isinstance(self.given, np.ndarray):
            return array_to_dicts(self.given)
        if isinstance(self.given, Source):
            return _records_in(parse_json(self.given))
        return list(map(dict, self._callers_dicts()))


def _records_in(results: Any) -> list[Any]:
    if isinstance(results, list):
        return results
    return results.get("annotations", [results])


def _in_ground_truths_terms(
    detections: Detections, ground_truth: GroundTruth, findings: Findings
) -> dict[str, Ids]:
    """Checks the images, and returns the id columns that the ground truth may spell otherwise."""
    threads, columns, ids = thread_count(), {}, ground_truth.images.ids
    by_id = ids.find(detections.image_ids, threads)
    has_names = (
        detections.images or detections.file_names or detections.image_ids.names or ids.names
    )
    if has_names or by_id.min(initial=0) < 0:
        try:
            images = link_images(detections, ground_truth, threads, Findings())
        except InputError as error:
            problem = f"Results do not correspond to the coco set: {error}"
            raise _UnknownImageError(problem) from None
        columns["image_ids"] = ids.take(images)
        if detections.file_names and len(rows := np.flatnonzero((by_id >= 0) & (by_id != images))):
            findings.warn(
                "file names",
                f"{detections.locate(rows[0])}{more_like_it(len(rows))} has a file_name and an "
                "image_id of different images; the named one counts, unlike in pycocotools",
            )
    own, listed = detections.category_ids, ground_truth.categories.ids
    if detections.categories is not None or own.names or listed.names:
        classes = link_classes(detections, ground_truth, None, threads, Findings())
        # A label that has no partner by name must not pass for the category with its number.
        clashes = (classes < 0) & (listed.find(own, threads) >= 0)
        known = listed.tolist()
        columns["category_ids"] = Ids.of(
            known[index] if index >= 0 else f"{label} (of the results)" if clash else label
            for index, label, clash in zip(
                classes.tolist(), own.tolist(), clashes.tolist(), strict=True
            )
        )
    return columns

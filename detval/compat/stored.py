"""What a `COCO` holds until its dicts are touched. Copies share the columns."""

import copy
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from detval._kernels.copying import deep_copy
from detval._kernels.order import group_rows
from detval._kernels.table import NO_KEY, TRUTHS
from detval.compat import collector
from detval.compat.identifiers import id_column, with_missing_ids
from detval.compat.plain_results import PlainResults
from detval.compat.result_dicts import array_to_dicts, complete_results
from detval.compat.snapshot import keep
from detval.data import Detections, GroundTruth
from detval.errors import Findings, InputError, show
from detval.evaluation import resolve_threads
from detval.ids import Ids
from detval.inputs.json_text import parse_json
from detval.inputs.linking import link_classes, link_images
from detval.inputs.loading import read_detections, read_ground_truth, read_input, truth_from
from detval.inputs.sources import Source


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


def header_of(dataset: dict[str, Any]) -> dict[str, Any]:
    """What results take over from their ground truth."""
    return {
        "info": copy.copy(dataset.get("info", {})),
        "images": list(dataset.get("images", ())),
        "categories": list(map(dict, dataset.get("categories", ()))),
    }


class StoredTruth:
    def __init__(self, source: Source, iou_type: str) -> None:
        """Raises InputError for a file that cannot be scored as it is."""
        document = read_input(source, source.name, TRUTHS, iou_type, resolve_threads(None))
        self.catalogue = truth_from(document, Findings())
        self.source, self._columns = keep(source), {iou_type: self.catalogue}
        assert document.images is not None and document.categories is not None
        self._listed_images = Ids(document.images["ids"], tuple(document.images["names"]))
        self.category_ids = [category["id"] for category in document.categories]

    def __deepcopy__(self, memo: Any) -> "StoredTruth":
        """Shares the columns, but not the header, whose dicts results hand out to be edited."""
        twin = object.__new__(StoredTruth)
        vars(twin).update(vars(self))
        vars(twin).pop("header", None)
        return twin

    def __reduce__(self) -> tuple[Any, ...]:
        return StoredTruth, (self.source, next(iter(self._columns)))

    def columns(self, iou_type: str) -> GroundTruth:
        if iou_type not in self._columns:
            threads = resolve_threads(None)
            self._columns[iou_type] = read_ground_truth(self.source, iou_type, threads, Findings())
        return self._columns[iou_type]

    @cached_property
    def image_ids(self) -> list[Any]:
        """In the file's order."""
        return list(dict.fromkeys(self._listed_images.tolist()))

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
        """The annotations of the images at these places, in time that the others do not add to."""
        rows, starts = self._by_image
        counts = starts[images + 1] - starts[images]
        offsets = starts[images] - (np.cumsum(counts) - counts)
        return rows[np.repeat(offsets, counts) + np.arange(counts.sum())]

    @cached_property
    def header(self) -> dict[str, Any]:
        return header_of(parse_dataset(self.source))

    def dataset(self) -> dict[str, Any]:
        dataset = parse_dataset(self.source)
        header = header_of(dataset)
        vars(self).setdefault("header", header | {"images": list(map(dict, header["images"]))})
        assert self.catalogue.ids is not None
        for row in np.flatnonzero(self.catalogue.ids.keys == NO_KEY).tolist():
            dataset["annotations"][row]["id"] = self.annotation_ids.item(row)
        return dataset


class StoredResults:
    def __init__(
        self,
        given: Source | np.ndarray | list[Any] | dict[str, Any],
        iou_type: str,
        catalogue: GroundTruth,
        owner: StoredTruth | dict[str, Any],
    ) -> None:
        """`catalogue` lists the images and categories, and `owner` is or has the header."""
        found = read_detections(given, iou_type, resolve_threads(None), Findings())
        # Boxes of another length are for a subclass that computes its own overlaps.
        for fault in found.faults:
            if fault.field == "bbox" and not fault.message.endswith("four numbers"):
                raise InputError(fault.message)
        self.given, self.owner = keep(given, found), owner
        self._respelled = _in_truths_terms(found, catalogue)
        self._columns = {iou_type: self._relabel(found)}

    def __deepcopy__(self, memo: Any) -> "StoredResults":
        """Shares the columns, but nothing that `dataset` hands out to be edited."""
        twin, owner = object.__new__(StoredResults), deep_copy(self.owner, memo)
        given = deep_copy(self.given, memo) if isinstance(self.given, list | dict) else self.given
        vars(twin).update(vars(self), given=given, owner=owner, _columns=dict(self._columns))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_columns": {}}

    def _relabel(self, found: Detections) -> Detections:
        changes: dict[str, Any] = self._respelled
        return replace(found, images=None, categories=None, **changes)

    def columns(self, iou_type: str) -> Detections:
        if iou_type not in self._columns:
            given = self.given.found if isinstance(self.given, PlainResults) else self.given
            found = read_detections(given, iou_type, resolve_threads(None), Findings())
            self._columns[iou_type] = self._relabel(found)
        return self._columns[iou_type]

    def dataset(self) -> dict[str, Any]:
        header = self.owner.header if isinstance(self.owner, StoredTruth) else self.owner
        dataset = {
            "info": copy.deepcopy(header["info"]),
            "images": list(header["images"]),
            "categories": copy.deepcopy(header["categories"]),
            "annotations": self._records(),
        }
        for column, ids in self._respelled.items():
            for record, id_ in zip(dataset["annotations"], ids.tolist(), strict=True):
                record[column.removesuffix("s")] = id_
        complete_results(dataset)
        return dataset

    def _records(self) -> list[Any]:
        """Dicts that are ours to change."""
        if isinstance(self.given, PlainResults):
            return self.given.records()
        if isinstance(self.given, np.ndarray):
            return array_to_dicts(self.given)
        is_file = isinstance(self.given, Source)
        records = parse_json(self.given) if isinstance(self.given, Source) else self.given
        if not isinstance(records, list):
            records = [records] if "image_id" in records else records["annotations"]
        return records if is_file else list(map(dict, records))


def _in_truths_terms(found: Detections, truth: GroundTruth) -> dict[str, Ids]:
    """Checks the images, and returns the id columns that the ground truth may spell otherwise."""
    threads = resolve_threads(None)
    try:
        images = link_images(found, truth, threads, Findings())
    except InputError as error:
        raise _UnknownImageError(f"Results do not correspond to the coco set: {error}") from None
    columns = {}
    if found.images is not None or found.image_ids.names or truth.images.ids.names:
        columns["image_ids"] = truth.images.ids.take(images)
    own, listed = found.category_ids, truth.categories.ids
    if found.categories is not None or own.names or listed.names:
        classes = link_classes(found, truth, None, threads, Findings())
        # A label that has no partner by name must not pass for the category with its number.
        clashes = (classes < 0) & (listed.find(own, threads) >= 0)
        known = listed.tolist()
        columns["category_ids"] = Ids.of(
            known[place] if place >= 0 else f"{label} (of the results)" if clash else label
            for place, label, clash in zip(
                classes.tolist(), own.tolist(), clashes.tolist(), strict=True
            )
        )
    return columns

"""Two `COCO`s and the params -> a dataset, in time that goes with the images being scored."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from detval.compat.catalogue import (
    Catalogue,
    catalogue_of_dicts,
    entry_for,
    request_for,
    scorable_columns,
    stray_image_keys,
)
from detval.compat.identifiers import id_column, to_ids
from detval.compat.params import as_list
from detval.compat.records import given_areas, indexed_records, with_plain_boxes
from detval.compat.run_warnings import RunWarnings, warn_of_repeated_ids
from detval.compat.stored import StoredGroundTruth, StoredResults
from detval.core import mask_columns
from detval.core.dataset import Dataset
from detval.core.ids import Ids
from detval.core.selection import keep_classes, keep_images, merge_classes
from detval.errors import InputError
from detval.io import read_detections, read_ground_truth
from detval.io.columns import Detections, GroundTruth
from detval.io.request import Request
from detval.join import join
from detval.protocols.rules import Inputs
from detval.settings import Settings
from detval.utils.parallel import thread_count


@contextmanager
def _renumbered(is_so: bool) -> Iterator[None]:
    """Errors say so if their rows are not those of the user's file."""
    try:
        yield
    except InputError as error:
        if not is_so:
            raise
        raise InputError(f"{error} (the rows are counted over the images being scored)") from None


@dataclass(eq=False)
class Input:
    """One side's annotations on the images being scored."""

    rows: Any  # GroundTruth or Detections
    ids: np.ndarray | None  # None: 1, 2, 3, ...
    records: list[Any] = field(default_factory=list)  # if they came as dicts

    def id_column(self) -> np.ndarray:
        return np.arange(1, len(self.rows) + 1) if self.ids is None else self.ids


class Selection:
    """`dataset` has the params' images and categories, in their order."""

    def __init__(
        self,
        coco_gt: Any,
        coco_dt: Any,
        params: Any,
        settings: Settings,
        findings: RunWarnings,
        *,
        from_dicts: bool = False,
        foreign_geometry: bool = False,
    ) -> None:
        if coco_gt is None or coco_dt is None:
            raise InputError("set cocoGt and cocoDt before evaluating; COCO() stands for nothing")
        self._begin(params, settings, findings, foreign_geometry)
        from_dicts |= bool(settings.protocol.fields)  # which the columns have not kept
        ground_truth, detections = (
            None if from_dicts else scorable_columns(coco, kind, settings.iou_type)
            for coco, kind in ((coco_gt, StoredGroundTruth), (coco_dt, StoredResults))
        )
        detections = detections and detections.columns(settings.iou_type)
        catalogue = self._find_scope(coco_gt, ground_truth)
        findings.start(not self.has_all_images or len(self.class_ids) < len(self.listed_classes))
        if not params.useCats and len(self.class_keys) < len(as_list(params.catIds)):
            findings.warn(
                "repeated categories",
                "params.catIds repeats an id; with useCats=0 pycocotools then scores that "
                "category's annotations twice, so its numbers differ from these",
            )
        with _renumbered(catalogue is not None or detections is None or not self.has_all_images):
            self.objects = (
                self._stored_objects(coco_gt._stored)
                if catalogue is None
                else self._objects_from_dicts(coco_gt, catalogue)
            )
            self.detections = (
                self._detections_from_dicts(coco_dt)
                if detections is None
                else self._stored_detections(detections)
            )
            self.unfiltered = self._join()
        self._arrange()

    @classmethod
    def of_columns(
        cls, objects: GroundTruth, detections: Detections, detection_ids: np.ndarray, params: Any,
        settings: Settings, findings: RunWarnings,
    ) -> "Selection":  # fmt: skip
        """From the rows of just the params' images."""
        self = cls.__new__(cls)
        self._begin(params, settings, findings, False)
        self._link(objects, Ids.of(self.image_keys), Ids.of(self.class_keys))
        findings.start(True)
        assert objects.ids is not None
        self.objects = Input(objects, objects.ids.keys)
        self.detections = Input(self._stored_detections(detections).rows, detection_ids)
        with _renumbered(True):
            self.unfiltered = self._join()
        self._arrange()
        return self

    def _begin(
        self, params: Any, settings: Settings, findings: RunWarnings, foreign_geometry: bool
    ) -> None:
        self.params, self.settings, self.findings = params, settings, findings
        self.threads, self.foreign_geometry = thread_count(), foreign_geometry
        self.image_keys = list(dict.fromkeys(as_list(params.imgIds)))
        self.class_keys = list(dict.fromkeys(as_list(params.catIds)))

    def _request(self) -> Request:
        return request_for(self.settings.iou_type, self.findings, self.settings.protocol.fields)

    def _find_scope(self, coco: Any, stored: StoredGroundTruth | None) -> Catalogue | None:
        """Finds the params' ids among the listed ones. Returns None if the columns will do."""
        images = to_ids(self.image_keys, "params.imgIds")
        classes = to_ids(self.class_keys, "params.catIds")
        if stored and self._link(stored.catalogue, images, classes):
            return None
        catalogue = catalogue_of_dicts(coco)
        if not self._link(catalogue.ground_truth, images, classes):
            # Ids that are asked for count as listed.
            catalogue = Catalogue(
                catalogue.image_ids + images.take(self.listed_images.find(images) < 0).tolist(),
                catalogue.category_ids
                + classes.take(self.listed_classes.find(classes) < 0).tolist(),
            )
            self._link(catalogue.ground_truth, images, classes)
        return catalogue

    def _link(self, listed: GroundTruth, images: Ids, classes: Ids) -> bool:
        self.listed_images, self.listed_classes = listed.images.ids, listed.categories.ids
        image_indices = self.listed_images.find(images)
        class_indices = self.listed_classes.find(classes)
        if min(image_indices.min(initial=0), class_indices.min(initial=0)) < 0:
            return False
        self.image_ids = self.listed_images.take(image_indices)
        self.class_ids = self.listed_classes.take(class_indices)
        self.is_chosen = np.zeros(len(self.listed_images) + 1, bool)  # the last: unlisted images
        self.is_chosen[image_indices] = True
        self.chosen = np.flatnonzero(self.is_chosen)
        self.has_all_images = len(self.chosen) == len(self.listed_images)
        return True

    def _stored_objects(self, stored: StoredGroundTruth) -> Input:
        ground_truth, ids = stored.columns(self.settings.iou_type), stored.annotation_ids
        shadowed = stored.shadowed_rows
        if self.has_all_images:
            warn_of_repeated_ids(ids[shadowed].tolist(), "cocoGt", self.findings)
            return Input(ground_truth, ids)
        rows = stored.rows_on(self.chosen)
        warn_of_repeated_ids(ids[rows[np.isin(rows, shadowed)]].tolist(), "cocoGt", self.findings)
        part = replace(_take(ground_truth, rows), images=ground_truth.images.take(self.chosen))
        return Input(part, ids[rows])

    def _stored_detections(self, detections: Detections) -> Input:
        if self.settings.geometry.field == "segmentation":
            detections = _with_rectangles(detections)
        return self._on_chosen_images(Input(detections, None))

    def _on_chosen_images(self, side: Input) -> Input:
        detections = side.rows
        indices = self.listed_images.find(detections.image_ids, self.threads)
        if indices.min(initial=0) >= 0 and self.has_all_images:
            return side
        rows = np.flatnonzero(self.is_chosen[indices])
        if len(rows) == len(detections):
            return side
        return Input(
            _take(detections, rows),
            side.id_column()[rows],
            [side.records[row] for row in rows.tolist()] if side.records else [],
        )

    def _records(self, coco: Any, owner: str, with_unlisted: bool) -> tuple[list[Any], np.ndarray]:
        keys = self.listed_images.take(self.chosen).tolist()
        if others := stray_image_keys(coco, self.listed_images):
            indices = self.listed_images.find(to_ids(others, f"{owner}'s image ids"))
            wanted = self.is_chosen[indices] | (with_unlisted & (indices < 0))
            keys += [others[index] for index in np.flatnonzero(wanted)]
        records, ids = indexed_records(coco, owner, keys, self.params, self.findings)
        return records, id_column(ids)

    def _readable(self, records: list[Any]) -> list[Any]:
        return with_plain_boxes(records) if self.foreign_geometry else records

    def _objects_from_dicts(self, coco: Any, catalogue: Catalogue) -> Input:
        dataset, index = coco.dataset, coco.imgs
        if dataset and "annotations" not in dataset and not coco.imgToAnns:
            raise InputError("cocoGt has no 'annotations'; ground truth needs a list of that name")
        records, ids = self._records(coco, "cocoGt", self.has_all_images)
        keys = self.listed_images.take(self.chosen).tolist()
        images = [{**index.get(key, {}), "id": key} for key in keys]
        if len(dataset.get("images", ())) > len(index):  # two images may share an id
            wanted = set(keys)
            images += [image for image in dataset["images"] if image.get("id") in wanted]
        categories = list(dataset.get("categories", ()))
        categories += map(entry_for, catalogue.category_ids[len(categories) :])
        lists = {"images": images, "categories": categories, "annotations": self._readable(records)}
        objects = read_ground_truth(lists, self._request())
        return Input(
            replace(objects, source="cocoGt", list_name="scored annotations"), ids, records
        )

    def _detections_from_dicts(self, coco: Any) -> Input:
        records, ids = self._records(coco, "cocoDt", False)
        rows = read_detections(self._readable(records), self._request())
        detections = replace(rows, source="cocoDt", list_name="scored annotations", file_names=None)
        return self._on_chosen_images(Input(detections, ids, records))

    def _join(self) -> Dataset:
        objects, detections, settings = self.objects, self.detections, self.settings
        inputs = Inputs(objects.rows, detections.rows, settings)
        objects.rows, detections.rows, _ = settings.protocol.prepare(inputs, self.findings)
        dataset = join(objects.rows, detections.rows, settings, self.threads, self.findings)
        if not detections.records:
            return dataset
        areas, side = given_areas(detections.records), dataset.detections
        usable = (areas >= 0) & (areas < np.inf) & ~(detections.rows.boxes[:, 2:] < 0).any(axis=1)
        return replace(dataset, detections=replace(side, areas=np.where(usable, areas, side.areas)))

    def _arrange(self) -> None:
        dataset = self.settings.protocol.select(
            self.unfiltered, self.objects.rows, self.settings, self.threads, self.findings
        )
        for keep, listed, wanted in (
            (keep_images, dataset.images.ids, self.image_ids),
            (keep_classes, dataset.categories.ids, self.class_ids),
        ):
            indices = listed.find(wanted)
            if not np.array_equal(indices, np.arange(len(listed))):
                dataset = keep(dataset, indices)
        self.by_class = dataset
        self.dataset = dataset if self.params.useCats else merge_classes(dataset, False)


def _take(side: Any, rows: np.ndarray) -> Any:
    return replace(side.take(rows), list_name="scored annotations")


def _with_rectangles(detections: Detections) -> Detections:
    """A result that has only a box is scored as the mask of that box."""
    bare = np.flatnonzero(detections.has("bbox") & ~detections.has("segmentation"))
    if not len(bare):
        return detections
    rows, own = np.arange(len(detections)), detections.masks or mask_columns.absent(len(detections))
    rows[bare] = len(detections) + np.arange(len(bare))
    rectangles = mask_columns.from_boxes(detections.boxes[bare], np.zeros((len(bare), 2)))
    return replace(detections, masks=mask_columns.concatenate([own, rectangles]).take(rows))

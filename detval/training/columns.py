"""A Batch -> the GroundTruth and Detections that a file with the same data would give."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from detval._kernels.read_objects import NOT_FINITE
from detval._kernels.table import (
    HAS_BOX,
    HAS_MASK,
    LISTS_NEGATIVE,
    LISTS_NOT_EXHAUSTIVE,
    spans_of,
)
from detval.core.annotations import (
    Annotations,
    Categories,
    Detections,
    Fault,
    GroundTruth,
    Images,
    Poses,
)
from detval.core.box_formats import to_xywh
from detval.core.ids import Id, Ids
from detval.diagnostics.target_format import warn_of_inverted_targets, warn_of_target_format
from detval.errors import Findings, show
from detval.training.batches import Batch, Rows

_COUNTABLE_LABELS = 2**20


class _PlacedByImage(Annotations):
    def locate(self, row: int) -> str:
        first = int(np.argmax(self.image_ids.keys == self.image_ids.keys[row]))
        return f"{self.source}: row {row - first} of image {show(self.image_ids.at(row))}"


class _Predictions(_PlacedByImage, Detections):
    pass


class _Targets(_PlacedByImage, GroundTruth):
    pass


def distinct_labels(labels: np.ndarray) -> list[int]:
    """In ascending order."""
    is_countable = len(labels) and 0 <= np.bitwise_or.reduce(labels) < _COUNTABLE_LABELS
    return (np.flatnonzero(np.bincount(labels)) if is_countable else np.unique(labels)).tolist()


def to_categories(classes: Iterable[Id]) -> Categories:
    return Categories.of(Ids.of(classes).distinct()[0])


def to_detections(rows: Rows, ids: Ids) -> Detections:
    columns = _common_columns(rows, ids)
    numbers = [rows.boxes, rows.values, *([] if rows.points is None else [rows.points])]
    is_diverged = any(np.fmax.reduce(column, None, initial=0) == np.inf for column in numbers)
    faults = (Fault("bbox", NOT_FINITE, f"predictions {NOT_FINITE}"),) * is_diverged
    return _Predictions(
        source="predictions", boxes=rows.boxes, scores=rows.values, faults=faults, **columns
    )


def to_ground_truth(
    batch: Batch, ids: Ids, categories: Categories, box_format: str, findings: Findings
) -> GroundTruth:
    rows = batch.targets
    assert rows is not None
    sorted_ids, order, indices = ids.distinct()
    images = Images.of(sorted_ids, None if batch.sizes is None else batch.sizes[order])
    sizes = None if batch.sizes is None else batch.sizes.repeat(rows.counts, axis=0)
    boxes = to_xywh(rows.boxes, box_format, sizes)
    inverted = np.flatnonzero((boxes[:, 2] < 0) | (boxes[:, 3] < 0))
    if len(inverted):
        boxes = np.maximum(boxes, [-np.inf, -np.inf, 0, 0])
    listings = None
    if batch.listings is not None:
        flags = np.full(len(ids), LISTS_NEGATIVE | LISTS_NOT_EXHAUSTIVE, np.uint16)
        images = Images(images.ids, images.sizes, flags, images.name_spans, images.name_text)
        listings = _listings(batch, indices, categories)
    ground_truth = _Targets(
        source="targets",
        boxes=boxes,
        given_boxes=rows.boxes,
        areas=rows.values,
        images=images,
        categories=categories,
        listings=listings,
        **_common_columns(rows, ids),
    )
    if len(inverted):
        index, box = ground_truth.locate(inverted[0]), rows.boxes[inverted[0]]
        warn_of_inverted_targets(index, box, len(inverted), len(ground_truth), box_format, findings)
    else:
        warn_of_target_format(rows, box_format, findings)
    return ground_truth


def _common_columns(rows: Rows, ids: Ids) -> dict[str, Any]:
    flags = np.full(len(rows.labels), HAS_BOX, np.uint16)
    if not rows.all_boxed:
        flags[np.isnan(rows.boxes[:, 0])] = 0
    if rows.flags is not None:
        flags |= rows.flags.astype(np.uint16)
    if rows.masks is not None:
        flags[rows.masks.kinds != 0] |= np.uint16(HAS_MASK)
    poses = None
    if rows.points is not None:
        lengths = np.full(len(flags), rows.points.shape[1])
        poses = Poses(rows.points.reshape(-1, 2), spans_of(lengths))
    return {
        "image_ids": Ids(ids.keys.repeat(rows.counts), ids.names),
        "category_ids": Ids(rows.labels),
        "flags": flags,
        "masks": rows.masks,
        "poses": poses,
    }


def _listings(batch: Batch, indices: np.ndarray, categories: Categories) -> np.ndarray:
    entries = [
        (index, label, flag)
        for index, lists in zip(indices.tolist(), batch.listings or (), strict=True)
        for labels, flag in zip(lists, (LISTS_NEGATIVE, LISTS_NOT_EXHAUSTIVE), strict=True)
        for label in labels
    ]
    table = np.array(entries, np.int64).reshape(-1, 3)
    table[:, 1] = categories.ids.find(Ids.of(table[:, 1].tolist()))
    return table[table[:, 1] >= 0].astype(np.int32)

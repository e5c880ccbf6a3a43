"""A Batch -> the GroundTruth and Detections that a file with the same data would give."""

from dataclasses import replace
from typing import Any

import numpy as np

from detval._kernels.read_batches import repeat_keys
from detval._kernels.table import FLAGS
from detval.core.annotations import Categories, Images
from detval.core.ids import Ids
from detval.errors import Findings
from detval.io.columns import Detections, GroundTruth
from detval.settings import Settings
from detval.training.batches import FLAG_BITS, NO_POINTS_BIT, Batch, Rows
from detval.training.rotated_rows import as_written
from detval.utils.text import counted, show

_BY_ID = "{side}: row {row} of image {image}"


def split_formats(batch: Batch, settings: Settings) -> tuple[Batch, Settings]:
    """The settings come back with the predictions' format, and the targets keep theirs."""
    if (own := batch.predictions.box_format) is None:
        return batch, settings
    if (targets := batch.targets) is not None:
        targets = targets._replace(box_format=targets.box_format or settings.box_format)
    return batch._replace(targets=targets), settings.changed(box_format=own)


def _common_columns(
    rows: Rows, ids: Ids, side: str, settings: Settings, where: str
) -> dict[str, Any]:
    def locate(row: int) -> str:
        spans = rows.spans()
        image = int(spans[:, 1].searchsorted(row, "right"))
        return where.format(side=side, row=row - spans[image, 0], image=show(ids.at(image)))

    shapes = {"keypoints": rows.points}
    if rows.points is not None and settings.geometry.field == "poly":
        shapes = {"poly": rows.points[:, :8]}
    return {
        "image_id": Ids(repeat_keys(ids.keys, rows.counts), ids.names),
        "category_id": rows.category_ids,
        "bbox": rows.boxes, "segmentation": rows.masks, "source": side, "locate": locate,
        **shapes, "copy": False,
    }  # fmt: skip


def to_detections(rows: Rows, ids: Ids, settings: Settings, where: str = _BY_ID) -> Detections:
    columns = _common_columns(rows, ids, "predictions", settings, where)
    return as_written(Detections.from_columns(**columns, score=rows.values), rows)


def to_ground_truth(
    batch: Batch, ids: Ids, categories: Categories | None, settings: Settings, findings: Findings,
    where: str = _BY_ID,
) -> GroundTruth:  # fmt: skip
    """A batch without targets gives just its images."""
    sorted_ids, order, _ = ids.distinct()
    images: Any = Images.of(sorted_ids, None if batch.sizes is None else batch.sizes[order])
    if batch.listings is not None:
        heights, widths = (images.sizes if batch.sizes is None else batch.sizes).T
        images = {"id": ids.tolist(), "height": heights, "width": widths}
        for at, name in enumerate(settings.protocol.image_lists):
            if any(listing[at] is not None for listing in batch.listings):
                images[name] = [listing[at] or () for listing in batch.listings]
    if (rows := batch.targets) is None or rows.flags is None:
        return GroundTruth.from_columns(image_id=[], category_id=[], images=images)
    flags: Any = {key: rows.flags & bit != 0 for key, bit in FLAG_BITS.items()}
    box_format = rows.box_format or settings.box_format
    objects = GroundTruth.from_columns(
        **_common_columns(rows, ids, "targets", settings, where), **flags, area=rows.values,
        images=images, categories=categories, box_format=box_format,
    )  # fmt: skip
    is_bare = (rows.flags & NO_POINTS_BIT != 0) * np.uint16(FLAGS["num_keypoints of 0"])
    objects = as_written(replace(objects, flags=objects.flags | is_bare), rows)
    if not len(inverted := np.flatnonzero((objects.boxes[:, 2] < 0) | (objects.boxes[:, 3] < 0))):
        return objects
    option = "target_box_format" if rows.box_format else "box_format"
    findings.warn(
        "inverted targets",
        f"{objects.locate(inverted[0])} has the box {rows.boxes[inverted[0]].tolist()}, which as "
        f"{box_format} has a negative width or height ({len(inverted):,} of "
        f"{counted(len(objects), 'target')}); such a box can never be found, so check {option}",
        (option, None),
    )
    return replace(objects, boxes=np.maximum(objects.boxes, [-np.inf, -np.inf, 0, 0]))

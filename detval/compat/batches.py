"""Evaluations of a few images at a time. Each only keeps its rows, and all are scored at once."""

from dataclasses import replace
from typing import Any

import numpy as np

from detval._kernels import entry_handles
from detval._kernels.entry_handles import Grid
from detval._kernels.table import DETECTIONS, GROUND_TRUTH
from detval.compat.catalogue import entry_for, read_lists, request_for, scorable_columns
from detval.compat.identifiers import are_integers
from detval.compat.packing import Packed, pack, unpack
from detval.compat.params import Layout, copy_params
from detval.compat.records import indexed_records
from detval.compat.run import Run, Scored, match_and_diagnose
from detval.compat.run_warnings import RunWarnings
from detval.compat.selection import Selection
from detval.compat.stored import StoredResults
from detval.core.ids import Ids
from detval.io.columns import GroundTruth
from detval.io.formats.coco import Document, detections_from
from detval.settings import Settings
from detval.utils.caching import cached_property


class Plan:
    """What batches have in common, which is everything but their images."""

    def __init__(self, key: Any, params: Any, settings: Settings, coco: Any) -> None:
        self.key, self.params, self.settings = key, copy_params(params), settings
        self.layout = Layout.of(params)._replace(images=[])
        self.ranges = list(map(list, self.layout.ranges))
        self.categories = list(map(dict, coco.dataset.get("categories", ())))
        listed = {category.get("id") for category in self.categories}
        self.categories += [entry_for(id_) for id_ in params.catIds if id_ not in listed]
        self.can_wait = (
            bool(params.useCats and params.catIds)
            and not settings.protocol.fields
            and are_integers([*listed, *params.catIds, *coco.imgToAnns])
            and len(set(params.catIds)) == len(params.catIds)
        )
        self.class_at = {int(id_): at for at, id_ in enumerate(params.catIds) if self.can_wait}


class Batch(Run):
    is_portable = True

    def __init__(self, plan: Plan, images: list[Any], objects: Packed, detections: Packed) -> None:
        """`images` are their entries in the ground truth, with the ids as the params have them."""
        self.plan, self.images, self.objects, self.detections = plan, images, objects, detections
        self.settings, self.given = plan.settings, {}

    def __getstate__(self) -> dict[str, Any]:
        kept = ("plan", "images", "objects", "detections", "settings", "given")
        return {name: vars(self)[name] for name in kept}

    @cached_property
    def params(self) -> Any:  # type: ignore[override]
        return _with_images(self.plan, self.images)

    @cached_property
    def scored(self) -> Scored:  # type: ignore[override]
        """On its own, and unheard: the warnings come when all are scored."""
        own = [(self, index) for index in range(len(self.images))]
        return score_together(own, RunWarnings(is_heard=False))


class Snapshot:
    """A batch while it is the evaluator's latest, with the records that it was made of."""

    def __init__(self, batch: Batch, objects: list[Any], detections: list[Any]) -> None:
        self.batch, self._records, plan = batch, (objects, detections), batch.plan
        count = len(batch.images)
        self.image_at = {int(image["id"]): at for at, image in enumerate(batch.images)}
        self.grid = Grid(batch, bytearray(len(plan.class_at) * count), len(plan.ranges), count)
        sides = (entry_handles.OBJECTS, batch.objects), (entry_handles.DETECTIONS, batch.detections)
        self._cells = [
            self.grid.mark(side, own.image_ids, own.category_ids, self.image_at, plan.class_at)
            for side, own in sides
        ]

    def members(self, cell: int) -> list[list[Any]]:
        """Its objects and its detections."""
        sides = []
        for records, cells in zip(self._records, self._cells, strict=True):
            row = -1
            sides.append(
                [records[row := cells.index(cell, row + 1)] for _ in range(cells.count(cell))]
            )
        return sides


def take_snapshot(
    plan: Plan, coco_gt: Any, coco_dt: Any, params: Any, findings: RunWarnings
) -> Snapshot | None:
    """None if something about it needs an evaluation now."""
    ids, listed, iou_type = params.imgIds, coco_gt.imgs, plan.settings.iou_type
    is_few = 0 < len(set(ids)) == len(ids) < len(listed) and are_integers(ids)
    if not (plan.can_wait and is_few and all(id_ in listed for id_ in ids)):
        return None
    if stored := scorable_columns(coco_dt, StoredResults, iou_type):
        found, detections = stored.given, stored.packed(iou_type)
    elif vars(coco_dt).get("_stored") is None and not (coco_dt.anns or coco_dt.imgToAnns):
        found, detections = [], pack([], DETECTIONS, iou_type)
    else:
        return None
    records, own_ids = indexed_records(coco_gt, "cocoGt", ids, params, findings)
    if detections is None or None in own_ids:
        return None
    if (objects := pack(records, GROUND_TRUTH, iou_type)) is None:
        return None
    images = [{**listed[id_], "id": id_} for id_ in ids]
    return Snapshot(Batch(plan, images, objects, detections), records, found)


def _with_images(plan: Plan, images: list[Any]) -> Any:
    params = copy_params(plan.params)
    params.imgIds = [image["id"] for image in images]
    return params


def score_together(images: list[tuple[Batch, int]], findings: RunWarnings) -> Scored:
    """These distinct images of batches that follow one plan, in this order."""
    plan, entries = images[0][0].plan, [batch.images[index] for batch, index in images]
    numbers = {batch: at for at, batch in enumerate(dict.fromkeys(batch for batch, _ in images))}
    listed, iou_type = read_lists(entries, plan.categories), plan.settings.iou_type
    homes = np.full(len(entries) + 1, -1)
    chosen = listed.images.ids.find(Ids.of(entry["id"] for entry in entries))
    homes[chosen] = [numbers[batch] for batch, _ in images]

    def joined(pieces: list[Packed], kind: int, name: str) -> tuple[Document, np.ndarray]:
        """And the rows that come from the batch that counts for their image."""
        columns = unpack(pieces, kind, iou_type)
        origins = np.arange(len(pieces)).repeat([piece.rows for piece in pieces])
        is_own = homes[listed.images.ids.find(Ids(columns["images"]))] == origins
        return Document(name, "scored annotations", columns, None, None), np.flatnonzero(is_own)

    document, rows = joined([batch.objects for batch in numbers], GROUND_TRUTH, "cocoGt")
    own = {"ids": Ids(document.annotations["ids"]), "areas": document.annotations["values"]}
    objects: GroundTruth = replace(listed, **document.common_columns(), **own).take(rows)
    document, rows = joined([batch.detections for batch in numbers], DETECTIONS, "cocoDt")
    detections = detections_from(document, request_for(iou_type))
    detections = detections if len(rows) == len(detections) else detections.take(rows)
    params = _with_images(plan, entries)
    return match_and_diagnose(
        Selection.of_columns(objects, detections, rows + 1, params, plan.settings, findings)
    )


def score_rearranged(entries: list[Any], made: Layout, findings: RunWarnings) -> Scored | None:
    """For `evalImgs` whose images have only been picked and put in order, or else None."""
    if not made.rows or len(entries) % made.rows:
        return None
    columns = entry_handles.find_columns(entries, len(made.classes), len(made.ranges))
    grids = list(dict.fromkeys(column[0] for column in columns or () if column))
    if not (columns and grids) or any(grid.run.is_edited() for grid in grids):
        return None
    if not all(isinstance(grid.run, Batch) for grid in grids):
        grid = grids[0]
        is_used = np.frombuffer(grid.occupied, np.uint8).reshape(-1, grid.image_count).max(axis=0)
        is_whole = columns == [(grid, at) if used else None for at, used in enumerate(is_used)]
        return grid.run.scored if is_whole and grid.run.layout == made else None
    plans = {grid.run.plan for grid in grids}
    if any(p.key != grids[0].run.plan.key or p.layout != made._replace(images=[]) for p in plans):
        return None
    images = {at: (column[0].run, column[1]) for at, column in enumerate(columns) if column}
    ids = {at: int(batch.images[index]["id"]) for at, (batch, index) in images.items()}
    kept = made.columns_that_count(ids, len(columns))
    return score_together([images[at] for at in kept], findings) if kept else None

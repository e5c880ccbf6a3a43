"""Data frames as the arguments of `update` -> a Batch."""

from dataclasses import replace
from typing import Any

import numpy as np

from detval.core import mask_columns
from detval.core.annotations import Annotations, Points
from detval.core.box_formats import NORMALISED, from_xywh, to_xywh
from detval.core.ids import Id, Ids
from detval.errors import Findings, InputError
from detval.io.columns import GroundTruth
from detval.io.files import Probe
from detval.io.formats import table
from detval.io.request import Request
from detval.io.sheets import Sheet
from detval.join.images import link_images
from detval.settings import Settings
from detval.training.batches import FLAG_BITS, Batch, Rows


def read_tables(
    predictions: Any, targets: Any, settings: Settings, file: GroundTruth | None
) -> Batch:
    if settings.protocol.image_lists and file is None:
        raise InputError(f"protocol={settings.protocol.name!r} takes tables beside a ground truth")
    predicted = _read(predictions, "predictions", settings)
    if file is not None:
        predicted = _by_name(predicted) if any(file.categories.names) else predicted
        ids = _ids_in(file, predicted)
        return Batch(ids, _rows(predicted, ids, ids, settings), None, None, None, is_partial=True)
    wanted = _read(targets, "targets", settings)
    if predicted.labels.names or wanted.labels.names or (predicted.names and wanted.names):
        predicted, wanted = _by_name(predicted), _by_name(wanted)
    sides = [(sheet, sheet.ids.tolist()) for sheet in (predicted, wanted)]
    ids = list({str(id_): id_ for _, own in sides for id_ in own}.values())
    first, second = (_rows(sheet, own, ids, settings) for sheet, own in sides)
    sizes = None
    if NORMALISED in settings.box_format or settings.geometry.needs_image_sizes:
        sizes = np.zeros((len(ids), 2), np.int32)
        for (sheet, own), rows in zip(sides, (first, second), strict=True):
            if sheet.sizes is not None:
                sizes[Ids.of(ids).find(Ids.of(own))] = sheet.sizes
            elif rows.masks is not None:
                np.maximum.at(sizes, np.arange(len(ids)).repeat(rows.counts), rows.masks.sizes)
        if NORMALISED in settings.box_format and not sizes.all():
            raise InputError("normalised boxes need the columns width and height, of their image")
    return Batch(ids, first, second, sizes, None, is_partial=True)


def _read(frame: Any, name: str, settings: Settings) -> Sheet:
    request = Request(
        settings.geometry.field, 1, Findings(), is_ground_truth=name == "targets",
        box_layout=settings.box_format.removesuffix(NORMALISED),
    )  # fmt: skip
    sheet = table.read(Probe(frame), request, name)
    return replace(sheet, conventions=sheet.conventions._replace(format="table"))


def _by_name(sheet: Sheet) -> Sheet:
    if sheet.names is None:
        return sheet
    own = Ids.of(sheet.names).find(sheet.labels)
    return (
        sheet
        if (own < 0).any()
        else replace(sheet, labels=Ids.of(sheet.names.values()).take(own), names=None)
    )


def _ids_in(file: GroundTruth, sheet: Sheet) -> list[Id]:
    """Where the file does not list all images, the others keep their own."""
    indices = np.full(len(own := sheet.ids), -1)
    findings = Findings(keep_going=not file.conventions.lists_all_images)
    indices[sheet.images] = link_images(sheet.to_detections(), file, 1, findings)
    listed = file.images.ids.tolist()
    return [
        id_ if at < 0 else listed[at]
        for id_, at in zip(own.tolist(), indices.tolist(), strict=True)
    ]


def _rows(sheet: Sheet, own_ids: list[Id], ids: list[Id], settings: Settings) -> Rows:
    """Image after image, in the order of `ids`."""
    is_target = sheet.source == "targets"
    loaded: Any = sheet.to_ground_truth() if is_target else sheet.to_detections()
    indices = {str(id_): index for index, id_ in enumerate(ids)}
    images = np.array([indices[str(id_)] for id_ in own_ids], np.int64)[sheet.images]
    order = np.argsort(images, kind="stable")
    boxes = sheet.columns["bbox"] if is_target else loaded.boxes
    written, layout = sheet.conventions.box_layout, settings.box_format.removesuffix(NORMALISED)
    if written not in (None, layout):
        boxes = from_xywh(to_xywh(boxes, str(written), None), layout)
    flags = np.sum([loaded.has(key) * bit for key, bit in FLAG_BITS.items()], axis=0)
    return Rows(
        np.bincount(images, minlength=len(ids)).tolist(), sheet.labels.keys[order], boxes[order],
        (loaded.areas if is_target else loaded.scores)[order], flags[order] if is_target else None,
        _points(loaded, order, settings),
        loaded.masks and mask_columns.compact(loaded.masks.take(order)), (),
        loaded.all_have("bbox"), sheet.labels.names,
    )  # fmt: skip


def _points(loaded: Annotations, order: np.ndarray, settings: Settings) -> np.ndarray | None:
    if not (count := settings.geometry.point_count(settings)):
        return None
    points = loaded.poses
    if settings.geometry.field == "poly":
        corners, counts = loaded.corners(
            settings.gt_angles if loaded.source == "targets" else settings.angles
        )
        points = Points.of(corners[counts == 4], 4 * (counts == 4))
    if len(order) and (points is None or (points.counts != count).any()):
        field = settings.geometry.field
        raise InputError(f"{loaded.source} needs a column {field} with {count} points in each row")
    return np.empty((0, count, 2)) if points is None else points.points.reshape(-1, count, 2)[order]

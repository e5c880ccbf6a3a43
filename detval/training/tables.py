"""Data frames as the arguments of `update` -> a Batch."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from detval.core import mask_columns
from detval.core.annotations import Annotations
from detval.core.box_formats import NORMALISED, from_xywh, to_xywh
from detval.core.ids import Id, Ids, loosely
from detval.core.names import AMBIGUOUS, PATHS, distinct_stems, match_names
from detval.errors import Findings, InputError
from detval.io import require_titles
from detval.io.columns import GroundTruth
from detval.io.files import Probe
from detval.io.formats import table
from detval.io.request import ReadOptions, Request
from detval.io.sheets import Sheet
from detval.join.images import link_images
from detval.settings import Settings
from detval.training.batches import FLAG_BITS, Batch, Rows
from detval.training.rotated_rows import rows_of
from detval.utils.text import show

_NO_CLASSES = "the predictions have no column for the class"


def read_tables(
    predictions: Any, targets: Any, settings: Settings, file: GroundTruth | None, columns: Any,
    target_format: str | None,
) -> Batch:  # fmt: skip
    if settings.protocol.image_lists and settings.protocol.needs_image_lists and file is None:
        raise InputError(f"protocol={settings.protocol.name!r} takes tables beside a ground truth")
    predicted = _read(predictions, False, settings, columns)
    if file is not None:
        require_titles(predicted.conventions)
        predicted = _by_name(predicted) if any(file.categories.names) else predicted
        if _lacks_classes(predicted):
            if len(file.categories.ids) != 1:
                raise InputError(f"{_NO_CLASSES}, but {file.source} has several classes")
            predicted = replace(predicted, labels=file.categories.ids.take(0 * predicted.images))
        ids = _ids_in(file, predicted)
        return Batch(ids, _rows(predicted, False, ids, ids, settings), None, None, None, {})
    for_targets = settings.changed(box_format=target_format) if target_format else settings
    wanted = _read(targets, True, for_targets, columns)
    require_titles(predicted.conventions, wanted.conventions)
    if _lacks_classes(predicted) and wanted.conventions.classes != "none" and len(wanted.images):
        raise InputError(
            f"{_NO_CLASSES}, but the targets have one; give both sides one, or neither"
        )
    if predicted.labels.names or wanted.labels.names or (predicted.names and wanted.names):
        predicted, wanted = _by_name(predicted), _by_name(wanted)
    # What a stem stands for shows only once all tables are there, so whole names are kept.
    by_id = wanted.image_ids is not None or not len(wanted.ids)
    sides = [(predicted, _keys(predicted, by_id)), (wanted, _keys(wanted, True))]
    ids = list({str(id_): id_ for _, own in sides for id_ in own}.values())
    first = _rows(predicted, False, sides[0][1], ids, settings)
    second = _rows(wanted, True, sides[1][1], ids, for_targets)._replace(box_format=target_format)
    is_normalised, sizes = NORMALISED in settings.box_format + for_targets.box_format, None
    if is_normalised or settings.geometry.needs_image_sizes:
        sizes = np.zeros((len(ids), 2), np.int32)
        for (sheet, own), rows in zip(sides, (first, second), strict=True):
            if sheet.sizes is not None:
                sizes[Ids.of(ids).find(Ids.of(own))] = sheet.sizes
            elif rows.masks is not None:
                np.maximum.at(sizes, np.arange(len(ids)).repeat(rows.counts), rows.masks.sizes)
        if is_normalised and not sizes.all():
            raise InputError("normalised boxes need the columns width and height, of their image")
    names = wanted.file_names or list(map(str, sides[1][1]))
    return Batch(ids, first, second, sizes, None, dict(zip(sides[1][1], names, strict=True)))


def _lacks_classes(sheet: Sheet) -> bool:
    return sheet.conventions.classes == "none" and len(sheet.images) > 0


def _keys(sheet: Sheet, by_id: bool) -> list[Any]:
    return (sheet.image_ids if by_id else None) or sheet.file_names or sheet.ids.tolist()


def linked_ids(batch: Batch) -> list[Id]:
    """For each image of all the tables, the id that `evaluate` would give it."""
    ids, tabled = batch.ids or [], batch.tabled or {}
    keys, names = list(map(str, tabled)), list(tabled.values())
    found = {key: index for index, key in enumerate(keys)}
    others = sorted({*map(str, ids)} - found.keys())
    readings = (*PATHS, lambda name: str(loosely(distinct_stems([name])[0])))
    predicted = {*map(str, compress(ids, batch.predictions.counts))}
    taken = [found[key] for key in keys if key in predicted]  # so that no other name joins these
    own, at = others + [names[index] for index in taken], np.array([-1] * len(others) + taken, int)
    indices = match_names(own, at, names, readings).tolist()[: len(others)]
    if AMBIGUOUS in indices:
        image = show(others[indices.index(AMBIGUOUS)])
        raise InputError(f"the predictions' image {image} fits several images, so name both alike")
    found |= {name: index for name, index in zip(others, indices, strict=True) if index >= 0}
    unlabelled = [name for name in others if name not in found]
    if keys != names or not all(isinstance(key, str) for key in tabled):
        listed = list(tabled)
        return [listed[found[str(id_)]] if str(id_) in found else id_ for id_ in ids]
    found |= {name: index for index, name in enumerate(unlabelled, len(names))}
    stems = distinct_stems(names + unlabelled)
    return [stems[found[str(id_)]] for id_ in ids]


def _read(frame: Any, is_target: bool, settings: Settings, columns: Any) -> Sheet:
    request = Request(
        settings.geometry.field, 1, Findings(), (), ReadOptions.of(None, None, None, None, columns),
        is_shared=True, is_ground_truth=is_target,
        box_layout=settings.box_format.removesuffix(NORMALISED),
    )  # fmt: skip
    sheet = table.read(Probe(frame), request, "targets" if is_target else "predictions")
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


def _rows(
    sheet: Sheet, is_target: bool, own_ids: list[Id], ids: list[Id], settings: Settings
) -> Rows:
    """Image after image, in the order of `ids`."""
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
        loaded.all_have("bbox"), sheet.labels.names, sheet.conventions.is_rotated,
    )  # fmt: skip


def _points(loaded: Annotations, order: np.ndarray, settings: Settings) -> np.ndarray | None:
    if not (count := settings.geometry.point_count(settings)):
        return None
    if settings.geometry.field == "poly":
        return rows_of(loaded)[order]
    points = loaded.poses
    if len(order) and (points is None or (points.counts != count).any()):
        field = settings.geometry.field
        raise InputError(f"{loaded.source} needs a column {field} with {count} points in each row")
    return np.empty((0, count, 2)) if points is None else points.points.reshape(-1, count, 2)[order]

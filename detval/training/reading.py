"""The arguments of `update` -> a Batch. Whatever would stop `compute` is refused here."""

from functools import partial
from itertools import repeat
from typing import Any

import numpy as np

from detval.core.annotations import Masks
from detval.core.box_formats import NORMALISED
from detval.core.ids import Id, Ids, loosely
from detval.core.names import find_file_names
from detval.errors import Findings, InputError
from detval.io.columns import GroundTruth
from detval.io.shapes import to_masks, to_points
from detval.io.tensors import to_column, to_image_id, to_integers, type_name
from detval.join import join
from detval.settings import Settings
from detval.training.batches import FLAG_BITS, NO_POINTS_BIT, Batch, Listing, Rows, join_masks
from detval.training.columns import split_formats, to_detections, to_ground_truth
from detval.training.conforming import conform
from detval.training.fields import (
    AREA,
    BOXES,
    LABELS,
    POINT_COUNTS,
    SCORES,
    Field,
    Records,
    to_size,
)
from detval.training.foreign import conform_supervision, from_supervision, maps_numbers
from detval.training.rotated_rows import WIDTH, has_rotated_boxes
from detval.utils.text import counted, show

# By COCO's field.
KEYS = {"bbox": "boxes", "segmentation": "masks", "keypoints": "keypoints", "poly": "poly"}
_FLAGS = {Field(key, limit=2, default=0): bit for key, bit in FLAG_BITS.items()}


def read_batch(
    predictions: Any, targets: Any, settings: Settings, file: GroundTruth | None,
    columns: Any = None, target_format: str | None = None,
) -> Batch:  # fmt: skip
    """`target_format` is None unless it differs from the box_format of the settings."""
    if targets is None and file is None:
        raise InputError("update needs targets, since the Evaluator was given no ground truth")
    if hasattr(predictions, "shape") and not hasattr(predictions, "dtype"):
        from detval.training.tables import read_tables

        return read_tables(predictions, targets, settings, file, columns, target_format)
    if columns is not None:
        raise InputError("columns is for data frames, not for a dict of each image")
    predicted = Records("predictions", predictions, settings.box_format, from_supervision)
    wanted = None
    if targets is not None:
        box_format = target_format or settings.box_format
        wanted = Records("targets", targets, box_format, from_supervision)
    if wanted is not None and len(wanted.dicts) != len(predicted.dicts):
        raise InputError(
            f"there are predictions for {counted(len(predicted.dicts), 'image')} but targets for "
            f"{len(wanted.dicts):,}; give a dict of each for every image, even an empty one"
        )
    if predicted.foreign:
        is_nameless = file is not None and not any(file.categories.names)
        conform_supervision(predicted, False, is_nameless or maps_numbers(settings))
    ids, rows = _image_ids(predicted, wanted), _rows(predicted, settings, is_target=False)
    is_normalised, sizes = NORMALISED in predicted.box_format, None
    if file is not None:
        indices = _indices(ids, len(predicted.dicts), file)
        listed = file.images.ids.take(indices).tolist()
        if ids and indices.min() < 0:  # images without objects, which such a file leaves out
            listed = [
                own if at < 0 else id_ for own, id_, at in zip(ids, listed, indices, strict=True)
            ]
        batch = Batch(listed, rows, None, None, None)
        is_sized = file.conventions.format == "coco" or (
            file.images.sizes.all() and (indices >= 0).all()
        )
        sizes = file.images.sizes[indices] if is_sized and (is_normalised or rows.masks) else None
    else:
        assert wanted is not None
        if wanted.foreign:
            conform_supervision(wanted, True, prefers_numbers=False)
        objects = _rows(wanted, settings, is_target=True)
        # By the options, since all batches have sizes or none.
        if (
            NORMALISED in f"{settings.box_format}{target_format}"
            or settings.geometry.needs_image_sizes
        ):
            are_needed = is_normalised or NORMALISED in wanted.box_format
            sizes = _image_sizes(wanted, objects, rows, settings, are_needed)
        lists = _listings(wanted, settings) if settings.protocol.image_lists else None
        batch = Batch(ids, rows, objects, sizes, lists)
    has_shapes = any(r and (r.masks or r.points is not None) for r in (rows, batch.targets))
    if has_shapes or (file is not None and sizes is not None and not sizes.all()):
        _check_shapes(batch._replace(ids=None, sizes=sizes), settings)
    return batch


def _check_shapes(batch: Batch, settings: Settings) -> None:
    """By the checks that `compute` will make, on this batch alone."""
    indices, findings = Ids.of(np.arange(batch.image_count)), Findings(trusting=True)
    where = "{side}[{image}], row {row}"
    batch, settings = split_formats(batch, settings)
    ground_truth = to_ground_truth(batch, indices, None, settings, findings, where)
    detections = to_detections(batch.predictions, indices, settings, where)
    join(ground_truth, detections, settings.changed(label_map=None), 1, findings)


def _image_ids(predicted: Records, wanted: Records | None) -> list[Id] | None:
    sides = [_own_ids(side) for side in (predicted, wanted) if side and "image_id" in side.keys]
    if not sides:
        return None
    ids = sides[-1]
    for index, (other, own) in enumerate(zip(*sides, strict=True) if sides[0] != ids else ()):
        if own is None:
            ids[index] = other
        elif other is not None and loosely(other) != loosely(own):
            raise InputError(
                f"predictions[{index}] has image_id {show(other)}, but targets[{index}] "
                f"has {show(own)}; list both in the same order"
            )
    if None in ids and ids.count(None) < len(ids):
        raise predicted.missing(ids.index(None), "image_id", ", though other images have one")
    return None if None in ids else ids


def _own_ids(records: Records) -> list[Any]:
    ids = list(map(dict.get, records.dicts, repeat("image_id")))
    if set(map(type, ids)) == {int}:
        return ids
    return [v if v is None else records.read(i, "image_id", to_image_id) for i, v in enumerate(ids)]


def _indices(ids: list[Id] | None, count: int, file: GroundTruth) -> np.ndarray:
    if ids is None and count:
        raise InputError(f"predictions[0] has no 'image_id', by which to find it in {file.source}")
    indices = file.images.ids.find(Ids.of(ids or ()))
    if names := [at for at in np.flatnonzero(indices < 0) if ids and isinstance(ids[at], str)]:
        indices[names] = find_file_names(Ids.of(ids).take(names), file.images)
    if ids and file.conventions.lists_all_images and indices[index := int(indices.argmin())] < 0:
        raise InputError(
            f"predictions[{index}] has image_id {show(ids[index])}, which is not among the images "
            f"of {file.source} (ids {show(file.images.ids.take(slice(7)).tolist())}); pass the "
            "file's id, not the image's place in the data set"
        )
    return indices


def _rows(records: Records, settings: Settings, is_target: bool) -> Rows:
    conform(records, settings, is_target)
    labels = records.column(LABELS)
    if records.unlabelled and records.drop_padding():
        labels = records.column(LABELS)
    boxes, flags = records.column(BOXES), None
    if is_target:
        has_areas = "area" in records.keys
        values = records.column(AREA) if has_areas else np.full(len(labels), np.nan, np.float32)
        flags = np.zeros(len(labels), np.int64)
        for field, bit in _FLAGS.items():
            if field.key in records.keys:
                flags += records.column(field) * bit
        if settings.protocol.drops_invisible and POINT_COUNTS.key in records.keys:
            flags += (records.column(POINT_COUNTS) == 0) * NO_POINTS_BIT
    else:
        values = records.column(SCORES)
    all_boxed = "boxes" not in records.lacking
    types = (boxes.dtype, *map(type_name, records.odd_box_types)) if len(boxes) else ()
    rows = Rows(
        records.counts, labels, boxes, values, flags, None, None, types, all_boxed,
        tuple(records.label_keys), has_rotated_boxes(records),
        None if records.box_format == settings.box_format else records.box_format,
        tuple(records.numbering),
    )  # fmt: skip
    if KEYS[settings.geometry.field] == "boxes" and all_boxed and "masks" not in records.keys:
        return rows
    return _with_shapes(rows, records, settings, is_target)


def _with_shapes(rows: Rows, records: Records, settings: Settings, is_target: bool) -> Rows:
    """Masks are kept where they are scored, or where a box or an area has to come from them."""
    scored, length = KEYS[settings.geometry.field], settings.geometry.point_count(settings)
    masks: list[Masks | None] = []
    points = [np.empty((0, WIDTH) if scored == "poly" else (0, length, 2))]
    unboxed = set(records.lacking.get("boxes", ()))
    for index, (start, stop) in enumerate(rows.spans().tolist()):
        record, count = records.dicts[index], stop - start
        lacks_area = is_target and not (rows.values[start:stop] > 0).all()
        masks.append(None)
        needs_masks = scored == "masks" or index in unboxed or lacks_area
        if needs_masks and record.get("masks") is not None:
            convert: Any = partial(to_masks, count=count, must_be_finite=is_target)
            masks[-1], diverged = records.read(index, "masks", convert)
            rows.boxes[start:stop][diverged] = np.inf
        if scored == "keypoints" and record.get(scored) is not None:
            convert = partial(to_points, count=count, length=length, has_visibility=is_target)
            points.append(records.read(index, scored, convert))
        elif scored == "poly" and record.get(scored) is not None:
            convert = partial(to_column, width=WIDTH, count=count)
            points.append(records.read(index, scored, convert))
        elif count and record.get(scored) is None and not (scored == "boxes" and masks[-1]):
            raise records.missing(index, scored, f", which iou_type={settings.iou_type!r} needs")
    joined = np.concatenate(points) if length else None
    return rows._replace(points=joined, masks=join_masks(masks, rows.counts))


def _image_sizes(
    wanted: Records, objects: Rows, predicted: Rows, settings: Settings, are_needed: bool
) -> np.ndarray:
    sizes = np.zeros((len(wanted.dicts), 2), np.int32)
    if settings.geometry.needs_image_sizes:
        for rows in (predicted, objects):  # the targets' masks have the last word
            if rows.masks is not None:
                sizes[np.arange(len(sizes)).repeat(rows.counts)] = rows.masks.sizes
        return sizes
    for index, record in enumerate(wanted.dicts):
        if record.get("orig_size") is not None:
            sizes[index] = wanted.read(index, "orig_size", to_size)
        elif are_needed and (objects.counts[index] or predicted.counts[index]):
            reason = ", the image's [height, width], which normalised boxes need"
            raise wanted.missing(index, "orig_size", reason)
    return sizes


def _listings(wanted: Records, settings: Settings) -> list[Listing]:
    def classes(index: int, key: str) -> tuple[int, ...] | None:
        if wanted.dicts[index].get(key) is None:
            if not settings.protocol.needs_image_lists:
                return None
            raise wanted.missing(index, key, f", which protocol={settings.protocol.name!r} needs")
        return tuple(sorted(set(wanted.read(index, key, to_integers).ravel().tolist())))

    keys = settings.protocol.image_lists
    return [tuple(classes(index, key) for key in keys) for index in range(len(wanted.dicts))]

"""The arguments of `update` -> a Batch. Whatever would stop `compute` is refused here."""

from functools import partial
from typing import Any

import numpy as np

from detval._kernels.read_objects import BadValue
from detval._kernels.table import CROWD, DIFFICULT, IGNORE
from detval.core.annotations import GroundTruth, Masks
from detval.core.box_formats import NORMALISED
from detval.core.ids import Id, Ids, loosely
from detval.errors import InputError, counted, show
from detval.io.shapes import to_masks, to_points
from detval.io.tensors import to_image_id, to_integers, type_name
from detval.settings import Settings
from detval.training.batches import Batch, Listing, Rows, join_masks
from detval.training.fields import AREA, BOXES, LABELS, SCORES, Records, flag_field

_FLAGS = {
    flag_field("iscrowd"): CROWD,
    flag_field("ignore"): IGNORE,
    flag_field("difficult"): DIFFICULT,
}
_LVIS_LISTS = ("neg_category_ids", "not_exhaustive_category_ids")


def read_batch(
    predictions: Any, targets: Any, settings: Settings, ground_truth: GroundTruth | None
) -> Batch:
    predicted = Records("predictions", predictions, str(settings.box_format))
    if targets is None and ground_truth is None:
        raise InputError("update needs targets, since the Evaluator was given no ground truth")
    wanted = None if targets is None else Records("targets", targets, predicted.box_format)
    if wanted is not None and len(wanted.dicts) != len(predicted.dicts):
        raise InputError(
            f"there are predictions for {counted(len(predicted.dicts), 'image')} but targets for "
            f"{len(wanted.dicts):,}; give a dict of each for every image, even an empty one"
        )
    ids = _image_ids(predicted, wanted)
    rows = _rows(predicted, settings, is_target=False)
    needs_sizes = settings.iou_type == "segm" or NORMALISED in str(settings.box_format)
    if ground_truth is not None:
        indices = _indices(ids, len(predicted.dicts), ground_truth)
        if needs_sizes:
            _check_sizes(ground_truth.images.sizes[indices], rows, ground_truth, settings)
        return Batch(ground_truth.images.ids.take(indices).tolist(), rows, None, None, None)
    assert wanted is not None
    objects = _rows(wanted, settings, is_target=True)
    sizes = _image_sizes(wanted, objects, rows, settings) if needs_sizes else None
    listings = _listings(wanted) if settings.protocol.federated else None
    return Batch(ids, rows, objects, sizes, listings)


def _image_ids(dt: Records, wanted: Records | None) -> list[Id] | None:
    sides = [_own_ids(side) for side in (dt, wanted) if side and "image_id" in side.keys]
    if not sides:
        return None
    ids = sides[-1]
    if sides[0] != ids:
        for index, (predicted, own) in enumerate(zip(*sides, strict=True)):
            if own is None:
                ids[index] = predicted
            elif predicted is not None and loosely(predicted) != loosely(own):
                raise InputError(
                    f"predictions[{index}] has image_id {show(predicted)}, but targets[{index}] "
                    f"has {show(own)}; list both in the same order"
                )
    if None not in ids:
        return ids
    if ids.count(None) == len(ids):
        return None
    raise dt.missing(ids.index(None), "image_id", ", though other images of the batch have one")


def _own_ids(records: Records) -> list[Any]:
    ids = [record.get("image_id") for record in records.dicts]
    if set(map(type, ids)) == {int}:
        return ids
    return [
        None if value is None else records.read(index, "image_id", to_image_id)
        for index, value in enumerate(ids)
    ]


def _indices(ids: list[Id] | None, count: int, ground_truth: GroundTruth) -> np.ndarray:
    if ids is None and count:
        raise InputError(
            f"predictions[0] has no 'image_id', by which to find it in {ground_truth.source}"
        )
    listed = ground_truth.images.ids
    indices = listed.find(Ids.of(ids or ()))
    if ids and indices.min() < 0:
        index = int(indices.argmin())
        raise InputError(
            f"predictions[{index}] has image_id {show(ids[index])}, which is not among the images "
            f"of {ground_truth.source} (ids {show(listed.take(slice(7)).tolist())}); pass the file's id, "
            "not the image's place in the data set"
        )
    return indices


def _rows(records: Records, settings: Settings, is_target: bool) -> Rows:
    labels = records.column(LABELS)
    if records.unlabelled and records.drop_padding():
        labels = records.column(LABELS)
    boxes = records.column(BOXES)
    flags = None
    if is_target:
        has_areas = "area" in records.keys
        values = records.column(AREA) if has_areas else np.full(len(labels), np.nan, np.float32)
        flags = np.zeros(len(labels), np.int64)
        for field, flag in _FLAGS.items():
            if field.key in records.keys:
                flags += records.column(field) * flag
    else:
        values = records.column(SCORES)
    unboxed = records.lacking.get("boxes", [])
    types = (boxes.dtype, *map(type_name, records.odd_box_types)) if len(boxes) else ()
    rows = Rows(records.counts, labels, boxes, values, flags, None, None, types, not unboxed)
    if settings.iou_type == "bbox" and not unboxed and "masks" not in records.keys:
        return rows
    return _with_shapes(rows, records, settings, is_target)


def _with_shapes(rows: Rows, records: Records, settings: Settings, is_target: bool) -> Rows:
    """Masks are kept where they are scored, or where a box or an area has to come from them."""
    iou_type, sigma_count = settings.iou_type, len(settings.sigmas)
    masks: list[Masks | None] = []
    poses = [np.empty((0, sigma_count, 2))]
    unboxed = set(records.lacking.get("boxes", ()))
    for index, (start, stop) in enumerate(rows.spans().tolist()):
        record, count, areas = records.dicts[index], stop - start, rows.values[start:stop]
        lacks_area = is_target and not (areas > 0).all()
        wants_masks = iou_type == "segm" or index in unboxed or lacks_area
        masks.append(None)
        if wants_masks and record.get("masks") is not None:
            to_rles = partial(to_masks, count=count, is_target=is_target)
            masks[-1], diverged = records.read(index, "masks", to_rles)
            rows.boxes[start:stop][diverged] = np.inf
        elif count and iou_type == "segm":
            raise records.missing(index, "masks", ", which iou_type='segm' needs")
        elif index in unboxed and iou_type == "bbox":
            raise records.missing(index, "boxes")
        if iou_type != "keypoints":
            continue
        if record.get("keypoints") is not None:
            convert = partial(to_points, count=count, sigma_count=sigma_count, is_target=is_target)
            points = records.read(index, "keypoints", convert)
            poses.append(points if is_target else records.finite(index, "keypoints", points))
        elif count:
            raise records.missing(index, "keypoints", ", which iou_type='keypoints' needs")
        if lacks_area and masks[-1] is None and rows.flags is not None:
            counts = rows.flags[start:stop] & settings.protocol.ignored_flags == 0
            counts &= ~np.isnan(poses[-1][..., 0]).all(axis=1)
            if not (areas[counts] > 0).all():
                raise InputError(
                    f"targets[{index}] needs a positive 'area' for each pose, which is the scale "
                    "of keypoint similarity; give the area of its figure, or 'masks'"
                )
    all_points = np.concatenate(poses) if iou_type == "keypoints" else None
    return rows._replace(points=all_points, masks=join_masks(masks, rows.counts))


def _mask_sizes(rows: Rows) -> np.ndarray:
    """[I, 2], with zeros for an image that has no masks."""
    sizes = np.zeros((len(rows.counts), 2), np.int32)
    if rows.masks is not None:
        occupied = np.flatnonzero(rows.counts)
        sizes[occupied] = rows.masks.sizes[rows.spans()[occupied, 0]]
    return sizes


def _check_mask_sizes(sizes: np.ndarray, rows: Rows, owner: str) -> None:
    own = _mask_sizes(rows)
    if len(
        wrong := np.flatnonzero(own.all(axis=1) & sizes.all(axis=1) & (own != sizes).any(axis=1))
    ):
        raise InputError(
            f"predictions[{wrong[0]}]['masks'] have size {own[wrong[0]].tolist()}, but in {owner} "
            f"the image's [height, width] is {sizes[wrong[0]].tolist()}; resize masks to it"
        )


def _check_sizes(
    sizes: np.ndarray, rows: Rows, ground_truth: GroundTruth, settings: Settings
) -> None:
    if settings.iou_type == "segm":
        _check_mask_sizes(sizes, rows, ground_truth.source)
    elif len(wrong := np.flatnonzero(~sizes.all(axis=1) & np.array(rows.counts, bool))):
        raise InputError(
            f"predictions[{wrong[0]}] has normalised boxes, but {ground_truth.source} gives no width and "
            "height for its image; add them, or give boxes in pixels"
        )


def _image_sizes(wanted: Records, objects: Rows, predicted: Rows, settings: Settings) -> np.ndarray:
    if settings.iou_type == "segm":
        sizes = _mask_sizes(objects)
        _check_mask_sizes(sizes, predicted, "the targets")
        return np.maximum(sizes, _mask_sizes(predicted))
    sizes = np.zeros((len(wanted.dicts), 2), np.int32)
    for index, record in enumerate(wanted.dicts):
        if record.get("orig_size") is not None:
            sizes[index] = wanted.read(index, "orig_size", _to_size)
        elif objects.counts[index] or predicted.counts[index]:
            reason = ", the image's [height, width], which normalised boxes need"
            raise wanted.missing(index, "orig_size", reason)
    return sizes


def _to_size(value: Any) -> np.ndarray:
    size = to_integers(value).ravel()
    if len(size) != 2 or size.min() < 1 or size.max() >= 2**31:
        raise BadValue(f"must be [height, width] in pixels, not {show(size.tolist())}")
    return size


def _listings(wanted: Records) -> list[Listing]:
    def classes(index: int, key: str) -> tuple[int, ...]:
        if wanted.dicts[index].get(key) is None:
            raise wanted.missing(index, key, ", which protocol='lvis' needs")
        return tuple(sorted(set(wanted.read(index, key, to_integers).ravel().tolist())))

    negative, incomplete = _LVIS_LISTS
    return [(classes(i, negative), classes(i, incomplete)) for i in range(len(wanted.dicts))]

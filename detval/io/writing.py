"""A loaded ground truth as COCO JSON."""

import json
from typing import Any

import numpy as np

from detval._kernels.rle_columns import POLYGONS, outlines
from detval.core import mask_columns
from detval.core.annotations import Points
from detval.core.dataset import Dataset
from detval.core.ids import Ids, loosely
from detval.io.columns import GroundTruth


def coco_ids(ids: Ids, is_from_coco: bool) -> list[Any]:
    """Integers where they can be, as pycocotools' users expect and Ultralytics writes."""
    values = ids.tolist()
    numbers = values if is_from_coco else list(map(loosely, values))
    are_numbers = all(isinstance(one, int) for one in numbers) and len(set(numbers)) == len(values)
    return numbers if are_numbers else list(map(str, values))


def to_json(ground_truth: GroundTruth, dataset: Dataset, first_class: int) -> str:
    """`dataset` has its checked boxes and areas. Classes without ids count from `first_class`."""
    objects, conventions = dataset.objects, ground_truth.conventions
    image_ids = coco_ids(dataset.images.ids, conventions.format == "coco")
    class_ids = dataset.categories.ids.tolist()
    if conventions.classes != "ids":
        class_ids = list(range(first_class, first_class + len(class_ids)))
    sizes = dataset.images.sizes.tolist()
    images = [
        {"id": id_}
        | ({"file_name": name} if name else {})
        | ({"width": width, "height": height} if width else {})
        for id_, name, (height, width) in zip(
            image_ids, dataset.images.file_names(), sizes, strict=True
        )
    ]
    categories = [
        {"id": id_, "name": name}
        for id_, name in zip(class_ids, dataset.categories.labels(), strict=True)
    ]
    rows = np.flatnonzero(objects.in_scope())
    columns = {
        "id": range(1, len(rows) + 1),
        "image_id": [image_ids[at] for at in objects.images[rows].tolist()],
        "category_id": [class_ids[at] for at in objects.classes[rows].tolist()],
        "bbox": objects.boxes[rows].tolist(),
        "area": objects.areas[rows].tolist(),
        "iscrowd": ground_truth.has("iscrowd")[rows].astype(int).tolist(),
    }
    for flag in ("ignore", "difficult"):
        if ground_truth.any_has(flag):
            columns[flag] = ground_truth.has(flag)[rows].astype(int).tolist()
    annotations = [
        dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)
    ]
    _add_shapes(annotations, ground_truth, rows)
    document = {"info": {}, "images": images, "categories": categories, "annotations": annotations}
    return json.dumps(document, allow_nan=False)


def _each(points: Points, rows: np.ndarray) -> list[np.ndarray]:
    return [points.points[start:stop] for start, stop in points.spans[rows].tolist()]


def _add_shapes(records: list[dict[str, Any]], source: GroundTruth, rows: np.ndarray) -> None:
    for record, own in zip(
        records, _each(source.polygons, rows) if source.polygons else (), strict=False
    ):
        if len(own):
            record["segmentation"] = [own.ravel().tolist()]
        if len(own) and source.conventions.is_rotated:
            record["poly"] = own.ravel().tolist()
    for record, own in zip(
        records, _each(source.poses, rows) if source.poses else (), strict=False
    ):
        is_labelled = ~np.isnan(own[:, :1])
        triples = np.hstack([np.where(is_labelled, own, 0), 2 * is_labelled])
        record |= {"keypoints": triples.ravel().tolist(), "num_keypoints": int(is_labelled.sum())}
    if (masks := source.masks) is not None:
        for record, row in zip(records, rows.tolist(), strict=True):
            if masks.kinds[row] == POLYGONS:
                record["segmentation"] = outlines(masks.payload[slice(*masks.spans[row])])
            elif masks.kinds[row]:
                [rle] = mask_columns.to_rles(masks, np.array([row]))
                record["segmentation"] = rle | {"counts": rle["counts"].decode()}

"""Results as annotations: the fields that `loadRes` adds to each."""

from typing import Any

import numpy as np

from detval._kernels import mask_calls
from detval.compat import mask


def array_to_dicts(rows: np.ndarray) -> list[dict[str, Any]]:
    return [
        {"image_id": int(row[0]), "bbox": row[1:5], "score": row[5], "category_id": int(row[6])}
        for row in map(list, rows)
    ]


def to_rle(segmentation: Any, image: Any) -> dict[str, Any]:
    """A compressed RLE. Only polygons need the image's height and width."""
    if isinstance(segmentation, dict) and isinstance(segmentation.get("counts"), str | bytes):
        return segmentation
    size = image.get("height"), image.get("width")
    return mask_calls.compress([segmentation], "segmentation", True, *size, False)[0]


def complete_results(dataset: dict[str, Any]) -> None:
    images = {image["id"]: image for image in dataset["images"]}
    for number, record in enumerate(dataset["annotations"], 1):
        box, shape = record.get("bbox"), record.get("segmentation")
        has_mask = shape is not None and len(shape) > 0
        if box is not None and len(box):
            if str in map(type, box):
                box = list(map(float, box))
            if not has_mask:
                record["segmentation"] = [mask.outline_of(box)]
            record["area"], record["id"], record["iscrowd"] = box[2] * box[3], number, 0
        elif has_mask:
            rle = to_rle(shape, images.get(record["image_id"], {}))
            record["area"] = mask.area(rle)
            if box is None:
                record["bbox"] = mask.toBbox(rle)
            record["id"], record["iscrowd"] = number, 0
        elif (keypoints := record.get("keypoints")) is not None and len(keypoints):
            points = np.asarray(keypoints)
            points = (points if points.dtype.kind in "iuf" else points.astype(float)).reshape(-1, 3)
            corner = points[:, :2].min(axis=0)
            width, height = points[:, :2].max(axis=0) - corner
            record["area"], record["id"] = width * height, number
            record["bbox"] = [*corner, width, height]
        else:
            record["id"] = number

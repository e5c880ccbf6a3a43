"""COCO documents as a training loop would see them."""

import warnings

import numpy as np
from pycocotools import mask as coco_mask

import detval


def bitmap(segmentation, height, width):
    if isinstance(segmentation, list):
        segmentation = coco_mask.merge(coco_mask.frPyObjects(segmentation, height, width))
    elif isinstance(segmentation["counts"], list):
        segmentation = coco_mask.frPyObjects(segmentation, height, width)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)
        return coco_mask.decode(segmentation)


def per_image(gt, detections):
    """Predictions and targets of NumPy arrays, with xywh boxes, in ascending order of image id."""
    keys = {"bbox": "boxes", "category_id": "labels", "score": "scores"}
    keys |= {
        key: key for key in ("area", "iscrowd", "ignore", "difficult", "keypoints", "obb", "poly")
    }

    def one(image, records):
        own = [record for record in records if record["image_id"] == image["id"]]
        given = set().union(*records)
        fields = {new: np.array([r[old] for r in own]) for old, new in keys.items() if old in given}
        if "segmentation" in given:
            size = image["height"], image["width"]
            fields["masks"] = np.array([bitmap(r["segmentation"], *size) for r in own])
        return fields | {"image_id": image["id"]}

    images = sorted(gt["images"], key=lambda image: image["id"])
    lists = ("neg_category_ids", "not_exhaustive_category_ids")
    return [one(image, detections) for image in images], [
        one(image, gt["annotations"]) | {key: image[key] for key in lists if key in image}
        for image in images
    ]


def changed(images, **functions):
    """Each named field through its function, or left out where that is None."""
    return [
        {
            key: functions.get(key, lambda same: same)(value)
            for key, value in image.items()
            if functions.get(key, True) is not None
        }
        for image in images
    ]


def corners(boxes):
    boxes = boxes.reshape(-1, 4)
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])


def fed(predictions, targets=None, gt=None, batch=3, **options):
    evaluator = detval.Evaluator(gt, **{"box_format": "xywh"} | options)
    for at in range(0, len(predictions), batch):
        evaluator.update(predictions[at : at + batch], targets and targets[at : at + batch])
    return evaluator


def computed(evaluator, **options):
    """Checks that the result keeps exactly the warnings that were issued."""
    with warnings.catch_warnings(record=True) as issued:
        warnings.simplefilter("always")
        result = evaluator.compute(**options)
    assert [(w.category, w.filename, str(w.message)) for w in issued] == [
        (detval.InputWarning, __file__, message) for message in result.warnings
    ]
    return result

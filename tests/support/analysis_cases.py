"""Evaluations that cover the geometries, the protocols and the empty cases."""

import functools
import random
from typing import NamedTuple

import pytest

from support.oracles import quietly
from support.scenes import detector_scene, federate, jittered


class Case(NamedTuple):
    gt: dict
    detections: list
    options: dict

    def evaluate(self, **changes):
        return quietly(self.gt, self.detections, **self.options | changes)


def sloppy_scene(seed, iou_type="bbox", decimals=None, **shape):
    """A detector that makes every kind of error. Rounding the scores makes ties."""
    rng = random.Random(seed)
    gt, detections = detector_scene(seed, iou_type, **{"images": 12, "noise": 0.13} | shape)
    for record in detections:
        if rng.random() < 0.2:
            record["category_id"] = rng.choice(gt["categories"])["id"]
        if decimals is not None:
            record["score"] = round(record["score"], decimals)
    if iou_type == "bbox":
        for truth in rng.sample(gt["annotations"], 4):  # more crowds, each with a detection on it
            truth["iscrowd"] = 1
            detections.append(
                {**truth, "bbox": jittered(rng, truth["bbox"], 0.03), "score": rng.random()}
            )
    return gt, [
        {key: r[key] for key in r if key not in ("id", "area", "iscrowd")} for r in detections
    ]


_OPTIONS = {
    "boxes": {},
    "masks": {"iou_type": "segm"},
    "poses": {"iou_type": "keypoints"},
    "capped": {"max_dets": 1},
    "narrow": {"area_ranges": {"tiny": (0, 300), "all": (500, 9000)}},
    "many lanes": {"iou_thresholds": [step / 100 for step in range(99, 19, -1)]},
    "agnostic": {"class_agnostic": True},
    "lvis": {"protocol": "lvis"},
    "voc": {"protocol": "voc"},
    "voc07": {"protocol": "voc07"},
    "no detections": {},
    "no objects": {},
}


@functools.cache
def case(name):
    options = _OPTIONS[name]
    gt, detections = sloppy_scene(
        1, options.get("iou_type", "bbox"), 1, category_ids=(1, 2, 3, 4, 7)
    )
    gt["categories"].append({"id": 5, "name": "never there"})
    detections.append(detections[0] | {"category_id": 5})
    if name == "lvis":
        federate(gt, random.Random(0))
    elif name == "no objects":
        gt["annotations"] = []
    return Case(gt, [] if name == "no detections" else detections, options)


each_case = pytest.mark.parametrize("name", _OPTIONS)

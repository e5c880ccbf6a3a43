"""Inputs that the tests of the plots and of the report share."""

import random
import warnings
from pathlib import Path

import detval
from support.scenes import detector_scene, federate

EXAMPLES = Path(__file__).parents[2] / "examples"
GT, DETECTIONS, BASELINE = (
    str(EXAMPLES / f"{name}.json") for name in ("gt", "detections", "baseline")
)

HOSTILE_NAMES = [
    "</script><script>alert(1)</script>",
    '"><img src=x onerror=alert(2)>',
    "_$a^b$ \\frac{ & {{ 7*7 }}",
    "<!--<script> '",
    "__proto__",
]


def quietly(gt, detections, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", detval.InputWarning)
        return detval.evaluate(gt, detections, **options)


def with_classes(count, noise=0.06):
    """Every class has objects."""
    images = max(8, count // 4)
    return detector_scene(images=images, category_ids=range(1, count + 1), objects=8, noise=noise)


def hostile_scene():
    gt, detections = with_classes(len(HOSTILE_NAMES))
    for category, name in zip(gt["categories"], HOSTILE_NAMES, strict=True):
        category["name"] = name
    for place, image in enumerate(gt["images"]):
        image["file_name"] = HOSTILE_NAMES[place % len(HOSTILE_NAMES)]
    return gt, detections


def odd_results():
    """A result of each kind that a picture has to cope with, by name."""
    gt, detections = detector_scene()
    federated = detector_scene()[0]
    federate(federated, random.Random(0))

    def rescored(change):
        return quietly(gt, [record | {"score": change(record["score"])} for record in detections])

    return {
        "masks": quietly(*detector_scene(0, "segm", noise=0.15), iou_type="segm"),
        "keypoints": quietly(*detector_scene(0, "keypoints"), iou_type="keypoints"),
        "lvis": quietly(federated, detections, protocol="lvis"),
        "voc": quietly(gt, detections, protocol="voc07"),
        "class-agnostic": quietly(gt, detections, class_agnostic=True),
        "no detections": quietly(gt, []),
        "no objects": quietly(gt | {"annotations": []}, detections),
        "equal scores": rescored(lambda score: 1.0),
        "logits": rescored(lambda score: 30 * score - 12),
        "huge scores": rescored(lambda score: (2 * score - 1) * 1.7e308),
        "tiny scores": rescored(lambda score: score * 1e-320),
    }

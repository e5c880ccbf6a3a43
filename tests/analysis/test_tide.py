"""`Result.errors` against tidecv."""

import json
import math
from collections import Counter

import numpy as np
import pytest
from pycocotools import mask as coco_mask
from pycocotools import mask as reference_mask
from support.analysis_cases import case, each_case, sloppy_scene
from support.oracles import quietly
from support.scenes import annotate, catalogue, detection, detector_scene, pose
from tidecv import TIDE, Data

KINDS = ["class", "localisation", "both", "duplicate", "background", "missed"]


def assert_equals_tidecv(gt, detections, iou_type="bbox", iou=0.5, background=0.1):
    sizes = {image["id"]: (image["height"], image["width"]) for image in gt["images"]}

    def shape(record):
        if iou_type == "bbox":
            return {"box": record["bbox"]}
        mask = record["segmentation"]
        if isinstance(mask, list):
            mask = coco_mask.merge(coco_mask.frPyObjects(mask, *sizes[record["image_id"]]))
        elif isinstance(mask["counts"], list):
            mask = coco_mask.frPyObjects(mask, *mask["size"])
        return {"mask": mask}

    truths, predictions = Data("gt"), Data("dt")
    for id_ in sizes:
        truths.add_image(id_, str(id_))
    for category in gt["categories"]:
        truths.add_class(category["id"], category["name"])
    for r in gt["annotations"]:
        add = truths.add_ignore_region if r["iscrowd"] else truths.add_ground_truth
        add(r["image_id"], r["category_id"], **shape(r))
    for r in detections:
        predictions.add_detection(r["image_id"], r["category_id"], r["score"], **shape(r))
    mode = TIDE.BOX if iou_type == "bbox" else TIDE.MASK
    run = TIDE(iou, background, mode).evaluate(truths, predictions)

    errors = quietly(gt, detections, iou_type=iou_type).errors(iou, background)
    counts = [errors.counts[kind] + errors.ignored[kind] for kind in KINDS]
    assert counts == list(run.count_errors().values())
    costs = [cost / 100 for cost in run.fix_main_errors().values()]
    assert [errors.costs[kind] for kind in KINDS] == pytest.approx(costs, abs=1e-12)
    return errors


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_equals_tidecv(iou_type, eager_threads):
    errors = assert_equals_tidecv(*sloppy_scene(0, iou_type, images=40), iou_type)
    assert min(errors.counts.values()) > 0 and min(errors.costs.values()) > 0
    assert sum(errors.ignored.values()) > 0


@pytest.mark.parametrize("seed", range(12))
def test_equals_tidecv_with_rare_classes(seed):
    gt, detections = sloppy_scene(seed, images=3, category_ids=range(1, 5 + seed))
    annotated = {record["category_id"] for record in gt["annotations"] if not record["iscrowd"]}
    detections = [record for record in detections if record["category_id"] in annotated]
    assert_equals_tidecv(
        gt, detections, iou=[0.5, 0.75, 0.42][seed % 3], background=[0.1, 0.3][seed % 2]
    )


@pytest.mark.parametrize(
    ("name", "iou_type"),
    [("coco-val2014-fake", "bbox"), ("coco-val2014-fake", "segm"), ("medical-waste", "bbox")],
)
def test_equals_tidecv_on_public_data(data_dir, name, iou_type):
    files = ("gt.json", f"dt_{iou_type}.json")
    gt, detections = (json.loads((data_dir / name / file).read_bytes()) for file in files)
    untied = [
        record | {"score": record["score"] + row * 1e-9} for row, record in enumerate(detections)
    ]
    annotated = {record["category_id"] for record in gt["annotations"] if not record["iscrowd"]}
    assert_equals_tidecv(gt, [r for r in untied if r["category_id"] in annotated], iou_type)


def test_classes_that_map_leaves_out_cost_nothing():
    gt, detections = sloppy_scene(0)
    plain = quietly(gt, detections)
    gt["categories"] += [{"id": id_} for id_ in range(10, 30)]
    detections += [detection(10, id_, [900, 900, 20, 20], 0.001) for id_ in range(10, 30)]
    errors = quietly(gt, detections).errors()
    assert errors.costs == plain.errors().costs and max(errors.costs.values()) < 1 - plain.ap50
    assert errors.counts["background"] == plain.errors().counts["background"] + 20
    assert errors.empty_classes == 20


@each_case
def test_each_false_alarm_has_one_kind(name):
    result = case(name).evaluate()
    errors, point = result.errors(), result.at(None)
    assert sum(errors.counts.values()) - errors.counts["missed"] == point.fp
    assert sum(errors.ignored.values()) == result.matches()["fate"].count("ignored")
    assert errors.counts["missed"] <= point.fn
    if name == "no objects":
        assert all(map(math.isnan, errors.costs.values()))
    elif name == "no detections":
        assert errors.costs == dict.fromkeys(KINDS, 0) | {"missed": 1}
    else:
        assert all(0 <= cost <= 1 for cost in errors.costs.values())


def test_a_pose_of_the_wrong_class():
    gt, box = catalogue([1], [1, 2]), [20, 20, 80, 120]
    points = pose(box, [2] * 17)
    annotate(gt, 1, 1, box, keypoints=points, num_keypoints=17)
    detections = [detection(1, 2, box, 0.9) | {"keypoints": points}]
    errors = quietly(gt, detections, iou_type="keypoints").errors()
    assert errors.counts == errors.costs == dict.fromkeys(KINDS, 0) | {"class": 1}


def test_voc_costs_are_in_its_own_ap():
    gt, box = catalogue([1, 2, 3], [1]), [20, 20, 80, 120]
    for image in (1, 2, 3):
        annotate(gt, image, 1, box)
    detections = [detection(1, 1, box, 0.9), detection(2, 1, [20, 20, 80, 40], 0.8)]
    costs = [
        quietly(gt, detections, protocol=p).errors().costs["localisation"] for p in ("voc", "voc07")
    ]
    assert costs == pytest.approx([1 / 3, 3 / 11])


@pytest.mark.parametrize("seed", range(5))
def test_each_false_positive_has_its_kind_and_its_nearest_object(seed):
    gt, detections = detector_scene(seed, noise=0.15)
    result = quietly(gt, detections)
    table, counts = result.matches(), result.errors().counts
    assert Counter(filter(None, table["error"])) == +Counter(counts | {"missed": 0})
    names = {image["id"]: image["file_name"] for image in gt["images"]}
    for row in table.rows():
        assert row["file_name"] == names[row["image_id"]]
        if row["fate"] != "false alarm":
            assert (row["error"], row["nearest_id"]) == (None, None)
            continue
        own = [
            a for a in gt["annotations"] if a["image_id"] == row["image_id"] and not a["iscrowd"]
        ]
        boxes = [detections[row["row"]]["bbox"]], [one["bbox"] for one in own]
        overlaps = reference_mask.iou(*boxes, [0] * len(own))[0] if own else np.zeros(1)
        assert row["nearest_iou"] == overlaps.max()
        assert row["nearest_id"] == (own[overlaps.argmax()]["id"] if overlaps.any() else None)

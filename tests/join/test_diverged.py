"""NaN and infinity among the predictions: a false positive in training code, else refused."""

import copy

import numpy as np
import pytest
from support.batching import computed, fed, per_image
from support.compat_support import finish, indexed, piece_by_piece
from support.oracles import assert_same, assert_warns_once, refusal
from support.scenes import compressed, detector_scene, outline

import detval
from detval import compat
from detval.report import render

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

ROWS = (0, 7)
NOWHERE = {
    "bbox": {"bbox": [-500, -500, 0, 0]},
    "segm": {"segmentation": compressed([outline([-50, -50, 9, 9])])},
    "keypoints": {"keypoints": [-1e6, -1e6, 1] * 17},
}

each_fault = pytest.mark.parametrize(
    ("iou_type", "key", "value"),
    [
        ("bbox", "bbox", [np.nan] * 4),
        ("bbox", "bbox", [1.0, 2.0, np.inf, 4.0]),
        ("bbox", "score", np.nan),
        ("bbox", "score", np.inf),
        ("segm", "score", np.nan),
        ("keypoints", "score", np.nan),
        ("keypoints", "keypoints", [np.nan, 5.0, 1.0] * 17),
    ],
)


def faulty_and_expected(iou_type, key, value):
    gt, detections = detector_scene(0, iou_type)
    faulty = copy.deepcopy(detections)
    for row in ROWS:
        faulty[row][key] = value
        detections[row] |= NOWHERE[iou_type] | ({"score": -1.0} if key == "score" else {})
    return gt, faulty, detval.evaluate(gt, detections, iou_type=iou_type)


@each_fault
def test_evaluate_refuses(score, iou_type, key, value):
    gt, faulty, _ = faulty_and_expected(iou_type, key, value)
    with refusal("results[0]", key, "finite"):
        score(gt, faulty, iou_type=iou_type)


@each_fault
@pytest.mark.parametrize("with_file", [False, True])
def test_an_evaluator_counts_false_positives(iou_type, key, value, with_file):
    gt, faulty, expected = faulty_and_expected(iou_type, key, value)
    result = computed(fed(*per_image(gt, faulty), gt if with_file else None, iou_type=iou_type))
    assert_same(result.stats, expected.stats)
    assert result.at(None).fp == expected.at(None).fp
    assert_warns_once(result, "NaN", "2 detections", "false positive")
    assert 0 < result.calibration().ece < 1 and "NaN or infinity" in render(result)


@each_fault
@pytest.mark.parametrize("route", ["list", "file", "dicts", "steps"])
def test_the_drop_in_counts_false_positives(iou_type, key, value, route, write):
    gt, faulty, expected = faulty_and_expected(iou_type, key, value)
    coco = indexed(compat, gt)
    results = coco.loadRes(write("dt.json", faulty) if route == "file" else faulty)
    run = compat.COCOeval(coco, results, iou_type)
    assert route != "dicts" or results.anns
    with pytest.warns(detval.InputWarning, match="NaN or infinity"):
        piece_by_piece(run) if route == "steps" else run.evaluate()
    assert_same(finish(run)["stats"], np.nan_to_num(expected.stats, nan=-1))


def test_the_drop_in_takes_an_array_with_nan():
    gt, faulty, expected = faulty_and_expected("bbox", "bbox", [np.nan] * 4)
    array = np.array([[r["image_id"], *r["bbox"], r["score"], r["category_id"]] for r in faulty])
    coco = indexed(compat, gt)
    run = compat.COCOeval(coco, coco.loadRes(array), "bbox")
    with pytest.warns(detval.InputWarning, match="NaN or infinity"):
        run.evaluate()
    assert_same(finish(run)["stats"], expected.stats)


def test_an_epoch_of_nothing_but_nan_scores_0():
    predictions, targets = per_image(*detector_scene())
    lost = [p | {key: p[key] * np.nan for key in ("boxes", "scores")} for p in predictions]
    result = computed(fed(lost, targets))
    assert result.map == 0
    assert_warns_once(result, "NaN")

"""Confidence thresholds: the best on the given images, and still good on others."""

import json
import math
import pickle
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from support.analysis_cases import case, each_case
from support.oracles import quietly, refusal
from support.scenes import annotate, catalogue, detection, hard_scenes
from support.simulation import NOISY, Population

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

BOX, ELSEWHERE = [10, 10, 50, 50], [200, 100, 50, 50]
GOALS = [{}, {"beta": 3}, {"min_precision": 0.75}, {"max_fp_per_image": 0.1}]
GOALS += [{"min_precision": 0.6, "max_fp_per_image": 0.25}, {"min_precision": 1}, {"beta": 0}]


def best_by_trial(result, goal):
    """Tries every score, and keeps the highest among the best."""
    rows, fates = result.matches().rows(), result.objects()["fate"]
    objects, best = len(fates) - fates.count("ignored"), (0, math.inf)
    for cut in {row["score"] for row in rows}:
        kept = Counter(row["fate"] for row in rows if row["score"] >= cut)
        tp, fp, weight = kept["hit"], kept["false alarm"], goal.get("beta", 1) ** 2
        if not tp or tp / (tp + fp) < goal.get("min_precision", 0):
            continue
        if fp / result.image_count <= goal.get("max_fp_per_image", math.inf):
            merit = tp if goal.keys() - {"beta"} else tp / (weight * objects + tp + fp)
            best = max(best, (merit, cut))
    return best[1]


def assert_keeps_its_promises(result, goal):
    each, single = result.thresholds(**goal), result.thresholds(**goal, per_class=False)
    assert single.score == each.shared == best_by_trial(result, goal)
    assert single.met == math.isfinite(single.score)
    for chosen in (each, single):
        assert not chosen.precision < goal.get("min_precision", 0)
        assert chosen.fp_per_image <= goal.get("max_fp_per_image", math.inf)
        saved = json.loads(json.dumps(chosen.to_dict(), allow_nan=False))
        for score in (chosen.score, saved["score"]):
            assert result.at(score).to_dict()["micro"] == saved["micro"]
        assert chosen.unmet == [row["id"] for row in saved["per_class"] if not row["met"]]
        held_out = chosen.cross_validated
        assert held_out.tp + held_out.fn == chosen.tp + chosen.fn


@each_case
def test_promises(name):
    for goal in GOALS:
        assert_keeps_its_promises(case(name).evaluate(), goal)


@settings(max_examples=25)
@given(hard_scenes())
def test_promises_among_ties(scene):
    for goal in GOALS:
        assert_keeps_its_promises(quietly(*scene), goal)


def halvings(result, count, **goal):
    """The mean precision, recall, F1 and FP rate on the other half: per class, and shared."""
    rows = []
    for seed in range(count):
        ids = np.random.default_rng(seed).permutation(result.image_ids)
        seen, unseen = result.subset(ids[::2]), result.subset(ids[1::2])
        points = [unseen.at(seen.thresholds(per_class=p, **goal).score) for p in (True, False)]
        rows.append([[p.precision, p.recall, p.f1, p.fp_per_image] for p in points])
    names = ("precision", "recall", "f1", "fp")
    return [dict(zip(names, means, strict=True)) for means in np.mean(rows, axis=0)]


def assert_holds_on_new_images(result):
    assert halvings(result, 20, min_precision=0.9)[0]["precision"] >= 0.87
    own, shared = halvings(result, 20)
    assert own["f1"] >= shared["f1"] - 0.01
    assert 0.8 < halvings(result, 20, max_fp_per_image=1)[0]["fp"] < 1.15


def test_thresholds_hold_with_rare_classes():
    assert_holds_on_new_images(Population(200, 200, score_spread=0.5).evaluate(0, NOISY)[0])


@pytest.mark.parametrize("file", ["dt_bbox.json", "dt_bbox_256.json"])
def test_thresholds_hold_on_a_real_detector(data_dir, file):
    assert_holds_on_new_images(quietly(*(data_dir / "coco-detr" / n for n in ("gt.json", file))))


def test_classes_with_evidence_get_their_own_and_gain_by_it():
    [result] = Population(5, 1500, score_spread=1).evaluate(0, NOISY)
    own, shared = halvings(result, 3)
    assert own["f1"] > shared["f1"] + 0.03
    for goal in ({"min_precision": 0.9}, {"max_fp_per_image": 1}):
        own, shared = halvings(result, 3, **goal)
        assert own["recall"] > shared["recall"] + 0.03
    assert result.thresholds(min_precision=0.9, per_class=False).per_class["precision"].min() < 0.85
    assert result.thresholds(min_precision=0.9).per_class["precision"].min() > 0.87


def test_rare_and_absent_classes_take_the_shared_threshold():
    [result] = Population(300, 100).evaluate(0, NOISY)
    objects = result.per_class()["objects"]
    for goal in GOALS:
        chosen = result.thresholds(**goal)
        assert (objects == 0).any() and math.isfinite(chosen.shared)
        assert (chosen.per_class["score"][objects < 6] == chosen.shared).all()


def test_cross_validation_shows_what_the_fit_hides():
    fitted, validated, fresh = [], [], []
    for seed in range(40):
        seen, unseen = (Population(3, 8, 3).evaluate(s, NOISY)[0] for s in (seed, seed + 100))
        chosen = seen.thresholds(min_precision=0.95)
        for counts, point in ((fitted, chosen), (validated, chosen.cross_validated)):
            counts.append((point.tp, point.fp))
        fresh.append((unseen.at(chosen.score).tp, unseen.at(chosen.score).fp))
    fitted, validated, fresh = (
        np.sum(c, axis=0)[0] / np.sum(c) for c in (fitted, validated, fresh)
    )
    assert abs(validated - fresh) < 0.04 < fitted - fresh
    assert str(pickle.loads(pickle.dumps(chosen))) == str(chosen)
    assert "cross-validated" in str(chosen) and "cross_validated" in chosen.to_dict()


def test_a_class_that_cannot_meet_the_goal_is_counted_as_the_table_shows_it():
    gt, detections = catalogue(range(40), [1, 2, 3]), []
    for image in range(40):
        annotate(gt, image, 1, BOX), annotate(gt, image, 2, BOX)
        detections.append(detection(image, 1, BOX, 0.12345678))
    detections += [detection(image, 2, box, 0.5) for image in range(3) for box in (BOX, ELSEWHERE)]
    chosen = quietly(gt, detections).thresholds(min_precision=0.9)
    assert chosen.score == {1: 0.12345678, 2: math.inf, 3: 0.12345678}
    assert (chosen.met, chosen.unmet) == (False, [2])
    assert "cannot be met for 1 of 3 classes" in str(chosen) and "0.12345678" in str(chosen)


def test_an_unmet_threshold_keeps_nothing_after_json():
    gt = catalogue([1], [1])
    annotate(gt, 1, 1, BOX)
    result = quietly(gt, [detection(1, 1, BOX, 0.5), detection(1, 1, ELSEWHERE, 0.5)])
    chosen = result.thresholds(min_precision=0.9, per_class=False)
    point = result.at(json.loads(json.dumps(chosen.to_dict(), allow_nan=False))["score"])
    assert not chosen.met and point.tp + point.fp == 0


def one_hit_a_class(names, scores):
    gt, detections = catalogue([1], range(1, len(names) + 1)), []
    for category, name, score in zip(gt["categories"], names, scores, strict=True):
        category["name"], box = name, [60 * category["id"], 0, 50, 50]
        annotate(gt, 1, category["id"], box)
        detections.append(detection(1, category["id"], box, score))
    return quietly(gt, detections)


def test_cuts_show_unrounded_with_their_goal():
    result = one_hit_a_class(["cat"], [0.12367])
    cuts = result.thresholds(max_fp_per_image=1)
    for text in (str(cuts), repr(cuts), cuts._repr_html_()):
        assert "0.12367" in text and "1 false positives per image" in text
    with refusal("thresholds.score"):
        result.at(cuts)


def test_cuts_from_json_go_to_their_ids_though_names_are_numbers():
    result = one_hit_a_class(["0", "1", "2"], [0.9, 0.5, 0.1])
    saved = json.loads(json.dumps({1: 0.9, 2: 0.5, 3: 0.1}))
    assert result.at(saved).tp == result.at({"0": 0.9, "1": 0.5, "2": 0.1}).tp == 3
    assert one_hit_a_class(["1", "2", "3"], [0.9, 0.5, 0.1]).at(saved).tp == 3
    with refusal("both the ids", "a list"):
        one_hit_a_class(["3", "1", "2"], [0.9, 0.5, 0.1]).at(saved)

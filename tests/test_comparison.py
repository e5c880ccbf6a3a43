"""Confidence intervals, and comparing two models."""

import copy
import io
import math
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from support.analysis_cases import Case, case, each_case, sloppy_scene
from support.oracles import assert_same, quietly, refusal
from support.scenes import detector_scene, hard_scenes
from support.simulation import CAUTIOUS, NOISY, Model, Population

import detval
from detval.analysis.intervals import Plan, estimates, estimates_on

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def assert_resample_equals_its_images(original, kept):
    whole = original.evaluate()
    part = original.evaluate(image_ids=np.array(whole.image_ids)[kept])
    classes = np.flatnonzero(part.per_class()["objects"])
    assert_allclose(estimates_on(whole._matches, classes, kept), estimates(part._summary))


@each_case
def test_a_resample_equals_evaluating_its_images(name, eager_threads):
    kept = Plan(9, 3, 0.8).kept_images(0, 12)
    assert kept.sum() == 10
    assert_resample_equals_its_images(case(name), kept)


@settings(max_examples=80)
@given(hard_scenes(), st.lists(st.booleans(), min_size=3, max_size=3))
def test_a_resample_equals_evaluating_its_images_among_ties(scene, others):
    kept = np.array([True, *others][: len(scene[0]["images"])])
    assert_resample_equals_its_images(Case(*scene, {"max_dets": [1, 3, 100]}), kept)


def assert_holds_its_estimates(intervals, key):
    for table in (intervals.metrics, intervals.per_class):
        assert ((table["low"] <= table[key]) & (table[key] <= table["high"])).all()


@pytest.mark.parametrize(
    "population",
    [Population(3, 40, 3), Population(20, 60, herding=0.6), Population(150, 60, 3)],
    ids=["3 classes", "herds", "long tail"],
)
def test_intervals_cover_the_mean_of_fresh_test_sets(population):
    rows = []
    for seed in range(120):
        noisy, cautious = population.evaluate(seed, NOISY, CAUTIOUS)
        alone, compared = noisy.intervals(40), detval.compare(noisy, cautious, 40, threads=1)
        assert_holds_its_estimates(alone, "value")
        assert_holds_its_estimates(compared, "difference")
        pairs = ((alone["mAP"], "value"), (compared["mAP"], "difference"))
        rows.append([[row[key], row["low"], row["high"]] for row, key in pairs])
    values, low, high = np.transpose(rows, (2, 0, 1))
    mean, ideal_width = values.mean(axis=0), 2 * 1.96 * values.std(axis=0)
    assert (((low <= mean) & (mean <= high)).mean(axis=0) >= 0.9).all()
    assert ((high - low).mean(axis=0) < 1.4 * ideal_width).all()


def test_the_intervals_of_single_classes_cover_too():
    tables = [
        Population(12, 40, 3).evaluate(s, NOISY)[0].intervals(40).per_class for s in range(60)
    ]
    ids, images, values, low, high = (
        np.concatenate([table[key] for table in tables])
        for key in ("id", "images", "value", "low", "high")
    )
    means = (np.bincount(ids, values) / np.bincount(ids))[ids]
    judged = images >= 6
    assert 0.3 < judged.mean() < 0.8 and ((low <= means) & (means <= high))[judged].mean() >= 0.9
    assert (low[~judged] == 0).all() and (high[~judged] == 1).all()


def test_a_long_tail_neither_moves_the_interval_nor_turns_the_verdict():
    noisy, cautious = Population(1203, 2000).evaluate(0, NOISY, CAUTIOUS)
    compared = detval.compare(noisy, cautious, 50)
    assert cautious.map < noisy.map and compared["mAP"]["verdict"] == "worse"
    assert_holds_its_estimates(compared, "difference")
    rare = int((compared.per_class["images"] < 6).sum())
    assert compared.to_dict()["rare_classes"] == rare > 500
    for text in (str(compared), compared.to_markdown(), str(noisy.intervals(2))):
        assert f"{rare:,} of {compared.per_class.row_count:,} classes have too few objects" in text


@pytest.fixture(scope="module")
def models():
    gt, detections = detector_scene(images=30)
    return quietly(gt, detections[::2]), quietly(gt, detections)


def test_the_seed_decides_and_the_threads_do_not(models):
    one, three, other = (
        detval.compare(*models, 40, seed, threads=threads).to_dict()
        for seed, threads in ((1, 1), (1, 3), (2, 1))
    )
    assert one == three and one["metrics"] != other["metrics"]


def test_verdicts(models):
    weak, strong = models
    assert detval.compare(weak, strong, 50)["mAP"]["verdict"] == "better"
    assert detval.compare(strong, weak, 50)["AP50"]["verdict"] == "worse"
    same = detval.compare(weak, weak, 50)["mAP"]
    assert [same[key] for key in ("difference", "low", "high", "verdict")] == [0, 0, 0, "unclear"]
    unsampled = detval.compare(weak, strong, 0)["mAP"]
    assert unsampled["difference"] == strong.map - weak.map and math.isnan(unsampled["low"])


@each_case
def test_equal_inputs_can_be_compared(name, write):
    gt, detections, options = case(name)
    from_file = quietly(write("gt.json", gt), detections[::2], **options, box_format="xywh")
    chosen = [10, 30, 40]
    compared = detval.compare(from_file.subset(chosen), case(name).evaluate(image_ids=chosen), 3)
    assert_same(compared["mAP"]["baseline"], from_file.subset(chosen).map)
    assert "| mAP |" in compared.to_markdown() and "verdict" in str(compared)


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"iou_thresholds": 0.5}, "iou_thresholds"),
        ({"max_dets": 50}, "max_dets"),
        ({"protocol": "voc"}, "protocol"),
        ({"class_agnostic": True}, "class_agnostic"),
        ({"use_ignore": True}, "use_ignore"),
        ({"image_ids": [10]}, "images"),
        ({"category_ids": [1, 2]}, "classes"),
    ],
)
def test_different_settings_are_refused(change, word):
    with refusal(word, "evaluate both"):
        detval.compare(case("boxes").evaluate(), case("boxes").evaluate(**change))


@pytest.mark.parametrize(
    ("name", "edit", "word"),
    [
        ("boxes", lambda gt: gt["annotations"].pop(), "numbers of objects"),
        ("boxes", lambda gt: gt["annotations"][0].update(bbox=[1, 2, 30, 40]), "boxes"),
        ("masks", lambda gt: gt["annotations"][0]["segmentation"][0].extend([9, 9]), "masks"),
        ("poses", lambda gt: gt["annotations"][1].update(keypoints=[5, 5, 2] * 17), "keypoints"),
        ("lvis", lambda gt: [i["neg_category_ids"].clear() for i in gt["images"]], "neg_category"),
    ],
)
def test_different_ground_truth_is_refused(name, edit, word):
    other = case(name)._replace(gt=copy.deepcopy(case(name).gt))
    edit(other.gt)
    with refusal(word, "same ground truth"):
        detval.compare(case(name).evaluate(), other.evaluate())


def test_only_results_are_compared(models):
    with refusal("candidate must be a Result", "evaluate"):
        detval.compare(models[0], "detections.json")


def test_markdown_keeps_names_as_text_and_stays_short():
    gt, detections = sloppy_scene(0, images=20, category_ids=range(60))
    for category in gt["categories"]:
        category["name"] = "a|b <img> @all *`\n"
    text = detval.compare(quietly(gt, detections[::2]), quietly(gt, detections), 5).to_markdown()
    rows = [line for line in text.splitlines() if line.startswith("| <code>a&#124;b")]
    assert len(rows) == 50 and {row.count("|") for row in rows} == {7}
    assert "<img" not in text and "@" not in text and "`" not in text


@pytest.mark.parametrize(("terminal", "wanted"), [(True, True), (True, False), (False, True)])
def test_progress_shows_only_on_a_terminal(models, monkeypatch, capsys, terminal, wanted):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr("detval.utils.progress.PATIENCE", 0)
    detval.compare(*models, 200, progress=wanted)
    assert ("Resampling" in stream.getvalue()) == bool(stream.getvalue()) == (terminal and wanted)
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(("images", "verdict"), [(1, "unclear"), (5, "unclear"), (6, "better")])
def test_a_verdict_needs_objects_in_several_images(images, verdict):
    objects = [{"image_id": i, "category_id": 1, "bbox": [0, 0, 50, 50]} for i in range(images)]
    crowds = [objects[0] | {"image_id": i, "iscrowd": 1} for i in range(images, 9)]
    truth = {
        "images": [{"id": i} for i in range(9)],
        "categories": [{"id": 1}],
        "annotations": objects + crowds,
    }
    loose = quietly(truth, [{**o, "bbox": [0, 0, 50, 40], "score": 1} for o in objects])
    exact = quietly(truth, [{**o, "score": 1} for o in objects])
    comparison = detval.compare(loose, exact, 50)
    assert (comparison["mAP"]["low"] > 0) == (verdict == "better")
    assert comparison["mAP"]["verdict"] == verdict
    assert comparison.per_class["verdict"] == [verdict]
    assert detval.compare(loose, exact, 39)["mAP"]["verdict"] == verdict
    assert detval.compare(loose, exact, 38)["mAP"]["verdict"] == "unclear"
    with pytest.raises(KeyError, match="mAP, AP50, AP75"):
        comparison["AP@50"]


def test_a_ranking_holds_each_comparison_and_widens_its_intervals():
    models = NOISY, Model(0.5, 0.07, 1.5), Model(0.9, 0.05, 1), Model(0.75, 0.071, 1.5)
    old, *others = Population(5, 60).evaluate(0, *models)
    ranking = detval.compare(old, dict(zip("abc", others, strict=True)), 60)
    assert ranking.candidates["model"] == ["b", "c", "a"]
    assert ranking.candidates["verdict"] == ["better", "unclear", "worse"]
    assert detval.compare(old, others, 0).candidates["model"] == [1, 2, 0]
    for name, result in zip("abc", others, strict=True):
        assert ranking[name].to_dict() == detval.compare(old, result, 60).to_dict()
    for row in ranking.candidates.rows():
        own = ranking[row["model"]]["mAP"]
        assert row["low"] < own["low"] < own["high"] < row["high"]
    with pytest.raises(detval.InputError, match="no candidate"):
        detval.compare(old, [])


@pytest.mark.parametrize(("score", "baseline_score"), [(None, None), (0.5, None), (0.3, 0.8)])
def test_changes_are_where_the_objects_fates_differ(score, baseline_score):
    old, new = Population(5, 60).evaluate(1, NOISY, CAUTIOUS)
    fates = zip(
        old.objects(baseline_score or score)["fate"], new.objects(score)["fate"], strict=True
    )
    words = {("found", "missed"): "lost", ("missed", "found"): "gained"}
    expected = {row: words[pair] for row, pair in enumerate(fates) if pair in words}
    table = detval.compare(old, new, 0).changes(score, baseline_score=baseline_score)
    assert dict(zip(table["row"].tolist(), table["change"], strict=True)) == expected
    assert table["change"] == sorted(expected.values(), reverse=True) != []


def test_a_ranking_lists_its_names_with_the_best_first():
    gt, detections = detector_scene()
    good, poor = quietly(gt, detections), quietly(gt, detections[::3])
    ranking = detval.compare(poor, {"poor": poor, "good": good}, 0)
    assert (list(ranking), "poor" in ranking) == (["good", "poor"], True)

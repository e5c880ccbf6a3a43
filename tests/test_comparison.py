"""The bootstrap, and comparing two models."""

import copy
import io
import math
import sys

import numpy as np
import pytest
from analysis_cases import Case, case, each_case, sloppy_scene
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from oracles import assert_same, quietly, refusal
from scenes import detector_scene, hard_scenes

import detval
from detval.analysis.bootstrap import Plan
from detval.curves import full_arrays
from detval.summary import summarize

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def repeated(original, weights):
    """The case with each image really there that many times, its copies next to each other."""
    gt, found, options = original
    ids = sorted(image["id"] for image in gt["images"])
    times = dict(zip(ids, weights.tolist(), strict=True))

    def copies(records, key):
        return [r | {key: r[key] * 100 + n} for r in records for n in range(times[r[key]])]

    objects = [r | {"id": n + 1} for n, r in enumerate(copies(gt["annotations"], "image_id"))]
    gt = gt | {"images": copies(gt["images"], "id"), "annotations": objects}
    return Case(gt, copies(found, "image_id"), options).evaluate(box_format="xywh", label_map=0)


def assert_weights_repeat_images(original, weights):
    matches, expected = original.evaluate()._matches, repeated(original, weights)
    for name, array in full_arrays(matches, 2, weights=weights).items():
        assert_same(array, getattr(expected, name))
    assert_same(np.array([*summarize(matches, 1, weights).values.values()]), expected.stats)


@each_case
def test_weights_equal_repeating_the_images(name, eager_threads):
    assert_weights_repeat_images(case(name), np.int32([2, 0, 1, 3, 0, 1, 5, 0, 0, 2, 1, 1]))


@settings(max_examples=80)
@given(hard_scenes(), st.lists(st.integers(0, 4), min_size=3, max_size=3), st.integers(1, 3))
def test_weights_equal_repeating_the_images_among_ties(scene, others, first):
    weights = np.int32([first, *others][: len(scene[0]["images"])])
    assert_weights_repeat_images(Case(*scene, {"max_dets": [1, 3, 100]}), weights)


@pytest.mark.parametrize("name", ["boxes", "lvis", "voc", "many lanes"])
def test_intervals_are_percentiles_of_real_resamples(name):
    cases = case(name), case(name)._replace(found=case(name).found[::2])
    baseline, candidate = (each.evaluate() for each in cases)
    has_objects = baseline.per_class()["objects"] > 0

    def figures(result):
        return [result.map, result.ap50, result.ap75, *result.per_class()["AP"][has_objects]]

    draws = [Plan(9, 3, 0.8).weights(resample, 12) for resample in range(9)]
    assert {draw.sum() for draw in draws} == {12} and len(set(map(bytes, draws))) == 9
    old, new = (np.array([figures(repeated(each, draw)) for draw in draws]) for each in cases)
    compared = detval.compare(baseline, candidate, 9, 3, confidence=0.8)
    alone = baseline.intervals(9, 3, confidence=0.8)

    def column(intervals, key):
        return np.append(intervals.metrics[key], intervals.per_class[key])

    for intervals, samples in ((compared, new - old), (alone, old)):
        defined = ~np.isnan(samples).all(axis=0)
        ends = np.array([column(intervals, "low"), column(intervals, "high")])
        expected = np.nanquantile(samples[:, defined], [0.1, 0.9], axis=0)
        assert_allclose(ends[:, defined], expected, atol=1e-12)
        assert np.isnan(ends[:, ~defined]).all()
    assert_same(column(alone, "value"), np.array(figures(baseline)))
    assert_same(column(compared, "difference"), np.subtract(figures(candidate), figures(baseline)))


@pytest.fixture(scope="module")
def models():
    gt, found = detector_scene(images=30)
    return quietly(gt, found[::2]), quietly(gt, found)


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
    gt, found, options = case(name)
    from_file = quietly(write("gt.json", gt), found[::2], **options, box_format="xywh")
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
    gt, found = sloppy_scene(0, images=20, category_ids=range(60))
    for category in gt["categories"]:
        category["name"] = "a|b <img> @all *`\n"
    text = detval.compare(quietly(gt, found[::2]), quietly(gt, found), 5).to_markdown()
    rows = [line for line in text.splitlines() if line.startswith("| <code>a&#124;b")]
    assert len(rows) == 50 and {row.count("|") for row in rows} == {7}
    assert "<img" not in text and "@" not in text and "`" not in text


@pytest.mark.parametrize(("terminal", "wanted"), [(True, True), (True, False), (False, True)])
def test_progress_shows_only_on_a_terminal(models, monkeypatch, capsys, terminal, wanted):
    stream = io.StringIO()
    stream.isatty = lambda: terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream)
    detval.compare(*models, 5, progress=wanted)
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
    assert comparison["mAP"]["low"] > 0
    assert comparison["mAP"]["verdict"] == verdict
    assert comparison.per_class["verdict"] == [verdict]
    assert detval.compare(loose, exact, 39)["mAP"]["verdict"] == verdict
    assert detval.compare(loose, exact, 38)["mAP"]["verdict"] == "unclear"
    with pytest.raises(KeyError, match="mAP, AP50, AP75"):
        comparison["AP@50"]

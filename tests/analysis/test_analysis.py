"""The analyses of a Result, against oracles and against each other."""

import json
import math
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import roc_auc_score
from support.analysis_cases import case, each_case
from support.oracles import assert_same_result, coco_eval, lvis_eval, quietly, refusal
from support.scenes import annotate, catalogue, detection, hard_scenes

import detval
from detval.utils.table import Table, plain

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

BOX, ELSEWHERE = [10, 10, 50, 50], [200, 100, 50, 50]


def everything(result):
    """Every analysis, as JSON values."""
    first = result.category_ids[0]
    answers = [
        result.at(0.5), result.at(0.5, iou=0.333), result.sweep([0, 0.5]), result.thresholds(),
        result.thresholds(per_class=False), result.pr_curve(), result.pr_curve(first),
        result.ap_by_iou(), result.ap_by_iou(first), result.roc(), result.roc(first),
        result.froc(first), result.confusion_matrix(), result.errors(), result.calibration(),
        result.per_image(), result.matches(), result.objects(), result.intervals(5),
    ]  # fmt: skip
    for answer in answers:
        assert str(answer) and repr(answer) and "<table" in answer._repr_html_()
    values = [plain(a) if isinstance(a, Table) else a.to_dict() for a in answers]
    return json.loads(json.dumps([*values, plain(result.mean_precision())], allow_nan=False))


def assert_fates_equal_coco(result, run, iou):
    threshold = int(np.abs(run.params.iouThrs - iou).argmin())
    expected, objects = {}, {}
    for cell in filter(None, run.evalImgs):
        if cell["aRng"] == run.params.areaRng[run.params.areaRngLbl.index("all")]:
            for index, id_ in enumerate(cell["dtIds"]):
                truth, ignored = (cell[key][threshold, index] for key in ("dtMatches", "dtIgnore"))
                fate = "ignored" if ignored else "hit" if truth else "false alarm"
                expected[id_ - 1] = (fate, truth or None)
            for index, id_ in enumerate(cell["gtIds"]):
                detections = "found" if cell["gtMatches"][threshold, index] else "missed"
                objects[id_] = "ignored" if cell["gtIgnore"][index] else detections
    for row in result.matches(iou=iou).rows():
        assert (row["fate"], row["object_id"]) == expected.pop(row["row"], ("over cap", None))
        assert row["iou"] >= iou if row["object_id"] else math.isnan(row["iou"])
    assert not expected
    assert {row["object_id"]: row["fate"] for row in result.objects(iou=iou).rows()} == objects


@pytest.mark.parametrize("name", ["boxes", "masks", "poses", "capped", "narrow", "agnostic"])
def test_fates_equal_pycocotools(name):
    gt, detections, options = case(name)
    options = options | ({"max_dets": [1]} if name == "capped" else {})
    run = coco_eval(gt, detections, **options, iou_thresholds=[0.3, 0.5, 0.75])
    for iou in (0.3, 0.5, 0.75):
        assert_fates_equal_coco(case(name).evaluate(), run, iou)
    fates = set(case(name).evaluate().matches()["fate"])
    assert {"hit", "false alarm", "ignored"} <= fates and ("over cap" in fates) == (
        name == "capped"
    )


@settings(max_examples=30)
@given(hard_scenes())
def test_fates_equal_pycocotools_among_ties(scene):
    assert_fates_equal_coco(quietly(*scene, max_dets=[3]), coco_eval(*scene, max_dets=[3]), 0.5)


def test_counts_equal_lvis():
    pointers = lvis_eval(*case("lvis")[:2]).eval["dt_pointers"]
    rows = case("lvis").evaluate().at(None).per_class.rows()
    actual = {place: [r["tp"], r["fp"]] for place, r in enumerate(rows) if r["tp"] + r["fn"]}
    assert actual == {
        place: [ranges[0][key][0].sum() for key in ("tps", "fps")]
        for place, ranges in pointers.items()
        if ranges[0]
    }


@each_case
@pytest.mark.parametrize("score", [None, 0.5, 9])
def test_all_counts_agree(name, score):
    result = case(name).evaluate()
    point, rows, objects = result.at(score), result.matches(score), result.objects(score)
    fates = Counter(zip(rows["category_id"], rows["fate"], strict=True))
    fates += Counter(zip(objects["category_id"], objects["fate"], strict=True))
    cut = -math.inf if score is None else score
    for row in point.per_class.rows():
        counts = [row["tp"], row["fp"], row["fn"]]
        assert counts == [fates[row["id"], fate] for fate in ("hit", "false alarm", "missed")]
        assert row["tp"] == fates[row["id"], "found"]
        swept = result.sweep([cut], row["id"])
        assert counts == [swept.tp[0], swept.fp[0], swept.fn[0]]
    matrix, images = result.confusion_matrix(score).per_class(), result.per_image(score)
    for count in ("tp", "fp", "fn"):
        assert_array_equal(getattr(matrix, count), point.per_class[count])
        assert images[count].sum() == getattr(point, count) == point.per_class[count].sum()
    assert_array_equal(point.per_class["tp"] + point.per_class["fn"], result.per_class()["objects"])
    assert result.calibration(score=score).counts.sum() == point.tp + point.fp
    assert point.fp_per_image == point.micro.fp / result.image_count
    assert (np.diff(images["fp"] + images["fn"]) <= 0).all()
    hits = Counter(row["image_id"] for row in rows.rows() if row["fate"] == "hit")
    assert all(row["tp"] == hits[row["image_id"]] for row in images.rows())


@each_case
def test_curves_give_the_evaluations_ap(name):
    result = case(name).evaluate()
    classes, table = result.per_class(), result.ap_by_iou()
    assert_allclose([result.pr_curve(id_).ap() for id_ in classes["id"]], classes["AP50"])
    assert_array_equal([result.ap(0.5, id_) for id_ in classes["id"]], classes["AP50"])
    assert_array_equal(result.ap(0.5), result.ap50)
    assert_array_equal(result.ap(0.33), case(name).evaluate(iou_thresholds=0.33).map)
    assert_allclose(table["AP"].mean(), result.map)
    if name != "voc":
        assert_allclose(result.mean_precision().mean(axis=1), table["AP"])
    froc = result.froc()
    for index in range(0, len(froc.scores), 3):
        point = result.at(froc.scores[index])
        assert_array_equal(
            [froc.recall[index], froc.fp_per_image[index]], [point.recall, point.fp_per_image]
        )


@each_case
def test_a_subset_equals_an_evaluation_of_those_images(name, eager_threads):
    whole, chosen = case(name).evaluate(threads=3), [70, 10, 30, 40, 110]
    part = whole.subset([20, *chosen]).subset(chosen)
    expected = case(name).evaluate(image_ids=chosen, threads=1)
    assert_same_result(part, expected)
    assert part.describe() == expected.describe()
    assert everything(part) == everything(expected)


def test_micro_and_macro():
    gt = catalogue([1, 2], [1, 2, 3])
    for image, category in [(1, 1), (2, 1), (1, 2)]:
        annotate(gt, image, category, BOX)
    detections = [detection(1, 1, BOX, 0.9), detection(1, 2, BOX, 0.5), detection(2, 2, BOX, 0.6)]
    result = quietly(gt, detections)
    point = result.at(0.5)
    assert (point.tp, point.fp, point.fn, point.fp_per_image) == (2, 1, 1, 0.5)
    assert point.macro[:3] == pytest.approx((0.75, 0.75, 2 / 3))
    assert math.isnan(point.tn) and math.isnan(point.accuracy)
    by_name = pd.Series({"class 2": 0.55, "class 1": 1, "class 3": 0})
    for cuts in ([1, 0.55, 0], pd.Series([1, 0.55, 0]), {"class 1": None, "2": 0.55}, by_name):
        assert (result.at(cuts).tp, result.at(cuts).fp) == (0, 1)
    assert [result.froc().recall_at(rate) for rate in (0, 0.5)] == [1 / 3, 2 / 3]


@each_case
def test_roc_is_per_image(name):
    result = case(name).evaluate()
    objects, rows, pooled = result.objects().rows(), result.matches().rows(), []

    def cases_of(category):
        for image in case(name).gt["images"]:
            cell = (image["id"], category)
            fates = {r["fate"] for r in objects if (r["image_id"], r["category_id"]) == cell}
            scores = [r["score"] for r in rows if (r["image_id"], r["category_id"]) == cell]
            is_negative = not fates and category in image.get("neg_category_ids", [category])
            if is_negative or fates - {"ignored"}:
                yield not is_negative, max(scores, default=-9)

    def check(curve, cases):
        truth, scores = np.array(cases).reshape(-1, 2).T
        assert_allclose(curve.auc, roc_auc_score(truth, scores) if len(set(truth)) > 1 else np.nan)
        assert vars(curve.at(0.5)) == vars(detval.metrics.confusion(truth, scores >= 0.5))

    for category in result.category_ids:
        check(result.roc(category), list(cases_of(category)))
        pooled += cases_of(category)
    check(result.roc(), pooled)


def test_confusion_matrix_by_hand():
    gt = catalogue([1, 2], [1, 2])
    gt["categories"][1]["name"] = "background"
    annotate(gt, 1, 1, BOX), annotate(gt, 1, 1, ELSEWHERE), annotate(gt, 2, 2, BOX)
    annotate(gt, 2, 1, ELSEWHERE, iscrowd=1)
    detections = [
        detection(1, 2, BOX, 0.9),  # the object is found by its own class, so this is a stray
        detection(1, 1, BOX, 0.6),
        detection(1, 2, ELSEWHERE, 0.8),
        detection(1, 2, ELSEWHERE, 0.7),  # an object is confused only once
        detection(2, 1, ELSEWHERE, 0.9),  # in the crowd
        detection(2, 2, BOX, 0.2),
    ]
    counted = quietly(gt, detections).confusion_matrix(0.5)
    assert counted.labels == ["class 1", "background (id 2)", "background"]
    assert counted.matrix.tolist() == [[1, 1, 0], [0, 0, 1], [0, 2, 0]]
    assert quietly(gt, detections).confusion_matrix(0.75).matrix[0].tolist() == [0, 2, 0]


@pytest.mark.parametrize("name", ["boxes", "masks", "poses", "lvis", "voc"])
def test_every_geometry_shows_confusions(name):
    between_classes = case(name).evaluate().confusion_matrix().matrix[:-1, :-1]
    assert between_classes.sum() > between_classes.trace() > 0


def test_a_voc_duplicate_on_a_neighbour_is_no_hit():
    gt = catalogue([1], [1])
    annotate(gt, 1, 1, BOX), annotate(gt, 1, 1, [15, 10, 50, 50])
    result = quietly(gt, [detection(1, 1, BOX, 0.9), detection(1, 1, BOX, 0.8)], protocol="voc")
    assert result.confusion_matrix().matrix.tolist() == [[1, 1], [1, 0]]


def test_matches_show_the_overlap_and_the_box():
    gt = catalogue(["a"], [1])
    annotate(gt, "a", 1, [0, 0, 10, 10], id=0)
    result = quietly(gt, [detection("a", 1, [0, 0, 10, 8], 0.4)])
    assert result.matches().rows() == [
        {"row": 0, "image_id": "a", "category_id": 1, "name": "class 1", "score": 0.4}
        | {"fate": "hit", "object_id": 0, "iou": 0.8, "x": 0, "y": 0, "width": 10, "height": 8}
        | {"file_name": "photo_a.jpg", "error": None, "nearest_id": None, "nearest_name": None}
        | {"nearest_iou": pytest.approx(np.nan, nan_ok=True)}
    ]
    assert result.matches(0.5)["fate"] == ["below score"]
    assert result.per_image()["file_name"] == ["photo_a.jpg"]


def test_tables_suit_pandas_and_polars():
    result = case("boxes").evaluate()
    tables = [result.matches(), result.objects(), result.per_image(), result.errors().table()]
    for table in [*tables, result.thresholds().table(), result.roc().table()]:
        assert pd.DataFrame(table).shape == pl.DataFrame(table).shape
        assert len(pd.DataFrame(table)) == table.row_count


def test_changing_an_answer_leaves_the_result_alone():
    result = case("boxes").evaluate()
    before = everything(result)
    tables = [result.matches(), result.objects(), result.ap_by_iou(1), result.at(0.5).table()]
    for table in [*tables, result.pr_curve(1).table(), result.intervals(1).per_class]:
        for values in table.values():
            values[:] = values[::-1]
    assert everything(result) == before


def test_twenty_thousand_classes_need_little_memory():
    gt = catalogue([1, 2], range(20_000))
    for category in range(0, 20_000, 100):
        annotate(gt, 1, category, [category, 0, 50, 50])
    result = quietly(
        gt, [detection(1, c + c % 200 // 100, [c, 0, 50, 50], 1) for c in range(0, 20_000, 100)]
    )
    tracemalloc.start()
    counted = result.confusion_matrix()
    answers = result.errors(), result.thresholds(), result.roc(), result.intervals(20)
    text, peak = str(counted), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30e6 and text.count("\n") == 200
    assert answers[0].counts["class"] == counted.per_class().tp.sum() == 100


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda r: r.at("high"), ["score", "'high'"]),
        (lambda r: r.at(math.nan), ["score", "nan"]),
        (lambda r: r.at([0.5]), ["1 entry", "6 classes"]),
        (lambda r: r.at({1: 0.5}), ["no threshold", "class 2"]),
        (lambda r: r.at({1: 0.5, "class 1": 0.5}), ["twice"]),
        (lambda r: r.at(0.5, iou=50), ["iou", "from 0 to 1", "50"]),
        (lambda r: r.sweep([0.1, None]), ["scores[1]"]),
        (lambda r: r.pr_curve("zebra"), ["'zebra'", "class 1"]),
        (lambda r: r.roc([1]), ["id or a name"]),
        (lambda r: r.thresholds(min_precision=90), ["min_precision", "90"]),
        (lambda r: r.thresholds(beta=2, min_precision=0.9), ["one kind of goal"]),
        (lambda r: r.errors(iou=0.05), ["background_iou", "0.05"]),
        (lambda r: r.subset([10, 11]), ["image_ids has 11"]),
        (lambda r: r.subset([]), ["empty"]),
        (lambda r: r.intervals(confidence=95), ["confidence", "95"]),
        (lambda r: r.intervals(seed=-1), ["seed"]),
    ],
)
def test_bad_arguments(call, words):
    with refusal(*words):
        call(case("boxes").evaluate())


def test_a_shared_name_needs_the_id():
    gt = catalogue([1], [1, 2])
    gt["categories"][1]["name"] = "class 1"
    with refusal("several categories", "id"):
        quietly(gt, []).pr_curve("class 1")


def test_an_object_id_has_one_type_in_every_table():
    box = {"image_id": 1, "category_id": 1, "bbox": [0, 0, 10, 10]}
    objects = [box | {"id": 1}, box | {"id": "b", "bbox": [50, 50, 10, 10]}]
    gt = {"images": [{"id": 1}], "categories": [{"id": 1}], "annotations": objects}
    result = quietly(gt, [box | {"score": 0.9}, box | {"score": 0.8}])
    matches = result.matches()
    assert (matches["object_id"], matches["nearest_id"]) == (["1", None], [None, "1"])
    assert result.objects()["object_id"] == ["1", "b"]

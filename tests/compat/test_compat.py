"""What the drop-in promises beyond equal return values."""

import copy
import inspect
import json
import pickle
import subprocess
import sys
import warnings

import numpy as np
import pytest
from support.compat_support import (
    ORIGINAL,
    finish,
    indexed,
    on_both,
    piece_by_piece,
    quietly,
    score,
)
from support.oracles import assert_same, refusal
from support.scenes import detector_scene

import detval
from detval import InputError, InputWarning, compat
from detval.compat import COCO, COCOeval
from detval.compat.catalogue import DICTS

pytestmark = pytest.mark.filterwarnings("error::detval.InputWarning")


@pytest.fixture(params=["columns", "dicts", "entries", "steps"])
def stats(request, write):
    """The summary of two documents, by each of the drop-in's routes."""

    def summarize(truth, detections, iou_type="bbox", **params):
        coco = COCO(write("gt.json", truth))
        run = COCOeval(coco, coco.loadRes(write("dt.json", detections)), iou_type)
        vars(run.params).update(params)
        if request.param == "dicts":
            assert run.cocoGt.anns is not run.cocoDt.anns
        piece_by_piece(run) if request.param == "steps" else run.evaluate()
        if request.param == "entries":
            run.evalImgs = pickle.loads(pickle.dumps(run.evalImgs))
        return finish(run)["stats"]

    return summarize


def native(truth, detections, **options):
    return np.nan_to_num(
        quietly(lambda: detval.evaluate(truth, detections, **options).stats), nan=-1
    )


@pytest.mark.parametrize("name", ["COCO", "COCOeval", "Params"])
def test_signatures_match(name):
    def shape(function):
        return [(p.name, p.default) for p in inspect.signature(function).parameters.values()]

    for method, original in inspect.getmembers(getattr(ORIGINAL, name), inspect.isfunction):
        assert shape(getattr(getattr(compat, name), method)) == shape(original), method


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_fresh_objects_and_loaded_dicts_match(write, iou_type):
    def client(api, path, detections):
        truth, run = api.COCO(path), api.COCOeval(iouType=iou_type)
        detections[0]["note"] = "kept"
        return (
            [
                getattr(coco, name)
                for coco in (api.COCO(), truth, truth.loadRes(detections))
                for name in DICTS
            ],
            [run.evalImgs, run.eval, run.ious, run.stats, run._gts, run._paramsEval],
            vars(run.params),
            str(run.params.areaRng),
        )

    truth, detections = detector_scene(0, iou_type)
    on_both(client, str(write("gt.json", truth | {"info": {"year": 2017}})), detections)


def test_ordinary_use_builds_nothing_and_outlives_the_files(write, capsys):
    truth, detections = detector_scene(0, "segm")
    boxes = [r | {"bbox": compat.mask.toBbox(r["segmentation"]).tolist()} for r in detections]
    paths = write("gt.json", truth), write("dt.json", boxes)
    coco = COCO(paths[0])
    results = coco.loadRes(paths[1])
    paths[0].unlink()
    paths[1].write_text("[]")
    coco, results = pickle.loads(pickle.dumps(copy.deepcopy((coco, results))))
    for iou_type in ("bbox", "segm"):
        run = COCOeval(coco, results, iou_type)
        run.params.imgIds, run.params.catIds = coco.getImgIds(), coco.getCatIds()
        run.evaluate()
        run.accumulate()
        run.summarize()
        assert_same(run.stats, native(truth, boxes, iou_type=iou_type))
        assert capsys.readouterr().out == f"{run}\n"
        assert (run._run.scored.matches.dataset.objects.masks is None) == (iou_type == "bbox")
        assert not vars(run).keys() & {"evalImgs", "ious", "eval", "_gts"}
    assert not (vars(coco) | vars(results)).keys() & set(DICTS)
    assert coco.dataset == truth
    assert len(results.anns) == len(detections)


@pytest.mark.parametrize(
    ("change", "is_plain"),
    [
        ({}, True),
        ({"note": 1}, False),
        ({"bbox": [1, 2, 30, 40]}, False),
        ({"score": 1e-5}, True),
        ({"score": -1}, False),
        ({"image_id": 10.0}, False),
        ({"segmentation": [[0.5] * 6]}, False),
        ({"area": None}, False),
    ],
)
def test_result_files_come_back_as_they_were_written(write, change, is_plain):
    truth, detections = detector_scene(images=200)  # enough for several blocks
    detections = [dict(reversed(record.items())) for record in detections]
    detections[-1].update(change)
    path = write("dt.json", detections)
    results = indexed(compat, truth).loadRes(path)
    path.unlink()
    assert isinstance(results._stored.given, tuple) == is_plain
    records = pickle.loads(pickle.dumps(results)).dataset["annotations"]
    expected = quietly(lambda: indexed(ORIGINAL, truth).loadRes(detections).dataset["annotations"])
    assert list(map(repr, records)) == list(map(repr, expected))


def test_inputs_are_left_alone():
    truth, detections = detector_scene(0, "segm")
    before = repr((truth, detections))
    coco = indexed(compat, truth)
    piece_by_piece(COCOeval(coco, coco.loadRes(detections)))
    assert repr((truth, detections)) == before


def test_edits_to_eval_and_ious_count():
    def client(api, truth, detections):
        coco = indexed(api, truth)
        run = api.COCOeval(coco, coco.loadRes(detections), "bbox")
        score(run)
        run.eval["precision"][:, :, 0] = -1
        run.summarize()
        run.ious[10, 1][:] = 0.6
        return run.stats, run.evaluateImg(10, 1, [0, 1e10], 100)

    on_both(client, *detector_scene())


@pytest.mark.parametrize("with_masks", [0, 5])
def test_results_with_only_a_box_are_rectangles(stats, with_masks):
    def client(api, truth, detections):
        coco = indexed(api, truth)
        return score(api.COCOeval(coco, coco.loadRes(detections), "segm"))["stats"]

    (truth, masks), (_, detections) = detector_scene(0, "segm"), detector_scene(0)
    for record, masked in zip(detections[:with_masks], masks, strict=False):
        record.update(masked)
    assert_same(stats(truth, detections, "segm"), on_both(client, truth, detections))


def test_ids_that_are_text_sort_as_text(write):
    def client(api, path, detections):
        truth = api.COCO(path)
        run = api.COCOeval(truth, truth.loadRes(detections), "bbox")
        return score(run), run.params.imgIds, run.evalImgs

    truth, detections = detector_scene(images=11)
    for record in truth["images"]:
        record["id"] = str(record["id"])
    for record in truth["annotations"] + detections:
        record.update(image_id=str(record["image_id"]), score=0.5)
    assert on_both(client, str(write("gt.json", truth)), detections)[1][:3] == ["10", "100", "110"]


def test_untidy_files_score_as_clean_ones(stats):
    truth, detections = detector_scene()
    expected = native(truth, detections)
    for record in truth["annotations"]:
        del record["id"], record["area"]
        record.update(iscrowd=str(record["iscrowd"]), image_id=str(record["image_id"]))
    for record in detections:
        record.update({key: str(record[key]) for key in ("score", "image_id", "category_id")})
        record["bbox"] = list(map(str, record["bbox"]))
    assert_same(stats(truth, detections), expected)


def test_results_with_their_own_numbering_are_joined_by_name(stats):
    truth, detections = detector_scene()
    results = {
        "images": [image | {"id": image["id"] + 10} for image in truth["images"]],
        "categories": [category | {"id": category["id"] - 1} for category in truth["categories"]],
        "annotations": [
            r | {"image_id": r["image_id"] + 10, "category_id": r["category_id"] - 1}
            for r in detections
        ],
    }
    assert_same(stats(truth, results), native(truth, detections))


@pytest.mark.parametrize(
    ("renumber", "words"), [(lambda id_: id_ - 1, "id 0"), (lambda id_: id_ % 7 + 1, "repeats")]
)
def test_annotation_ids_change_no_number(stats, renumber, words):
    truth, detections = detector_scene()
    expected = native(truth, detections)
    for record in truth["annotations"]:
        record["id"] = renumber(record["id"])
    with pytest.warns(InputWarning, match=words) as issued:
        assert_same(stats(truth, detections), expected)
    assert len(issued) == 1


def test_id_zero_is_right_in_entries_that_pycocotools_made():
    truth, detections = detector_scene()
    expected = native(truth, detections)
    for record in truth["annotations"]:
        record["id"] -= 1
    coco = quietly(indexed, ORIGINAL, truth)
    theirs = ORIGINAL.COCOeval(coco, quietly(coco.loadRes, detections), "bbox")
    assert quietly(score, theirs)["stats"][0] < expected[0]
    run = COCOeval(coco, iouType="bbox")
    run.evalImgs = theirs.evalImgs
    with pytest.warns(InputWarning, match="id 0"):
        assert_same(finish(run)["stats"], expected)


@pytest.mark.parametrize(
    ("params", "options", "words"),
    [
        ({"maxDets": [1, 10, 300]}, {"max_dets": 300}, "no 100"),
        ({"iouThrs": [0.5, 0.75 + 1e-9]}, {"iou_thresholds": [0.5, 0.75 + 1e-9]}, "exactly"),
    ],
)
def test_numbers_that_pycocotools_withholds(stats, params, options, words):
    truth, detections = detector_scene()
    with pytest.warns(InputWarning, match=words):
        assert_same(stats(truth, detections, **params), native(truth, detections, **options))


def test_keypoints_across_classes(stats):
    truth, detections = detector_scene(0, "keypoints")
    expected = native(truth, detections, iou_type="keypoints", class_agnostic=True)
    with pytest.warns(InputWarning, match="useCats"):
        assert_same(stats(truth, detections, "keypoints", useCats=0), expected)


def test_a_negative_box_is_a_false_alarm(stats):
    truth, detections = detector_scene()
    detections[0].update(bbox=[50, 50, -20, 20], score=1.0)
    with pytest.warns(InputWarning, match="negative"):
        assert_same(stats(truth, detections), native(truth, detections))


def test_params_narrowed_after_evaluating():
    truth, detections = detector_scene()
    coco = indexed(compat, truth)
    run = COCOeval(coco, coco.loadRes(detections), "bbox")
    run.evaluate()
    run.params.catIds, run.params.imgIds = [3], [20, 50]
    with pytest.warns(InputWarning, match="changed after evaluate"):
        outcome = finish(run)
    assert_same(outcome["stats"], native(truth, detections, category_ids=[3], image_ids=[20, 50]))


def test_diagnoses_warn(stats):
    truth, detections = detector_scene()
    shifted = [record | {"category_id": record["category_id"] - 1} for record in detections]
    with pytest.warns(InputWarning, match="renumbered"):
        assert stats(truth, shifted)[0] < 0.1
    for record in detections:
        x, y, width, height = record["bbox"]
        record["bbox"] = [x, y, x + width, y + height]
    with pytest.warns(InputWarning, match="xyxy"):
        assert stats(truth, detections)[0] < 0.1


def test_batches_warn_once_and_point_at_the_caller():
    truth, detections = detector_scene()
    coco = indexed(compat, truth)
    detections += [record | {"bbox": [9, 9, -5, 5]} for record in detections]
    run = COCOeval(coco, coco.loadRes(detections), "bbox")
    with warnings.catch_warnings(record=True) as issued:
        warnings.simplefilter("always")
        for batch in ([10], [20], [30], []):
            run.params.imgIds = batch
            run.evaluate()
    assert [warning.filename for warning in issued] == [__file__]
    assert (finish(run)["stats"] == -1).all()


def test_a_stale_index_is_pointed_out():
    truth, detections = detector_scene()
    coco = indexed(compat, truth)
    truth["annotations"].pop()
    with pytest.warns(InputWarning, match="createIndex"):
        COCOeval(coco, coco.loadRes(detections), "bbox").evaluate()


def test_overlaps_may_be_plain_lists():
    truth, detections = detector_scene()
    coco = indexed(compat, truth)
    run = COCOeval(coco, coco.loadRes(detections), "bbox")
    overlaps = run.computeIoU
    run.computeIoU = lambda *key: [list(row) for row in overlaps(*key)]
    assert_same(score(run)["stats"], native(truth, detections))
    run.computeIoU = lambda *key: np.full_like(overlaps(*key), np.nan)
    with pytest.warns(InputWarning, match="NaN"):
        assert score(run)["stats"][0] == 0
    run.computeIoU = lambda *key: [[1.0] * 9]
    with refusal("overlaps", "columns"):
        run.evaluate()


def test_bad_files_are_reported_at_once(write, tmp_path):
    truth, detections = detector_scene()
    with pytest.raises(FileNotFoundError):
        COCO(tmp_path / "absent.json")
    with refusal("cut.json", "truncated"):
        COCO(write("cut.json", json.dumps(truth).encode()[:-9]))
    with refusal("loadRes"):
        COCO(write("dt.json", detections))
    coco = COCO(write("gt.json", truth))
    with pytest.raises(AssertionError, match="image_id 7"):
        coco.loadRes([detections[0] | {"image_id": 7}])
    with refusal("bbox", "numeric"):
        coco.loadRes(write("dt.json", [detections[0] | {"bbox": ["wide"] * 4}]))
    with refusal("caption"):
        coco.loadRes([{"image_id": 10, "caption": "a cat"}])
    truth["images"][1]["id"] = 10
    with pytest.warns(InputWarning, match="own id"):
        coco = COCO(write("gt.json", truth))
    with refusal("own id"):
        COCOeval(coco, COCO(), "bbox").evaluate()


def test_files_that_cannot_be_scored_still_load(write, capsys):
    truth, detections = detector_scene()
    captions = {
        "images": truth["images"],
        "annotations": [{"id": 4, "image_id": 10, "caption": "a"}],
    }
    coco = COCO(write("captions.json", captions | {"info": {"year": 2017}}))
    coco.showAnns(coco.loadAnns(coco.getAnnIds(10)))
    coco.info()
    assert capsys.readouterr().out == "a\nyear: 2017\n"
    del truth["annotations"]
    coco = COCO(write("test-dev.json", truth))
    with refusal("annotations"):
        COCOeval(coco, coco.loadRes(detections), "bbox").evaluate()


def test_calls_out_of_order_are_explained():
    run = COCOeval(indexed(compat, detector_scene()[0]), iouType="bbox")
    for call, words in (
        (run.evaluate, "cocoDt"),
        (run.accumulate, "evaluate"),
        (run.summarize, "accumulate"),
    ):
        with refusal(words):
            call()
    run.evalImgs = [None] * 5
    with refusal("5 entries"):
        run.accumulate()
    run.evalImgs = [{"dtScores": [1.0]}] * 96
    with refusal("dtMatches"):
        run.accumulate()
    with pytest.raises(InputError, match="iouType"):
        COCOeval(iouType="boxes")


def test_a_name_is_not_searched_as_a_substring():
    categories = [{"id": 1, "name": "dog"}, {"id": 2, "name": "hot dog"}]
    assert indexed(compat, {"categories": categories}).getCatIds("hot dog") == [2]


def test_annotations_are_drawn():
    pytest.importorskip("matplotlib").use("Agg")
    from matplotlib import pyplot

    def client(api, truth):
        figure, axes = pyplot.subplots()
        coco = indexed(api, truth)
        returned = coco.showAnns(truth["annotations"][-3:], draw_bbox=True), coco.showAnns([])
        pyplot.close(figure)
        corners = [path.vertices for path in axes.collections[0].get_paths()]
        lines = [line.get_xydata() for line in axes.lines]
        return (
            returned,
            corners,
            lines,
            [image.get_array().data[..., 3] > 0 for image in axes.images],
        )

    assert on_both(client, detector_scene(0, "segm")[0])[3][0].any()
    poses = detector_scene(0, "keypoints")[0]
    for category in poses["categories"]:
        category["skeleton"] = [[1, 2], [2, 3], [5, 17]]
    assert len(on_both(client, poses)[2]) > 6


def run_python(code):
    outcome = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stderr
    return outcome.stdout


def test_install_needs_no_pycocotools():
    code = """
import sys
from importlib import metadata, util
from detval import compat
sys.path[:] = [path for path in sys.path if "site-packages" not in path]
assert util.find_spec("pycocotools") is None
compat.install()
compat.install()
import pycocotools.mask
from pycocotools.cocoeval import COCOeval, Params, maskUtils
from pycocotools.coco import COCO
assert (COCO, COCOeval, Params) == (compat.COCO, compat.COCOeval, compat.Params)
assert maskUtils is pycocotools.mask is compat.mask and util.find_spec("pycocotools")
print(metadata.version("pycocotools"), pycocotools.__version__)
compat.uninstall()
assert util.find_spec("pycocotools") is None
assert not list(metadata.distributions(name="pycocotools"))
"""
    assert run_python(code).split() == ["2.0.11"] * 2


def test_install_after_pycocotools_is_refused():
    with pytest.raises(RuntimeError, match="already imported"):
        compat.install()
    compat.uninstall()
    assert sys.modules["pycocotools.coco"].COCO is ORIGINAL.COCO


@pytest.mark.parametrize(
    "params",
    [
        {"maxDets": [100, 100, 100]},
        {"maxDets": [1, 10, 100, sys.maxsize]},
        {"iouThrs": np.array([0.5, 0.5, 0.5, 0.75])},
        {"areaRngLbl": ["all", "small", "small", "large"]},
    ],
    ids=str,
)
def test_params_that_repeat_or_are_huge(stats, params):
    truth, detections = detector_scene()
    coco = quietly(indexed, ORIGINAL, copy.deepcopy(truth))
    theirs = ORIGINAL.COCOeval(coco, quietly(coco.loadRes, copy.deepcopy(detections)), "bbox")
    vars(theirs.params).update(params)
    assert_same(stats(truth, detections, **params), quietly(score, theirs)["stats"])


def test_recalls_out_of_order_are_each_taken_on_their_own(stats):
    truth, detections = detector_scene()
    with pytest.warns(InputWarning, match="recThrs do not ascend"):
        shuffled = stats(truth, detections, recThrs=[1, 0.1, 0.5])
    assert shuffled == pytest.approx(stats(truth, detections, recThrs=[0.1, 0.5, 1]))


def test_a_category_listed_twice_counts_once(stats):
    truth, detections = detector_scene()
    ids = [category["id"] for category in truth["categories"]]
    with pytest.warns(InputWarning, match="catIds repeats"):
        twice = stats(truth, detections, useCats=0, catIds=ids + ids[:1])
    assert_same(twice, stats(truth, detections, useCats=0, catIds=ids))


@pytest.mark.parametrize("duplicate", [copy.copy, copy.deepcopy])
@pytest.mark.parametrize("is_built", [False, True])
def test_copies_share_what_they_do_in_pycocotools(write, duplicate, is_built):
    def client(api, path, detections):
        truth = api.COCO(path)
        if is_built:
            assert truth.anns
        results = truth.loadRes(detections)
        edited = duplicate(results)
        edited.dataset["images"][0]["width"] = 1
        edited.anns[1]["bbox"][0] += 9
        seen = [results.dataset["images"][0]["width"], results.anns[1]["bbox"][0]]
        fresh = api.COCO(path)
        duplicate(fresh).dataset["annotations"][0]["area"] = 1
        return seen, fresh.dataset["annotations"][0]

    truth, detections = detector_scene()
    on_both(client, str(write("gt.json", truth)), detections)


def halve_boxes(records):
    for record in records[::2]:
        if "bbox" in record:
            record["bbox"][2] *= 0.8


def reverse_shapes(records):
    for key in {"segmentation", "keypoints"} & records[0].keys():
        records[0][key], records[1][key] = records[1][key], records[0][key]


_EDITS = {
    "scores": lambda records: [r.update(score=1 - r["score"]) for r in records],
    "classes": lambda records: [r.update(category_id=1) for r in records[::3]],
    "boxes in place": halve_boxes,
    "areas": lambda records: [r.update(area=5000) for r in records],
    "shapes": reverse_shapes,
}


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
@pytest.mark.parametrize("first", ["nothing", "anns", "evaluate", "deepcopy"])
@pytest.mark.parametrize("edit", _EDITS)
def test_edits_to_the_list_after_loading_count_as_in_pycocotools(edit, first, iou_type):
    def client(api, truth, detections):
        coco = indexed(api, truth)
        results = coco.loadRes(detections)
        if first == "anns":
            results.anns[5]["category_id"] = 2
        elif first == "evaluate":
            score(api.COCOeval(coco, results, iou_type))
        elif first == "deepcopy":
            results = copy.deepcopy(results)
        if edit != "boxes in place" or iou_type == "bbox":
            _EDITS[edit](detections)
        return score(api.COCOeval(coco, results, iou_type))

    on_both(client, *detector_scene(0, iou_type))


def test_results_join_by_their_file_names():
    truth, detections = detector_scene()
    named = [r | {"file_name": f"photo_{r['image_id']}.jpg", "image_id": 10} for r in detections]
    coco = indexed(compat, truth)
    with pytest.warns(InputWarning, match="file_name and an image_id of different images"):
        results = coco.loadRes(named)
    for _ in ("on columns", "on dicts"):
        assert_same(score(COCOeval(coco, results, "bbox"))["stats"], native(truth, detections))
        assert results.anns[len(detections) - 1]["image_id"] == detections[-2]["image_id"]

"""protocol="lvis" against lvis 0.5.3."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import scenes
from support.oracles import assert_same, assert_warns_once, lvis_eval, quietly, refusal, with_nan

pytestmark = pytest.mark.usefixtures("eager_threads")


def assert_equals_lvis(result, run):
    assert_same(result.precision[..., 0], with_nan(run.eval["precision"]))
    assert_same(result.recall[..., 0], with_nan(run.eval["recall"]))
    assert_same(result.stats, with_nan(list(run.results.values())))


@pytest.fixture
def scene():
    gt, detections = scenes.detector_scene(0, category_ids=tuple(range(1, 9)))
    scenes.federate(gt, random.Random(0))
    return gt, detections


@settings(max_examples=100)
@given(
    st.data(), st.sampled_from(["bbox", "segm"]), st.sampled_from([3, 8, 300]), st.integers(0, 99)
)
def test_hard_scenes(data, iou_type, cap, seed):
    gt, detections = data.draw(scenes.hard_scenes(iou_type))
    scenes.federate(gt, random.Random(seed))
    result = quietly(gt, detections, iou_type=iou_type, protocol="lvis", max_dets=cap, threads=3)
    assert_equals_lvis(result, lvis_eval(gt, detections, iou_type, cap))


def test_each_federated_rule_changes_the_result(scene, score):
    gt, detections = scene
    detections += [
        scenes.detection(10 * i, k, [0, 0, 9, 9], 2) for i in range(1, 9) for k in range(1, 9)
    ]
    result = score(gt, detections, protocol="lvis")
    assert_equals_lvis(result, lvis_eval(gt, detections))
    assert list(result.to_dict())[6:10] == ["APr", "APc", "APf", "AR300"]
    assert not result.warnings
    for name in ("neg_category_ids", "not_exhaustive_category_ids"):
        changed = gt | {"images": [image | {name: []} for image in gt["images"]]}
        assert score(changed, detections, protocol="lvis").map != result.map


def test_rows_of_no_area_are_dropped(scene, score):
    gt, detections = scene
    gt["annotations"][0].update(bbox=[5, 5, 0, 9], area=0)
    detections.append(scenes.detection(10, 2, [5, 5, 9, 0], 2.0))
    assert_equals_lvis(score(gt, detections, protocol="lvis"), lvis_eval(gt, detections))


def test_the_cap_counts_classes_that_are_not_scored(scene, score):
    gt, detections = scene
    detections += [scenes.detection(10, 8, [k, 0, 5, 5], 2.0) for k in range(299)]
    whole = score(gt, detections, protocol="lvis")
    assert_equals_lvis(whole, lvis_eval(gt, detections))
    subset = score(gt, detections, protocol="lvis", category_ids=[1, 2])
    assert_same(subset.precision, whole.precision[:, :, :2])


def test_quoted_ids_in_the_lists(scene, score):
    gt, detections = scene
    expected = lvis_eval(gt, detections)
    for image in gt["images"]:
        for name in ("neg_category_ids", "not_exhaustive_category_ids"):
            image[name] = [str(id_) for id_ in image[name]]
    assert_equals_lvis(score(gt, detections, protocol="lvis"), expected)


def test_the_coco_protocol_points_to_lvis(scene, score):
    gt, detections = scene
    del gt["annotations"][-1]
    assert_warns_once(score(gt, detections), 'protocol="lvis"')


def test_missing_fields(scene, score):
    gt, detections = scene
    del gt["categories"][2]["frequency"]
    assert_warns_once(score(gt, detections, protocol="lvis"), "category 3", "frequency")
    del gt["images"][1]["neg_category_ids"]
    with refusal("image 20", "neg_category_ids"):
        score(gt, detections, protocol="lvis")


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
def test_real_ground_truth(data_dir, iou_type):
    path, rng = data_dir / "lvis-gt-only" / "gt.json", random.Random(0)
    gt, detections = json.loads(path.read_bytes()), []
    sizes = {image["id"]: (image["height"], image["width"]) for image in gt["images"]}
    negatives = {image["id"]: image["neg_category_ids"] for image in gt["images"]}
    for truth in gt["annotations"]:
        image, shift = truth["image_id"], rng.gauss(0, 0.08) * min(truth["bbox"][2:])
        label = rng.choice([truth["category_id"]] * 20 + negatives[image][:4] + [1])
        record = scenes.detection(
            image, label, scenes.jittered(rng, truth["bbox"], 0.08), rng.random()
        )
        if iou_type == "segm":
            del record["bbox"]
            moved = [[value + shift for value in part] for part in truth["segmentation"]]
            record["segmentation"] = scenes.compressed(moved, *sizes[image])
        detections.append(record)
    result = quietly(path, detections, iou_type=iou_type, protocol="lvis")
    assert_equals_lvis(result, lvis_eval(gt, detections, iou_type))
    assert result.map > 0.2
    assert not result.warnings

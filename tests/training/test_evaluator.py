"""An Evaluator gives what `evaluate` gives, however the images arrive."""

import copy
import multiprocessing
import pickle
import random
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.batching import changed, computed, corners, fed, per_image
from support.oracles import (
    assert_equals_coco,
    assert_same,
    assert_same_result,
    assert_warns_once,
    coco_eval,
    quietly,
    refusal,
)
from support.scenes import detector_scene, federate, hard_scenes

import detval

GT, FOUND = detector_scene()
PREDICTIONS, TARGETS = per_image(GT, FOUND)
EXPECTED = quietly(GT, FOUND)
ANONYMOUS = changed(PREDICTIONS, image_id=None), changed(TARGETS, image_id=None)


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
@settings(max_examples=25)
@given(data=st.data())
def test_any_order_batching_and_sharding(iou_type, data):
    gt, detections = data.draw(hard_scenes(iou_type))
    images = list(zip(*per_image(gt, detections), strict=True))
    images = data.draw(st.permutations(images + data.draw(st.lists(st.sampled_from(images)))))
    count, batch = data.draw(st.integers(1, 3)), data.draw(st.integers(1, 4))
    used = {record["category_id"] for record in detections + gt["annotations"]}
    gt["categories"] = [category for category in gt["categories"] if category["id"] in used]
    expected = quietly(gt, detections, iou_type=iou_type)
    for truth in (gt, None):
        shards = [images[first::count] for first in range(count)]
        first, *rest = [
            fed([p for p, _ in own], [t for _, t in own], truth, batch, iou_type=iou_type)
            for own in shards
        ]
        result = computed(first.merge(*pickle.loads(pickle.dumps(rest))))
        assert_same_result(result, expected)
        assert result.image_ids == expected.image_ids


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_equals_pycocotools_without_a_warning(iou_type):
    gt, detections = detector_scene(1, iou_type)
    result = computed(fed(*per_image(gt, detections), iou_type=iou_type))
    assert_equals_coco(result, coco_eval(gt, detections, iou_type))
    assert not result.warnings


@pytest.mark.parametrize("truth", [GT, None], ids=["file", "targets"])
@pytest.mark.parametrize(
    "options",
    [
        {"protocol": "voc07", "inclusive_pixels": True},
        {"iou_thresholds": [0.3, 0.6], "max_dets": 2, "area_ranges": {"tiny": (0, 400)}},
        {"class_agnostic": True},
        {"image_ids": [20, 50], "category_ids": [3, 1]},
        {"label_map": {1: 2, 2: 1, 3: None}},
        {"label_map": "contiguous"},
    ],
)
def test_options(options, truth):
    result = computed(fed(PREDICTIONS, TARGETS, truth, **options))
    assert_same_result(result, quietly(GT, FOUND, **options))


def test_lvis_lists_and_flags_come_from_the_targets():
    gt, detections = detector_scene(2, category_ids=range(1, 9), objects=2)
    federate(gt, random.Random(0))
    expected = quietly(gt, detections, protocol="lvis")
    assert_same_result(computed(fed(*per_image(gt, detections), gt, protocol="lvis")), expected)
    result = computed(fed(*per_image(gt, detections), protocol="lvis"))
    assert_same(result.precision, expected.precision)
    assert result.map != quietly(gt, detections).map


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32])
def test_narrow_boxes_are_widened_before_any_arithmetic(dtype):
    sides = [changed(s, boxes=lambda b: corners(b).astype(dtype)) for s in (PREDICTIONS, TARGETS)]
    gt, detections = copy.deepcopy((GT, FOUND))
    for record in detections + gt["annotations"]:
        x, y, right, bottom = corners(np.array(record["bbox"])).astype(dtype)[0].tolist()
        record["bbox"] = [x, y, right - x, bottom - y]
    result = computed(fed(*sides, box_format="xyxy"))
    assert_same_result(result, quietly(gt, detections))
    boxes = result._matches.dataset.detections.boxes.tolist()
    assert sorted(boxes) == sorted(record["bbox"] for record in detections)


def test_normalised_boxes():
    scale = np.array([512, 256, 512, 256])
    predictions, targets = (changed(s, boxes=lambda b: b / scale) for s in (PREDICTIONS, TARGETS))
    with refusal("targets[0]", "orig_size"):
        fed(predictions, targets, box_format="xywh-normalised")
    targets = [target | {"orig_size": [256, 512]} for target in targets]
    assert_same_result(computed(fed(predictions, targets, box_format="xywh-normalised")), EXPECTED)
    gt = GT | {"images": [image | {"height": 256, "width": 512} for image in GT["images"]]}
    assert_same_result(computed(fed(predictions, None, gt, box_format="xywh-normalised")), EXPECTED)


def test_boxes_and_areas_come_from_masks_where_they_lack():
    gt, detections = detector_scene(3, "segm")
    for truth in gt["annotations"]:
        del truth["area"]
    assert_same_result(computed(fed(*per_image(gt, detections))), quietly(gt, detections))


@pytest.mark.parametrize(
    "convert",
    [
        lambda masks: np.where(masks, 0.51, 0.5).astype(np.float32)[:, None],
        lambda masks: masks * 255,
        lambda masks: list(masks.astype(bool)),
        lambda masks: detval.mask.encode(masks.transpose(1, 2, 0)),
    ],
    ids=["probabilities", "bytes", "list", "rles"],
)
def test_forms_of_masks(convert):
    gt, detections = detector_scene(4, "segm", images=3)
    predictions, targets = per_image(gt, detections)
    evaluator = fed(changed(predictions, masks=convert), targets, iou_type="segm")
    assert_same_result(computed(evaluator), quietly(gt, detections, iou_type="segm"))
    assert len(pickle.dumps(evaluator)) < targets[0]["masks"].nbytes / 10


@pytest.mark.parametrize(
    "functions",
    [
        dict.fromkeys(["boxes", "scores", "labels", "iscrowd", "area"], np.ndarray.tolist),
        {"boxes": np.asfortranarray, "scores": lambda s: s[:, None], "iscrowd": lambda c: c > 0},
        {"boxes": lambda b: b.astype(">f8"), "labels": lambda x: x.astype(np.uint8)},
        {"labels": lambda x: x.astype(np.float32), "scores": lambda s: s.repeat(2)[::2]},
        {"image_id": str},
        {"image_id": lambda id_: f"photo {id_}"},
        {"image_id": lambda id_: np.array([2**60 + id_])},
        {"image_id": lambda id_: 10**30 + id_},
        {"image_id": np.float32},
    ],
)
def test_forms_of_fields(functions):
    result = computed(fed(changed(PREDICTIONS, **functions), changed(TARGETS, **functions)))
    assert_same_result(result, EXPECTED)


@pytest.mark.parametrize("truth", [GT, None], ids=["file", "targets"])
def test_ids_on_either_side(truth):
    assert computed(fed(ANONYMOUS[0], TARGETS, truth)).image_ids == EXPECTED.image_ids
    assert computed(fed(PREDICTIONS, ANONYMOUS[1], truth)).image_ids == EXPECTED.image_ids


@pytest.mark.parametrize("truth", [GT, None], ids=["file", "targets"])
@pytest.mark.parametrize(
    "empty",
    [
        {"boxes": [], "scores": [], "labels": []},
        {"boxes": np.zeros((0, 4)), "scores": np.zeros((0, 1)), "labels": np.zeros(0)},
        {"boxes": np.zeros((1, 0)), "scores": None, "labels": None},
        {"boxes": [], "masks": np.zeros((0, 1, 5, 5))},
        {},
    ],
)
def test_no_detections_score_zero(empty, truth):
    result = computed(fed([empty] * len(TARGETS), TARGETS, truth))
    assert (result.map, result.image_count, result.warnings) == (0, 8, [])


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
@pytest.mark.parametrize("with_file", [True, False])
def test_no_images(iou_type, with_file):
    gt = detector_scene(0, iou_type)[0] if with_file else None
    evaluator = detval.Evaluator(gt, box_format="xyxy", iou_type=iou_type)
    evaluator.update([], [])
    result = computed(evaluator)
    assert result.image_count == 0
    assert np.isnan(result.stats).all()
    assert_warns_once(result, "no images")


def test_only_seen_images_are_scored_and_more_may_follow(write):
    evaluator = fed(PREDICTIONS[:3], None, write("gt.json", GT))
    early = computed(evaluator)
    assert_same_result(computed(evaluator), early)
    evaluator.update(PREDICTIONS[3:])
    assert_same_result(computed(evaluator), EXPECTED)
    evaluator.reset()
    assert computed(evaluator).image_count == 0
    assert early.image_count == 3
    assert_same_result(early, quietly(GT, FOUND, image_ids=[10, 20, 30]))


def test_a_class_that_only_predictions_have_is_undefined():
    extra = {"image_id": 1, "boxes": [[0, 0, 9, 9]], "scores": [1], "labels": [-7]}
    result = computed(fed([*PREDICTIONS, extra], [*TARGETS, {}]))
    assert (result.category_ids, result.warnings) == ([-7, 1, 2, 3], [])
    assert_same(result.stats, EXPECTED.stats)


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_keeps_a_copy(iou_type):
    gt, detections = detector_scene(5, iou_type, images=3)
    predictions, targets = per_image(gt, detections)
    evaluator = fed(predictions, targets, batch=1, iou_type=iou_type)
    result = computed(evaluator)
    for image in predictions + targets:
        for key in image.keys() - {"image_id"}:
            image[key][...] = 0
    assert_same_result(computed(evaluator), result)


def test_the_choice_among_different_predictions_does_not_depend_on_order():
    other = changed(PREDICTIONS[:2], boxes=lambda boxes: boxes + 5)
    early = computed(fed(other + PREDICTIONS, TARGETS[:2] + TARGETS))
    late = computed(fed(PREDICTIONS + other, TARGETS + TARGETS[:2], batch=20))
    assert_same_result(early, late)
    assert early.describe() == EXPECTED.describe()
    assert early.warnings == late.warnings
    assert_warns_once(early, "image 10", "different predictions", "reset()")


def test_a_repeat_in_other_types_is_the_same_image():
    again = changed(TARGETS, image_id=str, boxes=np.ndarray.tolist, iscrowd=lambda c: c > 0)
    result = computed(fed(ANONYMOUS[0] * 2, TARGETS + again))
    assert_same_result(result, EXPECTED)
    assert not result.warnings


def test_images_without_ids_all_count():
    halves = [fed(*(side[part] for side in ANONYMOUS)) for part in (slice(5), slice(5, None))]
    whole = copy.copy(halves[0]).merge(halves[1])
    assert_same_result(computed(whole), EXPECTED)
    assert not computed(whole).warnings
    assert computed(halves[0]).image_count == 5
    doubled = computed(whole.merge(halves[1]))
    assert doubled.image_count == 11
    assert_warns_once(doubled, "3 images", "repeats", "image_id")


def test_state_is_small():
    image = {"boxes": np.ones((100, 4)), "scores": np.ones(100), "labels": np.ones(100, int)}
    targets = [TARGETS[0] | {"image_id": id_} for id_ in range(320)]
    tracemalloc.start()
    evaluator = fed([image] * 320, targets, batch=16)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert len(pickle.dumps(evaluator)) < held < 80 * 32_000


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_forked_child_after_its_parent(eager_threads):
    evaluator = fed(PREDICTIONS, TARGETS, threads=2)
    assert evaluator.compute().map == EXPECTED.map
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same_result(pool.apply_async(evaluator.compute).get(30), EXPECTED)


def test_torch_stays_out():
    code = (
        "import detval, sys; e = detval.Evaluator(box_format='xyxy');"
        "i = [dict(boxes=[[0, 0, 9, 9]], labels=[1], scores=[1])]; e.update(i, i);"
        "assert e.compute().map > 0.99 and not {'torch', 'torchmetrics'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("has_file", [False, True])
def test_the_analyses_equal_those_of_evaluate(has_file):
    gt, detections = detector_scene(images=12)
    predictions, targets = per_image(gt, detections)
    sides = (predictions[::-1], None, gt) if has_file else (predictions[::-1], targets[::-1])
    result, expected = computed(fed(*sides)), detval.evaluate(gt, detections)
    some = expected.image_ids[::2]
    assert_same_result(result.subset(some), expected.subset(some))
    for column in ("tp", "fp", "fn"):
        assert result.per_image(0.3)[column].tolist() == expected.per_image(0.3)[column].tolist()
    columns = ("image_id", "category_id", "score", "fate", "x", "width")
    ours, theirs = (
        sorted([row[key] for key in columns] for row in side.matches(0.3).rows())
        for side in (result, expected)
    )
    assert ours == theirs
    assert not detval.compare(expected, result, 10).metrics["difference"].any()


def test_a_long_epoch_keeps_every_row_through_a_pickle():
    rng, images, rows = np.random.default_rng(0), 300, 1_500
    boxes = rng.uniform(1, 60, (images, rows, 4)).astype(np.float32)
    scores, labels = rng.random((images, rows)), rng.integers(0, 3, (images, rows))
    evaluator = detval.Evaluator(box_format="xywh", threads=7)
    for image in range(images):
        predicted = {"boxes": boxes[image], "scores": scores[image], "labels": labels[image]}
        evaluator.update([predicted], [{"boxes": boxes[image, :4], "labels": labels[image, :4]}])
    image_ids = np.arange(images)
    gt = detval.GroundTruth.from_columns(
        image_id=image_ids.repeat(4), category_id=labels[:, :4].ravel(),
        bbox=boxes[:, :4].reshape(-1, 4),
    )  # fmt: skip
    detections = detval.Detections.from_columns(
        image_id=image_ids.repeat(rows), category_id=labels.ravel(), bbox=boxes.reshape(-1, 4),
        score=scores.ravel(),
    )  # fmt: skip
    expected = quietly(gt, detections)
    stored = pickle.dumps(evaluator)
    assert len(stored) < 1.05 * (boxes.nbytes + scores.nbytes + labels.nbytes)
    for own in (evaluator, pickle.loads(stored)):
        result = computed(own)
        assert_same(result.precision, expected.precision)
        assert_same(result.scores, expected.scores)

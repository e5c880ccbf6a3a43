"""What an Evaluator refuses, and what it warns of."""

import pickle
import re

import numpy as np
import pytest
from support.batching import changed, computed, corners, fed, per_image
from support.oracles import assert_mentions, assert_same_result, assert_warns_once, refusal
from support.scenes import detector_scene

import detval

GT, FOUND = detector_scene(images=30)
PREDICTIONS, TARGETS = per_image(GT, FOUND)
PREDICTION = {"image_id": 1, "boxes": np.ones((2, 4)), "scores": np.ones(2), "labels": [1, 2]}
TARGET = {"image_id": 1, "boxes": np.ones((2, 4)), "labels": np.array([1, 2])}
MASKS, POSES = np.ones((2, 4, 5), bool), np.ones((2, 17, 3))


def centres(boxes):
    return np.hstack([boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]])


def assert_refused(evaluator, predictions, targets, *words):
    before = pickle.dumps(evaluator)
    with refusal(*words):
        evaluator.update(predictions, targets)
    assert pickle.dumps(evaluator) == before


@pytest.mark.parametrize(
    ("prediction", "target", "words"),
    [
        (
            {},
            {"boxes": np.array([[1, 1, 1, 1], [1, 1, np.nan, 1]])},
            ["[1]['boxes']", "nan in row 1"],
        ),
        ({}, {"area": np.float32([np.inf, 1])}, ["targets[1]['area']", "inf"]),
        ({"boxes": np.ones((2, 5))}, {}, ["[N, 4]", "[2, 5]"]),
        ({"boxes": np.ones((4, 2))}, {}, ["[N, 4]"]),
        ({"boxes": np.ones((3, 4))}, {}, ["[3, 4]", "2 labels"]),
        ({"boxes": []}, {}, ["2 labels"]),
        ({"boxes": [[1, 2, 3, 4], [1]]}, {}, ["rows of one length"]),
        ({"boxes": None}, {}, ["no 'boxes'"]),
        ({"scores": None}, {}, ["predictions[1] has no 'scores'"]),
        ({"scores": np.ones((2, 2))}, {}, ["[N]"]),
        ({"labels": [1.5, 2]}, {}, ["whole numbers", "1.5"]),
        ({"labels": np.float16([1, 5000])}, {}, ["float16"]),
        ({"labels": ["cat", "dog"]}, {}, ["numbers"]),
        ({"labels": np.array([1, -(2**63)])}, {}, ["row 1"]),
        ({"image_id": 2}, {}, ["image_id 2", "targets[1] has 1"]),
        ({"image_id": np.array([1, 1])}, {}, ["one id"]),
        ({"image_id": None}, {"image_id": None}, ["no 'image_id'"]),
        ({"image_id": 10}, {"image_id": 10}, ["image_id 10", "different targets"]),
        ({"image_id": 60}, {"image_id": 60}, ["image_id 60", "different targets"]),
        ({}, {"labels": None, "classes": [1, 2]}, ["targets[1] has no 'labels'", "classes"]),
        ({}, {"iscrowd": np.array([0, 2])}, ["targets[1]['iscrowd']", "2 in row 1"]),
        ({}, {"area": np.ones(1)}, ["targets[1]['area']"]),
    ],
)
def test_a_refused_batch_leaves_no_trace(prediction, target, words):
    batch = [PREDICTIONS[5], PREDICTION | prediction], [TARGETS[5], TARGET | target]
    assert_refused(fed(PREDICTIONS[:2], TARGETS[:2]), *batch, *words)


@pytest.mark.parametrize(
    ("iou_type", "prediction", "target", "words"),
    [
        ("segm", {"masks": None}, {}, ["no 'masks'"]),
        ("segm", {"masks": MASKS[:1]}, {}, ["2 labels"]),
        ("segm", {"masks": MASKS[0]}, {}, ["[N, H, W]"]),
        ("segm", {"masks": MASKS[:, :3]}, {}, ["[3, 5]", "[4, 5]"]),
        ("segm", {"masks": MASKS * -3.0}, {}, ["not probabilities"]),
        ("segm", {}, {"masks": MASKS * np.nan}, ["nan"]),
        ("segm", {"masks": MASKS * np.arange(300, 305)}, {}, ["out of 255"]),
        ("segm", {}, {"masks": [{"size": [4, 5], "counts": [3, 50]}] * 2}, ["row 0"]),
        ("keypoints", {"keypoints": None}, {}, ["no 'keypoints'"]),
        ("keypoints", {"keypoints": POSES[:, :5]}, {}, ["[N, 17, 3]", "sigmas"]),
        ("keypoints", {}, {"keypoints": POSES * np.nan}, ["nan"]),
        ("keypoints", {}, {"masks": None}, ["targets[0]", "'area'"]),
    ],
)
def test_refused_figures(iou_type, prediction, target, words):
    figures = {"masks": MASKS, "keypoints": POSES}
    evaluator = detval.Evaluator(box_format="xywh", iou_type=iou_type)
    assert_refused(
        evaluator, [PREDICTION | figures | prediction], [TARGET | figures | target], *words
    )


def test_refused_arguments():
    evaluator = fed(PREDICTIONS, TARGETS)
    assert_refused(evaluator, PREDICTION, TARGET, "list")
    assert_refused(evaluator, [np.ones((2, 6))], [TARGET], "predictions[0]", "dict")
    assert_refused(evaluator, [PREDICTION], None, "targets")
    assert_refused(evaluator, [PREDICTION], [], "1 image", "0")
    assert_refused(evaluator, [{"bbox": [1, 2, 3, 4]}], [TARGET], "no 'labels'", "bbox")
    assert_refused(evaluator, [{}], [{}], "some images have ids")


def test_refused_beside_a_ground_truth():
    evaluator = fed(PREDICTIONS, None, GT)
    assert_refused(evaluator, [PREDICTION], None, "image_id 1", "not among")
    assert_refused(evaluator, [{}], None, "no 'image_id'")
    evaluator = fed([], None, detector_scene(0, "segm")[0], iou_type="segm")
    assert_refused(evaluator, [PREDICTION | {"image_id": 10, "masks": MASKS}], None, "[240, 320]")


def test_refused_at_creation():
    with pytest.raises(TypeError, match="box_format"):
        detval.Evaluator()
    with refusal("box_format"):
        detval.Evaluator(box_format=None)
    with refusal("no segmentation"):
        detval.Evaluator(GT, box_format="xyxy", iou_type="segm")


def test_refused_merges():
    evaluator = fed(PREDICTIONS[:2], TARGETS[:2])
    good = fed(PREDICTIONS[2:], TARGETS[2:])
    for words, other in {
        "box_format": fed([], box_format="xyxy"),
        "ground truth": fed([], None, GT),
        "different targets": fed(PREDICTIONS, changed(TARGETS, boxes=lambda boxes: boxes + 1)),
        "some images have ids": fed([{}], [{}]),
        "takes Evaluators": [good],
    }.items():
        with refusal(words):
            evaluator.merge(good, other)
    assert computed(evaluator).image_count == 2
    with refusal("ground truth"):
        fed([], None, GT).merge(fed([], None, detector_scene(1, images=30)[0]))


WRITERS = {"xywh": np.array, "xyxy": corners, "cxcywh": centres}


@pytest.mark.parametrize("area", [None, np.array], ids=["without areas", "with areas"])
@pytest.mark.parametrize("stated", WRITERS)
@pytest.mark.parametrize("written", WRITERS)
def test_a_format_that_is_wrong_for_both_sides_warns(written, stated, area):
    sides = [changed(side, boxes=WRITERS[written], area=area) for side in (PREDICTIONS, TARGETS)]
    warnings = computed(fed(*sides, box_format=stated)).warnings
    if written == stated:
        assert not warnings
    else:
        assert_mentions(warnings[0], "box_format")


def test_normalised_boxes_read_as_pixels_warn():
    sides = [changed(side, boxes=lambda b: b / 320, area=None) for side in (PREDICTIONS, TARGETS)]
    assert_warns_once(computed(fed(*sides)), "xywh-normalised")


@pytest.mark.parametrize("truth", [GT, None], ids=["file", "targets"])
def test_misread_predictions_only_warn(truth):
    result = computed(fed(changed(PREDICTIONS, boxes=corners), TARGETS, truth))
    assert_warns_once(result, "xyxy")
    result = computed(fed(changed(PREDICTIONS, labels=lambda labels: labels - 1), TARGETS, truth))
    assert_warns_once(result, "label_map=")


def test_one_class_that_is_off_by_one_warns():
    sides = changed(PREDICTIONS, labels=np.zeros_like), changed(TARGETS, labels=np.ones_like)
    assert_warns_once(computed(fed(*sides)), "label_map=")
    assert not computed(fed(*sides, label_map=1)).warnings


def test_contiguous_labels_with_a_class_missing_from_the_targets_warn():
    targets = changed(TARGETS, labels=lambda labels: np.maximum(labels, 2))
    result = computed(fed(PREDICTIONS, targets, label_map="contiguous-from-1"))
    assert_mentions(result.warnings[0], "2 classes", "mapping")


@pytest.mark.parametrize(("offset", "warns"), [(0, False), (3000, True)])
def test_coarse_boxes(offset, warns):
    predictions = changed(PREDICTIONS, boxes=lambda b: (corners(b) + offset).astype(np.float16))
    targets = changed(TARGETS, boxes=lambda boxes: corners(boxes) + offset)
    result = computed(fed(predictions, targets, box_format="xyxy"))
    assert ["float16" in message for message in result.warnings] == [True] * warns


def test_an_unknown_option_is_named():
    with pytest.raises(TypeError, match=r"^Evaluator has no option 'max_det'"):
        detval.Evaluator(box_format="xyxy", max_det=5)


@pytest.mark.parametrize("box_format", ["xyxy", "cxcywh"])
def test_warnings_quote_boxes_as_they_were_given(box_format):
    write = {"xyxy": corners, "cxcywh": centres}[box_format]
    sides = [changed(s, boxes=lambda b: write(b) / 512, area=None) for s in (PREDICTIONS, TARGETS)]
    given = {str(box) for side in sides for image in side for box in image["boxes"].tolist()}
    warnings = computed(fed(*sides, box_format=box_format)).warnings
    quoted = re.findall(r"\[[-\d., e]+\]", " ".join(warnings))
    assert quoted and set(quoted) <= given


@pytest.mark.parametrize("filler", [0, -1, np.nan])
@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_padding_rows_are_dropped(iou_type, filler):
    def padded(image):
        def pad(key, rows):
            value = -1 if key == "labels" else 0 if key == "masks" else filler
            return np.concatenate([rows, np.full((3, *rows.shape[1:]), value)])

        return {key: rows if key == "image_id" else pad(key, rows) for key, rows in image.items()}

    predictions, targets = per_image(*detector_scene(0, iou_type))
    if iou_type != "keypoints":  # whose predictions have no boxes to be empty
        predictions = list(map(padded, predictions))
    result = computed(fed(predictions, list(map(padded, targets)), iou_type=iou_type))
    assert_same_result(result, detval.evaluate(*detector_scene(0, iou_type), iou_type=iou_type))
    assert result.warnings == []


def test_a_negative_label_on_a_real_box_is_a_class():
    image = {"boxes": [[0, 0, 9, 9], [0, 0, 0, 0]], "labels": [-1, -1], "scores": [1, 0]}
    assert computed(fed([image], [image])).per_class()["objects"].tolist() == [1]


def test_masks_of_bytes_score_as_their_float_form():
    predictions, targets = per_image(*detector_scene(0, "segm"))
    rng = np.random.default_rng(0)

    def soft(masks):
        return (masks * 128 + rng.integers(0, 128, masks.shape)).astype(np.uint8)

    expected = computed(fed(predictions, targets, iou_type="segm"))
    for write in (
        soft,
        lambda m: m * np.uint8(255),
        lambda m: m * np.arange(2, len(m) + 2)[:, None, None],
    ):
        sides = [changed(side, masks=write) for side in (predictions, targets)]
        assert_same_result(computed(fed(*sides, iou_type="segm")), expected)

"""A right number that may surprise carries one warning, with counts and an example."""

import copy

import pytest
from support import scenes
from support.oracles import assert_equals_coco, assert_warns_once, coco_eval

import detval

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


@pytest.fixture
def scene():
    return scenes.detector_scene()


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_clean_input_gives_none(iou_type):
    for seed in range(15):
        gt, detections = scenes.detector_scene(
            seed, iou_type, images=2 + seed, noise=0.01 * (seed + 1)
        )
        assert detval.evaluate(gt, detections, iou_type=iou_type).warnings == []


def test_a_warning_points_at_the_caller(scene):
    with pytest.warns(detval.InputWarning) as issued:
        detval.evaluate(scene[0], [])
    assert [warning.filename for warning in issued] == [__file__]


@pytest.mark.parametrize(("field", "value"), [("image_id", 7731), ("category_id", "stray")])
def test_an_annotation_of_something_unlisted(scene, field, value, score):
    gt, detections = scene
    expected = coco_eval(gt, detections)
    gt["annotations"].insert(2, gt["annotations"][0] | {field: value})
    result = score(gt, detections)
    assert_equals_coco(result, expected)
    assert_warns_once(result, "annotations[2]", field, str(value), "1 of 34")


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
@pytest.mark.parametrize("placeholder", [0, -1, "0"])
def test_placeholder_areas(iou_type, placeholder, score):
    gt, detections = scenes.detector_scene(0, iou_type)
    expected = coco_eval(gt, detections, iou_type)
    for truth in gt["annotations"]:
        truth["area"] = placeholder
    result = score(gt, detections, iou_type=iou_type)
    assert_equals_coco(result, expected)
    assert_warns_once(result, "area", "33 annotations")


@pytest.mark.parametrize(
    "spoil", [lambda area: 1, lambda area: area / 76800, lambda area: area * 50]
)
def test_implausible_areas_are_used_as_given(scene, spoil, score):
    gt, detections = scene
    for truth in gt["annotations"]:
        truth["area"] = spoil(truth["area"])
    result = score(gt, detections)
    assert_equals_coco(result, coco_eval(gt, detections))
    assert_warns_once(result, "area", "size classes")


@pytest.mark.parametrize("label", [58, 0, 4, "kite", 2**70])
def test_a_class_that_the_ground_truth_lacks(scene, label, score):
    gt, detections = scene
    result = score(gt, detections + [record | {"category_id": label} for record in detections[:3]])
    assert_equals_coco(result, coco_eval(gt, detections))
    assert_warns_once(result, "category", str(label), "3 detections")


def test_a_class_name_that_the_ground_truth_lacks(scene, score):
    gt, detections = scene
    own = copy.deepcopy(gt) | {"annotations": detections}
    own["categories"][1]["name"] = "motorbike"
    result = score(gt, own)
    assert_equals_coco(result, coco_eval(gt, [r for r in detections if r["category_id"] != 2]))
    assert_warns_once(result, "motorbike")


@pytest.mark.parametrize(("flag", "way_out"), [("ignore", "use_ignore"), ("difficult", "voc")])
@pytest.mark.parametrize("value", [1, True, "1"])
def test_flags_that_the_protocol_disregards(scene, flag, way_out, value, score):
    gt, detections = scene
    for truth in gt["annotations"][-4:]:
        truth[flag] = value
    result = score(gt, detections)
    assert_equals_coco(result, coco_eval(gt, detections))
    assert_warns_once(result, flag, "3 annotations", way_out)


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_an_image_predicted_twice(iou_type, score):
    gt, detections = scenes.detector_scene(0, iou_type)
    again = [dict(record) for record in detections if record["image_id"] == 20]
    result = score(gt, detections + again, iou_type=iou_type)
    assert_equals_coco(result, coco_eval(gt, detections + again, iou_type))
    assert_warns_once(result, f"results[{len(detections)}]", "image 20", f"{len(again)} duplicates")


@pytest.mark.parametrize("size", [[-6.5, 20], [20, -6.5], [-20, -20]])
def test_a_detection_of_negative_size_is_a_false_alarm(scene, size, score):
    gt, detections = scene
    result = score(gt, [*detections, scenes.detection(10, 2, [100, 100, *size], 2)])
    expected = coco_eval(gt, [*detections, scenes.detection(10, 2, [100, 100, 0, 0], 2)])
    assert_equals_coco(result, expected)
    assert_warns_once(result, f"results[{len(detections)}]", "negative", "1 detection")


def test_a_cap_that_cuts_into_the_objects(score):
    gt, detections = scenes.detector_scene(images=2, category_ids=(1,), objects=120)
    result = score(gt, detections)
    assert_equals_coco(result, coco_eval(gt, detections))
    assert_warns_once(result, "120 objects", "100", "max_dets", "2 such cases")


def test_a_cap_that_cuts_only_false_alarms(scene, score):
    gt, detections = scene
    detections += [scenes.detection(10, 1, [k, 0, 5, 5], 0.01) for k in range(200)]
    assert not score(gt, detections).warnings


@pytest.mark.parametrize("kept", [0, 1, 3])
def test_most_images_without_detections(scene, kept, score):
    gt, detections = scene
    detections = [record for record in detections if record["image_id"] <= 10 * kept]
    result = score(gt, detections)
    assert_equals_coco(result, coco_eval(gt, detections))
    assert_warns_once(result, f"{8 - kept} of 8", f"image {10 * kept + 10}", "image_ids")


def test_images_without_detections_that_are_no_surprise(scene, score):
    gt, detections = scene
    assert not score(gt, [r for r in detections if r["image_id"] <= 60]).warnings
    assert not score(gt, [r for r in detections if r["image_id"] == 10], image_ids=[10]).warnings
    gt["images"] += [{"id": 1000 + k} for k in range(50)]
    assert not score(gt, detections).warnings


def test_no_objects(scene, score):
    assert_warns_once(score(scene[0] | {"annotations": []}, scene[1]), "no objects")


def test_num_keypoints_that_contradicts_the_keypoints(score):
    gt, detections = scenes.detector_scene(0, "keypoints")
    gt["annotations"][0]["num_keypoints"] = 0
    result = score(gt, detections, iou_type="keypoints")
    assert_equals_coco(result, coco_eval(gt, detections, "keypoints"))
    assert_warns_once(result, "annotations[0]", "num_keypoints")


@pytest.mark.parametrize(
    ("change", "options"), [({"iscrowd": 1}, {}), ({}, {"area_ranges": {"all": (0, 0.5)}})]
)
def test_annotations_of_which_none_counts(scene, change, options, score):
    gt, detections = scene
    gt["annotations"] = [truth | change for truth in gt["annotations"]]
    assert_warns_once(score(gt, detections, **options), "no objects", "33 annotations")

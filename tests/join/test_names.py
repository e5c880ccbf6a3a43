"""Results that list their own classes and images, combined with the options."""

import pytest
from support import scenes
from support.oracles import (
    assert_equals_coco,
    assert_same_result,
    assert_warns_once,
    coco_eval,
    refusal,
)

import detval

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")


def renumbered(gt, detections):
    """The results as a dictionary in which each class has the next one's id."""
    ids = [category["id"] for category in gt["categories"]]
    own = dict(zip(ids, ids[1:] + ids[:1], strict=True))
    return {
        "categories": [entry | {"id": own[entry["id"]]} for entry in gt["categories"]],
        "annotations": [row | {"category_id": own[row["category_id"]]} for row in detections],
    }


@pytest.mark.parametrize("key", ["name", "id"])
@pytest.mark.parametrize("target", ["name", "id"])
def test_a_mapping_mends_one_class_and_the_rest_join_by_name(key, target, score):
    gt, detections = scenes.detector_scene()
    results = renumbered(gt, detections)
    results["categories"][0]["name"] = "a synonym"
    label_map = {results["categories"][0][key]: gt["categories"][0][target]}
    result = score(gt, results, label_map=label_map)
    assert_equals_coco(result, coco_eval(gt, detections))
    assert result.warnings == []


@pytest.mark.parametrize("target", [None, 2])
def test_a_mapping_drops_or_merges_a_named_class(target, score):
    gt, detections = scenes.detector_scene()
    first = gt["categories"][0]
    moved = [
        r | {"category_id": target} if r["category_id"] == first["id"] else r for r in detections
    ]
    result = score(gt, renumbered(gt, detections), label_map={first["name"]: target})
    assert_equals_coco(result, coco_eval(gt, [row for row in moved if row["category_id"]]))


def test_without_a_name_in_common_the_rest_join_by_id(score):
    gt, detections = scenes.detector_scene()
    categories = [entry | {"name": f"LABEL_{entry['id']}"} for entry in gt["categories"]]
    result = score(
        gt, {"categories": categories, "annotations": detections}, label_map={"LABEL_1": 1}
    )
    assert_equals_coco(result, coco_eval(gt, detections))


def test_a_mapping_of_names_on_unnamed_labels_is_reported(score):
    gt, detections = scenes.detector_scene()
    assert_warns_once(score(gt, detections, label_map={"person": 1}), "person", "changes nothing")


def test_class_agnostic_results_need_no_name_in_common(score):
    gt, detections = scenes.detector_scene()
    detections = [row | {"category_id": 1} for row in detections]
    results = {"categories": [{"id": 1, "name": "proposal"}], "annotations": detections}
    expected = score(gt, detections, class_agnostic=True)
    assert score(gt, results, class_agnostic=True).map == expected.map > 0
    with pytest.raises(detval.InputError, match="proposal"):
        score(gt, results, class_agnostic=True, category_ids=[1])


def test_results_on_resized_images_are_reported(score):
    gt, detections = scenes.detector_scene()
    assert score(gt, {"images": gt["images"], "annotations": detections}).warnings == []
    images = [image | {"width": 77, "height": 55} for image in gt["images"]]
    assert_warns_once(
        score(gt, {"images": images, "annotations": detections}), "[55, 77]", "resized"
    )
    sides = [gt["images"][0][side] for side in ("width", "height")] * 2
    detections = [
        r | {"bbox": [v / s for v, s in zip(r["bbox"], sides, strict=True)]} for r in detections
    ]
    results = {"images": images, "annotations": detections}
    assert score(gt, results, box_format="xywh-normalised").warnings == []


@pytest.mark.parametrize(
    "image_id",
    [lambda id_: f"photo_{id_}", lambda id_: 90 - id_, lambda id_: 0, lambda id_: None],
    ids=["stem", "another image's", "constant", "none"],
)
@pytest.mark.parametrize("folder", ["", "/data/val/", "C:\\val\\"])
def test_records_that_name_their_files(score, image_id, folder):
    gt, detections = scenes.detector_scene()
    named = [
        r | {"image_id": image_id(r["image_id"]), "file_name": f"{folder}photo_{r['image_id']}.jpg"}
        for r in detections
    ]
    result = score(gt, named)
    assert_same_result(result, score(gt, detections))
    assert result.warnings == []


def test_file_names_that_the_ground_truth_lacks(score):
    gt, detections = scenes.detector_scene()
    copies = [record | {"file_name": f"/tmp/{record['image_id']}.png"} for record in detections]
    assert_same_result(score(gt, copies), score(gt, detections))
    some = [detections[0] | {"file_name": "photo_10.jpg"}, *detections[1:]]
    assert_same_result(score(gt, some), score(gt, detections))
    with refusal("results[1]", "/tmp/10.png", "not among"):
        score(gt, [some[0], *copies[1:]])

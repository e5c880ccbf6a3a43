"""`from_columns`, and the attributes of images and annotations."""

import numpy as np
import pytest
from support.batching import bitmap
from support.oracles import assert_same_result, refusal
from support.scenes import HEIGHT, WIDTH, detector_scene

import detval
from detval import Detections, GroundTruth

ONE = {"image_id": [1], "category_id": [1], "bbox": [[0, 0, 4, 3]]}


def columns(records, *skipped):
    keys = records[0].keys() - set(skipped)
    return {key: [record[key] for record in records] for key in keys}


def from_documents(gt, detections, convert=dict):
    lists = {key: columns(gt[key]) for key in ("images", "categories")}
    objects = convert(columns(gt["annotations"], "num_keypoints"))
    return GroundTruth.from_columns(**objects, **lists), Detections.from_columns(
        **convert(columns(detections))
    )


def as_arrays(given):
    if "segmentation" in given:
        given["segmentation"] = [bitmap(one, HEIGHT, WIDTH) for one in given["segmentation"]]
    if "keypoints" in given:
        given["keypoints"] = np.reshape(given["keypoints"], (-1, 17, 3))
    return {key: np.array(column) for key, column in given.items()}


@pytest.mark.parametrize("convert", [dict, as_arrays])
@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_columns_score_as_the_documents_do(iou_type, convert):
    documents = detector_scene(3, iou_type)
    assert_same_result(
        detval.evaluate(*from_documents(*documents, convert), iou_type=iou_type),
        detval.evaluate(*documents, iou_type=iou_type),
    )


def test_the_lists_default_to_the_ids_that_the_objects_have():
    gt = GroundTruth.from_columns(
        image_id=["b", "a"], category_id=["dog", "cat"], bbox=[[1, 1, 5, 4]] * 2, box_format="xyxy"
    )
    one = Detections.from_columns(
        image_id=["a"], category_id=["cat"], score=[1], bbox=[[1, 1, 4, 3]]
    )
    result = detval.evaluate(gt, one)
    assert (result.image_ids, result.category_ids) == (["a", "b"], ["cat", "dog"])
    assert result.per_class()["AP"] == pytest.approx([1, 0])


SQUARE = [[0, 0], [40, 0], [40, 30], [0, 30]]
PIXELS = np.pad(np.ones((30, 40), np.uint8), ((0, 5), (0, 9)))


@pytest.mark.parametrize(
    "rows",
    [
        [SQUARE],
        np.array([SQUARE], float),
        [np.ravel(SQUARE)],
        [PIXELS.tolist()],
        PIXELS[None, None],
    ],
    ids=["pairs", "array of pairs", "flat array", "lists of pixels", "pixels with a channel"],
)
def test_outlines_and_bitmaps_are_told_apart(rows):
    gt = GroundTruth.from_columns(image_id=[1], category_id=[1], segmentation=rows)
    box = Detections.from_columns(**ONE | {"bbox": [[0, 0, 40, 30]]}, score=[1])
    assert detval.evaluate(gt, box).map == pytest.approx(1)


def test_bitmaps_of_several_sizes():
    given = {"image_id": [1, 2], "category_id": [1, 1], "segmentation": [PIXELS, PIXELS.T]}
    sides = GroundTruth.from_columns(**given), Detections.from_columns(**given, score=[1, 1])
    assert detval.evaluate(*sides, iou_type="segm").map == pytest.approx(1)


def test_no_rows():
    empty = {"image_id": [], "category_id": [], "bbox": []}
    assert len(GroundTruth.from_columns(**empty)) == 0
    with pytest.warns(detval.InputWarning, match="no detections"):
        result = detval.evaluate(
            GroundTruth.from_columns(**ONE), Detections.from_columns(**empty, score=[])
        )
    assert result.map == 0


def test_the_callers_arrays_stay_the_callers():
    given = {key: np.array(column) for key, column in ONE.items()} | {"score": np.ones(1)}
    given["bbox"] = given["bbox"].astype(float)
    detections = Detections.from_columns(**given)
    for column in given.values():
        column += 100
    assert detval.evaluate(GroundTruth.from_columns(**ONE), detections).map == pytest.approx(1)


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"bbox": [[0, 0, 4]]}, "bbox"),
        ({"bbox": [[0, 0, 4, 3]] * 2}, "bbox"),
        ({"bbox": [[0, 0, np.nan, 3]]}, "finite"),
        ({"bbox": "text"}, "bbox"),
        ({"image_id": 1}, "image_id"),
        ({"image_id": "a"}, "image_id"),
        ({"image_id": [None]}, "image_id"),
        ({"category_id": np.array([1.5])}, "whole"),
        ({"category_id": [1, 2]}, "category_id"),
        ({"category_id": 1}, "each row"),
        ({"image_id": {1: 0}}, "each row"),
        ({"bbox": np.ma.array([[0, 0, 4, 3]], mask=[[1, 0, 0, 0]])}, "masked"),
        ({"bbox": np.ones((1, 4), bool)}, "booleans"),
        ({"attributes": ["occluded"]}, "columns by name"),
        ({"iscrowd": [2]}, "0 or 1"),
        ({"area": [np.inf]}, "area"),
        ({"keypoints": [[1, 2, 3, 4, 5]]}, "keypoints"),
        ({"segmentation": np.ones((2, 4, 4), bool)}, "segmentation"),
        ({"attributes": {"occluded": [1, 0]}}, "occluded"),
        ({"images": {"id": [1], "width": []}}, "equally long"),
        ({"images": {"width": [5]}}, "id"),
        ({"categories": [1]}, "columns"),
        ({"box_format": "xywh-normalised"}, "width and a height"),
    ],
    ids=repr,
)
def test_bad_columns(change, word):
    with refusal(word):
        GroundTruth.from_columns(**ONE | change)


def test_messages_name_a_row_as_the_format_does():
    def locate(row):
        return f"labels/0001.txt, line {row + 3}"

    with refusal("labels/0001.txt, line 3"):
        GroundTruth.from_columns(**ONE, iscrowd=[7], locate=locate)
    stray = Detections.from_columns(**ONE | {"image_id": [2]}, score=[1], locate=locate)
    with refusal("labels/0001.txt, line 3", "image_id 2"):
        detval.evaluate(GroundTruth.from_columns(**ONE), stray)


def test_attributes_follow_their_images_into_order():
    images = {"id": [5, 1], "weather": ["fog", "sun"], "difficult": [7, 8]}
    categories = {"id": [2, 1], "rare": [True, False]}
    gt = GroundTruth.from_columns(
        **ONE, attributes={"occlusion": [0.5]}, images=images, categories=categories
    )
    assert gt.images.attributes["difficult"].tolist() == [8, 7]
    assert gt.categories.attributes["rare"].tolist() == [False, True]
    assert gt.attributes["occlusion"].tolist() == [0.5]
    assert gt.images.attributes["weather"].tolist() == ["sun", "fog"]


@pytest.mark.parametrize("as_file", [True, False])
def test_the_loaders_keep_the_named_fields(as_file, write):
    gt, detections = detector_scene()
    gt["images"].reverse()
    for image in gt["images"]:
        image["camera"] = f"camera {image['id']}"
    gt["annotations"][1]["is_group_of"] = True
    detections = [record | {"track": index} for index, record in enumerate(detections)]
    given = (write("gt.json", gt), write("dt.json", detections)) if as_file else (gt, detections)
    objects = detval.load_ground_truth(given[0], attributes=["camera", "is_group_of"])
    tracks = detval.load_detections(given[1], attributes="track")
    assert objects.images.attributes["camera"].tolist() == [f"camera {n}0" for n in range(1, 9)]
    assert objects.attributes["is_group_of"][:3].tolist() == [None, True, None]
    assert tracks.attributes["track"].tolist() == list(range(len(detections)))
    assert_same_result(detval.evaluate(objects, tracks), detval.evaluate(gt, detections))
    with refusal("'weather'"):
        detval.load_ground_truth(given[0], attributes=["weather"])

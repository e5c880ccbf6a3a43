"""What is broken or ambiguous gets an InputError that names the place, the value and the cause."""

import copy
import gzip
import json
import math

import numpy as np
import pytest
from support import scenes
from support.oracles import assert_equals_coco, coco_eval, refusal

import detval

pytestmark = pytest.mark.filterwarnings("error", "ignore::DeprecationWarning:pycocotools")

SIZE = [scenes.HEIGHT, scenes.WIDTH]
PIXELS = scenes.HEIGHT * scenes.WIDTH
BAD_NUMBERS = [math.nan, math.inf, -math.inf, "NaN", "1e999", "0,5", "high", True, [1], 10**400]


def brief(value):
    return ascii(value)[:30]


def damaged(side, iou_type="bbox", **fields):
    """A scene in which record 3 of one side has these fields, and what messages call the record."""
    gt, detections = scenes.detector_scene(0, iou_type, images=2)
    (gt["annotations"] if side == "gt" else detections)[3].update(fields)
    return gt, detections, "annotations[3] (id 4)" if side == "gt" else "results[3]"


both_sides = pytest.mark.parametrize("side", ["gt", "dt"])


@both_sides
@pytest.mark.parametrize("value", [*BAD_NUMBERS, None], ids=brief)
@pytest.mark.parametrize(
    ("iou_type", "field", "around"),
    [
        ("bbox", "bbox", lambda value: [1, 2, value, 4]),
        ("segm", "segmentation", lambda value: [[1, 2, 30, 4, value, 60]]),
        ("keypoints", "keypoints", lambda value: [5, value, 2] * 17),
    ],
    ids=["box", "polygon", "pose"],
)
def test_bad_coordinates(side, value, iou_type, field, around, score):
    gt, detections, place = damaged(side, iou_type, **{field: around(value)})
    with refusal(place, field):
        score(gt, detections, iou_type=iou_type)


@pytest.mark.parametrize(("side", "field"), [("dt", "score"), ("gt", "area")])
@pytest.mark.parametrize("value", BAD_NUMBERS, ids=brief)
def test_bad_scores_and_areas(side, field, value, score):
    gt, detections, place = damaged(side, **{field: value})
    with refusal(place, field, repr(value)[:9]):
        score(gt, detections)


@both_sides
@pytest.mark.parametrize(
    "box",
    [[1, 2, 3], [1, 2, 3, 4, 0.9], [[1, 2, 3, 4]], "1,2,3,4", {"x": 1}, 5, [], None],
    ids=brief,
)
def test_boxes_of_the_wrong_shape(side, box, score):
    gt, detections, place = damaged(side, bbox=box)
    with refusal(place, "bbox"):
        score(gt, detections)


@both_sides
@pytest.mark.parametrize("field", ["image_id", "category_id"])
@pytest.mark.parametrize("value", [None, 1.5, math.nan, True, [1], 2.0**53], ids=brief)
def test_bad_ids(side, field, value, score):
    gt, detections, place = damaged(side, **{field: value})
    with refusal(place, field):
        score(gt, detections)


@pytest.mark.parametrize("list_name", ["images", "categories", "annotations"])
@pytest.mark.parametrize("entry", [None, 7, [], {}, {"id": 1.5}], ids=brief)
def test_bad_entries(list_name, entry, score):
    gt, detections = scenes.detector_scene()
    gt[list_name].insert(1, entry)
    with refusal(f"{list_name}[1]"):
        score(gt, detections)


@pytest.mark.parametrize("value", [2, -1, 0.5, "yes", [0], math.nan], ids=brief)
@pytest.mark.parametrize(("flag", "protocol"), [("iscrowd", "coco"), ("difficult", "voc")])
def test_bad_flags(value, flag, protocol, score):
    gt, detections, place = damaged("gt", **{flag: value})
    with refusal(place, flag):
        score(gt, detections, protocol=protocol)


@pytest.mark.parametrize("field", ["score", "image_id", "category_id"])
def test_a_missing_field_shows_what_is_there_instead(field, score):
    gt, detections = scenes.detector_scene()
    for record in detections:
        record["other"] = record.pop(field)
    with refusal("results[0]", field, "other", f"{len(detections) - 1} more"):
        score(gt, detections)


@pytest.mark.parametrize("box", [[50, 50, -10, 10], [50, 50, 10, -10], [50, 50, -10, -10]])
def test_ground_truth_of_negative_size(box, score):
    gt, detections, place = damaged("gt", bbox=box, area=box[2] * box[3])
    with refusal(place, "negative"):
        score(gt, detections)


@pytest.mark.parametrize("image_id", [9057, "9057", -10, "photo_11.jpg", 2**80])
def test_a_detection_on_an_unknown_image(image_id, score):
    gt, detections, place = damaged("dt", image_id=image_id)
    for options in ({}, {"image_ids": [10]}):
        with refusal(place, "image", str(image_id)):
            score(gt, detections, **options)


def test_an_id_that_fits_two_spellings(score):
    gt, detections, place = damaged("dt", image_id=7)
    gt["images"] += [{"id": "07"}, {"id": "007"}]
    with refusal(place, "image_id 7"):
        score(gt, detections)


@pytest.mark.parametrize(
    ("list_name", "change"),
    [("images", {"file_name": "b.jpg"}), ("images", {"width": 99}), ("categories", {"name": "b"})],
)
@pytest.mark.parametrize("spelling", [int, str, float])
def test_two_entries_with_one_id(list_name, change, spelling, score):
    gt, detections = scenes.detector_scene()
    first = gt[list_name][1]
    gt[list_name].append(first | change | {"id": spelling(first["id"])})
    with refusal(f"{list_name}[1]", str(first["id"]), *change, "own id"):
        score(gt, detections)


@pytest.mark.parametrize("list_name", ["images", "categories", "annotations"])
def test_ground_truth_that_lacks_a_list(list_name, score):
    gt, detections = scenes.detector_scene()
    for broken in (gt | {list_name: None}, gt | {list_name: {"1": {}}}):
        with refusal(list_name):
            score(broken, detections)
    del gt[list_name]
    with refusal(list_name):
        score(gt, detections)


@pytest.mark.parametrize(("list_name", "noun"), [("images", "image"), ("categories", "category")])
def test_ground_truth_that_lists_nothing_it_uses(list_name, noun, score):
    gt, _ = scenes.detector_scene()
    with refusal("annotations[0]", f"{noun}_id"):
        score(gt | {list_name: []}, [])


def test_swapped_inputs(score):
    gt, detections = scenes.detector_scene()
    with refusal("comes first"):
        score(detections, gt)
    with refusal("score", "comes first"):
        score(gt, gt)
    with refusal("comes first"):
        detval.evaluate(detval.load_detections(detections), detval.load_ground_truth(gt))


@pytest.mark.parametrize(
    "detections", [None, 7, {}, {"predictions": []}, [[1, 2, 3]], [None]], ids=brief
)
def test_results_that_are_no_list_of_records(detections, score):
    with pytest.raises(detval.InputError, match=r"^(detections|.*dt\.json)"):
        score(scenes.detector_scene()[0], detections)


@both_sides
@pytest.mark.parametrize(
    ("mask", "words"),
    [
        (None, []),
        ([], []),
        ([[]], []),
        ([[1, 2, 30, 4, 5]], ["odd"]),
        ([[1, 2, 30, 4, 1e9, 60]], ["limit"]),
        ({"size": [120, 160], "counts": [120 * 160]}, ["120, 160", "240, 320"]),
        ({"size": SIZE[::-1], "counts": [PIXELS]}, ["320, 240", "240, 320"]),
        ({"size": SIZE, "counts": [PIXELS - 1]}, []),
        ({"size": SIZE, "counts": [PIXELS, 1]}, []),
        ({"size": SIZE, "counts": [PIXELS + 1, -1]}, []),
        ({"size": SIZE, "counts": [2**31, 2**31, PIXELS]}, []),
        ({"size": SIZE, "counts": "12 é~"}, []),
        ({"size": SIZE, "counts": "b'PP[2'"}, []),
        ({"size": SIZE, "counts": "PP["}, []),
        ({"size": SIZE, "counts": ""}, []),
        ({"size": SIZE, "counts": None}, []),
        ({"counts": [PIXELS]}, ["size"]),
        ("PP[2", []),
    ],
    ids=brief,
)
def test_bad_masks(side, mask, words, score):
    gt, detections, place = damaged(side, "segm", segmentation=mask)
    with refusal(place, "segmentation", *words):
        score(gt, detections, iou_type="segm")


def test_polygons_need_an_image_size(score):
    gt, detections = scenes.detector_scene(0, "segm")
    del gt["images"][1]["height"]
    with refusal("annotations[4]", "height"):
        score(gt, [record for record in detections if record["image_id"] != 20], iou_type="segm")


@pytest.mark.parametrize("iou_type", ["segm", "keypoints"])
def test_boxes_alone_cannot_be_scored_as_other_geometry(iou_type, score):
    boxes, other = scenes.detector_scene(), scenes.detector_scene(0, iou_type)
    with refusal("annotations[0]", iou_type):
        score(boxes[0], other[1], iou_type=iou_type)
    with refusal("results[0]", iou_type):
        score(other[0], boxes[1], iou_type=iou_type)


@both_sides
@pytest.mark.parametrize(("numbers", "word"), [(18, "sigmas"), (54, "sigmas"), (34, "triples")])
def test_poses_of_another_length(side, numbers, word, score):
    gt, detections, place = damaged(side, "keypoints", keypoints=[2] * numbers)
    with refusal(place, word):
        score(gt, detections, iou_type="keypoints")


@pytest.mark.parametrize("area", [0, -1, None])
def test_poses_without_a_scale(area, score):
    gt, detections = scenes.detector_scene(0, "keypoints")
    for truth in gt["annotations"]:
        truth["area"] = area
    with refusal("annotations[0]", "area"):
        score(gt, detections, iou_type="keypoints")


def test_a_fault_stops_only_the_evaluations_that_need_the_field():
    gt, detections = scenes.detector_scene(0, "segm")
    expected = coco_eval(gt, detections)
    gt["annotations"][3]["segmentation"] = [[1, 2, 3]]
    truth = detval.load_ground_truth(gt)
    assert_equals_coco(detval.evaluate(truth, detections), expected)
    with refusal("annotations[3]", "odd"):
        detval.evaluate(truth, detections, iou_type="segm")


class TestResultsAsADictionary:
    @pytest.fixture
    def scene(self):
        gt, detections = scenes.detector_scene()
        return gt, copy.deepcopy(gt) | {"annotations": detections}

    def test_an_unknown_file_name(self, scene, score):
        scene[1]["images"][1]["file_name"] = "elsewhere.jpg"
        with refusal("elsewhere.jpg"):
            score(*scene)

    def test_an_image_that_it_does_not_list(self, scene, score):
        del scene[1]["images"][1]
        with refusal("image_id 20", "own"):
            score(*scene)

    def test_a_base_name_that_fits_two_images(self, scene, score):
        scene[0]["images"][0]["file_name"] = "a/x.jpg"
        scene[0]["images"][1]["file_name"] = "b/x.jpg"
        scene[1]["images"][2]["file_name"] = "x.jpg"
        scene[1]["annotations"] = [r for r in scene[1]["annotations"] if r["image_id"] > 20]
        with refusal("x.jpg", "several"):
            score(*scene)

    def test_two_files_that_share_a_base_name(self, scene, score):
        scene[1]["images"][0]["file_name"] = "a/photo_10.jpg"
        scene[1]["images"][1]["file_name"] = "b/photo_10.jpg"
        with refusal("photo_10.jpg"):
            score(*scene)

    @pytest.mark.parametrize(
        ("list_name", "key"), [("images", "file_name"), ("categories", "name")]
    )
    @pytest.mark.parametrize("name", ["twin", None])
    def test_ids_do_not_stand_in_for_names_when_renumbered(
        self, scene, list_name, key, name, score
    ):
        for document in scene:
            entries = document[list_name]
            entries += [{"id": 900, key: "a"}, {"id": 901, key: "b"}]
            entries[0][key] = entries[1][key] = name
        assert not score(*scene).warnings
        entries[-2][key], entries[-1][key] = "b", "a"
        with refusal("annotations[0]", "several"):
            score(*scene)

    def test_no_class_name_in_common(self, scene, score):
        for category in scene[1]["categories"]:
            category["name"] = f"LABEL_{category['id']}"
        with refusal("LABEL_", "label_map"):
            score(*scene)
        expected = coco_eval(scene[0], scene[1]["annotations"])
        assert_equals_coco(score(*scene, label_map=0), expected)


DAMAGE = {
    "empty": (lambda text: b"", "empty"),
    "blank": (lambda text: b" \r\n", "empty"),
    "only a BOM": (lambda text: b"\xef\xbb\xbf", "empty"),
    "cut after a record": (lambda text: text[: text.rindex(b"}, {") + 1], "truncated"),
    "cut after a comma": (lambda text: text[: text.rindex(b"}, {") + 2], "truncated"),
    "cut in a string": (lambda text: text[: text.rindex(b'"') - 1], "truncated"),
    "cut in a number": (lambda text: text[: text.rindex(b".") + 1], "truncated"),
    "cut gzip": (lambda text: gzip.compress(text)[:-20], "ended"),
    "corrupt gzip": (lambda text: gzip.compress(text)[:-8] + bytes(8), "CRC"),
    "trailing comma": (lambda text: text[:-1] + b",\n" + text[-1:], "comma"),
    "Python's repr": (lambda text: text.replace(b'"', b"'"), "line 1"),
    "comment": (lambda text: b"// results\n" + text, "// results"),
    "written twice": (lambda text: text + text, "line 1"),
    "text after the end": (lambda text: text + b"\ndone", "line 2"),
    "zeros after the end": (lambda text: text + bytes(9), "line 1"),
    "Windows-1252": (lambda text: text.replace(b"{", b'{"note": "caf\xe9", ', 1), "UTF-8"),
    "a zip archive": (lambda text: b"PK\x03\x04\x14\x00\x00\x00\x08\x00\xa9\xfe", "JSON"),
}


@pytest.mark.parametrize("side", [0, 1], ids=["gt", "dt"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_files(side, damage, write):
    inputs, (spoil, word) = list(scenes.detector_scene()), DAMAGE[damage]
    inputs[side] = write("spoiled.json", spoil(json.dumps(inputs[side]).encode()))
    with refusal("spoiled.json") as caught:
        detval.evaluate(*inputs)
    assert word in str(caught.value).rpartition("spoiled.json")[2]


def test_a_truncated_last_line(write):
    gt, detections = scenes.detector_scene()
    with refusal("dt.jsonl", f"line {len(detections)}", "truncated"):
        detval.evaluate(gt, write("dt.jsonl", "\n".join(map(json.dumps, detections))[:-1].encode()))


def test_paths_that_cannot_be_read(tmp_path):
    with refusal("absent.json", "no such file") as caught:
        detval.load_ground_truth(tmp_path / "absent.json")
    assert isinstance(caught.value, FileNotFoundError)
    for path in (tmp_path, "null\0byte", "[" * 9000):
        with refusal():
            detval.load_detections(path)


def test_messages_name_the_file_and_keep_values_harmless(write):
    gt, detections, place = damaged("dt", score="\x1b[2J\n" + "x" * 9000)
    with refusal("dt.json", place) as caught:
        detval.evaluate(gt, write("dt.json", detections))
    assert len(str(caught.value)) < 500


class Unconvertible:
    """Like a tensor that is on a GPU or needs gradients."""

    def __array__(self, *arguments, **options):
        raise TypeError("use Tensor.cpu() first")


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.ones((3, 6)), ["(N, 7)", "(3, 6)"]),
        (np.ones(7), ["(N, 7)"]),
        (np.ones((3, 0)), ["(N, 7)"]),
        (np.full((1, 7), "1"), ["numeric"]),
        (np.array([[10, 0, 0, 5, np.nan, 1, 1]]), ["row[0]", "bbox", "nan"]),
        (np.array([[10, 0, 0, 5, 5, np.inf, 1]]), ["row[0]", "score", "inf"]),
        (np.array([[10, 0, 0, 5, 5, 1, 0.9]]), ["row[0]", "category_id", "0.9"]),
        (np.array([[2**24, 0, 0, 5, 5, 1, 1]], np.float32), ["image_id", "float32"]),
        (Unconvertible(), ["Tensor.cpu()"]),
    ],
)
def test_bad_arrays(array, words):
    with refusal(*words):
        detval.evaluate(scenes.detector_scene()[0], array)


@pytest.mark.parametrize(
    "options",
    [
        {"iou_type": "box"},
        {"iou_type": None},
        {"protocol": "pascal"},
        {"protocol": "lvis", "iou_type": "keypoints"},
        {"protocol": "lvis", "class_agnostic": True},
        *({"iou_thresholds": bad} for bad in ([], 50, [-0.1], [math.nan], "high", [[0.5]])),
        *({"max_dets": bad} for bad in ([], 0, -1, 1.5, math.nan, "all", True)),
        {"max_dets": [1, 300], "protocol": "lvis"},
        *({"area_ranges": bad} for bad in ([(0, 1)], {}, {"a": (2, 1)}, {"a": 5}, {1: (0, 1)})),
        *({"image_ids": bad} for bad in ([], [11], [None], [1.5], b"\n")),
        {"category_ids": [4]},
        {"box_format": "corners"},
        *({"label_map": bad} for bad in ("dense", 1.5, True, [1, 2, 3], {1: [2]}, {1: 2})),
        {"label_map": {1: 1, "1": 2, 2: 2}},
        {"sigmas": [0.1] * 17},
        {"sigmas": [0] * 17, "iou_type": "keypoints"},
        {"inclusive_pixels": True, "iou_type": "segm"},
        *({option: "false"} for option in ("class_agnostic", "use_ignore", "inclusive_pixels")),
        *({"threads": bad} for bad in (0, -1, 1.5, "2")),
    ],
    ids=repr,
)
def test_bad_options(options):
    with refusal(next(iter(options))):
        detval.evaluate(*scenes.detector_scene(images=2), **options)

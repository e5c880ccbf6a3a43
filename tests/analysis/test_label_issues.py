"""Label issues, against mistakes that were planted."""

import copy
import math
import random
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from pycocotools import mask as coco_mask
from support import scenes
from support.oracles import quietly

from detval.analysis.closest import Shapes, find_closest
from detval.analysis.label_issues import label_issues
from detval.analysis.suspects import KINDS, MIN_SUSPICION, find_suspects
from detval.geometry import GEOMETRIES
from detval.protocols import PROTOCOLS, scores

NAMES = {1: "cat", 2: "dog", 3: "cow", 4: "animal"}
FREE = [700, 700, 60, 60]  # where no image has an object
VARIANTS = {
    f"{geometry.name}-{protocol.name}": (geometry, protocol)
    for geometry in GEOMETRIES.values()
    for protocol in PROTOCOLS
    if scores(protocol, geometry.family, geometry.name)
}


@pytest.fixture
def planting():
    """The benchmark, which is not beside an installed package."""
    return pytest.importorskip("benchmarks.label_issues")


def box_iou(one, other):
    return coco_mask.iou(np.array([one], float), np.array([other], float), [0]).item()


def scene(images=30, side=3):
    """Objects on a grid, a model that finds them all, and its faint guesses between them."""
    rng = random.Random(0)
    gt = {
        "images": [
            {"id": id_, "file_name": f"{id_}.jpg", "width": 800, "height": 800}
            for id_ in range(images)
        ],
        "categories": [{"id": id_, "name": name} for id_, name in NAMES.items()],
        "annotations": [],
    }
    detections = []
    for id_ in range(images * side * side):
        image, x, y = id_ // side**2, id_ // side % side * 200 + 20, id_ % side * 200 + 20
        box = [x, y, rng.randint(60, 90), rng.randint(60, 90)]
        record = {"image_id": image, "category_id": id_ % 3 + 1, "bbox": box}
        gt["annotations"].append(record | {"id": id_, "iscrowd": 0})
        seen = [value + rng.gauss(0, 1.5) for value in box]
        detections.append(record | {"bbox": seen, "score": rng.uniform(0.6, 0.95)})
        guess = [x + 120, y + 120, *box[2:]]
        detections.append(record | {"bbox": guess, "score": rng.uniform(0.01, 0.2)})
    return gt, detections


def spoil(gt):
    """One mistake of each kind. Returns the kinds and object ids that should be listed."""
    records = gt["annotations"]
    records[10]["category_id"] = 3
    records[20]["bbox"] = [*records[20]["bbox"][:2], *(1.4 * s for s in records[20]["bbox"][2:])]
    records.append(records[30] | {"id": 9999})
    del records[0]
    return {("missing object", None), ("wrong class", 10), ("loose box", 20), ("duplicate", 9999)}


def audit(gt, detections, threads=1, **options):
    return label_issues(quietly(gt, detections, **options)._matches, threads)


def listed(gt, detections, **options):
    table = audit(gt, detections, **options)
    found = list(zip(table["kind"], table["object_id"], strict=True))
    assert len(found) == len(set(found))
    return set(found)


def stray(score=0.9, **fields):
    return {"image_id": 0, "category_id": 1, "bbox": FREE, "score": score} | fields


def test_right_labels_have_no_issues():
    assert listed(*scene()) == set()


def test_each_kind_has_its_row():
    gt, detections = scene()
    spoil(gt)
    table = audit(gt, detections)
    rows = {row["kind"]: row for row in table.rows()}
    assert sorted(table["kind"]) == sorted(KINDS)
    assert list(table) == [
        "kind", "image_id", "file_name", "object_id", "x", "y", "width", "height", "class",
        "suggested_class", "suspicion", "score", "iou", "evidence",
    ]  # fmt: skip

    def facts(kind):
        row = rows[kind]
        names = ("image_id", "file_name", "object_id", "class", "suggested_class")
        return [row[name] for name in names], [row[name] for name in ("x", "y", "width", "height")]

    boxes = {record["id"]: record["bbox"] for record in gt["annotations"]}
    assert facts("missing object") == ([0, "0.jpg", None, None, "cat"], detections[0]["bbox"])
    assert facts("wrong class") == ([1, "1.jpg", 10, "cow", "dog"], boxes[10])
    assert facts("loose box") == ([2, "2.jpg", 20, "cow", None], boxes[20])
    assert facts("duplicate") == ([3, "3.jpg", 9999, "cat", None], boxes[30])
    assert rows["wrong class"]["score"] == detections[20]["score"]
    assert rows["loose box"]["iou"] == pytest.approx(box_iou(boxes[20], detections[40]["bbox"]))
    assert rows["wrong class"]["evidence"] == "labelled cow, but detected as dog"
    assert rows["duplicate"]["evidence"] == "overlaps object 30 at IoU 1.00"


@pytest.mark.parametrize(
    "rescale",
    [lambda s: 100 * s, lambda s: math.log(s / (1 - s)), lambda s: s**3 / 10, lambda s: s * 1e308],
    ids=["percentages", "logits", "timid", "huge"],
)
def test_the_unit_of_the_scores_does_not_matter(rescale):
    gt, detections = scene()
    expected = spoil(gt)
    assert listed(gt, [d | {"score": rescale(d["score"])} for d in detections]) == expected


def test_another_set_of_labels_serves_as_the_model():
    gt, _ = scene()
    detections = [record | {"score": 1} for record in copy.deepcopy(gt["annotations"])]
    expected = spoil(gt)
    assert listed(gt, detections) == expected


def test_a_faint_guess_is_not_trusted_for_being_the_only_one():
    gt, detections = scene()
    assert listed(gt, [*detections[::2], stray(0.01)]) == set()
    assert listed(gt, [*detections[::2], stray(0.9)]) == {("missing object", None)}


def test_repeated_boxes_and_classes_make_one_row_for_a_mistake():
    gt, detections = scene()
    expected, rng = spoil(gt), random.Random(1)
    echoes = [
        d | {"bbox": [v + rng.gauss(0, 2) for v in d["bbox"]], "score": d["score"] * share}
        for d in detections[::2]
        for share in (0.99, 0.9, 0.5, 0.1)
    ]
    other_classes = [
        d | {"category_id": (d["category_id"] + step) % 3 + 1, "score": d["score"] / 100}
        for d in detections[::2]
        for step in (0, 1)
    ]
    assert listed(gt, detections + echoes + other_classes) == expected


def test_a_handful_of_objects_is_enough():
    gt, detections = scene(1, side=1)
    assert listed(gt, [detections[0], stray(0.6)]) == {("missing object", None)}
    assert listed(gt, [detections[0], stray(0.05)]) == set()
    assert listed(gt, [detections[0] | {"category_id": 2}]) == {("wrong class", 0)}


def test_a_label_that_the_model_also_sees_is_not_a_wrong_class():
    gt, detections = scene()
    rival = detections[0] | {"category_id": 2, "score": detections[0]["score"] + 0.04}
    assert listed(gt, [*detections, rival]) == set()


def test_two_objects_in_one_place_that_are_both_found_are_no_duplicates():
    gt, detections = scene()
    x, y, width, height = gt["annotations"][0]["bbox"]
    box = [x + width / 8, y, width, height]
    gt["annotations"].append(gt["annotations"][0] | {"id": 9999, "bbox": box})
    assert listed(gt, detections) == {("duplicate", 9999)}
    detections[0]["score"] = 0.94
    assert listed(gt, [*detections, stray(bbox=box)]) == set()


@pytest.mark.parametrize("category", [1, 2])
@pytest.mark.parametrize(
    ("flag", "options"),
    [("iscrowd", {}), ("ignore", {"use_ignore": True}), ("iscrowd", {"protocol": "voc"})],
)
def test_crowds_and_ignored_regions_are_not_accused_and_excuse(category, flag, options):
    gt, detections = scene()
    region = {"image_id": 0, "category_id": category, "bbox": [650, 650, 150, 150], flag: 1}
    gt["annotations"] += [region | {"id": 9998}, region | {"id": 9999}]
    strays = [stray(), stray(bbox=region["bbox"], category_id=3)]
    assert listed(gt, detections + strays, **options) == set()


def test_an_object_of_a_class_that_is_left_out_still_explains_a_detection():
    gt, detections = scene()
    detections[4]["category_id"] = 1
    assert listed(gt, detections) == {("wrong class", 2)}
    assert listed(gt, detections, category_ids=[1, 2]) == set()


@pytest.mark.parametrize(
    ("category", "lists", "expected"),
    [
        (4, {}, set()),
        (4, {"neg_category_ids": [4]}, {("missing object", None)}),
        (1, {"not_exhaustive_category_ids": [1]}, set()),
        (1, {}, {("missing object", None)}),
    ],
)
def test_only_a_class_that_was_checked_in_full_can_be_missing(category, lists, expected):
    gt, detections = scene()
    for image in gt["images"]:
        image |= {"neg_category_ids": [], "not_exhaustive_category_ids": []} | lists
    assert listed(gt, [*detections, stray(category_id=category)], protocol="lvis") == expected


def test_the_copies_that_a_hierarchy_makes_are_neither_mistakes_nor_more_rows():
    gt, detections = scene()
    for category in gt["categories"][:3]:
        category["parents"] = [4]
    detections += [d | {"category_id": 4} for d in detections]
    assert listed(gt, detections, protocol="openimages") == set()
    expected = spoil(gt)
    assert listed(gt, detections, protocol="openimages") == expected


def test_without_classes_none_is_wrong():
    gt, detections = scene()
    expected = spoil(gt) - {("wrong class", 10)}
    assert listed(gt, detections, class_agnostic=True) == expected


def test_empty_inputs():
    gt, detections = scene(3)
    assert listed(gt | {"annotations": []}, detections) == set()
    assert listed(gt | {"annotations": []}, []) == set()
    gt["annotations"].append(gt["annotations"][0] | {"id": 9999})
    assert listed(gt, []) == {("duplicate", 9999)}


@pytest.mark.usefixtures("eager_threads")
@pytest.mark.parametrize("variant", VARIANTS)
def test_every_geometry_and_protocol_finds_the_mistakes(variant):
    (geometry, protocol), (gt, detections) = VARIANTS[variant], scene(12)
    expected = spoil(gt) - {("loose box", 20)}
    points = len(protocol.defaults.get("sigmas", [0] * 17))
    for record in gt["annotations"] + detections:
        x, y, width, height = box = record["bbox"]
        record["area"] = width * height
        record |= {
            "bbox": {},
            "segmentation": {"segmentation": [scenes.outline(box)]},
            "keypoints": {"keypoints": scenes.pose(box, [2] * points)},
            "poly": {"obb": [x + width / 2, y + height / 2, width, height, 0.5]},
        }[geometry.field]
    for image in gt["images"]:
        image |= {"neg_category_ids": [], "not_exhaustive_category_ids": [], "crowdIndex": 0}
    options = {"iou_type": geometry.name, "protocol": protocol.name}
    found = listed(gt, detections, threads=3, **options)
    # Under the strictest sigmas, the model's own poses are loose.
    assert {(kind, id_) for kind, id_ in found if kind != "loose box"} == expected
    assert str(audit(gt, detections, 3, **options)) == str(audit(gt, detections, **options))


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_the_rows_are_sound_on_hard_scenes(iou_type):
    @settings(max_examples=40)
    @given(scenes.hard_scenes(iou_type))
    def check(case):
        matches = quietly(*case, iou_type=iou_type)._matches
        with np.errstate(all="raise", under="ignore"):
            suspects = find_suspects(matches, 1)
        assert ((suspects.suspicion >= MIN_SUSPICION) & (suspects.suspicion <= 1)).all()
        assert (np.diff(suspects.suspicion) <= 0).all()
        accused, objects = suspects.objects[suspects.objects >= 0], matches.dataset.objects
        assert len(set(accused)) == len(accused)
        assert not (objects.crowd | objects.ignored)[accused].any()
        assert label_issues(matches, 1).row_count == len(suspects.kinds)

    check()


def test_the_closest_is_that_of_a_plain_search(monkeypatch):
    monkeypatch.setattr("detval.analysis.closest._PAIRS_A_PIECE", 1)
    monkeypatch.setattr("detval.analysis.closest._MIN_ROWS_A_PIECE", 3)
    matches = quietly(*scenes.detector_scene(0))._matches
    own = matches.dataset.detections
    shapes = Shapes(own, np.arange(len(own.images), dtype=np.int32))
    [closest] = find_closest(matches, shapes, shapes, 0.1, [np.not_equal], 2)
    for row, box in enumerate(own.boxes):
        others = [at for at in np.flatnonzero(own.images == own.images[row]) if at != row]
        best = max((box_iou(box, own.boxes[at]) for at in others), default=0)
        assert closest.overlaps[row] == pytest.approx(best if best >= 0.1 else 0)
        assert closest.rows[row] in (others if best >= 0.1 else [-1])


def test_a_dense_image_keeps_its_repeated_mistakes():
    gt, detections = scene(1, side=50)
    wrong = gt["annotations"][:120:3]
    for record in wrong:
        record["category_id"] = 2
    expected = {("wrong class", record["id"]) for record in wrong}
    assert listed(gt, detections, max_dets=[10_000]) >= expected


def test_shapes_that_all_overlap_need_no_table_of_all_pairs():
    gt, detections = scene(1, side=1)
    gt["annotations"] = [gt["annotations"][0] | {"id": id_} for id_ in range(4000)]
    matches = quietly(gt, detections[:1] * 4000)._matches
    tracemalloc.start()
    kinds = label_issues(matches, 1)["kind"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert kinds == ["duplicate"] * 3999
    assert peak < 4000**2 * 16


def test_planted_mistakes_head_the_list_of_a_fair_model(planting):
    gt, detections = scene(60)
    rng = random.Random(2)
    detections = [d for d in detections if rng.random() < 0.9]
    for detection in detections:
        detection["score"] += rng.gauss(0, 0.15)
    ways = ("wrong", "deleted", "loose", "duplicate")
    found = planting.mean_found(gt, detections, ways, range(3), planting.RANKERS)
    assert found["and named"] >= 0.75 * found["planted"] > found["by score alone"]


@pytest.mark.parametrize(
    ("name", "file", "least"),
    [
        ("coco-detr", "dt_bbox.json", 24),
        ("coco-detr", "dt_bbox_256.json", 20),
        ("voc100", "dt_bbox.json", 24),
    ],
)
def test_planted_mistakes_head_the_list_on_public_data(planting, data_dir, name, file, least):
    gt, detections = planting.load(data_dir / name, file)
    rankers = {"found": planting.RANKERS["found"]}
    found = planting.mean_found(gt, detections, ("wrong", "deleted"), range(1000, 1050), rankers)
    assert found["planted"] == 40
    assert found["found"] >= least


@pytest.mark.parametrize("iou_type", ["segm", "keypoints"])
def test_a_shape_without_a_box_is_located_by_the_one_around_it(iou_type):
    gt, detections = scenes.detector_scene(0, iou_type, noise=0.01)
    boxes = {one["score"]: one["bbox"] for one in scenes.detector_scene(0, noise=0.01)[1]}
    del gt["annotations"][::10]
    issues = quietly(gt, detections, iou_type=iou_type).label_issues().rows()
    missing = [row for row in issues if row["kind"] == "missing object"]
    assert missing
    for row in missing:
        x, y, width, height = boxes[row["score"]]
        assert x < row["x"] + row["width"] / 2 < x + width
        assert y < row["y"] + row["height"] / 2 < y + height

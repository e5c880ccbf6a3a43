"""The other protocols' rules, each on a case that is small enough to work out by hand."""

import json
import pickle
import random

import pytest
from support import layouts, scenes
from support.crowded import crowded_scene
from support.oracles import quietly

import detval
from detval.cli import main
from detval.protocols import PROTOCOL_NAMES

BOX = [0, 0, 10, 10]


def scene(objects, detections, classes=(1,)):
    gt = scenes.catalogue([1], classes)
    for label, box, fields in objects:
        scenes.annotate(gt, 1, label, box, **fields)
    return gt, [
        scenes.detection(1, label, box, 0.9 - at / 1e3)
        for at, (label, box) in enumerate(detections)
    ]


@pytest.mark.parametrize(
    ("version", "ap"),
    [
        *[(version, 51 / 101) for version in ("", "-9.0.0", "-8.4.260", "-8.4.255")],
        *[("-8.4.190", 0.495), ("-8.4.37", 0.495), ("-8.4.36", 0.75), ("-8.0.0", 0.75)],
    ],
)
def test_ultralytics_versions_integrate_in_three_ways(version, ap):
    half = scene([(1, BOX, {}), (1, [50, 0, 10, 10], {})], [(1, BOX)])
    assert quietly(*half, protocol=f"ultralytics{version}").map == pytest.approx(ap)


@pytest.mark.parametrize(("version", "found"), [("8.4.176", 2), ("8.4.175", 1)])
def test_older_versions_look_only_at_the_best_object(version, found):
    twins = scene([(1, BOX, {}), (1, [1, 0, 10, 10], {})], [(1, BOX), (1, BOX)])
    assert quietly(*twins, protocol=f"ultralytics-{version}").at(None).tp == found


@pytest.mark.parametrize(
    ("options", "found"),
    [({}, 310), ({"max_dets": 300}, 300), ({"protocol": "ultralytics-8.4.134"}, 300)],
)
def test_ultralytics_limit_is_for_an_image_and_rises_with_its_objects(options, found):
    boxes = [(1 + n % 2, [20 * n, 0, 10, 10]) for n in range(310)]
    full = scene([(*box, {}) for box in boxes], boxes, classes=(1, 2))
    assert quietly(*full, **{"protocol": "ultralytics"} | options).at(None).tp == found


def test_ultralytics_reads_a_repeated_label_once(tmp_path):
    layouts.put(tmp_path / "labels/a.txt", "0 0.5 0.5 0.2 0.2\n" * 2)
    run = layouts.put(tmp_path / "run/a.txt", "0 0.5 0.5 0.2 0.2 0.9")
    assert quietly(tmp_path / "labels", run, protocol="ultralytics").map == pytest.approx(1)
    assert quietly(tmp_path / "labels", run).map == pytest.approx(51 / 101)


def test_dota_needs_more_than_the_threshold():
    half = scene([(1, BOX, {})], [(1, [0, 0, 10, 5])])
    assert [quietly(*half, protocol=p, iou_type="rotated").map for p in ("dota", "voc07")] == [0, 1]


def test_a_group_is_one_object_and_takes_duplicates():
    objects = [(1, [0, 0, 50, 50], {"is_group_of": 1}), (1, BOX, {})]
    gt, detections = scene(objects, [(1, BOX), (1, BOX), (1, [20, 20, 9, 9]), (1, [99, 0, 9, 9])])
    result = quietly(gt, detections, protocol="openimages")
    assert result.matches()["fate"] == ["hit", "hit", "ignored", "false alarm"]
    assert "image-level labels" in result.warnings[0]
    evaluator = detval.Evaluator(box_format="xywh", protocol="openimages")
    columns = {
        k: [one[v] for one in detections] for k, v in (("boxes", "bbox"), ("scores", "score"))
    }
    target = {
        "boxes": [[0, 0, 50, 50], BOX],
        "labels": [1, 1],
        "is_group_of": [1, 0],
        "neg_category_ids": [],
    }
    evaluator.update([columns | {"labels": [1] * 4}], [target])
    assert evaluator.compute().matches()["fate"] == result.matches()["fate"]


def test_boxes_that_already_follow_the_hierarchy_are_not_copied_again():
    gt, detections = scene([(1, BOX, {}), (2, BOX, {})], [(1, BOX), (2, BOX)], classes=(1, 2))
    gt["categories"][0]["parents"] = [2]
    assert quietly(gt, detections, protocol="openimages").map == 1
    gt["categories"][1]["parents"] = [1]
    with pytest.raises(detval.InputError, match="is its own"):
        quietly(gt, detections, protocol="openimages")


@pytest.mark.parametrize("iou_type", ["bbox", "segm"])
@pytest.mark.parametrize("seed", range(10))
def test_fixed_ap_is_lvis_on_each_classs_best(seed, iou_type, write, monkeypatch):
    lvis = pytest.importorskip("lvis")
    monkeypatch.setattr("numpy.float", float, raising=False)
    rng, (gt, detections) = random.Random(seed), crowded_scene(seed)
    boxes = [record["bbox"] for record in detections]
    scenes.add_geometry(gt, detections, "segm", rng)
    scenes.federate(gt, rng)
    boxed = [
        d | {"bbox": box, "score": round(d["score"], 1)}
        for d, box in zip(detections, boxes, strict=True)
    ]
    ranked = sorted(boxed, key=lambda record: -record["score"])
    best = [
        d.copy()
        for label in range(1, 5)
        for d in [r for r in ranked if r["category_id"] == label][:15]
    ]
    for record in best if iou_type == "segm" else ():
        del record["bbox"]
    truth = lvis.LVIS(str(write("gt.json", gt)))
    run = lvis.LVISEval(truth, lvis.LVISResults(truth, best, max_dets=-1), iou_type)
    run.params.max_dets = -1
    run.run()
    result = quietly(gt, boxed, protocol="lvis-fixed", iou_type=iou_type, max_dets_per_class=15)
    expected = [float("nan") if value == -1 else value for value in run.results.values()]
    assert result.stats == pytest.approx(expected, abs=1e-12, nan_ok=True)


def test_lrp_by_hand():
    objects = [(1, BOX, {}), (1, [50, 0, 10, 10], {}), (2, BOX, {})]
    lrp = quietly(*scene(objects, [(1, [99, 0, 9, 9]), (1, [0, 0, 10, 8]), (1, BOX)], (1, 2))).lrp()
    assert (lrp.olrp, lrp.loc, lrp.fp, lrp.fn) == pytest.approx((0.9, 0.2, 0.5, 0.75))
    assert lrp.per_class["threshold"] == pytest.approx([0.899, float("nan")], nan_ok=True)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"protocol": "ultralytics", "iou_type": "segm"}, "iou_type='segm'"),
        ({"protocol": "ultralytics", "area_ranges": {"a": (0, 1)}}, "takes no area_ranges"),
        ({"protocol": "ultralytics", "max_dets": [1, 10]}, "one max_dets"),
        ({"protocol": "ultralytics-8"}, "a whole version"),
        ({"protocol": "ultralytics-8.4.200"}, "8.4.190 or the changed ones of ultralytics-8.4.255"),
        ({"protocol": "ultralytics-8.4.260", "iou_type": "keypoints"}, "ultralytics-8.4.277"),
        ({"protocol": "lvis-fixed", "max_dets": 300}, "takes no max_dets"),
        ({"protocol": "openimages", "class_agnostic": True}, "takes no class_agnostic"),
        ({"protocol": "openimages", "group_weight": 0.5}, "group_weight"),
        ({"protocol": "openimages", "hierarchy": {"Subcategory": 1}}, "hierarchy"),
        ({"protocol": "crowdpose", "iou_type": "bbox"}, "not 'crowdpose'"),
        ({"protocol": "dota", "inclusive_pixels": True}, "inclusive_pixels belongs"),
        ({"max_dets_per_class": 5}, "belongs to protocol='lvis-fixed'"),
        ({"dilation_ratio": 0.1}, "belongs to iou_type='boundary'"),
        ({"use_area": False}, "use_area belongs"),
        ({"iou_type": "rotated", "angles": "radians-clockwise"}, "takes no angles"),
        ({"iou_type": "rotated", "box_format": "xywh-normalised"}, "box_format"),
        ({"iou_type": "boundary", "dilation_ratio": -1}, "dilation_ratio"),
    ],
)
def test_an_option_that_makes_no_sense_is_refused_by_name(options, words):
    with pytest.raises(detval.InputError, match=words):
        quietly(*scene([(1, BOX, {})], [(1, BOX)]), **options)


@pytest.mark.parametrize("name", PROTOCOL_NAMES)
def test_an_evaluator_pickles_under_any_protocol(name):
    evaluator = detval.Evaluator(box_format="xyxy", protocol=name)
    assert evaluator.merge(pickle.loads(pickle.dumps(evaluator))) is evaluator


def test_each_rule_of_an_explanation_has_its_own_change(write, capsys):
    gt, detections = crowded_scene(1)
    gt["annotations"][0]["iscrowd"] = 1
    detections = [record for record in detections if record["score"] > 0.5]
    scores = {
        name: quietly(gt, detections, protocol=f"ultralytics{name}").map
        for name in ("-8.4.190", "-8.4.175", "-8.3.253")
    }
    files = str(write("gt.json", gt)), str(write("dt.json", detections))
    assert main(["explain", *files, "--protocol", "ultralytics-8.3.253", "--json"]) == 0
    rows = json.loads(capsys.readouterr().out)["rows"]
    assert [row["mAP"] for row in rows[-3:]] == list(scores.values())
    assert rows[1]["rule"] == "Crowds are deleted" and "ramp" in rows[-1]["rule"]
    assert rows[1]["mAP"] == quietly(gt | {"annotations": gt["annotations"][1:]}, detections).map
    assert main(["explain", *files]) == 2


def test_a_part_of_a_result_is_explained_on_its_images():
    gt, detections = crowded_scene(2)
    for record in gt["annotations"][::4]:
        record["is_group_of"] = 1
    steps = (
        quietly(json.dumps(gt).encode(), detections).subset([2, 3, 4]).explain("openimages").steps
    )
    assert (
        steps["mAP"][-1] == quietly(gt, detections, protocol="openimages", image_ids=[2, 3, 4]).map
    )


def family(parents, ids=(2, 3)):
    gt, dt = scene([(ids[0], BOX, {}), (ids[1], [50, 0, 10, 10], {})], [(ids[0], BOX)], ids)
    gt["images"][0]["neg_category_ids"] = []
    gt["categories"][0] |= {"name": "cat", "parents": parents}
    gt["categories"][1] |= {"name": "animal"}
    return gt, dt


@pytest.mark.parametrize("parents", [["animal"], [0], 0])
def test_a_parent_goes_by_id_or_name(parents):
    table = detval.evaluate(*family(parents, (2, 0)), protocol="openimages").per_class()
    assert list(table["id"]) == [0, 2] and table["objects"].tolist() == [2, 1]


def test_contiguous_labels_do_not_count_an_unlisted_parent():
    gt, [found] = family([1])
    options = {"protocol": "openimages", "label_map": "contiguous-from-0"}
    table = quietly(gt, [found | {"category_id": 0}], **options).per_class()
    assert table["AP"].tolist() == [0, 1, 0]


def test_image_labels_must_fit_and_bring_their_own_images_and_classes(tmp_path):
    header = "ImageID,LabelName,XMin,XMax,YMin,YMax"
    gt = layouts.put(tmp_path / "gt.csv", f"{header}\na,/m/1,.1,.5,.1,.5")
    rows = [
        f"{start},.1,.5,.1,.5,.{n}" for n, start in enumerate(["a,/m/1", "b,/m/1", "a,/m/2"], 1)
    ]
    dt = layouts.put(tmp_path / "dt.csv", "\n".join([f"{header},Score", *rows]))

    def score(text):
        labels = layouts.put(tmp_path / "labels.csv", f"ImageID,LabelName,Confidence\n{text}")
        return detval.evaluate(gt, dt, protocol="openimages", image_labels=labels)

    result = score("a,/m/1,1\nb,/m/1,0\na,/m/2,0")
    assert result.map == 0.5 and not result.warnings
    for text, noun in (("z,/m/1,1", "images"), ("a,cat,1", "classes")):
        with pytest.raises(detval.InputError, match=f"none of the {noun}"):
            score(text)


def test_results_without_image_labels_can_be_compared():
    result = quietly(*scene([(1, BOX, {})], [(1, BOX)]), protocol="openimages")
    assert detval.compare(result, result, 0).metrics["difference"][0] == 0


def test_dota_does_not_warn_of_its_own_rules():
    diamond = {"poly": [5, 0, 10, 5, 5, 10, 0, 5], "difficult": 1}
    gt, dt = scene([(1, BOX, diamond)], [(1, BOX)])
    assert not detval.evaluate(gt, dt, protocol="dota-1.5", iou_type="bbox").warnings


def test_an_explanation_takes_the_largest_of_several_limits():
    result = quietly(*scene([(1, BOX, {})], [(1, BOX)]), max_dets=[1, 10, 100])
    assert result.explain("ultralytics-8.4.190").steps["mAP"][-1] == pytest.approx(0.995)


def test_a_groups_copy_for_its_parent_keeps_its_place():
    groups = [(2, [0, 0, 50, 50], {"is_group_of": 1}), (3, [0, 0, 200, 200], {"is_group_of": 1})]
    gt, dt = scene(groups, [(3, [100, 100, 20, 20]), (3, BOX)], (2, 3))
    gt["categories"][0]["parents"] = [3]
    assert quietly(gt, dt, protocol="openimages").per_class()["AP"][1] == 1

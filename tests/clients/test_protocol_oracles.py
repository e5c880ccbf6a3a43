"""Each protocol against the program whose numbers it is to give."""

import copy
import importlib.util
import json
import math
import os
import pickle
import random
import subprocess
import sys
from pathlib import Path
from unittest.mock import MagicMock

import numpy as np
import pandas as pd
import pytest
from support import scenes
from support.crowded import corners, crowded_scene, on, posed, turned
from support.oracles import quietly

import detval

pytestmark = [pytest.mark.clients, pytest.mark.filterwarnings("ignore")]
SEEDS = range(20)


def close(expected, tolerance=1e-9):
    return pytest.approx(np.array(expected, float), abs=tolerance, rel=0, nan_ok=True)


def summary(run):
    run.evaluate(), run.accumulate(), run.summarize()
    return np.where(np.array(run.stats) == -1, np.nan, run.stats)


def ultralytics_cases(seed):
    gt, detections = crowded_scene(seed)
    gt["annotations"][seed]["iscrowd"] = 1
    yield "bbox", gt, detections, 12
    yield (
        "bbox",
        gt,
        [one for one in detections if one["score"] > 0.6 and one["category_id"] != 2],
        300,
    )
    gt, detections = crowded_scene(seed)
    for record, box in turned(gt, detections, seed):
        record["obb"] = box
    yield "rotated", gt, detections, 300
    gt, detections = crowded_scene(seed)
    for record, box in turned(gt, detections, seed):  # one corner lies inside the least rectangle
        record["poly"] = (
            corners(*box[:2], 0.8 * box[2], 0.8 * box[3], box[4])[:2] + corners(*box)[2:]
        )
    yield "rotated", gt, detections, 300
    yield "keypoints", *posed(seed, {"keypoints": 17}), 300


@pytest.mark.parametrize("version", ["8.4.277", "8.4.255", "8.4.190", "8.4.175", "8.3.253"])
def test_ultralytics(version, tmp_path):
    cases, files = (
        [c for seed in SEEDS for c in ultralytics_cases(seed)],
        [tmp_path / n for n in "ab"],
    )
    files[0].write_bytes(pickle.dumps(cases))
    offline = {
        "YOLO_OFFLINE": "true",
        "YOLO_AUTOINSTALL": "false",
        "YOLO_CONFIG_DIR": str(tmp_path),
    }
    path = {"PYTHONPATH": str(Path(sys.prefix, f"ultralytics-{version}"))}
    script = Path(__file__).with_name("ultralytics_oracle.py")
    subprocess.run([sys.executable, script, *files], env=os.environ | offline | path, check=True)
    ran, answers = pickle.loads(files[1].read_bytes())
    assert ran == version
    for (iou_type, gt, detections, most), expected in zip(cases, answers, strict=True):
        options = {"iou_type": iou_type, "protocol": f"ultralytics-{version}", "max_dets": most}
        result = quietly(gt, detections, **options)
        classes, values = result.per_class(), result.to_dict()
        for key, column in expected.items():
            assert classes[key][classes["objects"] > 0] == close(column, 1e-6), (iou_type, key)
            assert values[key.replace("AP", "mAP") if key == "AP" else key] == close(
                column.mean(), 1e-6
            )


@pytest.mark.parametrize("seed", SEEDS)
def test_dotas_devkit_on_its_own_files(seed, tmp_path):
    from dotadevkit.evaluate.task1 import voc_eval

    rng, (gt, detections) = random.Random(seed), crowded_scene(seed, classes=3)
    for record, box in turned(gt, detections, seed):
        points = np.reshape(corners(*box), (4, 2)) + [
            [rng.gauss(0, 0.4) for _ in "xy"] for _ in range(4)
        ]
        if rng.random() < 0.15:
            points[1] += (points[3] - points[1]) * 0.6  # concave
        record["text"] = " ".join(map(repr, points[:: rng.choice([1, -1])].ravel().tolist()))
    (tmp_path / "labels").mkdir()
    for image in gt["images"]:
        lines = [
            f"{a['text']} c{a['category_id']} {int(rng.random() < 0.2)}\n"
            for a in on(gt["annotations"], image)
        ]
        (tmp_path / f"labels/P{image['id']}.txt").write_text("".join(lines))
    for label in (1, 2):
        lines = [
            f"P{d['image_id']} {d['score']} {d['text']}\n"
            for d in detections
            if d["category_id"] == label
        ]
        (tmp_path / f"Task1_c{label}.txt").write_text("".join(lines))
    (tmp_path / "list").write_text("\n".join(f"P{image['id']}" for image in gt["images"]))
    paths = [str(tmp_path / name) for name in ("Task1_{}.txt", "labels/{}.txt", "list")]
    for protocol, version in (("dota", "1.0"), ("dota-1.5", "1.5")):
        expected = [voc_eval(*paths, name, 0.5, True, version)[2] for name in ("c1", "c2")]
        result = quietly(tmp_path / "labels", tmp_path, protocol=protocol)
        assert result.per_class()["AP"] == close(expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_torchvisions_rotated_boxes(seed):
    import torch
    from torchvision.ops import box_convert, box_iou
    from torchvision.tv_tensors import BoundingBoxes

    gt, detections = crowded_scene(seed, classes=1, images=2)
    for record, (*box, angle) in turned(gt, detections, seed):
        record["bbox"] = [*box, -math.degrees(angle)]
    sides = [on(side, gt["images"][1]) for side in (gt["annotations"], detections)]
    objects, boxes = (torch.tensor([record["bbox"] for record in side]) for side in sides)
    result = quietly(gt, sides[1], iou_type="rotated")
    rows = [row for row in result.matches(iou=0.1).rows() if row["fate"] == "hit"]
    table = box_iou(boxes, objects, fmt="cxcywhr")
    assert [row["iou"] for row in rows] == close(
        [table[r["row"], r["object_id"] - 1] for r in rows], 2e-5
    )
    for layout in ("cxcywhr", "xywhr", "xyxyxyxy"):
        own = BoundingBoxes(
            box_convert(boxes, "cxcywhr", layout), format=layout, canvas_size=(9, 9)
        )
        scores, evaluator = (
            [one["score"] for one in sides[1]],
            detval.Evaluator(box_format="xyxy", iou_type="rotated"),
        )
        evaluator.update(
            [{"boxes": own, "scores": scores, "labels": [1] * len(own)}],
            [{"boxes": objects, "labels": [1] * len(objects)}],
        )
        assert evaluator.compute().map == pytest.approx(result.map)


@pytest.fixture
def challenge(monkeypatch):
    """Two files of the Object Detection API, which need TensorFlow only for other things."""
    for name in ("tensorflow", "tensorflow.compat", "tensorflow.compat.v1", "absl"):
        monkeypatch.setitem(sys.modules, name, MagicMock())
    label_maps = MagicMock(create_category_index=lambda classes: {c["id"]: c for c in classes})
    monkeypatch.setitem(sys.modules, "object_detection.utils.label_map_util", label_maps)
    for name, value in (("float", float), ("NAN", np.nan)):
        monkeypatch.setattr(np, name, value, raising=False)
    names = "utils.object_detection_evaluation", "dataset_tools.oid_hierarchical_labels_expansion"
    return [importlib.import_module(f"object_detection.{name}") for name in names]


def tree(label, *children):
    return {"LabelName": f"/m/{label}"} | ({"Subcategory": list(children)} if children else {})


@pytest.mark.parametrize("weight", [1, 0])
@pytest.mark.parametrize("seed", SEEDS)
def test_open_images(seed, weight, challenge):
    rng, (gt, detections) = random.Random(seed), crowded_scene(seed, classes=6)
    hierarchy = tree(0, tree(6, tree(3, tree(1), tree(2))), tree(4, tree(2)), tree(5))
    expansion = challenge[1].OIDHierarchicalLabelsExpansion(hierarchy)

    def relatives(label, is_positive):
        rows = expansion.expand_labels_from_csv(f"0,/m/{label},{is_positive}")
        return sorted(int(row.split(",")[1][3:]) for row in rows)

    for record in gt["annotations"]:
        record["is_group_of"] = int(rng.random() < 0.25)
    for record in detections[::2]:
        label = rng.choice(relatives(record["category_id"], 1))
        box = [*record["bbox"][:2], *np.multiply(record["bbox"][2:], rng.choice([0.5, 1]))]
        detections.append(
            record | {"category_id": label, "bbox": box, "score": record["score"] - 1e-5}
        )
    oracle, labels = (
        challenge[0].OpenImagesChallengeEvaluator(gt["categories"], group_of_weight=weight),
        [],
    )

    def yxyx(records):
        return (
            np.reshape([one["bbox"] for one in records], (-1, 2, 2))
            .cumsum(1)[..., ::-1]
            .reshape(-1, 4)
        )

    for image in gt["images"]:
        own, found = on(gt["annotations"], image), on(detections, image)
        marks = {rng.randint(1, 6): rng.randint(0, 1) for _ in range(2)}
        image["pos_category_ids"], image["neg_category_ids"] = (
            [k for k in marks if marks[k] == n] for n in (1, 0)
        )
        labels += [(image["id"], f"/m/{label}", mark) for label, mark in marks.items()]
        copies = [one | {"category_id": c} for one in own for c in relatives(one["category_id"], 1)]
        checked = [label for pair in marks.items() for label in relatives(*pair)]
        oracle.add_single_ground_truth_image_info(image["id"], {
            "groundtruth_boxes": yxyx(copies),
            "groundtruth_classes": np.int64([one["category_id"] for one in copies]),
            "groundtruth_group_of": np.array([one["is_group_of"] for one in copies], bool),
            "groundtruth_image_classes": np.int64(checked),
        })  # fmt: skip
        oracle.add_single_detected_image_info(image["id"], {
            "detection_boxes": yxyx(found),
            "detection_scores": np.array([d["score"] for d in found]),
            "detection_classes": np.int64([one["category_id"] for one in found]),
        })  # fmt: skip
    expected, options = (
        list(oracle.evaluate().values()),
        {"protocol": "openimages", "group_weight": weight},
    )

    for category, parents in zip(gt["categories"], [[3], [3, 4], [6], [], [], []], strict=True):
        category["parents"] = parents
    result = quietly(json.dumps(gt).encode(), detections, **options)
    assert [result.map, *result.per_class()["AP"]] == close(expected)

    def table(records, **titles):
        frame = pd.DataFrame(yxyx(records) / 512, columns=["YMin", "XMin", "YMax", "XMax"])
        frame["LabelName"] = [f"/m/{one['category_id']}" for one in records]
        return frame.assign(
            **{
                t: [one[k] for one in records]
                for t, k in ({"ImageID": "image_id"} | titles).items()
            }
        )

    sides = table(gt["annotations"], IsGroupOf="is_group_of"), table(detections, Score="score")
    labels = pd.DataFrame(labels, columns=["ImageID", "LabelName", "Confidence"])
    assert quietly(*sides, hierarchy=hierarchy, image_labels=labels, **options).map == close(
        expected[0]
    )


@pytest.mark.parametrize("ratio", [0.02, 0.005, 0.03125])  # the last gives 12.5 pixels
@pytest.mark.parametrize("seed", SEEDS)
def test_boundary_ap(seed, ratio, write):
    import faster_coco_eval as peer

    gt, detections = crowded_scene(seed)
    gt["annotations"][seed]["iscrowd"] = 1
    scenes.add_geometry(gt, detections, "segm", random.Random(seed))
    paths = str(write("gt.json", gt)), str(write("dt.json", detections))
    truth, options = (
        peer.COCO(paths[0]),
        {"boundary_dilation_ratio": ratio, "boundary_cpu_count": 1},
    )
    expected = summary(peer.COCOeval_faster(truth, truth.loadRes(paths[1]), "boundary", **options))
    assert quietly(*paths, iou_type="boundary", dilation_ratio=ratio).stats == close(expected[:12])


@pytest.mark.parametrize("seed", SEEDS)
def test_optimal_lrp(seed):
    from vernier.instance import optimal_lrp

    gt, detections = crowded_scene(seed)
    gt["annotations"][seed]["iscrowd"] = 1
    texts, grid = (
        (json.dumps(one).encode() for one in (gt, detections)),
        sorted(d["score"] for d in detections),
    )
    expected = optimal_lrp(*texts, tau_grid=grid, parity_mode="strict")
    lrp, classes = quietly(gt, detections).lrp(), expected.per_class[:3]
    # Its localisation is divided by one minus the IoU threshold.
    assert [lrp.olrp, lrp.loc, lrp.fn] == close([expected.olrp, expected.loc / 2, expected.fn])
    assert lrp.per_class["fp"] == close([one.olrp_fp for one in classes])
    kept = [
        [
            d["score"]
            for d in detections
            if d["score"] >= c.tau and d["category_id"] == c.category_id
        ]
        for c in classes
    ]
    assert lrp.per_class["threshold"] == close(list(map(min, kept)))


@pytest.fixture
def xtcocotools(monkeypatch, write):
    import pycocotools._mask
    import xtcocotools

    # Its own was built for NumPy 1.
    monkeypatch.setitem(sys.modules, "xtcocotools._mask", pycocotools._mask)
    monkeypatch.setattr(xtcocotools, "_mask", pycocotools._mask, raising=False)
    from xtcocotools.coco import COCO
    from xtcocotools.cocoeval import COCOeval

    def compare(gt, detections, kind, **options):
        paths = str(write("gt.json", gt)), str(write("dt.json", detections))
        result, truth = quietly(*paths, **options), COCO(paths[0])
        sigmas, use_area = np.array(result.settings.sigmas), result.settings.use_area
        expected = summary(COCOeval(truth, truth.loadRes(paths[1]), kind, sigmas, use_area))
        assert result.stats == close(expected), options
        assert quietly(copy.deepcopy(gt), detections, **options).stats == close(expected)

    return compare


@pytest.mark.parametrize("seed", SEEDS)
def test_crowdpose_and_poses_without_areas(seed, xtcocotools):
    gt, detections = posed(seed, {"keypoints": 14})
    for image in gt["images"]:
        image["crowdIndex"] = [0, 0.19, 0.2, 0.79, 0.8][image["id"] % 5]
    gt["annotations"][0]["num_keypoints"] = 0
    xtcocotools(gt, detections, "keypoints_crowd", protocol="crowdpose")
    xtcocotools(gt, detections, "keypoints", protocol="xtcocotools", sigmas=[0.07] * 14)
    xtcocotools(
        gt, detections, "keypoints", iou_type="keypoints", use_area=False, sigmas=[0.07] * 14
    )


@pytest.mark.parametrize("seed", SEEDS[:8])
def test_wholebody(seed, xtcocotools):
    parts = {"foot": 6, "face": 68, "lefthand": 21, "righthand": 21}
    gt, detections = posed(seed, {"keypoints": 17} | {f"{k}_kpts": n for k, n in parts.items()})
    for record in detections:
        record |= {"face_score": 1 - record["score"], "wholebody_score": record["score"] * 7 % 1}
    xtcocotools(gt, detections, "keypoints_wholebody", protocol="wholebody")
    xtcocotools(gt, detections, "keypoints", protocol="wholebody-body")
    for part in parts:
        xtcocotools(gt, detections, f"keypoints_{part}", protocol=f"wholebody-{part}")

"""Real files of each format, against the counts and scores that come with them."""

import json
import os
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from support.oracles import quietly

import detval

ROOT = Path(os.environ.get("DETVAL_TEST_DATA", "absent")).parent / "formats"
pytestmark = [
    pytest.mark.skipif(not ROOT.is_dir(), reason="DETVAL_TEST_DATA is not set"),
]

SIZED = {"images": "sizes.csv"}
MANY, CAT, FOREST = "voc100-many-formats", "yolo-cat-predictions", "deepforest-csv"
SJER = "2018_SJER_3_252000_4107000_image_477"
# The folder, the ground truth, its options and the keys of what is expected.
SAMPLES = [
    ("bccd-voc-csv", "Annotations", {}, "Annotations"),
    ("bccd-voc-csv", "test.csv", {}, "test.csv"),
    ("cvat-polygon", "annotations.xml", {}),
    (FOREST, f"{SJER}_truth.csv", {}, f"{SJER}_truth.csv"),
    (FOREST, "OSBS_029.xml", {}, "OSBS_029.csv"),
    (FOREST, "float_annotations.txt", {}, "float_annotations.txt"),
    (FOREST, "testfile_tfrecords.csv", {"columns": "image x1 y1 x2 y2 class"},
     "testfile_tfrecords.csv"),
    ("dota-labels", "mmrotate", {}, "mmrotate"),
    ("dota-labels", "yolov5_obb", {}, "yolov5_obb"),
    ("hf-metadata-jsonl", "train/metadata.jsonl", {}),
    ("hf-metadata-jsonl", "train", SIZED),
    ("labelme-examples", "boxes", {}, "boxes"),
    ("labelme-examples", "instances", {},
     "instances, merged by label and group_id, without __ignore__"),
    ("labelme-examples", "x-anylabeling", {}, "x-anylabeling, rectangles only"),
    ("openimages-style-csv", "sub-test-annotations-bbox.csv", {}),
    *((MANY, name, {}, name) for name in ("voc", "cvat", "labelme")),
    (MANY, "darknet/obj.data", SIZED | {"split": "train"}, "darknet"),
    (MANY, "darknet/obj_train_data", SIZED, "darknet"),
    (MANY, "openimages/all_bounding_boxes.csv", SIZED, "openimages"),
    ("voc2007-devkit", ".", {"split": "test"}, "Annotations"),
    ("voc2007-devkit", "voc.data", SIZED, "labels"),
    ("voc2007-devkit", "labels", SIZED, "labels"),
    (CAT, "cfg/datasets/coco_cat.yaml", SIZED, "ground_truth"),
    *(
        ("yolo-coco8-seg-pose", f"{task}/labels/{split}", {"images": f"{task}/sizes.csv"},
         f"{task}/{split}")
        for task in ("seg", "pose")
        for split in ("train", "val")
    ),
    ("yolo-roboflow-mixed", "data.yaml", SIZED, "ground_truth"),
]  # fmt: skip


def load(folder, source, options, *keys):
    expected = json.loads((ROOT / folder / "expect.json").read_text())
    for key in keys:
        expected = expected[key]
    options = {key: ROOT / folder / v if key == "images" else v for key, v in options.items()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*shapes that cannot be scored")
        return detval.load_ground_truth(ROOT / folder / source, **options), expected


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: "/".join(sample[:2]))
def test_the_objects(sample):
    gt, expected = load(*sample)
    names = np.array(gt.categories.labels())[gt.categories.ids.find(gt.category_ids)]
    assert Counter(names.tolist()) == expected["per_class"]
    sums = gt.boxes.sum(axis=0).reshape(2, 2).cumsum(axis=0).ravel()
    assert sums == pytest.approx(expected["sum_x1_y1_x2_y2"], abs=1e-3)
    if "coco8" not in sample[0]:  # whose sizes.csv has both splits
        assert len(gt.images.ids) == expected["images"]


RESULTS = [
    ((FOREST, f"{SJER}_truth.csv", {}, f"{SJER}.csv"), f"{SJER}.csv"),
    *(
        ((MANY, "voc", {}, "voc", f"against dets/{name}"), f"dets/{name}")
        for name in ("abs_xyx2y2", "abs_xywh", "rel_xywh")
    ),
    *(((*sample, "against dets/abs_xyx2y2"), "dets/abs_xyx2y2")
      for sample in SAMPLES if sample[0] == MANY),
    (("voc2007-devkit", ".", {"split": "test"}, "coco"), "results"),
    *(((CAT, "cfg/datasets/coco_cat.yaml", SIZED, name), name)
      for name in ("predictions.json", "derived_save_txt")),
    (("yolo-roboflow-mixed", "data.yaml", SIZED, "predictions.json"), "predictions.json"),
]  # fmt: skip


@pytest.mark.parametrize(("sample", "detections"), RESULTS)
def test_the_scores(sample, detections):
    gt, expected = load(*sample)
    result = quietly(gt, ROOT / sample[0] / detections)
    was_normalised = "rel" in detections or (sample[0] == MANY and "images" in sample[2])
    stats = np.nan_to_num(result.stats, nan=-1)
    assert stats == pytest.approx(
        [*expected["stats"].values()], abs=2e-4 if was_normalised else 1e-12
    )


@pytest.mark.parametrize("protocol", ["voc", "voc07"])
def test_the_devkits_scores(protocol):
    gt, expected = load("voc2007-devkit", ".", {"split": "test"}, "devkit rules", protocol)
    result = quietly(gt, ROOT / "voc2007-devkit/results", protocol=protocol)
    assert result.map == pytest.approx(expected["reference"], abs=1e-12)


def test_oriented_boxes_behind_a_windows_path():
    gt, expected = load("yolo-obb-darts", "data.yaml", {})
    assert (len(gt), len(gt.images.ids)) == (expected["objects"], expected["images"])
    sums = gt.boxes.sum(axis=0).reshape(2, 2).cumsum(axis=0) * [3840, 2160]
    assert sums.ravel() == pytest.approx(expected["sum_x1_y1_x2_y2"], abs=1e-3)


def test_predictions_without_scores():
    with pytest.raises(detval.InputError, match="save_conf"):
        detval.load_detections(ROOT / "yolo-predictions-only/save_txt_without_conf")

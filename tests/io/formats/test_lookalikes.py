"""Files that resemble something else, and choices that must not be made by a guess."""

import json

import pandas as pd
import pytest
from PIL import Image
from support.layouts import put

import detval
from detval.cli import main

BOX, OTHER = "0.5 0.5 0.2 0.4", "0.2 0.3 0.1 0.2"
CORNERS = {"x1": [10, 20], "y1": [10, 20], "x2": [60, 80], "y2": [60, 80]}
OBJECTS = pd.DataFrame({"file_name": ["a.jpg", "b.jpg"], "label": ["cat", "dog"], **CORNERS})
FOUND = OBJECTS.assign(score=0.9)


def refusal(pattern):
    return pytest.raises(detval.InputError, match=pattern)


def yolo(root, stems, split="val", size=(200, 100), shape=BOX):
    """Returns its yaml and a perfect model's folder."""
    (root / "images" / split).mkdir(parents=True)
    for stem in stems:
        Image.new("RGB", size).save(root / "images" / split / f"{stem}.jpg")
        put(root / "labels" / split / f"{stem}.txt", f"0 {shape}\n")
        put(root / "run" / split / f"{stem}.txt", f"0 {shape} 0.9\n")
    text = "train: images/train\nval: images/val\nnames: [cat]\n"
    return put(root / "data.yaml", text), root / "run" / split


def voc(root, stems):
    box = "<bndbox><xmin>10</xmin><ymin>10</ymin><xmax>60</xmax><ymax>60</ymax></bndbox>"
    for stem in stems:
        text = f"<annotation><object><name>cat</name>{box}</object></annotation>"
        put(root / f"{stem}.xml", text)
    return root


def test_images_may_be_named_like_a_data_sets_other_files(tmp_path):
    gt, dt = yolo(tmp_path, ["license_plate_1", "LicensePlate2", "test", "readme", "classes"])
    put(tmp_path / "labels/val/README.roboflow.txt", "Exported on 1 May 2024 at 10:00")
    assert len(detval.load_ground_truth(gt)) == len(detval.load_detections(dt)) == 5


def test_sizes_come_from_the_split_that_is_read(tmp_path):
    yolo(tmp_path, "ab", "val", (640, 480))
    yolo(tmp_path, "ab", "test", (660, 500))
    gt = detval.load_ground_truth(tmp_path / "labels/test", images=tmp_path / "images")
    assert gt.images.sizes.tolist() == [[500, 660]] * 2
    with refusal("same name.*pass split"):
        detval.load_ground_truth(OBJECTS, images=tmp_path / "images")


def test_a_stale_entry_does_not_widen_to_all_splits(tmp_path):
    yolo(tmp_path, "ab", "train")
    yolo(tmp_path, "cd")
    with refusal("valid/images"):
        detval.load_ground_truth(put(tmp_path / "data.yaml", "val: valid/images\nnames: [cat]"))


@pytest.mark.parametrize("corners", [3, 5, 8])
def test_outlines_of_one_length_are_no_poses(corners, tmp_path):
    outline = " ".join(f"{0.1 + n / 10} {0.1 + n * n / 100}" for n in range(corners))
    gt, dt = yolo(tmp_path, "abcdefg", shape=outline)
    assert detval.evaluate(gt, dt).map == pytest.approx(1)
    with refusal("a polygon and a pose alike"):
        detval.load_detections(dt)
    put(dt / "a.txt", f"0 {outline} 0.9\n0 0.31\n0 0.1 0.1 0.2 0.2 0.3")
    with pytest.warns(detval.InputWarning, match="2 'empty outline'"):
        assert detval.evaluate(gt, dt, iou_type="segm").map == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "pattern"),
    [(f"0 {BOX} 90", "percentage"), ("traffic light 0.9 10 10 60 60", "name with a space")],
)
def test_a_line_that_only_seems_to_lack_its_score(text, pattern, tmp_path):
    with refusal(pattern):
        detval.load_detections(put(tmp_path / "a.txt", text))


def test_a_runs_empty_folder_does_not_hide_its_json(tmp_path):
    put(tmp_path / "predictions.json", "[]")
    (tmp_path / "labels").mkdir()
    with refusal("by its own path"):
        detval.load_detections(tmp_path)


@pytest.mark.parametrize("lists", ["ImageSets/Main", "ImageSets"])
def test_the_annotations_folder_keeps_to_the_devkits_splits(lists, tmp_path):
    folder = voc(tmp_path / "Annotations", "abc")
    put(tmp_path / lists / "val.txt", "a\nb")
    put(tmp_path / lists / "train.txt", "c")
    assert len(detval.load_ground_truth(folder)) == 2
    assert len(detval.load_ground_truth(folder, split="all")) == 3


def test_a_split_is_a_whole_word_of_the_path(tmp_path):
    assert len(detval.load_ground_truth(voc(tmp_path / "x/y/val2017", "a"), split="valid")) == 1
    with refusal("no splits"):
        detval.load_ground_truth(voc(tmp_path / "x/latest/xml", "a"), split="test")


def test_an_annotations_folder_without_xml_is_not_voc(tmp_path):
    yolo(tmp_path, "ab")
    put(tmp_path / "Annotations/instances.json", "{}")
    assert len(detval.load_ground_truth(tmp_path)) == 2


def test_roboflows_oriented_layout(tmp_path):
    put(tmp_path / "valid/labelTxt/a.txt", "10 10 60 10 60 40 10 40 cat 0")
    put(tmp_path / "valid/labelTxt/classes.txt", "cat")
    for given in (put(tmp_path / "data.yaml", "val: valid/images\nnames: [cat]"), tmp_path):
        assert detval.load_ground_truth(given).boxes.tolist() == [[10, 10, 50, 30]]


def test_two_of_cvats_images_are_not_merged(tmp_path):
    image = '<image name="a.jpg"><box label="cat" xtl="1" ytl="1" xbr="9" ybr="9"/></image>'
    with refusal("second image called 'a.jpg'"):
        detval.load_ground_truth(put(tmp_path / "a.xml", f"<annotations>{image * 2}</annotations>"))


def test_parquet_folders_have_splits_and_partitions(tmp_path):
    both = OBJECTS.assign(split=["train", "val"])
    both.to_parquet(tmp_path / "parts", partition_cols=["split", "label"])
    for name in ("named", "beam"):
        (tmp_path / name).mkdir()
    for split, rows in both.groupby("split"):
        rows.drop(columns="split").to_parquet(tmp_path / f"named/{split}.parquet")
    OBJECTS[1:].to_parquet(tmp_path / "beam/part-00000-of-00001.parquet")
    for name in ("parts", "named", "beam"):
        assert detval.load_ground_truth(tmp_path / name, split="val").category_ids.tolist() == [
            "dog"
        ]


def test_a_title_that_no_table_has_is_refused():
    with refusal("'calibrated', which no input has"):
        detval.evaluate(OBJECTS, FOUND, columns={"score": "calibrated"})


@pytest.mark.parametrize("title", ["name", "category"])
def test_a_column_that_varies_does_not_displace_the_class(title):
    with refusal("disagree on the class"):
        detval.load_ground_truth(OBJECTS.assign(label="cat", **{title: ["tom", "felix"]}))


def test_tables_in_other_containers(tmp_path):
    boxes = FOUND[list(CORNERS)].to_dict("records")
    mapped = FOUND.drop(columns=list(CORNERS)).assign(box=boxes)
    mapped.to_csv(tmp_path / "a.csv")
    FOUND.to_json(tmp_path / "a.jsonl", orient="records", lines=True)
    FOUND.to_json(tmp_path / "a.json", orient="records")
    for given in (mapped, *tmp_path.iterdir()):
        assert detval.evaluate(OBJECTS, given).map == pytest.approx(1)
    bare = FOUND.set_axis(range(7), axis=1)
    assert detval.evaluate(OBJECTS, bare, columns=list(FOUND)).map == pytest.approx(1)


def test_a_conversion_keeps_a_tables_own_class_ids(tmp_path):
    OBJECTS.assign(category_id=[7, 9]).to_csv(source := tmp_path / "gt.csv", index=False)
    assert main(["convert", str(source), "-o", str(tmp_path / "gt.json")]) == 0
    written = json.loads((tmp_path / "gt.json").read_text())["categories"]
    assert written == [{"id": 7, "name": "cat"}, {"id": 9, "name": "dog"}]


def test_a_conversion_spares_what_a_description_leads_to(tmp_path):
    gt, _ = yolo(tmp_path, "a")
    for source in (gt, tmp_path / "images/val"):
        assert main(["convert", str(source), "-o", str(tmp_path / "labels/val/a.txt")]) == 2
    assert (tmp_path / "labels/val/a.txt").read_text() == f"0 {BOX}\n"


def test_a_conversion_may_lie_among_labelmes_files(tmp_path):
    shape = {"label": "cat", "shape_type": "rectangle", "points": [[1, 1], [9, 9]]}
    put(tmp_path / "a.json", json.dumps({"shapes": [shape], "imagePath": "a.jpg"}))
    for _ in range(2):
        assert main(["convert", str(tmp_path), "-o", str(tmp_path / "gt.json")]) == 0
    assert len(detval.load_ground_truth(tmp_path)) == 1

import json
import os
import random
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from support import layouts, scenes
from support.layouts import line, put
from support.oracles import quietly

import detval
from detval._kernels.read_rows import read_rows


def refusal(pattern):
    return pytest.raises(detval.InputError, match=pattern)


NUMBERS = st.one_of(
    st.floats(allow_nan=False, allow_infinity=False).flatmap(
        lambda value: st.sampled_from([repr(value), f"{value:g}", f"{value:.6f}", f"{value:+.25E}"])
    ),
    st.from_regex(
        r"[-+]?(\d{1,25}\.?\d{0,25}|\.\d{1,25})(e[-+]?\d{1,5})?",
        fullmatch=True,
        alphabet="0123456789.e+-",
    ),
)


@settings(derandomize=True, deadline=None)
@given(st.lists(st.lists(NUMBERS, max_size=6), max_size=6), st.sampled_from(["\n", "\r\n", "\r"]))
def test_numbers_are_read_as_python_reads_them(rows, end):
    values, counts, lines, _ = read_rows([end.join(map(" \t".join, rows)).encode()], False, len)
    assert values.tolist() == [float(word) for row in rows for word in row]
    assert [*zip(lines, counts, strict=True)] == [(n, len(r)) for n, r in enumerate(rows, 1) if r]


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.binary(max_size=40) | st.text("01.e-+ \n", max_size=40).map(str.encode)),
    st.booleans(),
)
def test_any_bytes_split_into_fields(contents, starts_with_word):
    _, counts, _, rows = read_rows(contents, starts_with_word, len)
    blanked = [bytes(max(symbol, 32) for symbol in content) for content in contents]
    assert counts.sum() == sum(len(one.split()) for one in blanked) and rows.sum() == len(counts)


@pytest.mark.parametrize(
    "keys",
    [
        "path: C:\\Users\\me\\set\nval: images/val",
        "path: /gone/set\nval: [images/val]",
        "path: set\nvalidation: images/val",
        "path: ../datasets/set\nval: ./images/val/",
        "val: ../images/val",
        "val: /content/drive/set/images/val",
        "val: val.txt",
    ],
)
def test_a_stale_path_is_worked_out(keys, data, expected, tmp_path):
    root = layouts.yolo(data[0], tmp_path / "set").parent
    put(root / "val.txt", "".join(f"./images/val/{i['file_name']}\r\n" for i in data[0]["images"]))
    text = f"# \xe9\n{keys}\ntest:\nnc: 4\ndownload: !!python/object/apply:os.abort []\n"
    assert (
        detval.evaluate(put(root / "cfg/a.yaml", text.encode("cp1252")), data[1]).stats == expected
    )


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(encoding, data, expected, tmp_path):
    gt = layouts.yolo(data[0], tmp_path)
    for path in [gt, *tmp_path.glob("labels/val/*")]:
        put(path, path.read_text("utf-8").strip().replace("\n", "\r\n").encode(encoding))
    put(tmp_path / "labels/val/classes.txt", "stale")
    put(tmp_path / "labels/val.cache", "not read")
    result = detval.evaluate(gt, data[1])
    assert result.stats == expected and result.per_class()["name"] == layouts.NAMES


@pytest.mark.parametrize(
    ("first", "with_file_names"), [(0, False), (1, False), (1, True), (0, True)]
)
@pytest.mark.parametrize("kept", [(0, 1, 2, 3), (1, 2)])
def test_where_the_labels_start_is_worked_out(first, with_file_names, kept, data, tmp_path):
    detections = [record for record in data[1] if record["category_id"] in kept]
    records = layouts.ultralytics_json(detections, first, with_file_names)
    result = quietly(layouts.yolo(data[0], tmp_path), records)
    assert result.map == pytest.approx(quietly(data[0], detections).map)


def test_cocos_own_ids_are_told_from_indices(data, expected, tmp_path):
    indices, ids = [0, 11, 60, 79], [1, 13, 67, 90]
    objects = [one | {"category_id": indices[one["category_id"]]} for one in data[0]["annotations"]]
    layouts.yolo(data[0] | {"annotations": objects}, tmp_path)
    records = [one | {"category_id": ids[one["category_id"]]} for one in data[1]]
    gt = put(tmp_path / "data.yaml", "val: images/val\nnc: 80")
    assert detval.evaluate(gt, records).stats == expected


@pytest.mark.parametrize("with_images", [True, False])
@pytest.mark.parametrize("source", ["data.yaml", "labels/val"])
def test_predictions_of_another_split_are_named(source, with_images, data, tmp_path):
    other = json.loads(json.dumps(data).replace('"00', '"70'))
    layouts.yolo(other[0], tmp_path, with_images, "train")
    layouts.yolo(data[0], tmp_path, with_images)
    run = layouts.yolo_files(*other, tmp_path / "run")
    with refusal("of the split 'train'.*pass split='train'"):
        detval.evaluate(tmp_path / source, run)
    assert detval.evaluate(tmp_path, run, split="train").map == pytest.approx(quietly(*data).map)
    with refusal("no split 'test'"):
        detval.evaluate(tmp_path, run, split="test")


def test_splits_that_share_their_stems_are_suspected(data, tmp_path):
    other = layouts.data_set(seed=1)
    layouts.yolo(other[0], tmp_path, split="train")
    result = quietly(layouts.yolo(data[0], tmp_path), layouts.yolo_files(*other, tmp_path / "run"))
    assert any("split='train'" in warning for warning in result.warnings)


BOX, POLYGON = (0, 0.5, 0.5, 0.2, 0.2), (0, 0.1, 0.1, 0.5, 0.1, 0.5, 0.4, 0.3, 0.6, 0.1, 0.4)
POSE = (*BOX, *[0.45, 0.55, 0.9] * 17)


@pytest.mark.parametrize("shape", [BOX, POLYGON, POLYGON[:9], POSE])
@pytest.mark.parametrize("track", [(), (7,)])
def test_predictions_need_scores_and_may_have_track_ids(shape, track, tmp_path):
    with refusal(r"a\.txt, line 2.*save_conf"):
        detval.load_detections(put(tmp_path / "a.txt", "\n" + line(*shape, *track) * 3))
    path = put(tmp_path / "a.txt", line(*shape, 0.75, *track) * 3)
    detections = detval.load_detections(path, format="yolo-polygon" if shape is POLYGON else None)
    assert detections.scores.tolist() == [0.75] * 3


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("0 0.5 0.5 0.2", "4 fields"),
        ("0 0,5 0,5 0,2 0,2", "'0,5' where a finite number"),
        ("0 0.5 nan 0.2 0.2", "'nan'"),
        ("0 0.5 1e999 0.2 0.2", "inf"),
        ("4 0.5 0.5 0.2 0.2", "class that is not among"),
        ("-1 0.5 0.5 0.2 0.2", "negative class"),
        ("0.5 0.5 0.5 0.2 0.2", "whole number"),
        ("0 120 80 30 30", "fractions"),
        ("0 0.5 0.5 0.2 0.2 0.9", "predictions"),
        ("0 0.5 0.5 -0.2 0.2", "negative width"),
    ],
)
def test_a_bad_line_is_named(text, pattern, data, tmp_path):
    gt = layouts.yolo(data[0], tmp_path)
    put(tmp_path / "labels/val/0002.txt", f"{line(*BOX)}\n{text}")
    with refusal(rf"0002\.txt, line 3.*{pattern}"):
        detval.evaluate(gt, data[1])


def test_other_tools_lines(data, expected, tmp_path):
    gt = layouts.yolo(data[0], tmp_path / "set")
    run = layouts.yolo_files(*data, tmp_path / "relative")
    for path in run.iterdir():
        rows = map(str.split, path.read_text().splitlines())
        put(path, "".join(line(row[0], row[5], *row[1:5]) for row in rows))
    assert detval.evaluate(gt, run).stats == expected
    assert detval.evaluate(gt, run, columns="class score cx cy w h").stats == expected
    for shape in (layouts.corners, lambda record: record["bbox"]):
        for image, own in layouts.by_image(*data):
            text = "".join(line(one["category_id"], one["score"], *shape(one)) for one in own)
            put(run / f"{image['id']}.txt", text)
        assert detval.evaluate(gt, run).stats == expected


def test_polygons_score_as_masks_and_as_the_boxes_around_them(data, expected, tmp_path):
    gt = layouts.yolo(data[0], tmp_path)
    layouts.yolo_files(data[0], data[0]["annotations"], tmp_path / "labels/val", as_polygons=True)
    run = detval.load_detections(layouts.yolo_files(*data, tmp_path / "run", as_polygons=True))
    assert detval.evaluate(gt, run, iou_type="segm").stats == expected
    put(tmp_path / "labels/val/0000.txt", line(*BOX) + line(*POLYGON))
    loaded = detval.load_ground_truth(gt)
    scale = np.tile(loaded.images.sizes[0, ::-1], 2)
    assert loaded.boxes[:2] / scale == pytest.approx(
        np.array([[0.4, 0.4, 0.2, 0.2], [0.1, 0.1, 0.4, 0.5]])
    )


@pytest.mark.parametrize("values", [2, 3])
def test_poses_take_ultralytics_area_and_sigmas(values, tmp_path):
    gt, detections = scenes.scene_with("keypoints")
    gt["annotations"] = [a for a in gt["annotations"] if a["num_keypoints"] and not a["iscrowd"]]
    for image in gt["images"]:
        image["file_name"], sides = f"{image['id']}.png", (image["width"], image["height"])
        for records, folder in ((gt["annotations"], "labels/val"), (detections, "run")):
            text = ""
            for one in (record for record in records if record["image_id"] == image["id"]):
                points = np.reshape(one["keypoints"], (-1, 3)) / (*sides, 1)
                if folder != "run":
                    points[points[:, 2] == 0, :2] = -1
                    points = points[:, :values]
                x, y, w, h = np.divide(one.setdefault("bbox", [1, 1, 50, 50]), sides * 2)
                score = [one["score"]] if folder == "run" else []
                text += line(
                    one["category_id"], x + w / 2, y + h / 2, w, h, *points.ravel(), *score
                )
            put(tmp_path / folder / f"{image['id']}.txt", text)
    layouts.pictures(gt, tmp_path / "images/val")
    source = put(tmp_path / "data.yaml", f"val: images/val\nnc: 9\nkpt_shape: [17, {values}]")
    options = {"iou_type": "keypoints"} | ({"sigmas": [1 / 17] * 17} if values == 2 else {})
    right = quietly(gt, detections, use_area=False, **options).map
    assert quietly(source, tmp_path / "run", iou_type="keypoints").map == pytest.approx(right)
    source.unlink()
    if values == 2:
        with refusal("yolo-pose"):
            detval.load_ground_truth(tmp_path)
    loaded = detval.load_ground_truth(tmp_path, format="yolo-pose" if values == 2 else None)
    assert quietly(loaded, tmp_path / "run", iou_type="keypoints").map == pytest.approx(right)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", [1, 3, 5, 6, 8])
def test_sizes_follow_exif_whatever_the_suffix(kind, orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("RGB", (40, 20)).save(tmp_path / "a_jpg.rf.1.jpg", kind, exif=exif)
    put(tmp_path / "a_jpg.rf.1.txt", line(*BOX))
    sizes = detval.load_ground_truth(tmp_path).images.sizes
    assert sizes.tolist() == [[40, 20] if orientation >= 5 else [20, 40]]


def test_missing_and_broken_images_are_named(data, tmp_path):
    gt = layouts.yolo(data[0], tmp_path)
    os.remove(tmp_path / "images/val/0001.jpg")
    with pytest.warns(detval.InputWarning, match=r"0001\.txt but not its image"):
        assert len(detval.load_ground_truth(gt).images.ids) == 23
    put(tmp_path / "images/val/0001.jpg", random.Random(0).randbytes(99))
    with refusal(r"0001\.jpg cannot be read as an image"):
        detval.load_ground_truth(gt)


def test_subfolders_may_repeat_a_stem(tmp_path):
    for folder, x in (("a", 0.2), ("b", 0.8)):
        put(tmp_path / f"labels/val/{folder}/1.txt", line(0, x, 0.5, 0.2, 0.2))
        put(tmp_path / f"run/{folder}_1.txt", line(0, x, 0.5, 0.2, 0.2, 0.9))
    result = detval.evaluate(tmp_path / "labels", tmp_path / "run")
    assert result.image_ids == ["a/1", "b/1"] and result.map == pytest.approx(1)


@pytest.mark.parametrize("text", ["[" * 100_000, "a: [b", "- 1", "val: nowhere\nnc: 1", "nc: 1"])
def test_a_bad_yaml_is_refused(text, tmp_path):
    with refusal(r"data\.yaml"):
        detval.load_ground_truth(put(tmp_path / "data.yaml", text))


@pytest.mark.parametrize("is_terminal", [True, False])
def test_progress_shows_on_a_terminal(is_terminal, data, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("detval.utils.progress.PATIENCE", 0)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    monkeypatch.setenv("TERM", "xterm")
    detval.load_ground_truth(layouts.yolo(data[0], tmp_path))
    assert ("Reading the ground truth" in capsys.readouterr().err) == is_terminal


def test_a_huge_exponent_is_weighed_against_the_leading_zeros():
    text = "0." + "0" * 10_005 + "1e10010"
    assert read_rows([text.encode()], False, len)[0].tolist() == [float(text)]


@pytest.mark.parametrize("names", [["day/a.jpg", "dusk/a.jpg"], ["a.jpg", "a/a.jpg"], ["a.jpg"]])
def test_listed_images_are_named_below_their_shared_folder(names, tmp_path):
    for name in names:
        put(tmp_path / "labels/val" / name.replace("jpg", "txt"), "0 0.5 0.5 0.2 0.2")
    put(tmp_path / "val.txt", "".join(f"./images/val/{name}\n" for name in names))
    truth = detval.load_ground_truth(put(tmp_path / "data.yaml", "val: val.txt\nnames: [cat]"))
    assert sorted(truth.images.file_names()) == names

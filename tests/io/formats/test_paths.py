"""Each folder format, under each way to spell a path that this system has."""

import json
import os
from pathlib import Path

import pytest
from support import layouts
from support.layouts import NAMES, put

import detval
from detval.cli import main

SPELLINGS = {
    "absolute": str,
    "relative": os.path.relpath,
    "with dots": lambda path: os.path.join(os.curdir, os.pardir, "cwd", os.path.relpath(path)),
    "closed by a separator": lambda path: str(path) + os.sep * path.is_dir(),
}
if os.name == "nt":
    SPELLINGS |= {
        "forward slashes": Path.as_posix,
        "small drive letter": lambda path: path.drive.lower() + str(path)[2:],
        "without a drive": lambda path: str(path)[2:],
        "extended length": lambda path: f"\\\\?\\{path}",
    }
FORMATS = {
    "yaml": layouts.yolo,
    "yolo root": lambda gt, root: layouts.yolo(gt, root).parent,
    "yolo labels": lambda gt, root: layouts.yolo(gt, root).parent / "labels/val",
    "yolo images": lambda gt, root: layouts.yolo(gt, root).parent / "images/val",
    "darknet": layouts.darknet,
    "voc": layouts.voc,
    "cvat": layouts.cvat,
    "labelme": layouts.labelme,
}


@pytest.fixture
def root(tmp_path, monkeypatch):
    (tmp_path / "cwd").mkdir()
    monkeypatch.chdir(tmp_path / "cwd")
    return tmp_path / "my [sets]" / "café 鴎"


@pytest.mark.parametrize("name", FORMATS)
def test_any_spelling_gives_the_same(name, data, expected, root):
    gt = FORMATS[name](data[0], root / "gt")
    runs = (
        layouts.yolo_files(*data, root / "yolo"),
        layouts.class_files(data[1], root / "dota", "Task2_"),
    )
    images = layouts.pictures(data[0], root / "pictures")
    for spelling, spell in SPELLINGS.items():
        for run in runs:
            result = detval.evaluate(spell(gt), spell(run), names=NAMES, images=spell(images))
            assert result.stats == expected, spelling


@pytest.mark.parametrize("separator", ["\\", "/"])
@pytest.mark.parametrize(
    "keys", ["path: {root}\nval: images/val", "val: {root}/images/val", "val: {root}/list.txt"]
)
def test_a_description_elsewhere_has_paths_of_either_kind(keys, separator, data, expected, root):
    def spelled(text):
        return text.format(root=root.as_posix()).replace("/", separator)

    layouts.yolo(data[0], root)
    lines = [f"{{root}}/images/val/{image['file_name']}\r\n" for image in data[0]["images"]]
    put(root / "list.txt", spelled("".join(lines)))
    gt = put(Path("a/b/c/d/data.yaml"), spelled(keys) + "\nnc: 4")
    assert detval.evaluate(gt, data[1]).stats == expected


@pytest.mark.parametrize("start", ["Q:\\gone", "/mnt/12:30/what?", "/" + "long" * 80])
def test_a_list_has_paths_that_cannot_be_on_this_system(start, data, expected, root):
    gt = layouts.darknet(data[0], root)
    put(root / "valid.txt", "".join(f"{start}/obj/{i['file_name']}\n" for i in data[0]["images"]))
    assert detval.evaluate(gt, data[1]).stats == expected


def test_a_conversion_has_forward_slashes_and_replaces_the_last(data, root):
    layouts.pictures(data[0], root / "images/val/day")
    layouts.yolo_files(data[0], data[0]["annotations"], root / "labels/val/day")
    gt, output = put(root / "data.yaml", "val: images/val\nnc: 4"), put(root / "out.json", "old")
    assert main(["convert", str(gt), "-o", str(output)]) == 0
    assert json.loads(output.read_bytes())["images"][0]["file_name"] == "day/0000.jpg"

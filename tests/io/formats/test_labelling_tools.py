"""Pascal VOC, CVAT, LabelMe and DOTA."""

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from support import layouts
from support.layouts import line, put
from support.oracles import quietly

import detval
from detval.cli import main


def refusal(pattern):
    return pytest.raises(detval.InputError, match=pattern)


def converted(source, tmp_path):
    assert main(["convert", str(source), "-o", str(tmp_path / "out.json")]) == 0
    return COCO(str(tmp_path / "out.json"))


@pytest.mark.parametrize("protocol", ["voc", "voc07"])
def test_the_devkit_counts_both_end_pixels_and_spares_difficult_objects(protocol, data, tmp_path):
    for record in data[0]["annotations"][::5]:
        record["difficult"] = 1
    root = layouts.voc(data[0], tmp_path / "VOCdevkit/VOC2007")
    (root / "ImageSets/Main/val.txt").rename(root / "ImageSets/Main/test.txt")
    put(root / "ImageSets/Main/person_test.txt", "0001 1")
    results = layouts.class_files(data[1], tmp_path / "results", "comp4_det_test_")
    options = {"protocol": protocol, "iou_thresholds": 0.85}
    scores = [quietly(*data, inclusive_pixels=both, **options).map for both in (True, False)]
    assert scores[0] != scores[1]
    assert detval.evaluate(root.parent, results, split="test", **options).map == scores[0]
    assert (
        detval.evaluate(root, results, split="test", inclusive_pixels=False, **options).map
        == scores[1]
    )
    with refusal(r"no split 'val', only \['test'\]"):
        detval.evaluate(root, results)


def test_results_without_a_prefix_and_of_another_split(data, expected, tmp_path):
    root, results = layouts.voc(data[0], tmp_path), layouts.class_files(data[1], tmp_path / "r", "")
    assert detval.evaluate(root, results).stats == expected
    (root / "ImageSets/Main/val.txt").rename(root / "ImageSets/Main/test.txt")
    put(root / "ImageSets/Main/val.txt", "0001")
    with refusal("of the split 'test'"):
        detval.evaluate(root, results)


@pytest.mark.parametrize(
    ("old", "new", "pattern"),
    [
        ("</annotation>", "", "line .* is not valid XML"),
        ("<annotation>", '<!DOCTYPE a [<!ENTITY b SYSTEM "x">]><annotation>', "entities"),
        ("</size>\n", "</size>\n<object><name>a</name></object>", "line 4 has no xmin"),
        ("<ymin>", "<ymin>x", "line 4 has the ymin 'x"),
        ("<difficult>", "<difficult>2", "line 4: difficult"),
    ],
)
def test_bad_xml_is_named(old, new, pattern, data, tmp_path):
    path = layouts.voc(data[0], tmp_path) / "Annotations/0002.xml"
    put(path, path.read_text("utf-8").replace(old, new))
    with refusal(rf"0002\.xml.*{pattern}"):
        detval.load_ground_truth(tmp_path)


def cvat(tmp_path, shapes):
    image = f'<image name="a.png" width="12" height="10">\n{shapes}</image>'
    return put(tmp_path / "a.xml", f"<annotations>\n{image}</annotations>")


PATCH = np.array([[0, 1, 1], [1, 0, 0]], np.uint8)


def test_cvats_shapes(tmp_path, capsys):
    source = cvat(
        tmp_path,
        '<mask label="a" rle="1, 3, 2" left="4" top="8" width="3" height="2"/>'
        '<polygon label="a" points="1,1;5,1;5,4.25"/><points label="a"/><tag label="b"/><tag/>'
        '<box label="a" xtl="2" ytl="4" xbr="8" ybr="6" rotation="90"/>',
    )
    truth = converted(source, tmp_path)
    mask, polygon, turned = truth.dataset["annotations"]
    assert (truth.annToMask(mask) == np.pad(PATCH, ((8, 0), (4, 5)))).all()
    assert (mask["bbox"], mask["area"]) == ([4, 8, 3, 2], 3)
    assert polygon["segmentation"] == [[1, 1, 5, 1, 5, 4.25]]
    assert turned["bbox"] == pytest.approx([4, 2, 2, 6])
    assert turned["segmentation"][0][:2] == pytest.approx([6, 2])  # the top left goes to the right
    assert (
        "3 shapes that cannot be scored and so are left out: 2 'tag', 1 'points'"
        in capsys.readouterr().err
    )


@pytest.mark.parametrize(
    ("shapes", "pattern"),
    [
        ('<mask label="a" rle="1, 3" left="4" top="8" width="3" height="2"/>', "do not fill"),
        ('<mask label="a" rle="1e12" left="0" top="0" width="1e6" height="1e6"/>', "do not fill"),
        ('<polygon label="a" points="1,1;5"/>', "finite number"),
        ('<box label="a" xtl="1"/>', "no ytl"),
        ("</image><track/><image>", "CVAT for images"),
    ],
)
def test_bad_shapes_of_cvat_are_named(shapes, pattern, tmp_path):
    with refusal(rf"a\.xml, line 3 .*{pattern}"):
        detval.load_ground_truth(cvat(tmp_path, shapes))


def labelme(tmp_path, *shapes):
    document = {"imageData": "x" * 9000, "shapes": shapes, "imageHeight": 100, "imageWidth": 120}
    return put(tmp_path / "set/a.json", json.dumps(document))


def test_labelmes_shapes(tmp_path, capsys):
    picture = io.BytesIO()
    Image.fromarray(PATCH).save(picture, "PNG")
    mask = {"shape_type": "mask", "mask": base64.b64encode(picture.getvalue()).decode()}
    square = {"shape_type": "rectangle", "points": [[-3, 10], [10, 0]]}
    source = labelme(
        tmp_path,
        {"label": "a", "group_id": 0} | square,
        {"label": "b", "group_id": 0, "shape_type": "circle", "points": [[50, 50], [53, 54]]},
        {"label": "a", "group_id": 0, "points": [[20, 20], [30, 20], [30, 30], [20, 30]]},
        {"label": "a", "group_id": 1, "points": [[40.5, 8], [42.5, 9]]} | mask,
        {"label": "a", "group_id": 1} | square,
        {"label": "__ignore__"} | square,
        {"label": "a", "shape_type": "line", "points": [[0, 0], [1, 1]]},
    )
    truth = converted(source.parent, tmp_path)
    parts, circle, mixed = truth.dataset["annotations"]
    assert (parts["bbox"], parts["area"], truth.annToMask(parts).sum()) == (
        [-3, 0, 33, 30],
        200,
        200,
    )
    assert circle["bbox"] == pytest.approx([45, 45, 10, 10])
    assert (truth.annToMask(mixed)[8:10, 40:43] == PATCH).all() and mixed["area"] == 103
    assert "2 shapes" in capsys.readouterr().err


@pytest.mark.parametrize("points", [None, [], [[1]], [[1, "x"]], [[1, 2]] * 3, [[1, None], [2, 3]]])
def test_bad_points_of_labelme_are_named(points, tmp_path):
    with refusal(r"a\.json: shapes\[0\]"):
        detval.load_ground_truth(
            labelme(tmp_path, {"label": "a", "shape_type": "rectangle", "points": points})
        )


def test_dota(tmp_path):
    diamond = (10, 0, 20, 10, 10, 20, 0, 10)
    text = f"imagesource:GoogleEarth\r\ngsd:null\r\n{line(*diamond, 'plane', 0)}"
    put(tmp_path / "val/labelTxt/P1.txt", text + line(*diamond, "ship", 1) + line(*diamond, "ship"))
    gt = detval.load_ground_truth(tmp_path)
    assert gt.boxes.tolist() == [[0, 0, 20, 20]] * 3 and gt.has("difficult").tolist() == [0, 1, 0]
    first = put(tmp_path / "one/Task1_plane.txt", line("P1", 0.9, *diamond)).parent
    with pytest.warns(detval.InputWarning, match="upright boxes around them"):
        assert detval.evaluate(gt, first, protocol="voc").map == 0.5
    second = put(tmp_path / "two/Task2_plane.txt", line("P1", 0.9, 0, 0, 20, 20)).parent
    assert detval.evaluate(gt, second, protocol="voc").map == 0.5
    with refusal(r"Task2_plane\.txt, line 1 has 10 fields"):
        detval.load_detections(put(second / "Task2_plane.txt", line("P1", 0.9, *diamond)))

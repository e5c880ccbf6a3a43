"""What a Result and a Table offer."""

import copy
import json
import math
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support import scenes
from support.oracles import assert_same, assert_same_result, coco_eval, quietly

import detval
from detval.utils.table import Table, plain

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools")

COLUMNS = ["id", "name", "objects", "detections", "AP", "AP50", "AP75", "AR"]


@pytest.fixture
def scene():
    gt, detections = scenes.detector_scene()
    gt["categories"].append({"id": 9})
    return gt, [*detections, scenes.detection(10, 9, [0, 0, 5, 5], 0.5)]


@pytest.fixture
def result(scene):
    return detval.evaluate(*scene)


def test_the_summary_by_name(scene, result):
    names = "mAP AP50 AP75 AP_small AP_medium AP_large AR1 AR10 AR100 AR_small AR_medium AR_large"
    expected = dict(zip(names.split(), coco_eval(*scene).stats, strict=True))
    assert list(result.to_dict(prefix="val/").items()) == [
        (f"val/{k}", v) for k, v in expected.items()
    ]
    assert (result.map, result.ap50, result.ap75) == tuple(expected.values())[:3]
    assert {type(value) for value in result.to_dict().values()} == {float}


def test_the_summary_follows_the_options(scene):
    options = {"iou_thresholds": [0.3, 0.5], "max_dets": [2, 7], "area_ranges": {"tiny": (0, 900)}}
    result, run = detval.evaluate(*scene, **options), coco_eval(*scene, **options)
    precision, recall = run.eval["precision"][:, :, :3], run.eval["recall"][:, :3]
    expected = {
        "mAP": precision[..., 0, 1],
        "AP50": precision[1, ..., 0, 1],
        "AP75": np.array(np.nan),
        "AP_tiny": precision[..., 1, 1],
        "AR2": recall[..., 0, 0],
        "AR7": recall[..., 0, 1],
        "AR_tiny": recall[..., 1, 1],
    }
    np.testing.assert_equal(result.to_dict(), {k: v.ravel().mean() for k, v in expected.items()})
    lines = [line.split() for line in str(result).splitlines()]
    assert ["AP@75", "n/a"] in lines
    assert ["AP", "tiny", f"{result.to_dict()['AP_tiny']:.3f}"] in lines


def test_per_class_keeps_classes_without_objects(scene, result):
    table, run = result.per_class(), coco_eval(*scene)
    assert list(table) == COLUMNS
    assert table["id"] == [1, 2, 3, 9]
    assert table["name"] == ["class 1", "class 2", "class 3", "9"]
    assert table["objects"].tolist() == [11, 11, 10, 0]
    labels = [record["category_id"] for record in scene[1]]
    assert table["detections"].tolist() == [labels.count(id_) for id_ in table["id"]]
    precision = run.eval["precision"][:, :, :3, 0, 2].mean(axis=1)
    expected = (
        precision.mean(0),
        precision[0],
        precision[5],
        run.eval["recall"][:, :3, 0, 2].mean(0),
    )
    for name, values in zip(COLUMNS[4:], expected, strict=True):
        np.testing.assert_allclose(table[name], [*values, np.nan], rtol=1e-14)


def test_changing_what_a_result_gave_does_not_change_it(result):
    before = str(result), str(result.per_class())
    result.stats[:] = 0
    for column in result.per_class().values():
        column[:] = [0] * len(column)
    assert (str(result), str(result.per_class())) == before


def test_a_result_does_not_follow_its_input(scene):
    rows = [[r["image_id"], *r["bbox"], r["score"], r["category_id"]] for r in scene[1]]
    array = np.array(rows, order="F")
    result = detval.evaluate(scene[0], array)
    array[:] = 0
    assert_same_result(result, detval.evaluate(*scene))


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
@pytest.mark.parametrize("clone", [lambda x: pickle.loads(pickle.dumps(x)), copy.deepcopy])
def test_results_tables_and_loaded_inputs_survive_pickling(iou_type, clone):
    gt, detections = scenes.detector_scene(0, iou_type)
    truth, loaded = detval.load_ground_truth(gt), detval.load_detections(detections[:9])
    result = quietly(truth, loaded, iou_type=iou_type)
    twin = clone(result)
    assert_same_result(twin, result)
    assert twin.warnings == result.warnings != []
    assert str(clone(result.per_class())) == str(result.per_class())
    assert_same_result(quietly(clone(truth), clone(loaded), iou_type=iou_type), result)


@pytest.mark.parametrize(
    "ids", [(1, 2, 3), ("a", "b", "c"), (1, 2, "x"), (1, 2**63, 2**64 - 1)], ids=repr
)
@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_data_frames(ids, library):
    table = detval.evaluate(*scenes.detector_scene(category_ids=ids)).per_class()
    frame = library.DataFrame(table)
    assert list(frame.columns) == COLUMNS
    assert [str(id_) for id_ in frame["id"]] == [str(id_) for id_ in ids]
    assert_same(frame["AP"].to_numpy(), table["AP"])


def test_text_and_notebook_forms(result):
    headline = [f"{value:.3f}" for value in result.stats[:3]]
    assert str(result).split()[:6] == [
        "mAP",
        headline[0],
        "AP@50",
        headline[1],
        "AP@75",
        headline[2],
    ]
    assert "8 images, 32 objects" in str(result)
    assert f"mAP {headline[0]}" in repr(result)
    assert f"<td>mAP</td><td>{headline[0]}</td>" in result._repr_html_()


def test_columns_line_up_and_names_stay_text():
    table = Table(name=["鴎", "<b>&", "\x1b[2J\n"], AP=np.array([0.5, np.nan, 1]))
    assert str(table).splitlines() == [
        "name          AP",
        "鴎         0.500",
        "<b>&         n/a",
        r"\x1b[2J\n  1.000",
    ]
    assert "<td>&lt;b&gt;&amp;</td><td>n/a</td>" in table._repr_html_()


@pytest.mark.parametrize("name", ["a\xa0b", "赤\u3000信号", "\U0001f468\u200d\U0001f3a8"])
def test_spaces_and_joiners_are_not_spelled_out(name):
    assert str(Table(name=[name, "\u202e"])).split("\n")[1:] == [name, r"\u202e"]


def test_a_long_table_is_cut_only_where_it_is_echoed():
    table = Table(id=np.arange(250))
    assert len(str(table).splitlines()) == 251
    assert repr(table).endswith("50 more rows")
    assert table._repr_html_().count("<td>") == 200


def test_plain_values_are_strict_json():
    table = Table(id=[1, 2], AP=np.array([np.nan, 0.1]))
    document = plain({"table": table, "others": (np.float32(0.5), np.arange(2), math.inf)})
    assert json.loads(json.dumps(document, allow_nan=False)) == {
        "table": [{"id": 1, "AP": None}, {"id": 2, "AP": 0.1}],
        "others": [0.5, [0, 1], None],
    }


def test_a_long_table_comes_in_pieces_that_make_up_the_whole():
    rng = np.random.default_rng(0)
    numbers = rng.integers(0, 2**64, 10_000, np.uint64).view(np.float64).copy()
    numbers[:6] = np.nan, np.inf, -0.0, 5e-324, 1e22, 1
    table = Table({"5%": numbers, "row": np.arange(10_000), "name": ['"a"\n', None] * 5_000})
    pieces = list(table.json_pieces(""))
    assert len(pieces) > 1 and json.loads(f"[{','.join(pieces)}]") == plain(table)
    table["5%"] = np.append(rng.random(9_998), [np.nan, -1234.5])
    lines = str(table).splitlines()
    assert lines[1].startswith(f"{table['5%'][0]:9.3f}     0  ") and len(lines) == 10_001
    assert lines[-2:] == ['      n/a  9998  "a"\\n', "-1234.500  9999  n/a"]

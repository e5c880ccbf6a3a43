"""Things that only a Python caller can pass."""

import copy
import json
import tempfile

import numpy as np
import pandas as pd
import pytest
from support import scenes

import detval
from detval.options import make_settings

COLUMNS = ["image_id", "x", "y", "width", "height", "score", "category_id"]


@pytest.fixture
def scene():
    gt, detections = scenes.detector_scene()
    return gt, np.array(
        [[r["image_id"], *r["bbox"], r["score"], r["category_id"]] for r in detections]
    )


def test_wrapped_files_and_byte_arrays_are_read(scene):
    gt, detections = scene
    expected, text = detval.evaluate(gt, detections).map, json.dumps(gt)
    assert detval.evaluate(bytearray(text.encode()), detections).map == expected
    with tempfile.NamedTemporaryFile("w+") as file:
        file.write(text)
        file.seek(0)
        assert detval.evaluate(file, detections).map == expected


@pytest.mark.parametrize("text", ["[]", '[\n {"image_id": 1}]', '{"annotations": []}'])
def test_json_text_is_not_reported_as_a_missing_file(text):
    with pytest.raises(detval.InputError, match="is JSON text"):
        detval.load_detections(text)


def test_a_data_frame_goes_by_its_titles_or_else_by_position(scene):
    gt, detections = scene
    frame = pd.DataFrame(detections, columns=COLUMNS)
    shuffled = frame[["image_id", "x", "width", "y", *COLUMNS[4:]]]
    for given in (frame, shuffled, pd.DataFrame(detections), frame.rename(columns={"x": "a"})):
        assert detval.evaluate(gt, given).map == detval.evaluate(gt, detections).map


def test_masked_values_are_not_scored(scene):
    gt, detections = scene
    masked = np.ma.masked_array(detections)
    assert detval.evaluate(gt, masked).map == detval.evaluate(gt, detections).map
    masked[3] = np.ma.masked
    with pytest.raises(detval.InputError, match="masked"):
        detval.evaluate(gt, masked)


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("class_agnostic", [False]),
        ("class_agnostic", np.array([1, 0])),
        ("use_ignore", b"false"),
        ("iou_thresholds", True),
        ("max_dets", np.True_),
        ("max_dets", {1: 100}),
    ],
)
def test_options_of_another_type_are_refused(scene, option, value):
    with pytest.raises(detval.InputError, match=option):
        detval.evaluate(*scene, **{option: value})


def test_an_id_past_the_limit_of_digits_is_refused(scene):
    scene[0]["images"].append({"id": 10**5000})
    with pytest.raises(detval.InputError, match="digits"):
        detval.evaluate(*scene)


def test_settings_are_values():
    settings = make_settings(class_agnostic=None, label_map={1: 2})
    assert {settings} == {copy.deepcopy(settings)} != {make_settings()}

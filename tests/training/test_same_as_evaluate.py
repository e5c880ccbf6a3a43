"""An Evaluator gives the numbers and the warnings that `evaluate` gives for the same data."""

import warnings

import numpy as np
import pandas as pd
import pytest

import detval

RANDOM = np.random.default_rng(0)
COUNT = 60
CORNERS = RANDOM.uniform(0, 100, (COUNT, 2))
TABLE = pd.DataFrame(np.hstack([CORNERS, CORNERS + 50]), columns=["x1", "y1", "x2", "y2"])
TABLE["label"] = ["cat", "dog"] * (COUNT // 2)
NAMES = [f"{n:04}.jpg" for n in range(COUNT)]
CAMERAS = [f"cam{n % 2}/{n // 2}.jpg" for n in range(COUNT)]


def heard(function):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return function(), " ".join(str(one.message) for one in caught)


def computed(predictions, targets, file=None, **options):
    evaluator = detval.Evaluator(file, box_format="xyxy", **options)
    evaluator.update(predictions, targets)
    return heard(evaluator.compute)


@pytest.mark.parametrize(
    ("wanted", "found"),
    [
        ({"image_id": range(COUNT, 0, -1), "file_name": NAMES}, {"file_name": NAMES}),
        ({"file_name": NAMES}, {"image_id": range(COUNT)}),
        ({"file_name": [f"val/{name}" for name in NAMES]}, {"file_name": NAMES}),
        ({"file_name": CAMERAS}, {"file_name": CAMERAS}),
        ({"file_name": CAMERAS}, {"file_name": CAMERAS[::-1]}),
        ({"file_name": NAMES}, {"file_name": NAMES, "label": TABLE["label"].str.title()}),
    ],
)
@pytest.mark.parametrize("step", [1, 7, COUNT])
def test_tables_join_alike_however_they_are_cut(wanted, found, step):
    targets = TABLE.assign(**wanted)
    predictions = TABLE.assign(score=[0.9, 0.5, 0.5] * 20, x1=TABLE["x1"] + np.arange(COUNT) / 2)
    predictions = predictions.assign(**found)
    evaluator = detval.Evaluator(box_format="xyxy")
    for start in range(0, COUNT, step):
        evaluator.update(predictions[start : start + step], targets[::-1][start : start + step])
    expected = heard(lambda: detval.evaluate(targets, predictions))[0]
    assert heard(evaluator.compute)[0].map == expected.map


def test_a_name_that_fits_two_images_is_refused():
    targets = TABLE[:2].assign(file_name=CAMERAS[:2])
    for names in (["0.jpg", "0.jpg"], ["cam0/0.jpg", "cam2/0.jpg"]):
        with pytest.raises(detval.InputError, match="fits several"):
            computed(targets.assign(file_name=names, score=0.9), targets)


def test_tables_take_columns_and_may_be_empty():
    targets = TABLE.assign(file_name=NAMES).rename(columns={"label": "species"})
    evaluator = detval.Evaluator(box_format="xyxy")
    evaluator.update(pd.DataFrame(), targets, columns={"class": "species"})
    evaluator.update(targets.assign(score=0.9), pd.DataFrame(), columns={"class": "species"})
    assert evaluator.compute().map == pytest.approx(1)
    with pytest.raises(detval.InputError, match="no column for the class"):
        evaluator.update(targets.drop(columns="species").assign(score=1), TABLE.assign(image=NAMES))


TURNED = np.column_stack([CORNERS, [[80, 12]] * COUNT, RANDOM.uniform(-1.5, 1.5, COUNT)])


def turned(key, factor=1):
    boxes = TURNED * [1, 1, 1, 1, factor]
    return [{key: [box], "labels": [1], "scores": [0.9]} for box in boxes]


@pytest.mark.parametrize(
    ("predictions", "angles"),
    [
        (turned("boxes"), "radians-clockwise"),
        (turned("obb", -1), "radians-counterclockwise"),
        (turned("obb", 180 / np.pi), "degrees-clockwise"),
    ],
)
def test_wrong_angles_are_named_and_the_advice_works(predictions, angles):
    assert f"pass angles='{angles}'" in computed(predictions, turned("obb"), iou_type="rotated")[1]
    result, said = computed(predictions, turned("obb"), iou_type="rotated", angles=angles)
    assert result.map == pytest.approx(1) and not said


def test_the_other_guards_of_rotated_boxes():
    both = [one | {"boxes": [[0, 0, 9, 9]]} for one in turned("obb")]
    assert "pass iou_type='rotated'" in computed(both, both)[1]
    upright = [one | {"obb": None} for one in both]
    assert not computed(upright, upright)[1]
    assert "scored as upright" in computed(upright, both, iou_type="rotated")[1]
    inverted = [one | {"obb": one["obb"] * np.array([1, 1, -1, 1, 1])} for one in both]
    assert computed(inverted, both, iou_type="rotated")[0].map == 0
    outline = [{"poly": [[0, 0, 9, 0, 9, 9, 0, 9]], "labels": [1], "scores": [1]}]
    with pytest.raises(detval.InputError, match="takes no angles"):
        computed(outline, outline, iou_type="rotated", angles="degrees-clockwise")


HIT = {"boxes": [[0, 0, 40, 40]], "labels": [1], "scores": [0.5]}


@pytest.mark.parametrize("key", ["pos_category_ids", "neg_category_ids"])
def test_either_list_checks_a_class_for_open_images(key):
    targets = [HIT, {"boxes": [], "labels": [], key: [1]}]
    result, said = computed([HIT, HIT | {"scores": [0.9]}], targets, protocol="openimages")
    assert result.map == 0.5 and not said


@pytest.mark.parametrize("protocol", ["lvis", "lvis-fixed", "openimages"])
def test_no_images_give_no_number(protocol):
    assert np.isnan(computed([], [], protocol=protocol)[0].map)


def pose(points, **fields):
    keypoints = np.column_stack([np.arange(points), np.arange(points), np.ones(points)])
    return HIT | {"keypoints": keypoints[None], "area": [900]} | fields


def test_a_part_ranks_by_its_own_score():
    predictions = [pose(6, foot_score=[0.1]), pose(6, foot_score=[0.9], scores=[0.2])]
    result, _ = computed(predictions, [pose(6), {}], protocol="wholebody-foot")
    assert result.map == pytest.approx(0.5)


def test_crowdpose_ignores_a_pose_by_its_count():
    targets = [pose(14, num_keypoints=[14]), pose(14, num_keypoints=[0])]
    assert computed([pose(14), {}], targets, protocol="crowdpose")[0].map == pytest.approx(1)

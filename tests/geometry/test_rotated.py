import json
import math

import numpy as np
import pytest
import shapely
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import layouts
from support.batching import computed, fed, per_image
from support.crowded import corners, crowded_scene, turned
from support.oracles import assert_same_result, quietly

import detval


def overlap(one, other, iscrowd=0, **options):
    common = {"image_id": [1], "category_id": [1]}
    gt = detval.GroundTruth.from_columns(**common, poly=[other], iscrowd=[iscrowd], area=[1])
    detections = detval.Detections.from_columns(**common, poly=[one], score=[1])
    result = quietly(gt, detections, iou_type="rotated", iou_thresholds=0, **options)
    return result.matches(iou=0)["iou"][0]


QUADS = st.lists(
    st.integers(0, 6) | st.floats(0, 6).map(lambda n: round(n, 3)), min_size=8, max_size=8
)


@settings(derandomize=True, deadline=None, max_examples=400)
@given(QUADS, QUADS, st.booleans())
def test_the_iou_of_any_simple_quadrilaterals_is_shapelys(one, other, iscrowd):
    a, b = (shapely.Polygon(np.reshape(quad, (4, 2))) for quad in (one, other))
    assume(a.is_valid and b.is_valid and min(a.area, b.area) > 1e-3)
    expected = a.intersection(b).area / (a.area if iscrowd else a.union(b).area)
    assert overlap(one, other, iscrowd) == pytest.approx(expected, abs=1e-10)


WILD = st.lists(
    st.floats(allow_nan=False, allow_infinity=False) | st.integers(0, 2), min_size=8, max_size=8
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(WILD, WILD, st.sampled_from(["coco", "ultralytics", "ultralytics-8.4.190"]))
def test_any_corners_have_an_overlap(one, other, protocol):
    assert 0 <= overlap(one, other, protocol=protocol) <= 1


def test_a_crossed_outline_is_the_one_that_was_meant():
    assert overlap([0, 0, 4, 0, 0, 2, 4, 2], [0, 0, 4, 0, 4, 4, 0, 4]) == 0.5


def test_probiou_cannot_tell_how_a_square_is_turned():
    square, diamond = corners(50, 50, 20, 20, 0), corners(50, 50, 20, 20, math.pi / 4)
    assert overlap(square, diamond) == pytest.approx(math.sqrt(0.5))
    assert overlap(square, diamond, protocol="ultralytics") == pytest.approx(math.sqrt(0.5))
    blurred = overlap(square, diamond, protocol="ultralytics-8.4.190")
    assert blurred == pytest.approx(0.9995, abs=1e-4)


@settings(derandomize=True, deadline=None, max_examples=100)
@given(QUADS)
def test_ultralytics_takes_the_least_rectangle_around_four_corners(quad):
    least = shapely.MultiPoint(np.reshape(quad, (4, 2))).minimum_rotated_rectangle.area
    assume(least > 1e-3)
    frame = [-10, -10, 20, -10, 20, 20, -10, 20]
    assert overlap(quad, frame, protocol="ultralytics") == pytest.approx(least / 30**2)


def written(field, write, gt_field="obb", seed=0):
    """A scene whose detections have `write(box)` under `field`."""
    gt, detections = crowded_scene(seed, images=20)
    for record, box in turned(gt, detections, seed):
        del record["bbox"]
        record |= (
            {field: write(box)}
            if "of" in record
            else {gt_field: corners(*box) if gt_field == "poly" else box}
        )
    return gt, detections


FORMS = {
    "poly": ("poly", lambda box: corners(*box), None),
    "rbox": ("rbox", list, None),
    "detectron2": ("bbox", lambda box: [*box[:4], -math.degrees(box[4])], None),
    "opencv": ("obb", lambda box: [*box[:4], math.degrees(box[4])], "degrees-clockwise"),
    "sign": ("obb", lambda box: [*box[:4], -box[4]], "radians-counterclockwise"),
    "radians": ("bbox", list, "radians-clockwise"),
    "corner": (
        "bbox",
        lambda b: [*corners(*b)[:2], *b[2:4], -math.degrees(b[4])],
        "degrees-counterclockwise-corner",
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_score(form):
    field, write, angles = FORMS[form]
    expected, (gt, detections) = (
        quietly(*written("obb", list), iou_type="rotated"),
        written(field, write),
    )
    options = {"iou_type": "rotated", "angles": angles}
    result = detval.evaluate(gt, json.dumps(detections).encode(), **options)
    assert result.stats == pytest.approx(expected.stats, nan_ok=True) and expected.map > 0.15
    assert_same_result(detval.evaluate(gt, detections, **options), result)
    if field != "rbox":
        predictions, targets = per_image(gt, detections)
        for file in (gt, None):
            assert computed(fed(predictions, targets, file, **options)).map == result.map


@pytest.mark.parametrize("form", [name for name, form in FORMS.items() if form[2]])
@pytest.mark.parametrize("seed", range(3))
def test_a_wrong_unit_or_sign_is_named(form, seed):
    field, write, angles = FORMS[form]
    with pytest.raises((detval.InputError, detval.InputWarning), match=f"pass angles='{angles}'"):
        strictly(*written(field, write, seed=seed))


def strictly(gt, detections, **options):
    result = quietly(gt, detections, **{"iou_type": "rotated"} | options)
    for warning in result.warnings:
        raise detval.InputWarning(warning)


def test_the_ground_truth_may_be_at_fault():
    gt, detections = written(*FORMS["poly"][:2])
    for record in gt["annotations"]:
        record["obb"][4] *= -1
    with pytest.raises(
        (detval.InputError, detval.InputWarning), match="gt_angles='radians-counterclockwise'"
    ):
        strictly(gt, detections)
    strictly(gt, detections, gt_angles="radians-anticlockwise")


@pytest.mark.parametrize("field", ["poly", "rbox"])
def test_scoring_them_as_upright_boxes_warns(field):
    gt, detections = written(*FORMS[field][:2], gt_field="poly")
    with pytest.warns(detval.InputWarning, match="pass iou_type='rotated'"):
        assert detval.evaluate(gt, detections).map > 0.15
    with pytest.raises(detval.InputError, match="pass iou_type='rotated'"):
        detval.evaluate(*written(*FORMS["detectron2"][:2]))


@pytest.mark.parametrize("form", ["poly", "rbox", "detectron2"])
def test_nan_is_refused_in_a_file_and_a_false_positive_in_training(form):
    field, write, _ = FORMS[form]
    gt, detections = written(field, write)
    detections[3][field][2] = math.nan
    with pytest.raises(detval.InputError, match=r"results\[3\].*finite"):
        detval.evaluate(gt, detections, iou_type="rotated")
    if form != "rbox":
        result = computed(fed(*per_image(gt, detections), iou_type="rotated"))
        assert "NaN" in result.warnings[0] and result.map > 0.15


def test_yolos_oriented_boxes_need_no_sizes_for_the_exact_iou(tmp_path):
    gt, detections = written(*FORMS["poly"][:2], gt_field="poly")
    for folder, records in (("labels", gt["annotations"]), ("run", detections)):
        for image, own in layouts.by_image(gt, records):
            fields = [
                (r["category_id"], *np.divide(r["poly"], [320, 240] * 4), r.get("score", ""))
                for r in own
            ]
            layouts.put(
                tmp_path / folder / f"{image['id']}.txt", "".join(layouts.line(*f) for f in fields)
            )
    result = detval.evaluate(tmp_path / "labels", tmp_path / "run", iou_type="rotated")
    assert result.map == pytest.approx(quietly(gt, detections, iou_type="rotated").map)
    with pytest.raises(detval.InputError, match="pass images"):
        detval.evaluate(
            tmp_path / "labels", tmp_path / "run", iou_type="rotated", protocol="ultralytics"
        )

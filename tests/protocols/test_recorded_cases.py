"""Small cases with the values that their oracles gave."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from support.oracles import quietly

ROOT = Path(os.environ.get("DETVAL_TEST_DATA", "absent")).parent / "protocols"
pytestmark = pytest.mark.skipif(not ROOT.is_dir(), reason="DETVAL_TEST_DATA is not set")


def expected(case):
    return json.loads((ROOT / case / "expect.json").read_text())


def score(case, **options):
    return quietly(ROOT / case / "gt.json", ROOT / case / "dt.json", **options)


def close(values, tolerance=1e-9):
    values = np.array(values, float)
    return pytest.approx(np.where(values == -1, np.nan, values), abs=tolerance, nan_ok=True)


@pytest.mark.parametrize(
    ("case", "iou_type"), [("ultralytics", "bbox"), ("ultralytics-obb", "rotated")]
)
def test_ultralytics(case, iou_type):
    for version, own in expected(case)["versions"].items():
        values = score(case, iou_type=iou_type, protocol=f"ultralytics-{version}").to_dict()
        del values["AP75"]
        keys = ("mAP50-95", "mAP50", "precision", "recall", "score")
        assert list(values.values()) == close([own[key] for key in keys], 1e-6)


def test_rotated_boxes():
    own = expected("rotated")
    assert score("rotated", iou_type="rotated").stats == close(own["stats_shapely"])
    mmrotate = score("rotated", iou_type="rotated", protocol="voc07")
    assert mmrotate.map == close(own["mmrotate"]["mAP"], 1e-6)


def test_dota():
    own = expected("dota")
    assert score("dota", protocol="dota").per_class()["AP"] == close(own["ap_11_point"])
    counted = score("dota", protocol="dota-1.5").per_class()["AP"]
    assert counted == close(own["ap_11_point_difficult_counted"])


def test_open_images():
    own, flat = expected("openimages"), {"LabelName": "root"}
    for key, options in (
        ("challenge", {}),
        ("no_hierarchy", {"hierarchy": flat}),
        ("group_weight_0", {"group_weight": 0}),
    ):
        assert score("openimages", protocol="openimages", **options).per_class()["AP"] == close(
            own[key]["ap"]
        )


def test_boundary():
    for ratio in (0.02, 0.005):
        stats = score("boundary", iou_type="boundary", dilation_ratio=ratio).stats
        assert stats == close(expected("boundary")[f"ratio_{ratio}"])


def test_lvis_fixed():
    for most in (10_000, 40):
        stats = score("lvis-fixed", protocol="lvis-fixed", max_dets_per_class=most).stats
        assert stats == close(list(expected("lvis-fixed")[f"per_class_{most}"].values()))


def test_lrp():
    own, lrp = expected("lrp"), score("lrp").lrp()
    assert [lrp.olrp, lrp.loc, lrp.fp, lrp.fn] == close(
        [own[k] for k in ("oLRP", "loc", "fp", "fn")]
    )


def test_crowdpose():
    own = expected("crowdpose")
    result = score("crowdpose", protocol="crowdpose")
    assert (
        result.stats == close(own["keypoints_crowd"])
        and list(result.settings.sigmas) == own["sigmas"]
    )
    stats = score("crowdpose", iou_type="keypoints", sigmas=own["sigmas"], use_area=False).stats
    assert stats == close(own["keypoints_use_area_false"])


@pytest.mark.parametrize("part", ["wholebody", "body", "foot", "face", "lefthand", "righthand"])
def test_wholebody(part):
    own, key = expected("wholebody"), f"keypoints_{part}".removesuffix("_body")
    result = score("wholebody", protocol=f"wholebody-{part}".removesuffix("-wholebody"))
    assert result.stats == close(own[key]) and list(result.settings.sigmas) == own["sigmas"][key]


def test_whole_bodies_in_one_field_have_the_same_size_classes():
    found = json.loads((ROOT / "wholebody/dt.json").read_text())
    parts = ["keypoints", *(f"{part}_kpts" for part in ("foot", "face", "lefthand", "righthand"))]
    joined = [
        {key: value for key, value in one.items() if key not in parts}
        | {"keypoints": [number for part in parts for number in one[part]]}
        for one in found
    ]
    result = quietly(ROOT / "wholebody/gt.json", joined, protocol="wholebody")
    assert result.stats.tolist() == score("wholebody", protocol="wholebody").stats.tolist()


def test_a_part_is_explained_only_from_a_result_that_kept_it():
    steps = score("wholebody", protocol="wholebody").explain("wholebody-face").steps
    assert steps["mAP"][-1] == score("wholebody", protocol="wholebody-face").map
    with pytest.raises(ValueError, match="evaluate with protocol='wholebody-face'"):
        score("wholebody", iou_type="keypoints").explain("wholebody-face")

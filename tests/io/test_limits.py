"""Past each stated limit an input is refused, with little memory and time. Within it, it works."""

import gzip
import json

import numpy as np
import pytest
from support import scenes
from support.oracles import assert_same_result, quietly, refusal
from support.processes import measures_memory, output_of

import detval
from detval.io import records, sources

CAPPED = """
    import json, resource, numpy as np, detval
    from support.processes import cap_memory

    def masked(mask, height=100, width=100):
        record = {"image_id": 1, "category_id": 1, "score": 1, "segmentation": mask}
        images = [{"id": 1, "height": height, "width": width}]
        gt = {"images": images, "categories": [{"id": 1}], "annotations": [record]}
        return detval.evaluate(json.dumps(gt).encode(), [record], iou_type="segm").map

    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
    cap_memory(400 << 20)
    for expression in sys.argv[1:]:
        try:
            print(eval(expression))
        except detval.InputError as error:
            print(error)
"""
TRIANGLE = "[[0, 0, 50, 0, 0, 50]]"


@measures_memory
def test_each_limit_is_refused_under_a_cap(tmp_path):
    with open(huge := tmp_path / "huge.json", "wb") as file:
        file.truncate(sources.MAX_BYTES + 1)
    expressions = [
        "detval.load_detections(b'[' * 10**7)",
        """detval.load_ground_truth(b'{"info": ' * 10**6 + b'1' + b'}' * 10**6)""",
        """detval.load_detections(b'[{"image_id": ' + b'9' * 10**7 + b'}]')""",
        f"detval.load_detections({str(huge)!r})",
        f"detval.load_detections(np.broadcast_to(1.0, ({records.MAX_ROWS + 1}, 7)))",
        f"masked({TRIANGLE}, 1, 10**6 + 1)",
        f"masked({TRIANGLE}, 2**16, 2**16)",
        f"masked({TRIANGLE}, 10**12, 10**12)",
        "masked({'size': [10**9, 10**9], 'counts': '0'})",
        "masked([[0, 0, 1e9, 0, 0, 1e9]])",
        "detval.evaluate({}, [], iou_thresholds=np.linspace(0, 1, 1025))",
        "detval.evaluate({}, [], max_dets=range(1, 10**10))",
        "detval.evaluate({}, [], area_ranges={str(k): (0, k) for k in range(257)})",
    ]
    for expression, line in zip(expressions, output_of(CAPPED, *expressions), strict=True):
        assert "limit" in line, expression


@measures_memory
def test_a_gzip_bomb_is_refused_under_a_cap(write):
    bomb = write("bomb.json.gz", gzip.compress(b" " * (1 << 20)) * 4000)
    (line,) = output_of(CAPPED, f"detval.load_detections({str(bomb)!r})")
    assert "limit" in line


@measures_memory
def test_the_largest_masks_need_little_memory():
    expressions = [
        "masked([[0, 0, 1e8, 0, -1e8, 1e8]])",
        "masked([[0, 0, 65535, 0, 0, 65535]], 65535, 65535)",
        "masked([[0, 0, 1e6, 0, 0, 4000]], 4000, 10**6)",
        "masked({'size': [65535, 65535], 'counts': [65535**2 - 5, 5]}, 65535, 65535)",
    ]
    assert [float(line) for line in output_of(CAPPED, *expressions)] == pytest.approx([1] * 4)


def test_rows_and_streams_past_their_limits(monkeypatch, write):
    gt, detections = scenes.detector_scene()
    path = write("dt.json", detections)
    monkeypatch.setattr(records, "MAX_ROWS", len(detections) - 1)
    with refusal("rows", "limit"):
        detval.evaluate(gt, detections)
    monkeypatch.setattr(sources, "MAX_BYTES", 1000)
    with path.open("rb") as stream, refusal("dt.json", "limit"):
        detval.evaluate(gt, stream)


@pytest.mark.parametrize("depth", [150, 400])
def test_deep_nesting_within_the_limit(depth):
    gt, detections = scenes.detector_scene()
    text = json.dumps(detections).replace("{", '{"extra": ' + "[" * depth + "]" * depth + ", ", 1)
    assert_same_result(quietly(gt, text.encode()), quietly(gt, detections))


def test_the_most_thresholds_ranges_and_caps():
    gt, detections = scenes.detector_scene(images=2)
    usual = quietly(gt, detections)
    assert quietly(gt, detections, iou_thresholds=np.linspace(0.5, 1, 1024)).ap50 == usual.ap50
    assert quietly(gt, detections, max_dets=range(1, 257)).map == usual.map
    assert (
        quietly(gt, detections, area_ranges={str(k): (0, k) for k in range(256)}).map == usual.map
    )

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import binary_erosion
from support.oracles import quietly

import detval


def blob(rng, height, width):
    """Rectangles and holes, which may reach the image's edges."""
    pixels = np.zeros((height, width), bool)
    for value in rng.random(rng.integers(1, 7)) < 0.75:
        (top, bottom), (left, right) = (
            np.sort(rng.integers(-9, n + 9, 2).clip(0)) for n in (height, width)
        )
        pixels[top:bottom, left:right] = value
    return pixels


def iou(one, other):
    return (one & other).sum() / max((one | other).sum(), 1)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(
    st.integers(0, 2**32),
    st.integers(1, 40),
    st.integers(1, 40),
    st.sampled_from([0, 0.02, 0.05, 0.1, 0.3, 1]),
)
def test_the_overlap_is_that_of_eroded_bitmaps(seed, height, width, ratio):
    rng = np.random.default_rng(seed)
    one = blob(rng, height, width)
    other = one ^ blob(rng, height, width) & blob(rng, height, width)
    depth = max(1, round(ratio * np.sqrt(height**2 + width**2)))
    rims = [mask & ~binary_erosion(mask, np.ones((3, 3)), depth) for mask in (one, other)]
    rles = [detval.mask.encode(mask) for mask in (one, other)]
    common = {"image_id": [1], "category_id": [1]}
    gt = detval.GroundTruth.from_columns(**common, segmentation=rles[:1], area=[1])
    detections = detval.Detections.from_columns(**common, segmentation=rles[1:], score=[1])
    result = quietly(gt, detections, iou_type="boundary", dilation_ratio=ratio, iou_thresholds=0)
    assert result.matches(iou=0)["iou"][0] == pytest.approx(
        min(iou(one, other), iou(*rims)), abs=1e-15
    )

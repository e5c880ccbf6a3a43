import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from matplotlib.path import Path
from support.picture_cases import quietly
from support.scenes import detector_scene

from detval._kernels.mask_outline import trace
from detval.core.mask_columns import from_bitmaps
from detval.plot.figures import skeletons


def rings_of(bitmap):
    points, [count] = trace(from_bitmaps(bitmap[None]), np.zeros(1, np.int32))
    assert count == len(points)
    return [ring[:-1] for ring in np.split(points, np.flatnonzero(np.isnan(points[:, 0])) + 1)[:-1]]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=8), elements=st.booleans()))
def test_the_rings_enclose_the_masks_blocks(blocks):
    centres = np.argwhere(np.ones_like(blocks))[:, ::-1] * 6 + 3
    inside = np.zeros(blocks.size, bool)
    for ring in rings_of(np.kron(blocks, np.ones((6, 6), bool))):
        inside ^= Path(ring).contains_points(centres)
    assert (inside == blocks.ravel()).all()


def test_a_disc_takes_few_corners_and_noise_a_bounded_number():
    [ring] = rings_of(np.hypot(*np.mgrid[-300:300, -300:300]) < 250)
    assert len(ring) < 40
    assert np.abs(np.hypot(*(ring - 300).T) - 250).max() < 2
    noise = np.random.default_rng(0).random((400, 400)) < 0.2
    assert sum(map(len, rings_of(noise))) < 2500


def test_a_class_may_list_its_own_skeleton():
    gt, detections = detector_scene(0, "keypoints")
    for category, links in zip(
        gt["categories"], ([[1, 2], [2, 99]], [[0, 3]], "none"), strict=False
    ):
        category["skeleton"] = links
    usual, own = skeletons(quietly(gt, detections, iou_type="keypoints")._matches)
    assert own == {0: [[0, 1]], 1: [[0, 3]]}
    assert {point for link in usual for point in link} == set(range(17))

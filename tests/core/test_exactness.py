"""The arrays and the summary equal pycocotools' bit for bit."""

import itertools
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as coco_mask
from support import scenes
from support.oracles import assert_equals_coco, assert_same, assert_same_result, coco_eval, quietly

from detval.utils import parallel

pytestmark = [
    pytest.mark.usefixtures("eager_threads"),
    pytest.mark.filterwarnings("ignore::DeprecationWarning:pycocotools"),
]

THREADS = st.sampled_from([1, 2, 5])
EDGES = [0, 64, 256, 32**2, 2048, 96**2, 1e10]


def hard_cases(gt, run):
    """The names of the hard cases that pycocotools met in a scene."""
    cells = {key: ious for key, ious in run.ious.items() if len(ious)}
    scores = {
        key: [d["score"] for d in detections] for key, detections in run._dts.items() if detections
    }
    outcomes = [cell for cell in run.evalImgs if cell]
    used_images = {key[0] for side in (run._gts, run._dts) for key, rows in side.items() if rows}

    def has_repeats(values):
        return len(set(values)) < len(values)

    cases = {
        "tied scores in a cell": any(map(has_repeats, scores.values())),
        "tied scores across images": any(
            a[1] == b[1] and set(scores[a]) & set(scores[b])
            for a, b in itertools.combinations(scores, 2)
        ),
        "tied overlaps": any(has_repeats(r[r >= 0.5]) for ious in cells.values() for r in ious),
        "overlap at a threshold": any(np.isin(i, run.params.iouThrs).any() for i in cells.values()),
        "crowd matched twice": any(has_repeats(m[m > 0]) for c in outcomes for m in c["dtMatches"]),
        "object on a range's edge": any(a["area"] in (32**2, 96**2) for a in gt["annotations"]),
        "detection on a range's edge": any(
            d["area"] in (32**2, 96**2) for d in run.cocoDt.anns.values()
        ),
        "empty image": len(used_images) < len(gt["images"]),
        "class without objects": (run.eval["recall"][0, :, 0, 0] == -1).any(),
        "cap that bites": (run.eval["recall"][..., 0] != run.eval["recall"][..., -1]).any(),
    }
    return {name for name, present in cases.items() if present}, set(cases)


@pytest.mark.parametrize(("iou_type", "examples"), [("bbox", 150), ("segm", 50), ("keypoints", 50)])
def test_hard_scenes(iou_type, examples):
    met, wanted = Counter(), set()

    @settings(max_examples=examples)
    @given(scenes.hard_scenes(iou_type), THREADS)
    def compare(scene, threads):
        run = coco_eval(*scene, iou_type)
        assert_equals_coco(quietly(*scene, iou_type=iou_type, threads=threads), run)
        present, names = hard_cases(scene[0], run)
        met.update(present)
        wanted.update(names)

    compare()
    if iou_type != "bbox":
        wanted = {"tied scores in a cell", "tied scores across images", "crowd matched twice"}
    assert all(met[name] >= 3 for name in wanted), met


@st.composite
def scenes_with_options(draw):
    iou_type = draw(st.sampled_from(["bbox", "bbox", "segm", "keypoints"]))
    gt, detections = draw(scenes.hard_scenes(iou_type))

    def some(values, most=3):
        return st.lists(st.sampled_from(values), min_size=1, max_size=most, unique=True)

    bounds = st.lists(st.sampled_from(EDGES), min_size=2, max_size=2).map(sorted)
    optional = {
        "iou_thresholds": some([0, 0.1, 0.25, 1 / 3, 0.5, 0.75, 1]),
        "max_dets": some([1, 2, 3, 5, 100]).map(sorted),
        "area_ranges": st.dictionaries(st.sampled_from(["a", "all", "b"]), bounds, min_size=1),
        "image_ids": some([image["id"] for image in gt["images"]]),
        "category_ids": some([category["id"] for category in gt["categories"]]),
        "class_agnostic": st.booleans(),
    }
    return (
        gt,
        detections,
        draw(st.fixed_dictionaries({"iou_type": st.just(iou_type)}, optional=optional)),
    )


@settings(max_examples=200)
@given(scenes_with_options(), THREADS)
def test_options(scene, threads):
    gt, detections, options = scene
    result = quietly(gt, detections, threads=threads, **options)
    assert_equals_coco(result, coco_eval(gt, detections, **options))


@pytest.mark.parametrize(
    ("thresholds", "ranges"), [(16, 4), (17, 4), (64, 2), (65, 2), (130, 2), (3, 19)]
)
def test_any_number_of_lanes(thresholds, ranges):
    gt, detections = scenes.detector_scene(1, images=4)
    options = {
        "iou_thresholds": np.random.default_rng(0).permutation(np.linspace(0.1, 1, thresholds)),
        "area_ranges": {f"from {i}": (400 * i, 4000 * i) for i in range(1, ranges)},
        "max_dets": [2, 100],
    }
    result = quietly(gt, detections, threads=3, **options)
    assert_equals_coco(result, coco_eval(gt, detections, **options))
    assert result.map == np.mean(result.precision[..., 0, 1].ravel())


@pytest.mark.parametrize("count", [15, 16, 17, 64, 65, 130])
@pytest.mark.parametrize("layout", ["grid", "one spot", "far outlier", "flat"])
def test_crowded_cells(count, layout):
    rng, gt = random.Random(count), scenes.catalogue([1], [1])
    spread = 1 if layout == "one spot" else 10

    def box():
        x, y, w, h = (8 * rng.randrange(n) for n in (spread, spread, 5, 5))
        return [x - 40, 0, w, 8] if layout == "flat" else [x - 40, y, w + 8, h + 8]

    for _ in range(count):
        scenes.annotate(gt, 1, 1, box(), iscrowd=int(rng.random() < 0.1))
    if layout == "far outlier":
        gt["annotations"][0]["bbox"][0] = 1e12
    detections = [scenes.detection(1, 1, box(), rng.randrange(9)) for _ in range(60)]
    for thresholds in ([0.05, 0.5, 1], [0]):
        options = {"iou_thresholds": thresholds, "max_dets": [50]}
        result = quietly(gt, detections, **options)
        assert_equals_coco(result, coco_eval(gt, detections, **options))
        assert result.map > 0


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_thread_count_changes_nothing(iou_type, monkeypatch, score):
    gt, detections = scenes.detector_scene(2, iou_type, images=25, category_ids=(1, 5, 6, 9))
    run, most_at_once = parallel.run, []

    def recording(function, tasks, threads):
        most_at_once.append(min(len(tasks), threads))
        return run(function, tasks, threads)

    monkeypatch.setattr(parallel, "run", recording)
    expected = coco_eval(gt, detections, iou_type)
    for threads in (1, 2, 3, 8):
        assert_equals_coco(score(gt, detections, iou_type=iou_type, threads=threads), expected)
        assert max(most_at_once) == threads


@pytest.mark.parametrize(
    "draw_score",
    [
        lambda rng: rng.choice([0.0, -0.0]),
        lambda rng: rng.gauss(0, 5),
        lambda rng: 0.5 + rng.randrange(50) * 2**-53,
        lambda rng: float(np.float32(rng.random())),
        lambda rng: round(rng.random(), 2),
        lambda rng: rng.choice([-1, 1]) * 10.0 ** rng.randint(-320, 300),
    ],
    ids=["signed zeros", "logits", "last bits", "float32", "rounded", "any magnitude"],
)
@pytest.mark.parametrize("bands", [1, 3, 7])
def test_scores_sort_stably_in_a_long_class(draw_score, bands, eager_threads):
    rng = random.Random(0)
    gt, detections = scenes.detector_scene(3, images=60, category_ids=(1,), objects=2)
    detections = [record | {"score": draw_score(rng)} for record in detections * 12]
    rng.shuffle(detections)
    options = {"iou_thresholds": [0.5], "area_ranges": {"all": (0, 1e10)}}
    assert_equals_coco(
        quietly(gt, detections, threads=bands, **options), coco_eval(gt, detections, **options)
    )


@pytest.mark.parametrize("points", [1, 5, 133])
def test_other_skeletons(points, score):
    gt, detections = scenes.detector_scene(0, "keypoints", points=points)
    options = {"iou_type": "keypoints", "sigmas": np.linspace(0.03, 0.1, points)}
    assert_equals_coco(score(gt, detections, **options), coco_eval(gt, detections, **options))


@pytest.mark.parametrize("truth_form", ["polygons", "runs", "text"])
@pytest.mark.parametrize("found_form", ["runs", "text"])
def test_mask_forms(truth_form, found_form, score):
    gt, detections = scenes.detector_scene(0, "segm", images=3)
    expected = coco_eval(gt, detections, "segm")
    for truth in gt["annotations"][:-1] if truth_form != "polygons" else []:
        rle = scenes.compressed(truth["segmentation"])
        truth["segmentation"] = rle if truth_form == "text" else scenes.uncompressed(rle)
    for record in detections if found_form == "runs" else []:
        record["segmentation"] = scenes.uncompressed(record["segmentation"])
    assert_equals_coco(score(gt, detections, iou_type="segm"), expected)


def test_empty_masks_and_outlines_in_several_parts(score):
    gt, detections = scenes.detector_scene(0, "segm", images=3)
    gt["annotations"][0]["segmentation"] += gt["annotations"][1]["segmentation"]
    gt["annotations"][2]["segmentation"] = [[-9, -9, -5, -9, -5, -5]]
    detections[3]["segmentation"] = scenes.compressed([[-9, -9, -5, -9, -5, -5]])
    assert coco_mask.area(detections[3]["segmentation"]) == 0
    for options in ({}, {"iou_thresholds": [0, 0.1]}):
        result = score(gt, detections, iou_type="segm", **options)
        assert_equals_coco(result, coco_eval(gt, detections, "segm", **options))


@pytest.mark.parametrize("iou_type", ["segm", "keypoints"])
def test_boxes_come_from_masks_or_keypoints_when_missing(iou_type, score):
    gt, detections = scenes.detector_scene(0, iou_type)
    assert_equals_coco(score(gt, detections), coco_eval(gt, detections))


@pytest.mark.parametrize("iou_type", ["segm", "keypoints"])
def test_a_box_beside_other_geometry_sets_the_size_class(iou_type, score):
    gt, detections = scenes.detector_scene(0, iou_type)
    without = score(gt, detections, iou_type=iou_type)
    for record, boxed in zip(detections, scenes.detector_scene(0)[1], strict=True):
        record["bbox"] = [*boxed["bbox"][:2], 50, 50]
    result = score(gt, detections, iou_type=iou_type)
    assert_equals_coco(result, coco_eval(gt, detections, iou_type))
    assert result.to_dict()["AP_medium"] != without.to_dict()["AP_medium"]


def test_map_is_at_the_largest_cap(score):
    gt, detections = scenes.detector_scene(0, images=1, category_ids=(1,), objects=130, noise=0.02)
    result, run = (
        score(gt, detections, max_dets=300),
        coco_eval(gt, detections, max_dets=[1, 10, 300]),
    )
    assert_equals_coco(result, run)
    assert result.map == np.mean(run.eval["precision"][..., 0, 2].ravel())
    assert result.map > score(gt, detections).map
    assert list(result.to_dict())[6:9] == ["AR1", "AR10", "AR300"]
    assert not result.warnings


@pytest.mark.parametrize(
    "thresholds",
    [np.arange(0.5, 0.96, 0.05), np.linspace(0.5, 0.95, 10, dtype=np.float32) + np.float32(6e-8)],
)
def test_inexact_thresholds_still_give_ap50_and_ap75(thresholds, score):
    gt, detections = scenes.detector_scene()
    assert 0.75 not in thresholds.tolist()
    assert_same(
        score(gt, detections, iou_thresholds=thresholds).stats, coco_eval(gt, detections).stats
    )


@pytest.mark.parametrize("iou_type", ["bbox", "segm", "keypoints"])
def test_nothing_on_either_side(iou_type, score):
    gt, detections = scenes.detector_scene(0, iou_type)
    assert_equals_coco(score(gt, [], iou_type=iou_type), coco_eval(gt, [], iou_type))
    gt["annotations"] = []
    assert_equals_coco(
        score(gt, detections, iou_type=iou_type), coco_eval(gt, detections, iou_type)
    )
    assert np.isnan(score(scenes.catalogue([], []), [], iou_type=iou_type).stats).all()


def test_use_ignore_treats_flagged_objects_like_ones_out_of_range(score):
    gt, detections = scenes.detector_scene()
    for truth in gt["annotations"][::3]:
        truth["ignore"] = 1
    result = score(gt, detections, use_ignore=True)
    for truth in gt["annotations"][::3]:
        truth.update(area=1e11, ignore=0)
    assert_equals_coco(result, coco_eval(gt, detections))
    assert not result.warnings


def test_inclusive_pixels_widen_each_box_by_one(score):
    gt, detections = scenes.detector_scene()
    options = {"area_ranges": {"all": (0, 1e10)}}
    result = score(gt, detections, inclusive_pixels=True, **options)
    for record in gt["annotations"] + detections:
        record["bbox"][2:] = [side + 1 for side in record["bbox"][2:]]
    assert_same_result(result, score(gt, detections, **options))

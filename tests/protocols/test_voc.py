"""The Pascal VOC protocols, against published values and their definition."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import scenes
from support.oracles import quietly

pytestmark = pytest.mark.usefixtures("eager_threads")


def overlap(first, second, margin):
    a, b = (np.array(box) + np.array([0, 0, margin, margin]) for box in (first, second))
    shared = (np.minimum(a[:2] + a[2:], b[:2] + b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    return shared / (a[2:].prod() + b[2:].prod() - shared)


def reference_ap(truths, detections, threshold, protocol, margin):
    """One class's AP."""
    objects = sum(not truth["difficult"] for truth in truths)
    if not objects:
        return np.nan
    taken, outcomes = set(), []
    for record in sorted(detections, key=lambda record: (-record["score"], record["image_id"])):
        near = [truth for truth in truths if truth["image_id"] == record["image_id"]]
        overlaps = [overlap(record["bbox"], truth["bbox"], margin) for truth in near]
        if max(overlaps, default=-1) < threshold:
            outcomes.append(False)
        elif not (best := near[np.argmax(overlaps)])["difficult"]:
            outcomes.append(best["id"] not in taken)
            taken.add(best["id"])
    hits = np.cumsum(outcomes)
    recall, precision = hits / objects, hits / np.arange(1, len(hits) + 1)
    levels = np.linspace(0, 1, 11) if protocol == "voc07" else np.arange(1, objects + 1) / objects
    return np.mean([precision[recall >= level].max(initial=0) for level in levels])


@settings(max_examples=150)
@given(
    scenes.hard_scenes(),
    st.sampled_from(["voc07", "voc"]),
    st.sampled_from(["difficult", "ignore"]),
    st.booleans(),
)
def test_hard_scenes(scene, protocol, flag, inclusive):
    gt, detections = scene
    truths = [truth | {"difficult": truth["iscrowd"]} for truth in gt["annotations"]]
    for truth in gt["annotations"]:
        truth[flag] = truth.pop("iscrowd")
    options = {"protocol": protocol, "inclusive_pixels": inclusive, "threads": 2}
    result = quietly(gt, detections, iou_thresholds=[0.25, 0.5], **options)
    expected = np.array([
        [
            reference_ap(
                *([r for r in side if r["category_id"] == id_] for side in (truths, detections)),
                threshold, protocol, int(inclusive),
            )
            for id_ in result.category_ids
        ]
        for threshold in (0.25, 0.5)
    ])  # fmt: skip
    np.testing.assert_allclose(result.per_class()["AP"], expected.mean(axis=0), atol=1e-12)
    np.testing.assert_allclose(result.per_class()["AP50"], expected[1], atol=1e-12)


def test_a_detection_does_not_fall_back_on_its_second_best_object(score):
    gt = scenes.catalogue([1], [1])
    scenes.annotate(gt, 1, 1, [0, 0, 100, 100])
    scenes.annotate(gt, 1, 1, [10, 0, 100, 100])
    detections = [scenes.detection(1, 1, [x, 0, 100, 100], 1 - x / 10) for x in (0, 1)]
    assert score(gt, detections, protocol="voc").map == 0.5
    assert score(gt, detections, protocol="voc07").map == pytest.approx(6 / 11)
    assert score(gt, detections).ap50 == 1


def test_there_is_no_cap(score):
    gt = scenes.catalogue([1], [1])
    truths = [scenes.annotate(gt, 1, 1, [2 * k, 0, 2, 2]) for k in range(150)]
    result = score(gt, [truth | {"score": 1} for truth in truths], protocol="voc")
    assert (result.map, result.warnings) == (1, [])


@pytest.mark.parametrize(
    ("protocol", "published"),
    [
        ("voc07", [0.3333333333, 0.2683982683, 0.0303030303, 0.0]),
        ("voc", [0.3371980676, 0.2456866804, 0.0222222222, 0.0]),
    ],
)
def test_published_values(data_dir, protocol, published):
    def rows(folder):
        for path in sorted((data_dir / "voc-padilla" / folder).glob("*.txt")):
            for line in filter(str.strip, path.read_text().splitlines()):
                yield int(path.stem), [float(word) for word in line.split()[1:]]

    gt = scenes.catalogue(range(1, 8), [1])
    for image, box in rows("groundtruths"):
        scenes.annotate(gt, image, 1, box)
    detections = [scenes.detection(image, 1, row[1:], row[0]) for image, row in rows("detections")]
    values = [
        quietly(
            gt, detections, protocol=protocol, iou_thresholds=threshold, inclusive_pixels=True
        ).map
        for threshold in (0.1, 0.3, 0.5, 0.75)
    ]
    assert values == pytest.approx(published, abs=1e-9)

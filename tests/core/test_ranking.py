"""Ranking and matching give one outcome, however the rows are shared out among threads."""

import numpy as np
import pytest
from support.oracles import assert_same, quietly

import detval
from detval._kernels.order import group_rows
from detval.core import ranking

pytestmark = pytest.mark.usefixtures("eager_threads")

ROWS, IMAGES = 30_000, 150  # several of the stretches that the kernels take at a time
SCORES = {
    "all equal": lambda rng: np.full(ROWS, 0.5),
    "few values": lambda rng: rng.choice([-0.0, 0.0, 0.25, 1.0], ROWS),
    "mostly one": lambda rng: np.where(rng.random(ROWS) < 0.9, 0.5, rng.random(ROWS)),
    "clusters": lambda rng: (
        rng.choice([-1e9, 0.5], ROWS) * (1 + rng.integers(99, size=ROWS) / 2**50)
    ),
}
CLASS_SHARES = {"one class": [1], "a large class among others": [0.02, 0, 0.9, 0.08, 0]}


@pytest.mark.parametrize("threads", [1, 7, 16])
@pytest.mark.parametrize("shares", CLASS_SHARES.values(), ids=CLASS_SHARES)
@pytest.mark.parametrize("draw_scores", SCORES.values(), ids=SCORES)
def test_bands_of_tied_scores_rank_as_a_stable_sort(draw_scores, shares, threads, monkeypatch):
    monkeypatch.setattr(ranking, "_BAND_ROWS", ROWS // 4)  # one thread takes bands too
    rng = np.random.default_rng(0)
    scores, images = draw_scores(rng), rng.integers(IMAGES, size=ROWS, dtype=np.int32)
    classes = rng.choice(len(shares), ROWS, p=shares).astype(np.int32)
    by_image, _ = group_rows(images, IMAGES, None, threads)
    grouped, starts = group_rows(classes, len(shares), by_image, threads)
    assert_same(grouped, np.lexsort((images, classes)).astype(np.int32))

    ranked = ranking.rank(grouped, starts, scores, images, None, threads)
    assert_same(ranked.rows, np.lexsort((images, -scores, classes)).astype(np.int32))
    in_cells = np.lexsort((-scores, images, classes)).astype(np.int32)
    assert_same(ranked.rows[ranked.by_cell], in_cells)
    cells = (classes * IMAGES + images)[in_cells]
    ranks = np.arange(ROWS) - cells.searchsorted(cells)
    assert_same(ranked.ranks[ranked.by_cell], ranks.astype(np.int32))
    is_tie = (np.diff(cells) == 0) & (np.diff(scores[in_cells]) == 0)
    assert_same(np.sort(ranked.tied_rows), np.union1d(in_cells[:-1][is_tie], in_cells[1:][is_tie]))


@pytest.mark.parametrize("threads", [7, 16])
def test_a_large_class_with_tied_scores_gives_the_same_arrays_on_any_threads(threads):
    rng = np.random.default_rng(0)
    boxes, images = rng.uniform(5, 150, (ROWS // 10, 4)), rng.integers(IMAGES, size=ROWS // 10)
    gt = detval.GroundTruth.from_columns(image_id=images, category_id=images * 0, bbox=boxes)
    aims = rng.integers(len(boxes), size=ROWS)
    detections = detval.Detections.from_columns(
        image_id=images[aims], category_id=aims * 0, score=rng.random(ROWS).round(1),
        bbox=boxes[aims] * rng.uniform(0.8, 1.2, (ROWS, 4)),
    )  # fmt: skip
    alone, shared = (quietly(gt, detections, threads=count) for count in (1, threads))
    assert 0 < alone.map < 1
    for name in ("precision", "recall", "scores"):
        assert_same(getattr(shared, name), getattr(alone, name))

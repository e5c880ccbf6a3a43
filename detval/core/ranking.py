"""Puts objects into (class, image) cells, and each class's detections into order of score."""

from dataclasses import dataclass

import numpy as np

from detval._kernels.buffer import allocate
from detval._kernels.order import group_rows, rank_classes
from detval.core.dataset import Instances
from detval.utils import parallel


@dataclass(frozen=True, eq=False)
class Cells:
    """The cells that hold objects, by class and then by image."""

    rows: np.ndarray  # int32: object rows, cell after cell
    starts: np.ndarray  # int64 [C + 1]: where each cell starts in `rows`
    images: np.ndarray  # int32 [C]
    class_cells: np.ndarray  # int64 [K + 1]: each class's first cell


@dataclass(frozen=True, eq=False)
class Ranking:
    """Detections by class and falling score. An index into this order is a "position"."""

    class_starts: np.ndarray  # int64 [K + 1]
    rows: np.ndarray  # int32: the detection at each position
    ranks: np.ndarray  # int32: its rank within its cell, from 0
    by_cell: np.ndarray  # int32: the positions by class, image and rank
    cell_spans: np.ndarray  # int64 [C, 2]: the part of `by_cell` in each of the objects' cells
    tied_rows: np.ndarray  # int32: detections that share their cell and score with another


def find_cells(objects: Instances, image_count: int, class_count: int) -> Cells:
    rows, class_starts = group_rows(objects.classes, class_count, objects.by_image(image_count)[0])
    images = objects.images.take(rows)
    opens_cell = np.empty(len(rows) + 1, bool)
    np.not_equal(images[1:], images[:-1], out=opens_cell[1:-1])
    opens_cell[class_starts] = True
    starts = np.flatnonzero(opens_cell)
    return Cells(rows, starts, images.take(starts[:-1]), np.searchsorted(starts, class_starts))


def rank(
    rows: np.ndarray,
    class_starts: np.ndarray,
    scores: np.ndarray,
    images: np.ndarray,
    cells: Cells | None,
    threads: int,
) -> Ranking:
    """Sorts `rows`, which are grouped by class and then by image, in place."""
    class_cells = np.zeros_like(class_starts) if cells is None else cells.class_cells
    cell_images = np.empty(0, np.int32) if cells is None else cells.images
    ranks, by_cell = allocate(2 * len(rows), np.int32).reshape(2, -1)
    cell_spans = np.empty((len(cell_images), 2), np.int64)

    def rank_range(bounds: tuple[int, int]) -> np.ndarray:
        part = slice(bounds[0], bounds[1] + 1)
        return rank_classes(
            class_starts[part], scores, images, class_cells[part], cell_images,
            rows, ranks, by_cell, cell_spans,
        )  # fmt: skip

    threads = parallel.threads_for(len(rows), threads)
    tied = parallel.run(rank_range, parallel.split_groups(class_starts, threads), threads)
    return Ranking(
        class_starts, rows, ranks, by_cell, cell_spans, np.concatenate([rows[:0], *tied])
    )

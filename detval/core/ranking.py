"""Puts objects into (class, image) cells, and each class's detections into order of score."""

from functools import partial
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from detval._kernels.buffer import allocate
from detval._kernels.order import Ranker
from detval.core.dataset import Instances
from detval.core.memory import with_own
from detval.utils import parallel
from detval.utils.light_classes import dataclass

_MOST_BANDS = 8  # unless there are more threads
_BAND_ROWS = 400_000  # a much larger class is sorted in bands even on one thread, to save memory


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


def find_cells(objects: Instances, image_count: int, class_count: int, threads: int = 1) -> Cells:
    rows, class_starts = objects.by_class(image_count, class_count, threads)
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
    """`rows` are grouped by class and then by image. They may be overwritten."""
    class_cells = np.zeros_like(class_starts) if cells is None else cells.class_cells
    cell_images = np.empty(0, np.int32) if cells is None else cells.images
    ranks, by_cell = allocate(2 * len(rows), np.int32).reshape(2, -1)
    cell_spans = np.empty((len(cell_images), 2), np.int64)
    threads = parallel.threads_for(len(rows), threads)
    tasks = _share_out(class_starts, threads)
    ranked = allocate(len(rows), np.int32) if any(task.bands > 1 for task in tasks) else rows
    create = partial(
        Ranker, rows, class_starts, scores, images, class_cells, cell_images,
        ranked, ranks, by_cell, cell_spans,
    )  # fmt: skip
    # The largest go first, so that the threads end together.
    order = sorted(tasks, key=lambda task: -task.rows)
    tied = dict(zip(order, parallel.run(with_own(create, _rank_part), order, threads), strict=True))
    tied_rows = np.concatenate([rows[:0], *(tied[task] for task in tasks)])
    return Ranking(class_starts, ranked, ranks, by_cell, cell_spans, tied_rows)


class _Part(NamedTuple):
    """A range of classes, and one of so many bands of their scores."""

    first: int
    stop: int
    band: int
    bands: int
    rows: int


def _rank_part(ranker: Ranker, part: _Part) -> np.ndarray:
    return ranker.rank(part.first, part.stop, part.band, part.bands)


def _share_out(class_starts: np.ndarray, threads: int) -> list[_Part]:
    """A class that would keep the other threads waiting is split. Each band scans all its rows."""
    sizes, share = np.diff(class_starts), int(class_starts[-1]) // threads + 1
    bands = np.maximum(sizes // share + 1, np.minimum(sizes // _BAND_ROWS, _MOST_BANDS))
    split = np.flatnonzero(bands > 1).tolist()
    cuts = chain(
        split, (index + 1 for index in split), *parallel.split_groups(class_starts, threads)
    )
    parts = []
    for first, stop in pairwise(sorted(set(cuts))):
        count, rows = int(bands[first]), int(class_starts[stop] - class_starts[first])
        parts += [_Part(first, stop, band, count, rows // count) for band in range(count)]
    return parts

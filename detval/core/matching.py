"""Which detection claims which object, at each threshold and in each area range."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from detval._kernels.buffer import allocate
from detval._kernels.cell_tables import overlap_tables
from detval._kernels.geometry import Overlap
from detval._kernels.match import CLAIM, MAX_LANES, MAX_RANGES, Matcher, mark_ranges, take_marks
from detval._kernels.order import ClaimSorter
from detval.core.dataset import Dataset, spans
from detval.core.memory import with_own
from detval.core.ranking import Cells, Ranking, find_cells, rank
from detval.settings import Settings
from detval.utils import parallel
from detval.utils.caching import cached_property
from detval.utils.light_classes import dataclass

_PARTS_PER_THREAD = 8  # the effort of a cell is only roughly known


@dataclass(frozen=True, eq=False)
class Lanes:
    """The outcome for as many thresholds and area ranges as fit in one word.

    Bit `r * len(thresholds) + t` of a claim stands for thresholds[t] in ranges[r].
    """

    thresholds: range  # indices into the settings' thresholds
    ranges: range  # and into their area ranges
    claims: np.ndarray  # CLAIM, by position; see csrc/eval/claim.pxd
    claim_starts: np.ndarray  # int64 [K + 1]: each class's first claim
    regular: np.ndarray  # uint8 for each object row: bit r is set if it counts in ranges[r]
    counted: np.ndarray  # uint8 by position: bit r is set if, unmatched, it is a false positive

    def bit(self, threshold: int, area_range: int) -> np.uint64:
        lane = self.ranges.index(area_range) * len(self.thresholds)
        return np.uint64(1 << lane + self.thresholds.index(threshold))


@dataclass(frozen=True, eq=False)
class Matches:
    dataset: Dataset
    settings: Settings
    cells: Cells
    ranking: Ranking
    passes: tuple[Lanes, ...]

    def lanes_for(self, threshold: int, area_range: int) -> Lanes:
        return next(p for p in self.passes if threshold in p.thresholds and area_range in p.ranges)

    def kernel(self) -> Overlap:
        return self.settings.geometry.kernel(self.dataset, self.settings)

    def overlap_tables(self, images: Sequence[Any], classes: Sequence[Any]) -> dict[Any, Any]:
        """By these keys: [detections by score, objects], or [] if there are none of either."""
        cells, ranking = self.cells, self.ranking
        tops, ends = ranking.cell_spans.T
        kept = np.stack([tops, np.minimum(ends, tops + self.settings.max_dets[-1])], axis=1)
        both, detections = np.flatnonzero(ends > tops), ranking.rows[ranking.by_cell]
        objects = spans(cells.starts)[both]
        tables = overlap_tables(self.kernel(), cells.rows, objects, detections, kept[both])
        owners = (
            cells.images[both].tolist(),
            (cells.class_cells.searchsorted(both, "right") - 1).tolist(),
        )
        filled = {
            (images[i], classes[k]): table for i, k, table in zip(*owners, tables, strict=True)
        }
        return {key: [] for key in product(images, classes)} | filled

    @cached_property
    def ranked_scores(self) -> np.ndarray:
        return self.dataset.detections.scores.take(self.ranking.rows)

    @cached_property
    def ranked_images(self) -> np.ndarray:
        return self.dataset.detections.images.take(self.ranking.rows)


def match(dataset: Dataset, settings: Settings, threads: int) -> Matches:
    detections = dataset.detections
    cells = find_cells(dataset.objects, dataset.image_count, dataset.class_count, threads)
    rows, class_starts = detections.by_class(dataset.image_count, dataset.class_count, threads)
    ranking = rank(rows, class_starts, detections.scores, detections.images, cells, threads)
    del rows
    return match_ranked(dataset, settings, cells, ranking, threads)


def match_ranked(
    dataset: Dataset, settings: Settings, cells: Cells, ranking: Ranking, threads: int
) -> Matches:
    """Matches a dataset whose order is known, as it is when only thresholds or ranges change."""
    passes = tuple(
        _match_lanes(dataset, settings, cells, ranking, thresholds, ranges, threads)
        for thresholds, ranges in lane_layout(len(settings.thresholds), len(settings.area_ranges))
    )
    return Matches(dataset, settings, cells, ranking, passes)


def lane_layout(threshold_count: int, range_count: int) -> Iterator[tuple[range, range]]:
    """The thresholds and area ranges of each pass."""
    for first in range(0, threshold_count, MAX_LANES):
        thresholds = range(threshold_count)[first : first + MAX_LANES]
        step = min(MAX_LANES // len(thresholds), MAX_RANGES)
        for first_range in range(0, range_count, step):
            yield thresholds, range(range_count)[first_range : first_range + step]


def _range_marks(
    areas: np.ndarray, never: np.ndarray | None, bounds: np.ndarray, threads: int
) -> np.ndarray:
    marks = np.empty(len(areas), np.uint8)
    threads = parallel.threads_for(len(areas) // 8, threads)  # it is that much lighter than most
    parallel.over_rows(
        lambda rows: mark_ranges(areas[rows], bounds, marks[rows]), len(areas), threads
    )
    if never is not None:
        marks *= ~never
    return marks


def _match_lanes(
    dataset: Dataset,
    settings: Settings,
    cells: Cells,
    ranking: Ranking,
    thresholds: range,
    ranges: range,
    threads: int,
) -> Lanes:
    objects, detections, rules = dataset.objects, dataset.detections, settings.protocol
    bounds = np.array([settings.area_ranges[index][1:] for index in ranges], np.float64)
    if dataset.images.any_has("nominal size"):
        bounds[np.array(ranges) != settings.main_range] = np.nan
    values = np.array(settings.thresholds, np.float32 if rules.float32 else np.float64)[thresholds]
    values = np.nextafter(values, 2) if rules.is_strict else values
    regular = _range_marks(objects.areas, objects.ignored, bounds, threads)
    reusable = (objects.crowd | objects.ignored & rules.best_only).view(np.uint8)
    marks = _range_marks(detections.areas, detections.exempt, bounds, threads)
    counted, sorter = np.empty(len(ranking.rows), np.uint8), ClaimSorter(len(ranking.rows))
    effort = cells.starts.copy()
    effort[1:] += np.cumsum(ranking.cell_spans[:, 1] - ranking.cell_spans[:, 0])
    threads = parallel.threads_for(int(effort[-1]) * settings.geometry.cost, threads)
    parts = parallel.split_groups(effort, threads, _PARTS_PER_THREAD * threads * (threads > 1))
    parts = parts or [(0, 0)]

    def work(kernel: Overlap, part: int) -> np.ndarray:
        share = slice(len(counted) * part // len(parts), len(counted) * (part + 1) // len(parts))
        take_marks(marks, ranking.rows[share], counted[share])
        first, last = parts[part]
        matcher = Matcher(kernel, values.tolist(), len(ranges), rules, parallel.checkpoint)
        claims = matcher.match_cells(
            cells.starts[first : last + 1], ranking.cell_spans[first:last], cells.rows,
            regular, reusable, ranking.by_cell, ranking.rows, settings.max_dets[-1],
        )  # fmt: skip
        sorter.count(claims)
        return claims

    create = partial(settings.geometry.kernel, dataset, settings)
    pieces = parallel.run(with_own(create, work), range(len(parts)), threads)
    claim_starts = sorter.start(ranking.class_starts)
    claims = allocate(claim_starts[-1], CLAIM)
    threads = parallel.threads_for(len(claims) // 2, threads)
    parallel.run(lambda piece: sorter.place(piece, claims), pieces, threads)
    return Lanes(thresholds, ranges, claims, claim_starts, regular, counted)

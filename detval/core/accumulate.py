"""Matches -> precision and recall."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from detval._kernels.accumulate import (
    COLUMN,
    MAX_THRESHOLDS,
    Accumulator,
    average_precisions,
    count_positives,
)
from detval._kernels.buffer import allocate
from detval.core.matching import Matches
from detval.core.memory import touched, with_own
from detval.utils import parallel

_BATCH_BYTES = 32 << 20
# What so many of these cost to accumulate, a light kernel spends on a row.
_DETECTIONS_PER_ROW, _CLAIM_LANES_PER_ROW, _POINTS_PER_ROW = 64, 10, 16


class APRule(NamedTuple):
    points: int = 101  # of the recall grid
    integrates: bool = False  # AP is the area under the envelope, not its mean on the grid
    epsilon: float = 2.0**-52  # added to the denominator of precision
    trapezoid: bool = False  # the envelope is interpolated on the grid, and integrated there
    ramp: bool = False  # past the last detection it falls in a straight line, to 0 at full recall

    @property
    def name(self) -> str:
        if self.trapezoid:
            return "trapezoid" + "-ramp" * self.ramp
        return "all-point" if self.integrates else f"{self.points}-point"

    @property
    def is_mean(self) -> bool:
        """Of the precisions on the grid."""
        return not (self.integrates or self.trapezoid)

    def grid(self) -> np.ndarray:
        return np.linspace(0, 1, self.points)


_TRAPEZOIDS = (APRule(epsilon=0, trapezoid=True, ramp=ramp) for ramp in (False, True))
AP_RULES = {r.name: r for r in (APRule(11), APRule(101), APRule(integrates=True), *_TRAPEZOIDS)}


class Request(NamedTuple):
    area_range: int  # indices into the settings' ranges
    limit: int  # and max_dets
    precision: bool = True
    scores: bool = False
    ap: bool = False  # each class's AP, which takes no memory for the curves


class Curves(NamedTuple):
    """One area range and one limit. There is a column for each class that has objects there."""

    classes: np.ndarray  # int64 [C]
    objects: np.ndarray  # int64 [C]
    recall: np.ndarray  # [T, C]
    own_ap: np.ndarray | None  # [T, C], if it was asked for or is no mean of the precision
    precision: np.ndarray | None  # [T, R, C]
    scores: np.ndarray | None  # [T, R, C]

    @property
    def ap(self) -> np.ndarray:
        """[T, C], if the request was for it."""
        assert self.own_ap is not None
        return self.own_ap

    def ap_terms(self) -> np.ndarray:
        """[T, R or 1, C]: the values whose mean is AP."""
        terms = self.precision if self.own_ap is None else self.own_ap[:, None]
        assert terms is not None
        return terms


def count_objects(matches: Matches, area_range: int, kept_images: np.ndarray | None) -> np.ndarray:
    """int64 [K]: the objects of each class that count in an area range."""
    lanes, cells = matches.lanes_for(0, area_range), matches.cells
    return count_positives(
        lanes.regular, lanes.ranges.index(area_range), cells.rows, cells.starts[cells.class_cells],
        matches.dataset.objects.images, None if kept_images is None else kept_images.view(np.uint8),
    )  # fmt: skip


class _Job(NamedTuple):
    columns: np.ndarray  # COLUMN, but with an index into the settings' ranges
    outputs: tuple[Any, ...]  # recall, AP, precision and scores, as in Curves; or None


def _columns(classes: Any, area_ranges: Any, limits: Any, objects: np.ndarray) -> np.ndarray:
    """One for each entry of `objects`, against which the others are broadcast."""
    columns = np.empty(objects.shape, COLUMN)
    columns["group"], columns["range"], columns["limit"] = classes, area_ranges, limits
    columns["place"], columns["positives"] = np.arange(objects.size).reshape(objects.shape), objects
    return columns.ravel()


def accumulate(
    matches: Matches,
    requests: Sequence[Request],
    threads: int,
    kept_images: np.ndarray | None = None,
) -> list[Curves]:
    """`kept_images` (bool [I]) leaves the others out, as a resample does."""
    objects = {a: count_objects(matches, a, kept_images) for a in {r.area_range for r in requests}}
    results = _allocate(matches, requests, objects)
    limits = matches.settings.max_dets
    jobs = [
        _Job(_columns(own.classes, request.area_range, limits[request.limit], own.objects), own[2:])
        for request, own in zip(requests, results, strict=True)
    ]
    _fill(matches, jobs, threads, np.nan, kept_images)
    return results


def requests_at_once(matches: Matches) -> int:
    """How many to accumulate together: it is quicker, but their curves take memory."""
    settings, classes = matches.settings, matches.dataset.class_count
    curve_bytes = 8 * len(settings.thresholds) * len(settings.recall_grid) * classes
    return max(1, _BATCH_BYTES // max(curve_bytes, 1))


def _fill(
    matches: Matches, jobs: list[_Job], threads: int, undefined: float,
    kept_images: np.ndarray | None = None,
) -> None:  # fmt: skip
    settings, ranking, scores = matches.settings, matches.ranking, matches.dataset.detections.scores
    grid = np.array(settings.recall_grid, np.float64)
    kept = () if kept_images is None else (matches.ranked_images, kept_images.view(np.uint8))
    for lanes in matches.passes:
        thresholds = len(lanes.thresholds)
        efforts = (
            np.diff(ranking.class_starts) // _DETECTIONS_PER_ROW
            + np.diff(lanes.claim_starts) * thresholds // _CLAIM_LANES_PER_ROW
            + thresholds * len(grid) // _POINTS_PER_ROW
        )
        own = [job._replace(columns=_in_ranges(job.columns, lanes.ranges)) for job in jobs]
        create = partial(
            Accumulator, ranking, lanes, scores, grid, settings.protocol.ap, undefined, *kept
        )
        _fill_pass(own, lanes.thresholds, efforts, create, threads)


def _in_ranges(columns: np.ndarray, ranges: range) -> np.ndarray:
    """Those of a pass, with its own numbers for the ranges."""
    inside = (ranges.start <= columns["range"]) & (columns["range"] < ranges.stop)
    if ranges.start or not inside.all():
        columns = columns[inside]
        columns["range"] -= ranges.start
    return columns


def _fill_pass(
    jobs: list[_Job], thresholds: range, class_efforts: np.ndarray,
    create: Callable[[], Accumulator], threads: int,
) -> None:  # fmt: skip
    efforts = [np.append(0, class_efforts[job.columns["group"]].cumsum()) for job in jobs]
    threads = parallel.threads_for(sum(int(own[-1]) for own in efforts), threads)
    pieces = -(-threads * 4 // len(jobs)) if threads > 1 else 1
    parts = [
        (job.columns[first:stop], job.outputs)
        for job, own in zip(jobs, efforts, strict=True)
        for first, stop in parallel.split_groups(own, threads, pieces)
    ]
    # With fewer classes than threads, the thresholds are shared out too.
    step = min(-(-len(thresholds) * max(len(parts), 1) // threads), MAX_THRESHOLDS)

    def work(accumulator: Accumulator, task: Any) -> None:
        (columns, outputs), first = task
        own = thresholds[first : first + step]
        tables = [None if one is None else _as_table(one[own.start : own.stop]) for one in outputs]
        accumulator.accumulate(columns, first, *tables)

    tasks = list(product(parts, range(0, len(thresholds), step)))
    parallel.run(with_own(create, work), tasks, threads)


def _as_table(array: np.ndarray) -> np.ndarray:
    return array.reshape(math.prod(array.shape[:-1]), array.shape[-1])


def _allocate(
    matches: Matches, requests: Sequence[Request], objects: dict[int, np.ndarray]
) -> list[Curves]:
    """The curves are cut from one block, which unlike each of them is worth huge pages."""
    settings, classes = matches.settings, {a: np.flatnonzero(own) for a, own in objects.items()}
    t, r = len(settings.thresholds), len(settings.recall_grid)
    columns = sum(len(classes[one.area_range]) * (one.precision + one.scores) for one in requests)
    block, results = allocate(t * r * columns, np.float64), []
    for request in requests:
        own, on_grid = classes[request.area_range], []
        for is_wanted in (request.precision, request.scores):
            curves, block = block[: (size := t * r * len(own) * is_wanted)], block[size:]
            on_grid.append(curves.reshape(t, r, len(own)) if is_wanted else None)
        has_ap = request.ap or (request.precision and not settings.protocol.ap.is_mean)
        recall, ap = np.empty((t, len(own))), np.empty((t, len(own))) if has_ap else None
        results.append(Curves(own, objects[request.area_range][own], recall, ap, *on_grid))
    return results


def ap_of_rankings(
    ahead: np.ndarray, starts: Any, fps: Any, positives: Any, rule: APRule,
    grid: np.ndarray | None = None,
) -> np.ndarray:  # fmt: skip
    """The AP of rankings that are not an evaluation's own; NaN for one without positives.

    `ahead` has the false positives ahead of each true one, `starts` each ranking's first, and
    `fps` each ranking's false positives.
    """
    ap, grid = np.full(len(positives), np.nan), rule.grid() if grid is None else grid
    ahead, starts, fps, positives = (
        np.asarray(one, np.int64) for one in (ahead, starts, fps, positives)
    )
    average_precisions(ahead, starts, fps, positives, grid, rule._replace(epsilon=0), ap)
    return ap


def full_arrays(matches: Matches, threads: int, undefined: float = np.nan) -> dict[str, np.ndarray]:
    """pycocotools' precision [T, R, K, A, M], recall [T, K, A, M] and scores [T, R, K, A, M]."""
    settings = matches.settings
    t, r = len(settings.thresholds), len(settings.recall_grid)
    k, a, m = matches.dataset.class_count, len(settings.area_ranges), len(settings.max_dets)
    objects = np.stack([count_objects(matches, index, None) for index in range(a)], axis=1)
    columns = _columns(
        np.arange(k)[:, None, None], np.arange(a)[:, None], settings.max_dets,
        np.broadcast_to(objects[..., None], (k, a, m)),
    )  # fmt: skip
    recall = np.empty((t, len(columns)))
    precision, scores = (touched((t, r, len(columns)), np.float64, threads) for _ in range(2))
    _fill(matches, [_Job(columns, (recall, None, precision, scores))], threads, undefined)
    arrays = {"precision": precision, "recall": recall, "scores": scores}
    return {name: array.reshape(*array.shape[:-1], k, a, m) for name, array in arrays.items()}

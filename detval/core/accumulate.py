"""Matches -> precision and recall."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from detval._kernels.accumulate import Accumulator, average_precisions
from detval.core.matching import Lanes, Matches
from detval.utils import parallel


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
    counts = lanes.regular.take(cells.rows) >> lanes.ranges.index(area_range) & 1
    if kept_images is not None:
        counts &= kept_images.take(matches.dataset.objects.images.take(cells.rows))
    starts = cells.starts[cells.class_cells]
    occupied = np.flatnonzero(starts[1:] > starts[:-1])
    objects = np.zeros(len(starts) - 1, np.int64)
    objects[occupied] = np.add.reduceat(counts, starts[occupied], dtype=np.int64)
    return objects


def accumulate(
    matches: Matches,
    requests: Sequence[Request],
    threads: int,
    kept_images: np.ndarray | None = None,
) -> list[Curves]:
    """`kept_images` (bool [I]) leaves the others out, as a resample does."""
    settings, ranking = matches.settings, matches.ranking
    grid = np.array(settings.recall_grid, np.float64)
    threads = parallel.threads_for(len(ranking.rows) + len(matches.cells.rows) * 4, threads)
    objects = {a: count_objects(matches, a, kept_images) for a in {r.area_range for r in requests}}
    scores = matches.ranked_scores if any(request.scores for request in requests) else None
    kept = () if kept_images is None else (matches.ranked_images, kept_images.view(np.uint8))

    def work(task: tuple[Request, Curves, Lanes, slice]) -> None:
        request, curves, lanes, columns = task
        part = (slice(lanes.thresholds.start, lanes.thresholds.stop), ..., columns)
        outputs = (curves.own_ap, curves.precision, curves.scores)
        Accumulator(
            ranking.class_starts, lanes.claim_starts, lanes.claims, ranking.ranks, lanes.counted,
            lanes.ranges.index(request.area_range), len(lanes.thresholds),
            settings.max_dets[request.limit], scores, *kept,
        ).accumulate(
            curves.classes[columns], curves.objects[columns], grid, settings.protocol.ap,
            curves.recall[part], *(None if output is None else output[part] for output in outputs),
        )  # fmt: skip

    results = [_allocate(matches, request, objects[request.area_range]) for request in requests]
    pieces = -(-threads * 2 // len(requests)) if threads > 1 else 1
    tasks = [
        (request, curves, lanes, slice(*columns))
        for request, curves in zip(requests, results, strict=True)
        for columns in parallel.split_groups(
            np.append(ranking.class_starts[curves.classes], len(ranking.rows)), threads, pieces
        )
        for lanes in matches.passes
        if request.area_range in lanes.ranges
    ]
    parallel.run(work, tasks, threads)
    return results


def _allocate(matches: Matches, request: Request, objects: np.ndarray) -> Curves:
    settings, classes = matches.settings, np.flatnonzero(objects)
    flat = (len(settings.thresholds), len(classes))
    on_grid = (flat[0], len(settings.recall_grid), flat[1])
    has_ap = request.ap or (request.precision and not settings.protocol.ap.is_mean)
    return Curves(
        classes,
        objects[classes],
        np.empty(flat),
        np.empty(flat) if has_ap else None,
        np.empty(on_grid) if request.precision else None,
        np.empty(on_grid) if request.scores else None,
    )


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
    shapes = {"precision": (t, r, k, a, m), "recall": (t, k, a, m), "scores": (t, r, k, a, m)}
    arrays = {name: np.full(shape, undefined, np.float64) for name, shape in shapes.items()}
    for area_range in range(a):
        requests = [Request(area_range, limit, scores=True) for limit in range(m)]
        for limit, curves in enumerate(accumulate(matches, requests, threads)):
            for name, array in arrays.items():
                array[..., area_range, limit][..., curves.classes] = getattr(curves, name)
    return arrays

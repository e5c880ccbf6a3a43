"""How much AP owes to the choice of images: draws of them with replacement, as integer weights."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from detval import parallel
from detval.curves import Request, accumulate
from detval.errors import InputError, counted, show
from detval.matching import Matches
from detval.metrics.arguments import number, whole_number
from detval.metrics.counts import ratio
from detval.metrics.display import Displayed
from detval.summary import Summary
from detval.table import Table, plain

HEADLINE = ("mAP", "AP50", "AP75")
_MAX_RESAMPLES = 1_000_000


@dataclass(frozen=True)
class Plan:
    resamples: int
    seed: int
    confidence: float

    @classmethod
    def of(cls, resamples: Any, seed: Any, confidence: Any) -> "Plan":
        if number("confidence", confidence, 0, 1) in (0, 1):
            raise InputError(f"confidence must lie between 0 and 1, like 0.95, not {confidence}")
        resamples = whole_number("resamples", resamples, 0, _MAX_RESAMPLES)
        return cls(resamples, whole_number("seed", seed, 0), float(confidence))

    def weights(self, resample: int, images: int) -> np.ndarray:
        """How often each image is drawn. A stream of its own frees a draw from the threads."""
        drawn = np.random.default_rng([self.seed, resample]).integers(images, size=images)
        return np.bincount(drawn, minlength=images).astype(np.int32)

    @property
    def reaches_the_tails(self) -> bool:
        """With fewer resamples, even the least and the greatest of them span too little."""
        return (self.resamples - 1) / (self.resamples + 1) >= self.confidence

    def __str__(self) -> str:
        return (
            f"{self.confidence * 100:g}% intervals from {counted(self.resamples, 'resample')} of "
            f"the images (seed {self.seed})"
        )


@dataclass(frozen=True, eq=False, repr=False)
class Intervals(Displayed):
    """Percentile intervals, in the columns `low` and `high`."""

    metrics: Table  # a row for each of mAP, AP50 and AP75
    per_class: Table  # a row for the AP of each class that has objects
    plan: Plan

    def __getitem__(self, metric: str) -> dict[str, Any]:
        """The row of "mAP", "AP50" or "AP75"."""
        if metric not in HEADLINE:
            raise KeyError(f"{show(metric)} is not one of {', '.join(HEADLINE)}; see per_class")
        return self.metrics.rows()[HEADLINE.index(metric)]

    def heading(self) -> str:
        return str(self.plan)

    def table(self) -> Table:
        return self.metrics

    def to_dict(self) -> dict[str, Any]:
        return plain({**vars(self.plan), "metrics": self.metrics, "per_class": self.per_class})


def estimates(summary: Summary) -> np.ndarray:
    """The figures that get intervals: the headline, then the AP of each class with objects."""
    values = {metric.key: value for metric, value in summary.values.items()}
    classes = summary.ap.mean(axis=0)[summary.objects > 0]
    return np.append([values[key] for key in HEADLINE], classes)


def weighted_estimates(matches: Matches, classes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Like `estimates`, with each image repeated. NaN for `classes` that were not drawn."""
    settings = matches.settings
    request = Request(settings.main_range, len(settings.caps) - 1, precision=False, ap=True)
    [curves] = accumulate(matches, [request], 1, weights)
    by_threshold = ratio(curves.ap.sum(axis=1), len(curves.classes))
    figures = np.full(len(HEADLINE) + len(classes), np.nan)
    figures[0] = by_threshold.mean()
    for slot, threshold in ((1, 0.5), (2, 0.75)):
        if (index := settings.threshold_index(threshold)) is not None:
            figures[slot] = by_threshold[index]
    figures[len(HEADLINE) + classes.searchsorted(curves.classes)] = curves.ap.mean(axis=0)
    return figures


def bounds(
    statistic: Callable[[np.ndarray], np.ndarray],
    size: int,
    images: int,
    plan: Plan,
    threads: int,
    progress: bool,
) -> np.ndarray:
    """[2, size]: each figure's interval, over the resamples in which it is defined."""
    samples = np.empty((plan.resamples if images else 0, size))
    with _progress_bar(len(samples), progress) as advance:

        def draw(resample: int) -> None:
            samples[resample] = statistic(plan.weights(resample, images))
            advance()

        parallel.run(draw, range(len(samples)), threads)
    return _quantiles(samples, np.array([1 - plan.confidence, 1 + plan.confidence]) / 2)


def _quantiles(samples: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """np.nanquantile of each column, without its copy, its loop in Python and its warnings."""
    if not len(samples):
        return np.full((len(levels), samples.shape[1]), np.nan)
    samples.sort(axis=0)  # NaN goes last
    ranks = levels[:, None] * np.maximum(np.count_nonzero(~np.isnan(samples), axis=0) - 1, 0)
    below, above = (
        np.take_along_axis(samples, whole(ranks).astype(np.intp), axis=0)
        for whole in (np.floor, np.ceil)
    )
    return below + (above - below) * (ranks % 1)


@contextmanager
def _progress_bar(total: int, wanted: bool) -> Iterator[Callable[[], None]]:
    if not (wanted and sys.stderr and sys.stderr.isatty()):
        yield lambda: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=False, redirect_stderr=False
    ) as bar:
        task = bar.add_task("Resampling", total=total)
        yield lambda: bar.advance(task)


def tabulate(
    matches: Matches, summary: Summary, columns: dict[str, np.ndarray]
) -> tuple[Table, Table]:
    """The two tables of `Intervals`, from columns in the order of `estimates`."""
    classes, split = np.flatnonzero(summary.objects), len(HEADLINE)
    categories = matches.scene.categories.take(classes)
    return (
        Table(metric=list(HEADLINE), **{name: values[:split] for name, values in columns.items()}),
        Table(
            id=categories.ids.tolist(),
            name=categories.labels(),
            objects=summary.objects[classes],
            **{name: values[split:] for name, values in columns.items()},
        ),
    )


def intervals(
    matches: Matches, summary: Summary, plan: Plan, threads: int, progress: bool
) -> Intervals:
    classes, values = np.flatnonzero(summary.objects), estimates(summary)
    low, high = bounds(
        lambda weights: weighted_estimates(matches, classes, weights),
        len(values), matches.scene.image_count, plan, threads, progress,
    )  # fmt: skip
    metrics, per_class = tabulate(matches, summary, {"value": values, "low": low, "high": high})
    return Intervals(metrics, per_class, plan)

"""How much AP owes to the choice of images, by the delete-d jackknife.

A bootstrap is unfit for rare classes. It drops over a third of those with one object from each
draw, which moves the mean over classes and understates its spread.
"""

from collections.abc import Callable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from detval.analysis.outcomes import ENOUGH_IMAGES, images_with_objects
from detval.core.accumulate import Request, accumulate
from detval.core.matching import Matches
from detval.core.summary import Summary
from detval.errors import InputError
from detval.metrics.counts import ratio
from detval.metrics.display import Displayed
from detval.utils import parallel
from detval.utils.progress import shown
from detval.utils.table import Table
from detval.utils.text import counted, show
from detval.utils.validation import number, switch, whole_number

HEADLINE = ("mAP", "AP50", "AP75")
_MAX_RESAMPLES = 1_000_000
_IMAGES_FOR_ONE_LEFT_OUT = 5
_LEAST_POOLED_FREEDOM = 10  # in simulations, fewer only widened intervals that already held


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

    def kept_images(self, resample: int, images: int) -> np.ndarray:
        """bool [I]. A stream of its own frees a resample from the threads."""
        order = np.random.default_rng([self.seed, resample]).permutation(images)
        return order >= _left_out(images)

    @property
    def is_thorough(self) -> bool:
        """With fewer resamples (39 for 95%), a verdict would hang on the seed."""
        return (self.resamples - 1) / (self.resamples + 1) >= self.confidence

    def for_each_of(self, count: int) -> float:
        """The confidence at which so many statements hold together (Bonferroni)."""
        return 1 - (1 - self.confidence) / max(count, 1)

    def __str__(self) -> str:
        return (
            f"{self.confidence * 100:g}% intervals from {counted(self.resamples, 'resample')} of "
            f"the images (seed {self.seed})"
        )


def _left_out(images: int) -> int:
    return max(1, images // _IMAGES_FOR_ONE_LEFT_OUT)


@dataclass(frozen=True, eq=False, repr=False)
class Intervals(Displayed):
    """Confidence intervals, in the columns `low` and `high`."""

    metrics: Table  # a row for each of mAP, AP50 and AP75
    per_class: Table  # a row for the AP of each class that has objects
    plan: Plan

    def __getitem__(self, metric: str) -> dict[str, Any]:
        """The row of "mAP", "AP50" or "AP75"."""
        if metric not in HEADLINE:
            raise KeyError(f"{show(metric)} is not one of {', '.join(HEADLINE)}; see per_class")
        return self.metrics.rows()[HEADLINE.index(metric)]

    @property
    def rare_classes(self) -> int:
        """How many classes have too few objects to judge."""
        return int(np.count_nonzero(self.per_class["images"] < ENOUGH_IMAGES))

    @property
    def remark(self) -> str:
        return (
            f"{self.rare_classes:,} of {counted(self.per_class.row_count, 'class')} "
            f"{'has' if self.rare_classes == 1 else 'have'} too few objects to judge (in under "
            f"{ENOUGH_IMAGES} images)"
        )

    def heading(self) -> str:
        return f"{self.plan}\n{self.remark}" if self.rare_classes else str(self.plan)

    def table(self) -> Table:
        return self.metrics

    def document(self) -> dict[str, Any]:
        tables = {"metrics": self.metrics, "per_class": self.per_class}
        return {**vars(self.plan), "rare_classes": self.rare_classes, **tables}


def estimates(summary: Summary) -> np.ndarray:
    """The figures that get intervals: the headline, then the AP of each class with objects."""
    values = {metric.key: value for metric, value in summary.values.items()}
    classes = summary.ap.mean(axis=0)[summary.objects > 0]
    return np.append([values[key] for key in HEADLINE], classes)


def estimates_on(matches: Matches, classes: np.ndarray, kept_images: np.ndarray) -> np.ndarray:
    """Like `estimates`, on some of the images. NaN for `classes` that have no objects there."""
    settings = matches.settings
    request = Request(settings.main_range, settings.main_limit, precision=False, ap=True)
    [curves] = accumulate(matches, [request], 1, kept_images)
    by_threshold = ratio(curves.ap.sum(axis=1), len(curves.classes))
    values = np.full(len(HEADLINE) + len(classes), np.nan)
    values[0] = by_threshold.mean()
    for slot, threshold in ((1, 0.5), (2, 0.75)):
        if (index := settings.threshold_index(threshold)) is not None:
            values[slot] = by_threshold[index]
    values[len(HEADLINE) + classes.searchsorted(curves.classes)] = curves.ap.mean(axis=0)
    return values


def resampled(
    statistic: Callable[[int], np.ndarray], figures: int, plan: Plan, threads: int, progress: bool
) -> np.ndarray:
    """[resamples, figures]"""
    samples = np.empty((plan.resamples, figures))
    with shown("Resampling", switch("progress", progress)) as counter:
        counter.begin("done", plan.resamples)

        def draw(resample: int) -> None:
            samples[resample] = statistic(resample)
            counter.advance(1)

        parallel.run(draw, range(plan.resamples), threads)
    return samples


def resampled_estimates(
    matches: Matches, summary: Summary, plan: Plan, threads: int, progress: bool
) -> np.ndarray:
    """[resamples, estimates]"""
    classes, images = np.flatnonzero(summary.objects), matches.dataset.image_count
    return resampled(
        lambda resample: estimates_on(matches, classes, plan.kept_images(resample, images)),
        len(HEADLINE) + len(classes), plan, threads, progress,
    )  # fmt: skip


def jackknife_variances(samples: np.ndarray, images: int) -> tuple[np.ndarray, np.ndarray]:
    """Of each column, NaN with under two values; and how many it has. `samples` is overwritten."""
    defined = ~np.isnan(samples)
    draws = np.count_nonzero(defined, axis=0)
    samples -= ratio(samples.sum(axis=0, where=defined), draws)
    squares = np.square(samples, out=samples).sum(axis=0, where=defined)
    return ratio(squares, (draws - 1).clip(0)) * max(images / _left_out(images) - 1, 0), draws


def freedom_of_means(sizes: np.ndarray, means: np.ndarray, count: int) -> np.ndarray:
    """Of `count` means over classes, from each class's images and the mean that it goes into.

    The rarest classes bring most of a mean's variance (Welch and Satterthwaite).
    """
    shares = np.bincount(means, 1 / sizes, count)
    squares = np.bincount(means, 1 / (sizes**2 * np.maximum(sizes - 1.0, 1)), count)
    return np.fmax(ratio(shares**2, squares), _LEAST_POOLED_FREEDOM)


def margins(samples: np.ndarray, matches: Matches, confidences: list[float]) -> np.ndarray:
    """How far each estimate's interval reaches, in a row for each confidence.

    That is infinite with too few images, and NaN without samples.
    """
    in_all, by_class = images_with_objects(matches)
    sizes = by_class[by_class > 0]
    evidence = np.append([in_all] * len(HEADLINE), sizes)
    if len(samples) < 2 or not in_all:
        return np.full((len(confidences), len(evidence)), np.nan)
    variances, draws = jackknife_variances(samples, matches.dataset.image_count)
    freedom = np.minimum(evidence, draws) - 1.0
    [pooled] = freedom_of_means(sizes, np.zeros(len(sizes), np.intp), 1)
    freedom[: len(HEADLINE)] = freedom[: len(HEADLINE)].clip(None, pooled)
    reach = np.array([student_t(one, freedom) for one in confidences]) * np.sqrt(variances)
    if (variances > 0).any():
        # A class's few images may all have gone one way, which the next one need not.
        reach[:, len(HEADLINE) :] = np.hypot(reach[:, len(HEADLINE) :], 1 / sizes)
    return np.where(evidence < ENOUGH_IMAGES, np.inf, reach)


def student_t(confidence: float, freedom: np.ndarray) -> np.ndarray:
    """The two-sided quantile, to within 1% from five degrees of freedom up, where it stays."""
    normal, freedom = NormalDist().inv_cdf((1 - confidence) / 2), freedom.clip(ENOUGH_IMAGES - 1)
    return np.sqrt(freedom * np.expm1(normal**2 * (freedom - 1.5) / (freedom - 1) ** 2))


def tabulate(
    matches: Matches, summary: Summary, columns: dict[str, np.ndarray]
) -> tuple[Table, Table]:
    """The two tables of `Intervals`, from columns in the order of `estimates`."""
    classes, split = np.flatnonzero(summary.objects), len(HEADLINE)
    categories = matches.dataset.categories.take(classes)
    return (
        Table(metric=list(HEADLINE), **{name: values[:split] for name, values in columns.items()}),
        Table(
            id=categories.ids.tolist(),
            name=categories.labels(),
            objects=summary.objects[classes],
            images=images_with_objects(matches)[1][classes],
            **{name: values[split:] for name, values in columns.items()},
        ),
    )


def interval(values: np.ndarray, reach: np.ndarray, least: float) -> dict[str, np.ndarray]:
    return {"low": np.maximum(values - reach, least), "high": np.minimum(values + reach, 1)}


def intervals(
    matches: Matches, summary: Summary, plan: Plan, threads: int, progress: bool
) -> Intervals:
    samples = resampled_estimates(matches, summary, plan, threads, progress)
    values, [reach] = estimates(summary), margins(samples, matches, [plan.confidence])
    columns = {"value": values, **interval(values, reach, 0)}
    return Intervals(*tabulate(matches, summary, columns), plan)

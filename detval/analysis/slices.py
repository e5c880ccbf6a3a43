"""A table of how each slice scores, beside what chance would give it."""

from typing import Any

import numpy as np

from detval.analysis.intervals import (
    Plan,
    freedom_of_means,
    jackknife_variances,
    resampled,
    student_t,
)
from detval.analysis.outcomes import ENOUGH_IMAGES, Outcomes
from detval.analysis.slice_scores import Shuffler, SliceScores
from detval.analysis.slicing import Slicing
from detval.core.accumulate import Request, accumulate
from detval.core.matching import Matches
from detval.metrics.counts import ratio
from detval.utils.table import Table

_FIGURES = ("mAP", "AP50", "precision", "recall")


def slice_figures(
    scores: SliceScores, kept: np.ndarray, class_index: int | None = None
) -> dict[str, np.ndarray]:
    """[S] for mAP, AP50, AP75, the counts and the rates: of one class or all."""
    ap, objects = scores.ap_on(), None
    for index, area_range in enumerate(scores.slicing.area_ranges):
        own = scores.slices == index
        ap[own] = _ap_in_range(scores.matches, area_range)[scores.classes[own]]
    if class_index is not None:
        ap[scores.classes != class_index] = np.nan
        kept = kept & (scores.ranked_classes == class_index)
        objects = scores.classes[scores.groups] == class_index
    return _headline(scores, ap) | scores.counts(kept, objects).columns()


def _ap_in_range(matches: Matches, area_range: int) -> np.ndarray:
    """[K, T] as in the summary, where a detection prefers an object of the size."""
    request = Request(area_range, matches.settings.main_limit, precision=False, ap=True)
    [curves] = accumulate(matches, [request], 1)
    ap = np.full((matches.dataset.class_count, len(curves.ap)), np.nan)
    ap[curves.classes] = curves.ap.T
    return ap


def _headline(scores: SliceScores, ap: np.ndarray) -> dict[str, np.ndarray]:
    figures = {"mAP": scores.mean(ap.mean(axis=1))}
    for name, threshold in (("AP50", 0.5), ("AP75", 0.75)):
        index = scores.matches.settings.threshold_index(threshold)
        figures[name] = (
            np.full(scores.count, np.nan) if index is None else scores.mean(ap[:, index])
        )
    return figures


def slice_table(
    outcomes: Outcomes, slicing: Slicing, min_scores: np.ndarray, plan: Plan, with_intervals: bool,
    threads: int, progress: bool,
) -> Table:  # fmt: skip
    scores, kept = SliceScores(outcomes, slicing), outcomes.kept(min_scores)
    figures = slice_figures(scores, kept)
    evidence = scores.images_with_objects(scores.slices[scores.groups], scores.count)
    images = evidence
    if slicing.images is not None:
        images = np.bincount(slicing.images, minlength=scores.count)
    columns: dict[str, Any] = {
        "images": images,
        "objects": figures["tp"] + figures["fn"],
        **{name: figures[name] for name in _FIGURES},
    }
    chance, chance_variances = _by_chance(scores, plan, threads, progress)
    *variances, excess_variances = _variances(scores, chance, kept, plan, threads, progress)
    sizes = scores.images_with_objects(scores.groups, len(scores.keys))
    freedom = np.minimum(evidence - 1.0, freedom_of_means(sizes, scores.slices, scores.count))
    is_judged = evidence >= ENOUGH_IMAGES

    # Chance alone overlooks that an image's objects fare alike, and the jackknife alone that few
    # objects may all have gone one way. What a slice has of a class cannot differ from itself.
    outside = scores.mean(1 - scores.objects / outcomes.positives[scores.classes])
    spread = np.sqrt(np.fmax(chance_variances, excess_variances * outside))
    together = plan.for_each_of(int(is_judged.sum()))
    reach = np.where(is_judged & plan.is_thorough, student_t(together, freedom) * spread, np.inf)
    columns["expected"] = scores.mean(chance)
    columns["verdict"] = _verdicts(figures["mAP"] - columns["expected"], reach + 1e-9)

    counts = evidence, evidence, figures["tp"] + figures["fp"], columns["objects"]
    for name, variance, count in zip(_FIGURES * with_intervals, variances, counts, strict=False):
        own = freedom if name in _FIGURES[:2] else evidence - 1.0
        reach = np.hypot(student_t(plan.confidence, own) * np.sqrt(variance), ratio(1, count + 1))
        ends = figures[name] + np.outer([-1, 1], np.where(is_judged, reach, np.inf))
        columns |= dict(zip((f"{name}_low", f"{name}_high"), ends.clip(0, 1), strict=True))

    rows = np.flatnonzero(images)
    title = slicing.name + "_value" * (slicing.name in columns)
    table = Table({title: [slicing.labels[row] for row in rows]})
    table |= {name: column[rows] for name, column in columns.items()}
    return Table(table, verdict=table["verdict"].tolist())


def _verdicts(excess: np.ndarray, reach: np.ndarray) -> np.ndarray:
    return np.select([excess > reach, excess < -reach], ["better", "worse"], "unclear")


def _by_chance(
    scores: SliceScores, plan: Plan, threads: int, progress: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's mean AP in random slices like these, and the variance of each one's mAP."""
    if plan.resamples < 2:
        return np.full(len(scores.keys), np.nan), np.full(scores.count, np.nan)
    shuffler = Shuffler(scores)

    def deal(resample: int) -> np.ndarray:
        return shuffler.ap(np.random.default_rng([plan.seed, resample, 1])).mean(axis=1)

    samples = resampled(deal, len(scores.keys), plan, threads, progress)
    classes = scores.total(np.ones(len(scores.keys)))
    return samples.mean(axis=0), ratio(scores.total(samples.var(axis=0, ddof=1)), classes**2)


def _variances(
    scores: SliceScores, chance: np.ndarray, kept: np.ndarray, plan: Plan, threads: int,
    progress: bool,
) -> np.ndarray:  # fmt: skip
    """[5, S] over the choice of images: of the four figures, and of mAP's excess over chance."""
    images = scores.matches.dataset.image_count

    def figures_without_some(resample: int) -> np.ndarray:
        on = plan.kept_images(resample, images)
        ap = scores.ap_on(on)
        counts = scores.counts(kept & on.take(scores.matches.ranked_images), on[scores.row_images])
        figures = _headline(scores, ap) | counts.columns()
        excess = scores.mean(ap.mean(axis=1) - chance)
        return np.concatenate([*(figures[name] for name in _FIGURES), excess])

    samples = resampled(figures_without_some, 5 * scores.count, plan, threads, progress)
    return jackknife_variances(samples, images)[0].reshape(5, -1)

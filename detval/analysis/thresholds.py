"""The score cut that serves a goal best."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from detval.analysis.operating import DetectionCounts, OperatingPoint, operating_point, sweep
from detval.analysis.outcomes import Outcomes
from detval.errors import InputError
from detval.metrics.arguments import number
from detval.metrics.counts import check_beta
from detval.table import Table, plain


@dataclass(frozen=True)
class Goal:
    """The best F-beta, or with a limit the most recall within it."""

    beta: float
    min_precision: float | None
    max_fp_per_image: float | None

    @classmethod
    def of(cls, beta: Any, min_precision: Any, max_fp_per_image: Any) -> "Goal":
        if beta is not None and (min_precision is not None or max_fp_per_image is not None):
            raise InputError(
                "beta seeks the best F-beta, while min_precision and max_fp_per_image seek the "
                "most recall; give one kind of goal"
            )
        return cls(
            1.0 if beta is None else check_beta(beta),
            None if min_precision is None else number("min_precision", min_precision, 0, 1),
            None if max_fp_per_image is None else number("max_fp_per_image", max_fp_per_image, 0),
        )

    def merit(self, counts: DetectionCounts) -> np.ndarray:
        """Higher is better, and 0 fails the goal."""
        if self.min_precision is None and self.max_fp_per_image is None:
            return np.where(counts.tp > 0, counts.fbeta(self.beta), 0)
        merit = counts.tp
        if self.min_precision is not None:
            merit = merit * (counts.precision >= self.min_precision)
        if self.max_fp_per_image is not None:
            merit = merit * (counts.fp_per_image <= self.max_fp_per_image)
        return merit

    def __str__(self) -> str:
        limits = []
        if self.min_precision is not None:
            limits.append(f"a precision of at least {self.min_precision:g}")
        if self.max_fp_per_image is not None:
            limits.append(f"at most {self.max_fp_per_image:g} false positives per image")
        return f"most recall with {' and '.join(limits)}" if limits else f"best F{self.beta:g}"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Thresholds(OperatingPoint):
    """The chosen cuts, and what `Result.at(score)` gives for them.

    Where no cut that finds an object meets the goal, the cut is infinite and keeps nothing.
    """

    goal: Goal
    score: Any  # one cut for all classes, or a dict from each category id to its cut

    @property
    def unmet(self) -> list[Any]:
        """The ids of the classes that have objects and no cut."""
        classes = self.per_class
        failed = ~classes["met"] & (classes["fn"] > 0)
        return [classes["id"][place] for place in np.flatnonzero(failed)]

    @property
    def met(self) -> bool:
        """Whether every class that has objects has a cut."""
        return self.tp > 0 and not self.unmet

    def heading(self) -> str:
        verdict = "" if self.met else ": cannot be met"
        if isinstance(self.score, dict) and self.unmet:
            verdict += f" for {len(self.unmet):,} of {len(self.score):,} classes"
        elif self.met and not isinstance(self.score, dict):
            verdict = f": score {self.score!r}"
        scope = " in each class" if isinstance(self.score, dict) else ""
        return f"{self.goal}{scope}{verdict}\n{super().heading()}"

    def to_dict(self) -> dict[str, Any]:
        chosen = {"goal": str(self.goal), "met": self.met, "score": self.score}
        return plain(chosen) | super().to_dict()


def choose_thresholds(outcomes: Outcomes, goal: Goal, per_class: bool) -> Thresholds:
    count = len(outcomes.positives)
    if per_class:
        cuts = _best_cuts(goal, *_class_candidates(outcomes), count)
    else:
        pooled = sweep(outcomes, None, None)
        [cut] = _best_cuts(goal, pooled, pooled.scores, np.zeros(len(pooled.scores), np.intp), 1)
        cuts = np.full(count, cut)
    point = operating_point(outcomes, cuts)
    table = Table(point.per_class, met=np.isfinite(cuts))
    score = dict(zip(table["id"], cuts.tolist(), strict=True)) if per_class else float(cut)
    return Thresholds(**vars(replace(point, per_class=table)), goal=goal, score=score)


def _class_candidates(outcomes: Outcomes) -> tuple[DetectionCounts, np.ndarray, np.ndarray]:
    """The counts, score and class at each hit, with all that tie with it.

    Lowering a cut helps only where it gains a hit, so the best cut is among these.
    """
    scores, hits, starts = outcomes.scores, outcomes.hits, outcomes.class_starts
    opens_tie = np.ones(len(scores) + 1, bool)
    np.not_equal(scores[1:], scores[:-1], out=opens_tie[1:-1])
    opens_tie[starts] = True
    tie_starts = np.flatnonzero(opens_tie)
    stops = tie_starts[tie_starts.searchsorted(hits, "right")]
    classes = np.arange(len(starts) - 1).repeat(np.diff(hits.searchsorted(starts)))
    tp, fp = (
        positions.searchsorted(stops) - positions.searchsorted(starts)[classes]
        for positions in (hits, outcomes.false_alarms)
    )
    fn, images = outcomes.positives[classes] - tp, outcomes.matches.scene.image_count
    return DetectionCounts(tp, fp, fn, iou=outcomes.iou, images=images), scores[hits], classes


def _best_cuts(
    goal: Goal, counts: DetectionCounts, scores: np.ndarray, groups: np.ndarray, group_count: int
) -> np.ndarray:
    """For each group, the highest of the scores with the most merit."""
    merit = goal.merit(counts).astype(np.float64)
    best, cuts = np.zeros(group_count), np.full(group_count, -math.inf)
    np.maximum.at(best, groups, merit)
    winners = merit == best[groups]
    np.maximum.at(cuts, groups[winners], scores[winners])
    return np.where(best > 0, cuts, math.inf)

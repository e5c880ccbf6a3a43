"""The confidence thresholds that serve a goal, and how they do on other images."""

import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from detval.analysis.operating import DetectionCounts, OperatingPoint, operating_point
from detval.analysis.outcomes import Outcomes
from detval.analysis.threshold_search import Goal, class_thresholds, shared_threshold
from detval.utils import parallel
from detval.utils.caching import cached_property
from detval.utils.table import Table

_FOLDS = 5


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Thresholds(OperatingPoint):
    """The chosen thresholds, and what `Result.at(score)` gives for them.

    Where no threshold meets the goal, the threshold is infinite and keeps nothing.
    """

    goal: Goal
    score: Any  # one threshold for all classes, or a dict from each category id to its threshold
    shared: float  # the threshold of the classes that have none of their own
    _cross_validate: Callable[[], DetectionCounts] | None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"cross_validated": self.cross_validated, "_cross_validate": None}

    @cached_property
    def cross_validated(self) -> DetectionCounts:
        """The counts of each fifth of the images, at thresholds chosen on the other four."""
        assert self._cross_validate is not None
        return self._cross_validate()

    @property
    def unmet(self) -> list[Any]:
        """The ids of the classes that have no threshold."""
        return [self.per_class["id"][index] for index in np.flatnonzero(~self.per_class["met"])]

    @property
    def met(self) -> bool:
        """Whether every class has a threshold."""
        return self.tp > 0 and not self.unmet

    def heading(self) -> str:
        verdict = f"score {self.shared!r}" if np.isfinite(self.shared) else "cannot be met"
        if isinstance(self.score, dict):
            own, unmet = np.count_nonzero(self.per_class["own"]), len(self.unmet)
            verdict = f"{own:,} of {len(self.score):,} classes have their own score"
            if sharing := len(self.score) - own - unmet:
                verdict += f", {sharing:,} share {self.shared!r}"
            if unmet:
                verdict += f"; cannot be met for {unmet:,} of {len(self.score):,} classes"
        return f"{self.goal}: {verdict}\n{super().heading()}"

    def averages(self) -> Table:
        table, held_out = super().averages(), self.cross_validated.columns()
        held_out["average"] = "micro, cross-validated"
        return Table({name: [*column, held_out[name]] for name, column in table.items()})

    def document(self) -> dict[str, Any]:
        """JSON has no infinity, and null would keep everything, so it gets the largest float."""
        min_scores = np.minimum(self.per_class["score"], sys.float_info.max).tolist()
        shared, is_mapping = min(self.shared, sys.float_info.max), isinstance(self.score, dict)
        chosen = {
            "goal": str(self.goal),
            "met": self.met,
            "score": dict(zip(self.score, min_scores, strict=True)) if is_mapping else shared,
            "shared": shared,
            "cross_validated": self.cross_validated.columns(),
        }
        return chosen | super().document()


def choose_thresholds(outcomes: Outcomes, goal: Goal, per_class: bool, threads: int) -> Thresholds:
    def fit(seen: Outcomes) -> tuple[float, np.ndarray]:
        shared = shared_threshold(seen, goal)
        min_scores = (
            class_thresholds(seen, goal, shared)
            if per_class
            else np.full(len(seen.positives), shared)
        )
        return shared, min_scores

    def held_out(seen_images: np.ndarray) -> tuple[int, int, int]:
        seen = outcomes.on_images(seen_images)
        min_scores = fit(seen)[1]
        whole, part = (side.counts_at(min_scores).total() for side in (outcomes, seen))
        return whole.tp - part.tp, whole.fp - part.fp, whole.fn - part.fn

    def cross_validate() -> DetectionCounts:
        folds = np.random.default_rng(0).permutation(point.images) % _FOLDS
        workers = parallel.threads_for(len(outcomes.fates), threads)
        counts = parallel.run(held_out, [folds != fold for fold in range(_FOLDS)], workers)
        return DetectionCounts(*np.sum(counts, 0).tolist(), iou=point.iou, images=point.images)

    shared, min_scores = fit(outcomes)
    point, met = operating_point(outcomes, min_scores), min_scores < np.inf
    table = Table(point.per_class, own=met & (min_scores != shared), met=met)
    return Thresholds(
        **vars(replace(point, per_class=table)),
        goal=goal,
        score=dict(zip(table["id"], min_scores.tolist(), strict=True)) if per_class else shared,
        shared=shared,
        _cross_validate=cross_validate,
    )

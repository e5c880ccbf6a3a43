"""Scores, with each as the threshold: ROC and precision-recall curves."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from detval.core.accumulate import AP_RULES, ap_of_rankings
from detval.errors import InputError
from detval.metrics.arguments import flags, require_same_length, score_column
from detval.metrics.counts import Confusion, ratio
from detval.utils.table import Table
from detval.utils.validation import choice, number, switch, whole_number


def count_at_thresholds(is_tp: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, ...]:
    """The distinct scores in falling order, and the true and false positives that reach each."""
    ordered = np.sort(scores)
    is_first = np.ones(len(ordered), bool)
    np.not_equal(ordered[1:], ordered[:-1], out=is_first[1:])
    firsts = np.flatnonzero(is_first)
    thresholds = ordered.take(firsts)
    # Sorted queries keep the search within the cache.
    indices = thresholds.searchsorted(np.sort(scores.compress(is_tp)))
    tp = np.bincount(indices, minlength=len(thresholds))[::-1].cumsum(dtype=np.int64)
    return thresholds[::-1], tp, len(ordered) - firsts[::-1] - tp


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Roc(Confusion):
    """The four counts at each threshold. The first is infinite, and flags nothing."""

    thresholds: np.ndarray  # falling

    @classmethod
    def of(
        cls, thresholds: np.ndarray, tp: np.ndarray, fp: np.ndarray, positives: int, negatives: int
    ) -> "Roc":
        """From `count_at_thresholds`. Cases without a score are flagged last, at minus infinity."""
        if (tp[-1] + fp[-1] if len(thresholds) else 0) < positives + negatives:
            thresholds = np.append(thresholds, [-math.inf])
            tp, fp = np.append(tp, positives), np.append(fp, negatives)
        tp, fp = np.append(0, tp), np.append(0, fp)
        return cls(
            tp, fp, positives - tp, negatives - fp, thresholds=np.append([math.inf], thresholds)
        )

    @property
    def tpr(self) -> np.ndarray:
        return ratio(self.tp, self.tp[-1])

    @property
    def fpr(self) -> np.ndarray:
        return ratio(self.fp, self.fp[-1])

    @property
    def auc(self) -> float:
        """The chance that a positive outscores a negative, with a tie counting as half."""
        twice_the_area = np.dot(np.diff(self.fp), self.tp[1:] + self.tp[:-1])
        return ratio(twice_the_area, 2 * self.tp[-1] * self.fp[-1])

    def at(self, score: float) -> Confusion:
        """The counts when every case with at least this `score` is flagged.

        >>> roc([1, 0, 1], [0.9, 0.6, 0.3]).at(0.5).fp
        1
        """
        point = np.count_nonzero(self.thresholds >= number("score", score)) - 1
        return Confusion(*(int(counts[point]) for counts in (self.tp, self.fp, self.fn, self.tn)))

    def scalars(self) -> dict[str, Any]:
        return {"auc": self.auc, "positives": int(self.tp[-1]), "negatives": int(self.fp[-1])}

    def table(self) -> Table:
        return Table(threshold=self.thresholds, fpr=self.fpr, tpr=self.tpr, **self.columns())


def roc(y_true: ArrayLike, scores: ArrayLike) -> Roc:
    """The ROC curve of [N] `scores` against `y_true`, with a point for each distinct score.

    >>> roc([1, 0, 1, 0], [0.9, 0.6, 0.3, 0.1]).auc
    0.75
    """
    actual, values = flags("y_true", y_true), score_column(scores)
    require_same_length(y_true=actual, scores=values)
    thresholds, tp, fp = count_at_thresholds(actual, values)
    positives = int(np.count_nonzero(actual))
    return Roc.of(thresholds, tp, fp, positives, len(actual) - positives)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PRCurve(Confusion):
    """Precision and recall down a ranking."""

    scores: np.ndarray  # falling
    positives: int
    method: str = "all-point"  # what `ap` uses by default

    @classmethod
    def of(
        cls, is_tp: np.ndarray, scores: np.ndarray, positives: int, method: str, is_ranked: bool
    ) -> "PRCurve":
        """A point for each row if the rows are a ranking, or else for each distinct score."""
        if is_ranked:
            tp = is_tp.cumsum(dtype=np.int64)
            fp = np.arange(1, len(tp) + 1) - tp
        else:
            scores, tp, fp = count_at_thresholds(is_tp, scores)
        return cls(tp, fp, positives - tp, scores=scores, positives=positives, method=method)

    @property
    def envelope(self) -> np.ndarray:
        """The best precision at each point or after it."""
        return np.maximum.accumulate(self.precision[::-1])[::-1]

    def ap(self, method: str | None = None) -> float:
        """Average precision by a `method`: "11-point", "101-point", "all-point", or "trapezoid"
        and "trapezoid-ramp", as in older versions of Ultralytics.

        >>> round(pr_curve([1, 0, 1], [0.9, 0.6, 0.3]).ap("11-point"), 3)
        0.848
        """
        rule = AP_RULES[choice("method", self.method if method is None else method, AP_RULES)]
        ahead = self.fp.repeat(np.diff(self.tp, prepend=0))
        fp = self.fp.max(initial=0)
        return float(ap_of_rankings(ahead, [0, len(ahead)], [fp], [self.positives], rule)[0])

    def scalars(self) -> dict[str, Any]:
        return {"AP": self.ap(), "method": self.method, "positives": self.positives}

    def table(self) -> Table:
        return Table(score=self.scores, **self.columns(), envelope=self.envelope)


def pr_curve(
    hits: ArrayLike, scores: ArrayLike, positives: int | None = None, *, split_ties: bool = False
) -> PRCurve:
    """The precision-recall curve, with a point for each distinct score.

    Args:
        hits, scores: [N]: whether each prediction is right, and its score.
        positives: how many there were to find; by default, the true positives.
        split_ties: a point for each prediction, with equal scores in the given order, as in COCO.

    >>> pr_curve([1, 0, 1], [0.9, 0.6, 0.3], positives=4).recall
    array([0.25, 0.25, 0.5 ])
    """
    is_tp, values = flags("hits", hits), score_column(scores)
    require_same_length(hits=is_tp, scores=values)
    tp_count = int(np.count_nonzero(is_tp))
    total = tp_count if positives is None else whole_number("positives", positives, 0)
    if total < tp_count:
        raise InputError(
            f"positives is {total:,}, which is less than the {tp_count:,} in hits; count only one "
            "true positive for each object"
        )
    if switch("split_ties", split_ties):
        order = np.argsort(-values, kind="stable")
        is_tp, values = is_tp[order], values[order]
    return PRCurve.of(is_tp, values, total, "all-point", split_ties)

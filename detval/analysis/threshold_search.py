"""The search for confidence thresholds that hold on new images.

All classes start at one shared threshold. A class leaves it only for a gain that outweighs its own
noise, so a rare class stays and a common one gets close to its own best.
"""

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context
from typing import Any

import numpy as np

from detval.analysis.outcomes import ENOUGH_IMAGES, Outcomes, images_with_objects
from detval.errors import InputError
from detval.metrics.counts import Confusion, check_beta
from detval.utils.validation import number

# Standard errors that a gain must exceed. It is the best of many, so one or two would not do.
_GAIN_MARGIN = 2.5
_PRECISION_MARGIN = 2.0
_PRICE_OCTAVES = 10  # the price of a false positive is sought from 2**-10 to 2**10 true ones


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

    @property
    def has_limits(self) -> bool:
        return self.min_precision is not None or self.max_fp_per_image is not None

    def allows(self, counts: Confusion, images: int) -> Any:
        budget = math.inf if self.max_fp_per_image is None else self.max_fp_per_image
        is_imprecise = np.less(counts.precision, self.min_precision or 0)
        return ~is_imprecise & (counts.fp / max(images, 1) <= budget)

    def merit(self, counts: Confusion, images: int) -> np.ndarray:
        """Higher is better, and 0 fails the goal."""
        if self.has_limits:
            return counts.tp * self.allows(counts, images)
        return np.where(counts.tp > 0, counts.fbeta(self.beta), 0)

    def __str__(self) -> str:
        limits = []
        if self.min_precision is not None:
            limits.append(f"a precision of at least {self.min_precision:g}")
        if self.max_fp_per_image is not None:
            limits.append(f"at most {self.max_fp_per_image:g} false positives per image")
        return f"most recall with {' and '.join(limits)}" if limits else f"best F{self.beta:g}"


def shared_threshold(outcomes: Outcomes, goal: Goal) -> float:
    """The best for all classes together, and the highest of equals; infinite if there is none.

    Lowering a threshold helps only where it gains a true positive, so the best is at one.
    """
    min_scores, others = (np.sort(outcomes.scores.take(at)) for at in outcomes.judged_positions)
    tp, fp = (len(scores) - scores.searchsorted(min_scores) for scores in (min_scores, others))
    merit = goal.merit(Confusion(tp, fp, len(outcomes.objects) - tp), outcomes.image_count)
    return float(min_scores[merit == merit.max()][-1]) if merit.any() else math.inf


def best_f1_threshold(outcomes: Outcomes) -> float | None:
    """For all classes, in the fewest digits that keep the same detections."""
    best, scores = shared_threshold(outcomes, Goal(1, None, None)), outcomes.scores
    if math.isinf(best):
        return None
    dropped = scores.max(initial=-math.inf, where=scores < best)
    shorter = (float(Context(n, ROUND_FLOOR).create_decimal(repr(best))) for n in range(2, 17))
    return next((min_score for min_score in shorter if min_score > dropped), best)


def class_thresholds(outcomes: Outcomes, goal: Goal, shared: float) -> np.ndarray:
    """float64 [K]"""
    moves = _Moves(outcomes, shared)
    return _within_limits(moves, goal) if goal.has_limits else _for_f_score(moves, goal.beta)


class _Moves:
    """The thresholds that the classes with enough images could take, class after class."""

    def __init__(self, outcomes: Outcomes, shared: float) -> None:
        self.outcomes, self.shared = outcomes, np.full(len(outcomes.positives), shared)
        self.may_move = images_with_objects(outcomes.matches, outcomes.images)[1] >= ENOUGH_IMAGES
        classes = outcomes.matches.dataset.objects.classes[outcomes.found_objects]
        self.classes = classes[self.may_move[classes]]
        stops = outcomes.true_positives[self.may_move[classes]] + 1
        self.min_scores = outcomes.scores[stops - 1]
        tied = outcomes.scores.take(stops, mode="clip") == self.min_scores
        stops[tied] = outcomes.first_below(self.classes[tied], self.min_scores[tied])
        self.before = outcomes.counts_at(self.shared)
        self.after = outcomes.counts_before(stops, self.classes)
        self.more_tp = self.after.tp - self.before.tp[self.classes]
        self.more_fp = self.after.fp - self.before.fp[self.classes]

    def sure_gains(self, price: Any) -> np.ndarray:
        """A lower bound on each move's worth, where a false positive costs `price` true ones."""
        noise = np.sqrt(abs(self.more_tp) + price**2 * abs(self.more_fp))
        return self.more_tp - price * self.more_fp - _GAIN_MARGIN * noise

    def best(self, gains: np.ndarray, allowed: np.ndarray, must_move: Any = False) -> np.ndarray:
        """Each class's threshold. One that must move and cannot gets an infinite one."""
        gains, classes = np.where(allowed, gains, -math.inf), self.classes
        most = np.where(must_move, -math.inf, np.zeros(len(self.shared)))
        np.maximum.at(most, classes, gains)
        winners = np.flatnonzero(allowed & (gains == most[classes]))
        winners = winners[np.diff(classes[winners], prepend=-1) > 0]
        min_scores = np.where(must_move, math.inf, self.shared)
        min_scores[classes[winners]] = self.min_scores[winners]
        return min_scores


def _for_f_score(moves: _Moves, beta: float) -> np.ndarray:
    """A move has to raise its class's F-score, and must not lower that of all classes."""

    def price(f_score: Any) -> Any:
        return f_score / np.maximum(1 + beta**2 - f_score, 2.0**-_PRICE_OCTAVES)

    own_best = np.zeros(len(moves.shared))
    np.maximum.at(own_best, moves.classes, moves.after.fbeta(beta))
    gains = moves.sure_gains(price(own_best[moves.classes]))
    is_harmless = moves.more_tp >= price(moves.before.total().fbeta(beta)) * moves.more_fp
    return moves.best(gains, (gains > 0) & is_harmless)


def _within_limits(moves: _Moves, goal: Goal) -> np.ndarray:
    """Each class answers for its precision, and all together for both limits."""
    least, outcomes = goal.min_precision or 0, moves.outcomes
    falls_short = moves.may_move & (_surplus(moves.before, least) < -_PRECISION_MARGIN)
    must_rise = falls_short[moves.classes]
    is_precise = moves.after.precision >= least
    is_proven = _surplus(moves.after, least) >= _PRECISION_MARGIN
    allowed = is_precise & np.where(moves.more_tp > 0, is_proven & ~must_rise, True)

    def at_price(price: float) -> tuple[np.ndarray, int, bool]:
        gains = moves.sure_gains(price)
        min_scores = moves.best(gains, allowed & (must_rise | (gains > 0)), falls_short)
        total = outcomes.counts_at(min_scores).total()
        return min_scores, total.tp, goal.allows(total, outcomes.image_count)

    tried = [at_price(0)]
    octave, step = 0.0, _PRICE_OCTAVES / 2
    while not tried[0][2] and step > 0.02:
        tried.append(at_price(2**octave))
        octave, step = octave + (-step if tried[-1][2] else step), step / 2
    unmoved = moves.shared, -1 if falls_short.any() else moves.before.total().tp, True
    return max((one for one in (unmoved, *tried) if one[2]), key=lambda one: one[1])[0]


def _surplus(counts: Confusion, precision: float) -> np.ndarray:
    """By how many standard errors the counts exceed a precision; NaN if they cannot tell."""
    kept = counts.tp + counts.fp
    with np.errstate(divide="ignore", invalid="ignore"):
        return (counts.tp - precision * kept) / np.sqrt(kept * precision * (1 - precision))

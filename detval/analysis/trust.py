"""How often a detection or an object like this one does well, learnt from the evaluation itself."""

from typing import NamedTuple

import numpy as np

# The share of labels taken to be wrong, so that a sure detection that fails costs little trust.
_MISTAKE_RATE = 0.05
_CLASS_PRIOR = 2  # a class departs from the others once it has about this much information
_MOST_EXAMPLES = 20_000  # which settle the few weights well enough
_NEWTON_STEPS = 12
_MOST_LOG_ODDS = 30


class Traits(NamedTuple):
    columns: np.ndarray  # [N, T]
    expected: np.ndarray  # [T]: the weight of each until the data say otherwise
    classes: np.ndarray | None = None  # [N], if the class is one of the traits

    def expected_odds(self) -> np.ndarray:
        return np.exp(self.columns @ self.expected)


def strengths_of(scores: np.ndarray) -> np.ndarray:
    """From 0 to 1 at the highest score, be they probabilities, percentages or logits."""
    halves = scores[np.isfinite(scores)] / 2  # so that their range is finite too
    low, high = halves.min(initial=0), halves.max(initial=-np.inf)
    if not low < high:
        return 1.0 * (scores > -np.inf)
    return ((scores / 2).clip(low, high) - low) / (high - low)


def detection_traits(
    scores: np.ndarray, areas: np.ndarray, classes: np.ndarray, object_count: int
) -> Traits:
    """Score, rank, size and class, for falling scores. The rank tells 0.999 from 0.99."""
    starts = np.flatnonzero(np.append(True, scores[1:] != scores[:-1]))
    ties = np.diff(starts, append=len(scores))
    ranks = (starts + ties / 2).repeat(ties) / object_count
    columns = [np.ones(len(scores)), 2 * strengths_of(scores) - 1, np.log(ranks), _sizes(areas)]
    return Traits(np.stack(columns, axis=1), np.array([0.0, 2, -1, 0]), classes)


def object_traits(areas: np.ndarray) -> Traits:
    return Traits(np.stack([np.ones(len(areas)), _sizes(areas)], axis=1), np.zeros(2))


def _sizes(areas: np.ndarray) -> np.ndarray:
    sizes = np.log1p(np.nan_to_num(areas).clip(0)) / 2
    return sizes - sizes.sum() / max(1, len(sizes))


def learn_odds(traits: Traits, is_good: np.ndarray, is_example: np.ndarray) -> np.ndarray:
    """The odds that each is good, by a logistic regression on the examples."""
    examples = np.flatnonzero(is_example)
    examples = examples[:: len(examples) // _MOST_EXAMPLES + 1]
    columns, weights = traits.columns[examples], traits.expected
    for _ in range(_NEWTON_STEPS):
        residuals, information = _residuals(columns @ weights, is_good[examples])
        slope = residuals @ columns + traits.expected - weights
        step = np.linalg.solve(columns.T * information @ columns + np.eye(len(weights)), slope)
        weights = weights + step / max(1, np.abs(step).max())
    log_odds = traits.columns @ weights
    if traits.classes is not None:  # each is judged by the others of its class
        residuals, information = (
            np.bincount(traits.classes, own)[traits.classes] - own
            for own in _residuals(log_odds, is_good) * is_example
        )
        log_odds += residuals / (information + _CLASS_PRIOR)
    return np.exp(log_odds.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS))


def _residuals(log_odds: np.ndarray, is_good: np.ndarray) -> np.ndarray:
    """[2, N]: how much better each did than predicted, and the variance of that."""
    odds = np.exp(log_odds.clip(-_MOST_LOG_ODDS, _MOST_LOG_ODDS))
    chances = odds / (1 + odds)
    outcomes = np.where(is_good, 1, odds / (odds + 1 / _MISTAKE_RATE))
    return np.stack([outcomes - chances, chances * (1 - chances)])

"""The confidence thresholds that the page's slider stops at."""

import math
from decimal import Decimal
from typing import NamedTuple

import numpy as np

_TICKS = 5
_STEPS_A_TICK = 20
LARGEST_SCORE = 1e300  # which leaves room for rounding outwards
MOST_DETECTIONS = 1_000_000


class Cuts(NamedTuple):
    scores: list[float]  # rising
    ticks: list[float]
    is_raised: bool  # so that the page holds only the higher scores


def choose_cuts(scores: np.ndarray, start: float | None, best: float | None) -> Cuts:
    """Round scores and the two given. On a huge input the lowest go, but never the `start`."""
    round_scores = _round_scores(scores)
    cuts = sorted({*round_scores, *(one for one in (start, best) if one is not None)})
    first = 0
    if len(scores) > MOST_DETECTIONS:
        floor = np.partition(scores, -MOST_DETECTIONS)[-MOST_DETECTIONS]
        wanted = (one for one in (floor, start, best, cuts[-1]) if one is not None)
        first = int(np.searchsorted(cuts, min(wanted)))
    ticks = [tick for tick in round_scores[::_STEPS_A_TICK] if tick >= cuts[first]]
    return Cuts(cuts[first:], ticks, first > 0)


def _round_scores(scores: np.ndarray) -> list[float]:
    """Round numbers that span the scores, which may be logits or percentages."""
    scores = scores[np.isfinite(scores)]
    ends = [scores.min(), scores.max()] if len(scores) else [0, 1]
    low, high = (Decimal(str(end)) for end in np.clip(ends, -LARGEST_SCORE, LARGEST_SCORE))
    if low == high:
        low, high = min(low, Decimal(0)), max(high, Decimal(1))
    least = (high - low) / _TICKS
    spacings = (Decimal(digit).scaleb(least.adjusted()) for digit in (1, 2, 5, 10))
    tick = next(spacing for spacing in spacings if spacing >= least)
    steps = range(
        math.floor(low / tick) * _STEPS_A_TICK, math.ceil(high / tick) * _STEPS_A_TICK + 1
    )
    return [float(step * tick / _STEPS_A_TICK) for step in steps]

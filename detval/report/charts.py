"""The numbers behind the slider and the curves. The page's script only looks them up."""

import math
from decimal import Decimal
from typing import Any

import numpy as np

from detval.analysis.operating import Sweep
from detval.metrics import PRCurve
from detval.plot.simplify import envelope_corners
from detval.result import Result

_TICKS = 5
_STEPS_A_TICK = 20
_LARGEST = 1e300  # which leaves room for rounding outwards
_CURVE_POINTS = 120
_STRICT_IOU = 0.75


def chart_data(
    result: Result, iou: float, min_score: float | None, best: float | None
) -> dict[str, Any]:
    """`states` and `curves` have an entry for all classes together, and then one for each."""
    round_scores = _round_scores(result._matches.ranked_scores)
    min_scores = sorted({*round_scores, *(one for one in (min_score, best) if one is not None)})
    subjects = [None, *result.category_ids]
    states = [_states(result.sweep(min_scores, subject, iou)) for subject in subjects]
    # One threshold after the other, since the result keeps only its latest outcomes.
    curves = [
        {
            "label": f"{result.settings.overlap_name} {threshold:g}",
            "corners": [_corners(result.pr_curve(subject, threshold)) for subject in subjects],
        }
        for threshold in (iou, _STRICT_IOU if iou < _STRICT_IOU else 0.5)
    ]
    return {
        "cuts": min_scores,
        "ticks": round_scores[::_STEPS_A_TICK],
        "start": 0 if min_score is None else min_scores.index(min_score),
        "best": None if best is None else min_scores.index(best),
        "states": states,
        "curves": curves,
    }


def _round_scores(scores: np.ndarray) -> list[float]:
    """Round numbers that span the scores, which may be logits or percentages."""
    scores = scores[np.isfinite(scores)]
    ends = [scores.min(), scores.max()] if len(scores) else [0, 1]
    low, high = (Decimal(str(end)) for end in np.clip(ends, -_LARGEST, _LARGEST))
    if low == high:
        low, high = min(low, Decimal(0)), max(high, Decimal(1))
    least = (high - low) / _TICKS
    spacings = (Decimal(digit).scaleb(least.adjusted()) for digit in (1, 2, 5, 10))
    tick = next(spacing for spacing in spacings if spacing >= least)
    steps = range(
        math.floor(low / tick) * _STEPS_A_TICK, math.ceil(high / tick) * _STEPS_A_TICK + 1
    )
    return [float(step * tick / _STEPS_A_TICK) for step in steps]


def _rounded(values: np.ndarray) -> list[float | None]:
    """As detval prints them. JavaScript would round a half another way."""
    return [None if math.isnan(value) else round(value, 3) for value in values.tolist()]


def _states(sweep: Sweep) -> dict[str, list[Any]]:
    """The counts and rates at the thresholds where they change, whose indices are in `from`."""
    changes = np.flatnonzero(np.diff(sweep.tp + sweep.fp, prepend=-1))
    columns = {name: values[changes] for name, values in sweep.columns().items()}
    return {"from": changes.tolist()} | {
        name: _rounded(values) if values.dtype.kind == "f" else values.tolist()
        for name, values in columns.items()
    }


def _corners(curve: PRCurve) -> list[list[float | None]]:
    """Of many corners, the first at each of some evenly spaced recalls."""
    recall, precision = envelope_corners(curve)
    kept = np.arange(len(recall))
    if len(recall) > _CURVE_POINTS:
        kept = np.unique(recall.searchsorted(np.linspace(0, recall[-1], _CURVE_POINTS)))
    return [_rounded(recall[kept]), _rounded(precision[kept])]

"""What changes with the score: rates, ROC, FROC and reliability."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from detval.analysis.operating import Sweep
from detval.analysis.thresholds import Thresholds
from detval.errors import InputError
from detval.metrics import Calibration, Roc
from detval.plot import canvas
from detval.plot.lines import STYLES, Line, draw_lines, named
from detval.plot.simplify import thinned
from detval.result import Result
from detval.utils.text import format_value
from detval.utils.validation import number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_RATES = {"precision": "precision", "recall": "recall", "f1": "F1"}
_DIAGONAL: dict[str, Any] = {"color": canvas.GREY, "linestyle": ":", "linewidth": 1}
_MOST_COUNTED_BINS = 15


def score_curves(
    sweep: Sweep | Result, cut: float | Thresholds | None = None, *, ax: Axes | None = None
) -> Axes:
    """Precision, recall and F1 against the score. `cut` is marked; by default, the best F1's.

    >>> score_curves(result.sweep(), cut=0.5).get_xlabel()
    'Score'
    """
    if isinstance(sweep, Result) and isinstance(cut, Thresholds):
        sweep = sweep.sweep(iou=cut.iou)
    sweep = canvas.computed(sweep, Sweep, "sweep")
    order = _falling(sweep)
    scores = sweep.scores[order]
    marked, reason = _chosen_threshold(cut, scores, sweep.f1[order])
    corner = None if ax is None else "best"
    ax, entries = canvas.axes(ax, 7.6), []
    for (name, label), style in zip(_RATES.items(), STYLES, strict=False):
        rates = getattr(sweep, name)[order]
        kept = thinned(rates)
        [line] = ax.plot(scores[kept], rates[kept], drawstyle="steps-post", linewidth=1.8, **style)
        entries.append((line, label))
        at_mark = rates[scores == marked][:1]
        ax.plot([marked] * len(at_mark), at_mark, "o", color=style["color"])
    if math.isfinite(marked):
        entries.append((ax.axvline(marked, **_DIAGONAL), f"{reason} at {marked:.4g}"))
    if not len(scores):
        canvas.say_empty(ax, "no detections")
    canvas.legend(ax, entries, corner)
    ax.set_ylim(canvas.UNIT_RANGE)
    return canvas.finish(ax, f"Keeping what reaches a score (overlap {sweep.iou:g})", "Score")


def _falling(sweep: Sweep) -> Any:
    is_sorted = (sweep.scores[1:] <= sweep.scores[:-1]).all()
    return slice(None) if is_sorted else np.argsort(-sweep.scores, kind="stable")


def _chosen_threshold(cut: Any, scores: np.ndarray, f1: np.ndarray) -> tuple[float, str]:
    if isinstance(cut, Thresholds):
        if isinstance(cut.score, dict):
            raise InputError(
                "cut has a score for each class; give one class's, as in cut.score[id], or use "
                "result.thresholds(per_class=False)"
            )
        cut = cut.score
    if cut is not None:
        return number("cut", cut), "threshold"
    return (float(scores[np.nanargmax(f1)]) if (f1 > 0).any() else math.inf), "best F1"


def roc(curves: Roc | Result | Mapping[Any, Roc | Result], *, ax: Axes | None = None) -> Axes:
    """One ROC curve with its AUC, or several by name.

    >>> roc(result.roc("dog")).get_xlabel()
    'False positive rate'
    """
    lines = [Line(name, one.auc, (one.fpr, one.tpr)) for name, one in named(curves, Roc, "roc")]
    ax = draw_lines(ax, lines, "AUC", "lower right", needs="positive and negative cases")
    if not all(math.isnan(line.merit) for line in lines):
        ax.plot([0, 1], [0, 1], **_DIAGONAL)
    ax.set(xlim=canvas.UNIT_RANGE, ylim=canvas.UNIT_RANGE)
    return canvas.finish(ax, "ROC", "False positive rate", "True positive rate")


def froc(curves: Sweep | Result | Mapping[Any, Sweep | Result], *, ax: Axes | None = None) -> Axes:
    """Recall against false positives per image: one curve, or several by name.

    >>> froc(result).get_xlabel()
    'False positives per image'
    """
    sweeps = named(curves, Sweep, "froc")
    # A logarithmic axis has no 0, so points without a false positive go just left of the first.
    low = 0.5 / max([1, *(sweep.images for _, sweep in sweeps)])
    high = max([1, *(np.nanmax(sweep.fp_per_image, initial=0) for _, sweep in sweeps)])
    lines = []
    for name, sweep in sweeps:
        order = _falling(sweep)
        points = np.maximum(sweep.fp_per_image[order], low), sweep.recall[order]
        lines.append(Line(name, sweep.recall_at(1), points, "steps-post"))
    if ax is not None and ax.get_xscale() == "log":
        low, high = min(low, ax.get_xlim()[0]), max(high, ax.get_xlim()[1])
    ax = draw_lines(ax, lines, "recall at 1 FP:", "lower right", needs="objects and detections")
    ax.set_xlim(low, high * 1.1)
    ax.set(xscale="log", ylim=canvas.UNIT_RANGE)
    ax.xaxis.set_major_formatter("{x:g}")
    ax.tick_params(axis="x", which="minor", labelbottom=False)
    return canvas.finish(ax, "FROC", "False positives per image", "Recall")


def reliability(calibration: Calibration | Result, *, ax: Axes | None = None) -> Axes:
    """Each bin's precision against its scores. On the diagonal, a score is a probability.

    >>> reliability(result.calibration(bins=5)).get_xlabel()
    'Score'
    """
    bins = canvas.computed(calibration, Calibration, "calibration")
    ax, used = canvas.axes(ax), bins.counts > 0
    ax.stairs(np.nan_to_num(bins.precision), bins.edges, fill=True, color=canvas.SKY, alpha=0.3)
    [diagonal] = ax.plot([0, 1], [0, 1], **_DIAGONAL)
    is_few = len(bins.counts) <= _MOST_COUNTED_BINS
    [points] = ax.plot(
        bins.confidence[used], bins.precision[used], "o-", color=canvas.BLUE, ms=6 if is_few else 2
    )
    if is_few:
        top = ax.secondary_xaxis("top")
        middles = (bins.edges[:-1] + bins.edges[1:]) / 2
        top.set_xticks(middles, list(map(_brief, bins.counts.tolist())), fontsize=8)
        top.set_xlabel("Predictions in the bin", fontsize=8)
        top.tick_params(length=0)
        top.spines["top"].set_visible(False)
    canvas.legend(ax, [(points, "observed"), (diagonal, "calibrated")], "best")
    ax.set(xlim=canvas.UNIT_RANGE, ylim=canvas.UNIT_RANGE)
    return canvas.finish(ax, f"Reliability, ECE {format_value(bins.ece)}", "Score", "Precision")


def _brief(count: int) -> str:
    if count < 10_000:
        return str(count)
    return f"{count / 1e3:.0f}k" if count < 999_500 else f"{count / 1e6:.1f}M"

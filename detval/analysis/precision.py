"""Precision-recall curves and AP at single IoU thresholds."""

import numpy as np

from detval.analysis.outcomes import Outcomes, matches_at
from detval.core.accumulate import Curves, Request, accumulate
from detval.core.matching import Matches
from detval.core.summary import Summary, summarize
from detval.metrics.counts import ratio
from detval.metrics.ranked import PRCurve
from detval.utils.table import Table


def pr_curve(outcomes: Outcomes, index: int | None) -> PRCurve:
    """One class keeps the evaluation's order among ties, so that the curve's AP is the class's."""
    method = outcomes.matches.settings.protocol.ap.name
    is_one_class = index is not None or len(outcomes.positives) == 1
    return PRCurve.of(*outcomes.judged(index), outcomes.positives_of(index), method, is_one_class)


def _main_curves(matches: Matches, threads: int) -> Curves:
    request = Request(matches.settings.main_range, matches.settings.main_limit)
    return accumulate(matches, [request], threads)[0]


def ap_by_iou(matches: Matches, summary: Summary, index: int | None, threads: int) -> Table:
    iou = np.array(matches.settings.thresholds)
    if index is not None:
        return Table(iou=iou, AP=summary.ap[:, index].copy(), AR=summary.recall[:, index].copy())
    curves = _main_curves(matches, threads)
    # One flat sum, as in the summary, so that the last bit agrees with it.
    ap, ar = (
        np.array([ratio(terms.ravel().sum(), terms.size) for terms in by_threshold])
        for by_threshold in (curves.ap_terms(), curves.recall)
    )
    return Table(iou=iou, AP=ap, AR=ar)


def average_precision(
    matches: Matches, summary: Summary, iou: float, index: int | None, threads: int
) -> float:
    source, threshold = matches_at(matches, iou, threads)
    summary = summary if source is matches else summarize(source, threads)
    return float(ap_by_iou(source, summary, index, threads)["AP"][threshold])


def mean_precision(matches: Matches, threads: int) -> np.ndarray:
    """[T, R]: the envelope on the recall grid, averaged over the classes that have objects."""
    curves = _main_curves(matches, threads)
    assert curves.precision is not None
    return ratio(curves.precision.sum(axis=2), len(curves.classes))

"""Optimal LRP, the localisation-recall-precision error of Oksuz et al. (2018, 2021)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from detval.analysis.outcomes import Outcomes
from detval.analysis.tables import overlaps_of
from detval.errors import InputError
from detval.metrics.counts import defined_mean
from detval.metrics.display import Displayed
from detval.utils.table import Table

_PARTS = ("olrp", "loc", "fp", "fn")


@dataclass(frozen=True, eq=False, repr=False)
class Lrp(Displayed):
    """Errors from 0 to 1, each a mean over the classes that have one. Lower is better."""

    olrp: float
    loc: float  # one minus the mean IoU of the true positives
    fp: float  # one minus precision
    fn: float  # one minus recall
    iou: float
    per_class: Table  # with the confidence `threshold` at which the class's error is least

    def scalars(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in (*_PARTS, "iou")}

    def table(self) -> Table:
        return self.per_class


def optimal_lrp(outcomes: Outcomes, threads: int) -> Lrp:
    if outcomes.iou >= 1:
        raise InputError("iou must be below 1, since LRP divides by one minus it")
    matches, found = outcomes.matches, outcomes.true_positives
    slack = 1 - overlaps_of(outcomes, matches.ranking.rows[found], outcomes.found_objects, threads)
    starts, classes = found.searchsorted(outcomes.class_starts), np.flatnonzero(outcomes.positives)
    columns = np.full((len(classes), len(_PARTS) + 1), [1, np.nan, np.nan, 1, np.nan])
    for row, index in enumerate(classes.tolist()):
        # A false positive never lowers the error, so its first minimum is at a true one.
        if len(own := found[starts[index] : starts[index + 1]]):
            objects, tp = outcomes.positives[index], np.arange(1, len(own) + 1)
            ends = outcomes.false_positives.searchsorted(
                np.append(outcomes.class_starts[index], own)
            )
            fp, loose = ends[1:] - ends[0], slack[starts[index] : starts[index + 1]].cumsum()
            errors = (loose / (1 - outcomes.iou) + fp + objects - tp) / (fp + objects)
            at = errors.argmin()
            parts = loose[at] / tp[at], fp[at] / (tp[at] + fp[at]), 1 - tp[at] / objects
            columns[row] = errors[at], *parts, outcomes.scores[own[at]]
    categories = matches.dataset.categories.take(classes)
    table = Table(
        id=categories.ids.tolist(), name=categories.labels(), objects=outcomes.positives[classes],
        **dict(zip((*_PARTS, "threshold"), columns.T, strict=True)),
    )  # fmt: skip
    olrp, loc, fp, fn = map(defined_mean, columns.T[:-1])
    return Lrp(olrp, loc, fp, fn, outcomes.iou, table)

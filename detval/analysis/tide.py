"""The error breakdown of TIDE (Bolya et al., 2020): six kinds, and the AP that each costs."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from detval._kernels.order import group_rows
from detval._kernels.tide import (
    BACKGROUND,
    BADLY_PLACED,
    BOTH,
    DUPLICATE,
    WRONG_CLASS,
    classify_errors,
)
from detval.analysis.outcomes import FALSE_POSITIVE, IGNORED, Outcomes
from detval.core.accumulate import ap_of_rankings
from detval.errors import InputError
from detval.metrics.display import Displayed
from detval.utils import parallel
from detval.utils.table import Table
from detval.utils.validation import number

KINDS = {
    WRONG_CLASS: "class",
    BADLY_PLACED: "localisation",
    BOTH: "both",
    DUPLICATE: "duplicate",
    BACKGROUND: "background",
}
ANY_OVERLAP = 1e-9
_USUAL_BACKGROUND = 0.1


class Classified(NamedTuple):
    """An entry for each suspect. An object is its row, or -1."""

    kinds: np.ndarray
    targets: np.ndarray  # the object that mending it would find
    nearest: np.ndarray  # the object of any class that it overlaps most
    overlaps: np.ndarray  # with that one, or 0


def usual_background(iou: float) -> float:
    return min(max(iou, ANY_OVERLAP), _USUAL_BACKGROUND)


@dataclass(frozen=True, eq=False, repr=False)
class Errors(Displayed):
    """Each dict goes by kind: class, localisation, both, duplicate, background and missed."""

    iou: float
    background_iou: float
    counts: dict[str, int]  # false positives, or for "missed" objects
    ignored: dict[str, int]  # ignored detections that are of the kind too
    costs: dict[str, float]  # the mAP at this IoU that mending the kind alone would gain
    empty_classes: int  # those with false positives and no objects, which cost nothing

    def document(self) -> dict[str, Any]:
        return {"empty_classes": self.empty_classes} | super().document()

    def scalars(self) -> dict[str, Any]:
        return {"iou": self.iou, "background_iou": self.background_iou}

    def table(self) -> Table:
        return Table(
            kind=list(self.counts),
            count=np.array(list(self.counts.values())),
            ignored=np.array(list(self.ignored.values())),
            cost=np.array(list(self.costs.values())),
        )


def find_errors(outcomes: Outcomes, background_iou: Any, threads: int) -> Errors:
    background = number("background_iou", background_iou, 0, 1)
    if not 0 < background <= outcomes.iou:
        raise InputError(
            f"background_iou must be above 0 and at most iou, which is {outcomes.iou:g}, "
            f"not {background:g}"
        )
    objects = outcomes.matches.dataset.objects
    suspects = np.flatnonzero((outcomes.fates == FALSE_POSITIVE) | (outcomes.fates == IGNORED))
    kinds, targets, *_ = classify(outcomes, suspects, background, threads, background)
    is_counted = outcomes.fates[suspects] == FALSE_POSITIVE
    fp_kinds = kinds[is_counted]

    menders = _best_menders(outcomes, suspects, targets)
    missed = outcomes.missed(np.append(outcomes.found_objects, targets[menders]))
    # A mended detection keeps its score, and takes its place in its object's class.
    slots = suspects[menders]
    moved = kinds[menders] == WRONG_CLASS
    new_classes = objects.classes[targets[menders[moved]]]
    slots[moved] = outcomes.first_below(new_classes, outcomes.scores[slots[moved]])

    def mean_ap_without(kind: int) -> float:
        mended = kinds[menders] == kind
        return _mean_ap(
            outcomes,
            np.sort(np.append(outcomes.true_positives, slots[mended])),
            np.append(outcomes.found_objects, targets[menders[mended]]),
            outcomes.false_positives.compress(fp_kinds != kind),
            outcomes.positives,
        )

    as_it_is = (outcomes, outcomes.true_positives, outcomes.found_objects, outcomes.false_positives)
    after = parallel.run(mean_ap_without, list(KINDS), parallel.threads_for(len(kinds), threads))
    after.append(_mean_ap(*as_it_is, outcomes.positives - outcomes.count_by_class(missed)))
    before = _mean_ap(*as_it_is, outcomes.positives) if len(outcomes.objects) else math.nan
    columns = (
        [*np.bincount(fp_kinds, minlength=len(KINDS)).tolist(), len(missed)],
        [*np.bincount(kinds[~is_counted], minlength=len(KINDS)).tolist(), 0],
        np.maximum(np.array(after) - before, 0).tolist(),
    )
    names = [*KINDS.values(), "missed"]
    counts, ignored, costs = (dict(zip(names, column, strict=True)) for column in columns)
    has_fp = np.diff(outcomes.false_positives.searchsorted(outcomes.class_starts)) > 0
    empty_classes = int(np.count_nonzero(has_fp & (outcomes.positives == 0)))
    return Errors(outcomes.iou, background, counts, ignored, costs, empty_classes)


def classify(
    outcomes: Outcomes, suspects: np.ndarray, background: float, threads: int, floor: float
) -> Classified:
    """`suspects` are positions. No object is nearest that overlaps by less than `floor`."""
    dataset = outcomes.matches.dataset
    instances, detections = dataset.objects, dataset.detections
    suspect_rows = outcomes.matches.ranking.rows.take(suspects)
    # The input's order reads the shapes from memory in sequence.
    is_suspect = np.zeros(len(detections.images), bool)
    is_suspect[suspect_rows] = True
    rows, starts = group_rows(
        np.where(is_suspect, detections.images, np.int32(-1)), dataset.image_count
    )
    objects, object_starts = group_rows(
        instances.images, dataset.image_count, np.sort(outcomes.objects)
    )
    by_row = [np.empty(len(is_suspect), kind) for kind in (np.uint8, np.int32, np.int32, float)]

    def classify_images(bounds: tuple[int, int]) -> None:
        part = slice(bounds[0], bounds[1] + 1)
        classify_errors(
            outcomes.matches.kernel(), objects, object_starts[part], instances.classes,
            rows, starts[part], detections.classes, outcomes.iou, background, floor, *by_row,
        )  # fmt: skip

    threads = parallel.threads_for(len(rows), threads)
    parallel.run(classify_images, parallel.split_groups(starts, threads), threads)
    return Classified(*(column.take(suspect_rows) for column in by_row))


def _best_menders(outcomes: Outcomes, suspects: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """For each object that was only nearly found, the best-scoring suspect that points at it."""
    is_open = np.zeros(len(outcomes.matches.dataset.objects.images) + 1, bool)
    is_open[outcomes.missed(outcomes.found_objects)] = True
    rivals = np.flatnonzero(is_open.take(targets))
    scores, wanted = outcomes.scores[suspects[rivals]], targets[rivals]
    best = np.full(len(is_open), -math.inf)
    np.maximum.at(best, wanted, scores)
    leaders = rivals[scores == best[wanted]]
    return leaders[np.unique(targets[leaders], return_index=True)[1]]


def _mean_ap(
    outcomes: Outcomes,
    true_positives: np.ndarray,
    found_objects: np.ndarray,
    false_positives: np.ndarray,
    positives: np.ndarray,
) -> float:
    """Over mAP's classes. One whose objects were all mended away is 0 if it has false positives."""
    rule, starts = outcomes.matches.settings.protocol.ap, outcomes.class_starts
    # TIDE divides where COCO multiplies by a step, which moves some recalls by one bit.
    grid = None if rule.trapezoid else np.arange(rule.points) / (rule.points - 1)
    tp_counts = outcomes.count_by_class(found_objects)
    fp_starts = false_positives.searchsorted(starts)
    ahead = false_positives.searchsorted(true_positives) - fp_starts[:-1].repeat(tp_counts)
    ap = ap_of_rankings(
        ahead, np.append(0, tp_counts.cumsum()), np.diff(fp_starts), positives, rule, grid
    )
    in_use = (outcomes.positives > 0) & ((positives > 0) | (np.diff(fp_starts) > 0))
    # With no class left, there is nothing left to get wrong.
    return float(np.nansum(ap[in_use]) / in_use.sum()) if in_use.any() else 1.0

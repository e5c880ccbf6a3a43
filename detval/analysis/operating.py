"""Counts at a threshold: for each class at one, or for one class or all at many."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from detval.analysis.outcomes import Outcomes
from detval.metrics.arguments import column
from detval.metrics.counts import Confusion, defined_mean, ratio
from detval.metrics.ranked import count_at_thresholds
from detval.utils.table import Table
from detval.utils.validation import number


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class DetectionCounts(Confusion):
    iou: float
    images: int

    @property
    def fp_per_image(self) -> Any:
        return ratio(self.fp, self.images)

    def columns(self) -> dict[str, Any]:
        return {**super().columns(), "fp_per_image": self.fp_per_image}

    def scalars(self) -> dict[str, Any]:
        return {"iou": self.iou, "images": self.images}


class Macro(NamedTuple):
    """Each rate's mean over the classes in which it is defined."""

    precision: float
    recall: float
    f1: float
    fp_per_image: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class OperatingPoint(DetectionCounts):
    """Its own counts and rates are the micro ones: of all classes together."""

    per_class: Table  # id, name, score, and the counts and rates

    @property
    def micro(self) -> DetectionCounts:
        return DetectionCounts(self.tp, self.fp, self.fn, iou=self.iou, images=self.images)

    @property
    def macro(self) -> Macro:
        return Macro(*(defined_mean(self.per_class[name]) for name in Macro._fields))

    def table(self) -> Table:
        return self.per_class

    def averages(self) -> Table:
        macro = self.macro._asdict()
        rates = {name: [value, macro.get(name)] for name, value in self.columns().items()}
        return Table(average=["micro", "macro"], **rates)

    def document(self) -> dict[str, Any]:
        parts = {"micro": self.columns(), "macro": self.macro._asdict(), "per_class": self.table()}
        return self.scalars() | parts

    def shown(self) -> list[Table]:
        """A rounded threshold would keep other detections."""
        min_scores = list(map(repr, self.per_class["score"].tolist()))
        return [self.averages(), Table(self.per_class, score=min_scores)]


def operating_point(outcomes: Outcomes, min_scores: np.ndarray) -> OperatingPoint:
    dataset = outcomes.matches.dataset
    context: dict[str, Any] = {"iou": outcomes.iou, "images": dataset.image_count}
    classes = DetectionCounts(**vars(outcomes.counts_at(min_scores)), **context)
    ids, names = dataset.categories.ids.tolist(), dataset.categories.labels()
    per_class = Table(id=ids, name=names, score=min_scores, **classes.columns())
    return OperatingPoint(**vars(classes.total()), per_class=per_class, **context)


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Sweep(DetectionCounts):
    """The counts and rates as arrays, with an entry for each of `scores`."""

    scores: np.ndarray
    positives: int

    def recall_at(self, fp_per_image: float) -> float:
        """The most recall among the thresholds that stay within `fp_per_image`.

        >>> round(result.sweep().recall_at(0.5), 2)
        0.8
        """
        allowed = self.fp_per_image <= number("fp_per_image", fp_per_image, 0)
        return ratio(self.tp.max(initial=0, where=allowed), self.positives)

    def table(self) -> Table:
        return Table(score=self.scores, **self.columns())


def sweep(outcomes: Outcomes, index: int | None, scores: Any) -> Sweep:
    """At the given scores, or else at every distinct one in falling order."""
    true_positives, own_scores = outcomes.judged(index)
    if scores is None:
        min_scores, tp, fp = count_at_thresholds(true_positives, own_scores)
    else:
        given = column("scores", scores).tolist()
        min_scores = np.array(
            [number(f"scores[{index}]", min_score) for index, min_score in enumerate(given)]
        )
        tp, fp = (
            len(group) - np.sort(group).searchsorted(min_scores)
            for group in (own_scores[true_positives], own_scores[~true_positives])
        )
    positives, images = outcomes.positives_of(index), outcomes.matches.dataset.image_count
    return Sweep(
        tp,
        fp,
        positives - tp,
        scores=min_scores,
        positives=positives,
        iou=outcomes.iou,
        images=images,
    )

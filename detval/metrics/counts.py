"""Decisions, counted: two classes or many."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from detval.errors import InputError
from detval.metrics.arguments import column, flags, require_each, require_same_length
from detval.metrics.display import Displayed
from detval.utils.table import Table
from detval.utils.text import show
from detval.utils.validation import number

_MAX_BETA = 1e6
_MAX_GRID_LABELS = 12


def ratio(part: Any, whole: Any) -> Any:
    """NaN for 0 / 0. Two numbers give a Python float."""
    with np.errstate(invalid="ignore"):
        quotient = np.true_divide(part, whole)
    return quotient if quotient.ndim else float(quotient)


def defined_mean(values: np.ndarray) -> float:
    defined = values[~np.isnan(values)]
    return ratio(defined.sum(), len(defined))


def check_beta(beta: Any) -> float:
    return number("beta", beta, 0, _MAX_BETA)


@dataclass(frozen=True, eq=False, repr=False)
class Confusion(Displayed):
    """The four counts, as numbers or as equally long arrays.

    Detections have no true negatives: there, `tn` and `accuracy` are NaN.
    """

    tp: Any
    fp: Any
    fn: Any
    tn: Any = math.nan

    @property
    def accuracy(self) -> Any:
        return ratio(self.tp + self.tn, self.tp + self.fp + self.fn + self.tn)

    @property
    def precision(self) -> Any:
        return ratio(self.tp, self.tp + self.fp)

    @property
    def recall(self) -> Any:
        return ratio(self.tp, self.tp + self.fn)

    @property
    def f1(self) -> Any:
        return self.fbeta(1)

    def fbeta(self, beta: float) -> Any:
        """The F-score that counts a miss `beta` squared times as much as a false positive.

        >>> Confusion(tp=6, fp=4, fn=0).fbeta(0.5)
        0.6521739130434783
        """
        weight = check_beta(beta) ** 2
        return ratio((1 + weight) * self.tp, (1 + weight) * self.tp + weight * self.fn + self.fp)

    def total(self) -> "Confusion":
        """The sums of detection counts that are arrays."""
        return Confusion(*(int(np.sum(counts)) for counts in (self.tp, self.fp, self.fn)))

    def columns(self) -> dict[str, Any]:
        """The counts and the rates by name."""
        names = ["tp", "fp", "fn", "tn", "accuracy", "precision", "recall", "f1"]
        if isinstance(self.tn, float):
            del names[3:5]
        return {name: getattr(self, name) for name in names}

    def table(self) -> Table:
        return Table({name: np.atleast_1d(values) for name, values in self.columns().items()})


def confusion(y_true: ArrayLike, y_pred: ArrayLike) -> Confusion:
    """The counts and rates of the decisions `y_pred` against `y_true`: [N] bools, or 0 and 1.

    >>> confusion([1, 1, 0, 0], [1, 0, 0, 0]).recall
    0.5
    """
    actual, said = flags("y_true", y_true), flags("y_pred", y_pred)
    require_same_length(y_true=actual, y_pred=said)
    tp, positives, flagged = (int(np.count_nonzero(v)) for v in (actual & said, actual, said))
    return Confusion(tp, flagged - tp, positives - tp, len(actual) - positives - flagged + tp)


@dataclass(frozen=True, eq=False, repr=False)
class ConfusionMatrix(Displayed):
    """Rows are the truth and columns the prediction. Only the cells that are not 0 are stored."""

    labels: list[Any]
    rows: np.ndarray  # int64 [N]: indices in `labels`
    columns: np.ndarray  # int64 [N]
    counts: np.ndarray  # int64 [N]
    has_background: bool = False  # as the last label

    @classmethod
    def count(
        cls, labels: list[Any], rows: np.ndarray, columns: np.ndarray, has_background: bool = False
    ) -> "ConfusionMatrix":
        """From each case's true and predicted index among the labels."""
        cells, counts = np.unique(rows.astype(np.int64) << 32 | columns, return_counts=True)
        return cls(labels, cells >> 32, cells & 0xFFFFFFFF, counts, has_background)

    @property
    def matrix(self) -> np.ndarray:
        """int64 [L, L], built on each use."""
        matrix = np.zeros((len(self.labels),) * 2, np.int64)
        matrix[self.rows, self.columns] = self.counts
        return matrix

    def _sum_by(self, indices: np.ndarray, counts: np.ndarray) -> np.ndarray:
        totals = np.bincount(indices, counts, len(self.labels)).astype(np.int64)
        return totals[: len(self.labels) - self.has_background]

    def per_class(self) -> Confusion:
        """Each class against all the others, as arrays without the background.

        >>> confusion_matrix([0, 1, 1], [0, 0, 1]).per_class().precision
        array([0.5, 1. ])
        """
        tp = self._sum_by(self.rows, self.counts * (self.rows == self.columns))
        fp = self._sum_by(self.columns, self.counts) - tp
        fn = self._sum_by(self.rows, self.counts) - tp
        tn = math.nan if self.has_background else self.counts.sum() - tp - fp - fn
        return Confusion(tp, fp, fn, tn)

    @property
    def accuracy(self) -> float:
        """NaN with a background, whose correct cases cannot be counted."""
        correct = self.counts[self.rows == self.columns].sum()
        return math.nan if self.has_background else ratio(correct, self.counts.sum())

    def scalars(self) -> dict[str, Any]:
        return {} if self.has_background else {"accuracy": self.accuracy}

    def document(self) -> dict[str, Any]:
        """With the `labels`, since a class that never occurs is in no row."""
        return {"labels": self.labels} | super().document()

    def table(self) -> Table:
        """The cells that are not 0, the largest first."""
        order = np.argsort(-self.counts, kind="stable")
        return Table(
            truth=[self.labels[row] for row in self.rows[order].tolist()],
            predicted=[self.labels[index] for index in self.columns[order].tolist()],
            count=self.counts[order],
        )

    def shown(self) -> list[Table]:
        """A grid where one fits, and else the list of cells."""
        names = ["truth \\ predicted", *map(str, self.labels)]
        if len(self.labels) > _MAX_GRID_LABELS or len(set(names)) < len(names):
            return super().shown()
        return [Table(zip(names, [names[1:], *self.matrix.T], strict=True))]


def confusion_matrix(
    y_true: ArrayLike, y_pred: ArrayLike, labels: ArrayLike | None = None
) -> ConfusionMatrix:
    """Counts each pair of classes in `y_true` and `y_pred`, which are [N] numbers or names.

    `labels` defaults to those that occur, in ascending order.

    >>> confusion_matrix(["cat", "dog", "dog"], ["cat", "cat", "dog"]).matrix.tolist()
    [[1, 0], [1, 1]]
    """
    actual, said = column("y_true", y_true), column("y_pred", y_pred)
    require_same_length(y_true=actual, y_pred=said)
    (true_labels, rows), (said_labels, columns) = _levels("y_true", actual), _levels("y_pred", said)
    if labels is not None:
        levels, order = _levels("labels", column("labels", labels))
        listed = [levels[index] for index in order]
    elif len({isinstance(label, str) for label in true_labels + said_labels}) > 1:
        raise InputError(
            f"y_true has {show(true_labels)} and y_pred has {show(said_labels)}; name the classes "
            "by text in both, or by number in both"
        )
    else:
        listed = sorted({*true_labels, *said_labels})
    indices = {label: index for index, label in enumerate(listed)}
    if len(indices) < len(listed):
        raise InputError(f"labels must be distinct, not {show(listed)}")
    if missing := [label for label in true_labels + said_labels if label not in indices]:
        raise InputError(f"labels lacks {show(missing[0])}; list every class that occurs")
    return ConfusionMatrix.count(
        listed,
        np.array([indices[label] for label in true_labels], np.int64)[rows],
        np.array([indices[label] for label in said_labels], np.int64)[columns],
    )


def _levels(name: str, values: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """The distinct labels, and each value's index among them."""
    expected = "a class: a whole number or a name, and not a score"
    if values.dtype.kind == "f":
        require_each(name, values, np.isfinite(values) & (values == np.trunc(values)), expected)
    elif values.dtype.kind == "O":
        is_label = [isinstance(value, int | str | np.integer) for value in values]
        require_each(name, values, np.array(is_label, bool), expected)
    try:
        levels, indices = np.unique(values, return_inverse=True)
    except TypeError:
        raise InputError(f"{name} mixes names and numbers; use one or the other") from None
    return levels.tolist(), indices

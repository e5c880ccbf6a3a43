"""Computed values, cut down to what a picture can show."""

from dataclasses import dataclass

import numpy as np

from detval.metrics import ConfusionMatrix, PRCurve
from detval.metrics.counts import ratio
from detval.utils.text import counted

_STRETCHES = 10_000


def evenly(count: int, most: int) -> np.ndarray:
    """At most so many of the indices, equally far apart, from the first to the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(np.intp)


def thinned(*columns: np.ndarray) -> np.ndarray:
    """The points of a long curve that a picture needs: the extremes of each short stretch."""
    count = len(columns[0])
    length = count // _STRETCHES
    if length < 8:
        return np.arange(count)
    starts = np.arange(_STRETCHES) * length
    # The first stretch is kept whole, since a curve changes fastest there.
    kept = [np.arange(length), starts, starts + length - 1, np.arange(starts[-1] + length, count)]
    for column in columns:
        stretches = column[: _STRETCHES * length].reshape(_STRETCHES, length)
        kept += [starts + stretches.argmin(axis=1), starts + stretches.argmax(axis=1)]
    return np.unique(np.concatenate(kept))


def envelope_corners(curve: PRCurve) -> tuple[np.ndarray, np.ndarray]:
    """Recall and precision where each step of the envelope ends, after a point at recall 0."""
    if not (len(curve.tp) and curve.positives):
        return np.empty(0), np.empty(0)
    envelope = curve.envelope
    ends = np.flatnonzero(np.diff(envelope, append=-1))
    return np.append(0, curve.recall[ends]), np.append(envelope[0], envelope[ends])


@dataclass(frozen=True, eq=False)
class Grid:
    """A confusion matrix that is small enough to read."""

    labels: list[str]
    counts: np.ndarray  # int64 [L, L]; -1 where the background meets itself
    shares: np.ndarray  # [L, L]: of each row's total
    note: str  # on what was left out


def condensed(matrix: ConfusionMatrix, most: int) -> Grid:
    """Of too many classes, leaves out the unused ones and sums up the least confused as one."""
    count = len(matrix.labels) - matrix.has_background
    kept, note = np.arange(count), ""
    if count > most:
        kept = np.intersect1d(kept, np.append(matrix.rows, matrix.columns))
        note = f"the {len(kept):,} of {count:,} classes that occur"
    others = len(kept) - most
    if others > 0:
        note = f"the {most:,} most confused of {len(kept):,} classes"
        kept = np.sort(_most_confused(matrix, count)[:most])
    labels = [str(matrix.labels[index]) for index in kept]
    indices = np.full(len(matrix.labels), len(kept))
    indices[kept] = np.arange(len(kept))
    if others > 0:
        labels.append(f"({counted(others, 'other')})")
    if matrix.has_background:
        indices[-1] = len(labels)
        labels.append(matrix.labels[-1])
    counts = np.zeros((len(labels),) * 2, np.int64)
    np.add.at(counts, (indices[matrix.rows], indices[matrix.columns]), matrix.counts)
    shares = np.nan_to_num(ratio(counts, counts.sum(axis=1, keepdims=True)))
    if matrix.has_background:
        counts[-1, -1] = -1
    return Grid(labels, counts, shares, note)


def _most_confused(matrix: ConfusionMatrix, count: int) -> np.ndarray:
    """Both classes of each mix-up, the largest first, and then the others by their errors."""
    rows, columns = matrix.rows, matrix.columns
    mixed = np.flatnonzero((rows != columns) & (rows < count) & (columns < count))
    mixed = mixed[np.argsort(-matrix.counts[mixed], kind="stable")]
    classes = matrix.per_class()
    by_errors = np.lexsort((-classes.tp, -(classes.fp + classes.fn)))
    queue = np.append(np.stack([rows[mixed], columns[mixed]], axis=1), by_errors)
    return queue[np.sort(np.unique(queue, return_index=True)[1])]

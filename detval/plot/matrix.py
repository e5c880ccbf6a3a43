"""The confusion matrix."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from detval.metrics import ConfusionMatrix
from detval.plot import canvas
from detval.plot.simplify import Grid, condensed, evenly
from detval.result import Result
from detval.utils.validation import whole_number

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_DEFAULT_CLASSES = 20
_LEAST_CELL_POINTS = 20
_CELL_INCHES = 0.42
_SMALLEST_POINTS = 5.5
_DIGIT_WIDTH = 0.7  # of the font's size, with a little room


def confusion_matrix(
    matrix: ConfusionMatrix | Result, *, max_classes: int | None = None, ax: Axes | None = None
) -> Axes:
    """Counts, shaded by their share of the row.

    Beyond `max_classes`, the most confused classes are shown and the others are summed up. The
    default is 20, or as many as fit on the given axes.

    >>> confusion_matrix(result.confusion_matrix(0.5)).get_xlabel()
    'Predicted'
    """
    matrix, most = canvas.computed(matrix, ConfusionMatrix, "confusion_matrix"), _DEFAULT_CLASSES
    if max_classes is not None:
        most = whole_number("max_classes", max_classes, 1)
    elif ax is not None:
        most = int(np.clip(min(canvas.size_in_points(ax)) // _LEAST_CELL_POINTS - 2, 5, most))
    grid = condensed(matrix, most)
    names, count = list(map(canvas.short, grid.labels)), len(grid.labels)
    side = float(np.clip(count * _CELL_INCHES, 3.2, 12))
    margin = 0.08 * max(map(len, names), default=0)
    room = side * 72 if ax is None else min(canvas.size_in_points(ax))
    ax = canvas.axes(ax, side + margin + 1.3, side + 0.7 * margin + 0.9)

    if count:
        image = ax.imshow(
            grid.shares, cmap="Blues", vmin=0, vmax=1, interpolation="nearest", aspect="auto"
        )
        ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0, 0.03, 1)), label="Share of the row")
        _write_counts(ax, grid, room / count)
    ticks = evenly(count, max(2, int(room // (canvas.LABEL_POINTS + 1))))
    labels, font = [names[tick] for tick in ticks], {"size": canvas.LABEL_POINTS, **canvas.AS_TYPED}
    angle = 45 if room >= 16 * count else 90
    slant: dict[str, Any] = {"ha": "right", "va": "center", "rotation_mode": "anchor"}
    ax.set_xticks(ticks, labels, rotation=angle, **slant, **font)
    ax.set_yticks(ticks, labels, **font)
    title = f"Confusion: {grid.note}" if grid.note else "Confusion"
    ax.grid(False)
    return canvas.finish(ax, title, "Predicted", "True", grid=None)


def _write_counts(ax: Axes, grid: Grid, cell_points: float) -> None:
    """Only where every one of them can be read."""
    largest = min(canvas.LABEL_POINTS, cell_points / 2)
    if min(largest, cell_points / _DIGIT_WIDTH / len(str(grid.counts.max()))) < _SMALLEST_POINTS:
        return
    for row, column in np.argwhere(grid.counts > 0):
        text = str(grid.counts[row, column])
        size = min(largest, cell_points / _DIGIT_WIDTH / len(text))
        colour = "white" if grid.shares[row, column] > 0.6 else "black"
        ax.text(column, row, text, ha="center", va="center", size=size, color=colour)

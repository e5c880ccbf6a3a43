"""Precision against recall."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from detval.core.ids import Id
from detval.errors import InputError
from detval.metrics import PRCurve
from detval.plot import canvas
from detval.plot.lines import Line, draw_lines, named
from detval.plot.simplify import envelope_corners, evenly
from detval.result import Result
from detval.utils.extras import require
from detval.utils.text import counted
from detval.utils.validation import choice, id_list, instance

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_KINDS = {"envelope": "envelope", "raw": "raw", "both": "envelope over raw"}
_MOST_THRESHOLDS = 11


def pr_curve(
    curves: PRCurve | Result | Mapping[Any, PRCurve | Result],
    *,
    kind: str = "both",
    ax: Axes | None = None,
) -> Axes:
    """Precision against recall.

    >>> pr_curve({"old": baseline, "new": result}).get_xlabel()
    'Recall'
    """
    choice("kind", kind, tuple(_KINDS))
    lines = [_line(name, curve, kind) for name, curve in named(curves, PRCurve, "pr_curve")]
    return _finish(_draw(ax, lines), "Precision and recall", kind)


def pr_by_class(
    result: Result,
    categories: Iterable[Id] | None = None,
    iou: float = 0.5,
    *,
    kind: str = "envelope",
    ax: Axes | None = None,
) -> Axes:
    """A curve at `iou` for each of `categories`, by default for all that have objects.

    >>> pr_by_class(result, ["car", "dog"]).get_xlabel()
    'Recall'
    """
    _check(result, kind)
    classes, ids = result.per_class(), result.category_ids
    chosen = None if categories is None else id_list("categories", categories)
    indices = np.flatnonzero(classes["objects"]) if chosen is None else map(result._index, chosen)
    lines = [
        _line(canvas.short(classes["name"][index]), result.pr_curve(ids[index], iou), kind)
        for index in np.fromiter(indices, np.intp)
    ]
    title = f"Each class at {result.settings.overlap_name} {float(iou):g}"
    return _finish(_draw(ax, lines), title, kind)


def pr_by_iou(
    result: Result, category: Id | None = None, *, kind: str = "envelope", ax: Axes | None = None
) -> Axes:
    """A curve for each of the evaluation's thresholds: of one `category`, or the classes' mean.

    >>> pr_by_iou(result, "car").get_xlabel()
    'Recall'
    """
    _check(result, kind)
    settings, classes = result.settings, result.per_class()
    if category is None and classes.row_count == 1:
        [category] = result.category_ids
    order = np.argsort(settings.thresholds)[evenly(len(settings.thresholds), _MOST_THRESHOLDS)]
    names = {t: f"{settings.overlap_name} {settings.thresholds[t]:.3g}" for t in order}
    if category is not None:
        title = canvas.short(classes["name"][result._index(category)])
        lines = [
            _line(names[t], result.pr_curve(category, settings.thresholds[t]), kind) for t in order
        ]
    elif kind == "envelope":
        title = f"Mean of {counted(int(np.count_nonzero(classes['objects'])), 'class')}"
        grid, means = np.array(settings.recall_grid), result.mean_precision()
        ap = result.ap_by_iou()["AP"]
        lines = [Line(names[t], float(ap[t]), (grid, means[t])) for t in order]
    else:
        raise InputError(
            f"the mean over the classes is of envelopes, so it has no kind {kind!r}; give a "
            "category, or draw all classes in one ranking with pr_curve"
        )
    ax = canvas.axes(ax, 7.6)
    colours = require("matplotlib").colormaps["viridis"](np.linspace(0, 0.9, len(lines)))
    entries = [
        (line.draw(ax, {"color": colour}), line.label("AP"))
        for line, colour in zip(lines, colours, strict=True)
    ]
    canvas.legend(ax, entries, None)
    return _finish(ax, title, kind)


def _check(result: Any, kind: str) -> None:
    instance("result", result, Result, "draw a curve with pr_curve")
    choice("kind", kind, _KINDS)


def _line(name: str, curve: PRCurve, kind: str) -> Line:
    raw = curve.recall, curve.precision
    if kind == "raw":
        return Line(name, curve.ap(), raw)
    shadow = raw if kind == "both" else None
    return Line(name, curve.ap(), envelope_corners(curve), "steps-pre", shadow)


def _draw(ax: Axes | None, lines: list[Line]) -> Axes:
    return draw_lines(ax, lines, "AP", "lower left", needs="objects and detections")


def _finish(ax: Axes, title: str, kind: str) -> Axes:
    ax.set(xlim=canvas.UNIT_RANGE, ylim=canvas.UNIT_RANGE)
    return canvas.finish(ax, title, "Recall", f"Precision ({_KINDS[kind]})")

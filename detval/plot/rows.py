"""Plots with a row for each class, metric or kind of error."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from detval.analysis.tide import Errors
from detval.comparison import Comparison
from detval.errors import InputError
from detval.metrics.counts import defined_mean
from detval.plot import canvas
from detval.plot.simplify import evenly
from detval.result import Result
from detval.utils.table import Table
from detval.utils.text import counted, format_value
from detval.utils.validation import choice, instance, switch

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_ROW_POINTS = 12
_MOST_ROWS = 100  # that a new figure grows for
_ROWS_OF_MANY = 30  # the room that it has for more
_VERDICTS = {
    "better": {"color": canvas.BLUE, "marker": ">"},
    "worse": {"color": canvas.VERMILION, "marker": "<"},
    "unclear": {"color": canvas.GREY, "marker": "o"},
}


def per_class_ap(classes: Table | Result, metric: str = "AP", *, ax: Axes | None = None) -> Axes:
    """A bar for each of `classes` that has objects, best first. `metric` is AP, AP50, AP75 or AR.

    >>> per_class_ap(result, "AP50").get_xlabel()
    'AP50 (dashed: the mean, 0.775)'
    """
    choice("metric", metric, ("AP", "AP50", "AP75", "AR"))
    classes = canvas.computed(classes, Table, "per_class")
    if not {"name", metric} <= set(classes):
        raise InputError(f"the table needs the columns name and {metric}; pass result.per_class()")
    values = np.asarray(classes[metric], np.float64)
    order = np.argsort(-values, kind="stable")[: np.count_nonzero(~np.isnan(values))]
    ax, room = _axes_for_rows(ax, len(order))
    shown = evenly(len(order), room if len(order) <= room else max(2, room * 2 // 3))
    title = f"{metric} of {counted(len(order), 'class')}"
    if len(shown) == len(order):
        _draw_bars(ax, values[order], [format_value(value) for value in values[order]])
    else:
        edges = np.arange(len(order) + 1) - 0.5
        ax.stairs(values[order], edges, orientation="horizontal", fill=True, color=canvas.SKY)
        ax.plot(values[order[shown]], shown, "o", color=canvas.BLUE, markersize=3)
        title += f", {len(shown)} of them named"
    label = metric
    if len(order) > 1:
        mean = defined_mean(values)
        ax.axvline(mean, color=canvas.VERMILION, linestyle="--", linewidth=1.2)
        label += f" (dashed: the mean, {format_value(mean)})"
    _name_rows(ax, shown, [classes["name"][index] for index in order[shown]], len(order))
    ax.set(xlim=(0, 1.12), xticks=np.linspace(0, 1, 6))
    return canvas.finish(ax, title, label, grid="x")


def errors(errors: Errors | Result, *, ax: Axes | None = None) -> Axes:
    """The AP that mending each kind of error would gain, with how many there are.

    >>> errors(result).get_xlabel()
    'AP gained by mending it alone (overlap 0.5)'
    """
    errors = canvas.computed(errors, Errors, "errors")
    costs = np.array(list(errors.costs.values()))
    ax = canvas.axes(ax, height=3)
    _draw_bars(ax, np.nan_to_num(costs), [format_value(cost) for cost in costs])
    names = [f"{kind} ({count:,})" for kind, count in errors.counts.items()]
    _name_rows(ax, np.arange(len(names)), names, len(names))
    ax.set_xlim(0, 1.2 * (np.nan_to_num(costs).max() or 1))
    ax.locator_params(axis="x", nbins=6)
    label = f"AP gained by mending it alone (overlap {errors.iou:g})"
    return canvas.finish(ax, "Errors by kind (count)", label, grid="x")


def comparison(comparison: Comparison, *, per_class: bool = False, ax: Axes | None = None) -> Axes:
    """The differences with their intervals: of mAP, AP50 and AP75, or `per_class` of AP.

    Of more classes than fit, it shows those that changed most, clear changes first.

    >>> comparison(detval.compare(baseline, result)).get_xlabel()
    'Candidate less baseline, with 95% intervals'
    """
    instance("comparison", comparison, Comparison, "pass detval.compare(baseline, candidate)")
    per_class = switch("per_class", per_class)
    table = comparison.per_class if per_class else comparison.metrics
    rows = [row for row in table.rows() if not np.isnan(row["difference"])]
    ax, room = _axes_for_rows(ax, len(rows))
    title = "Change in AP" if per_class else "Change in the summary"
    if len(rows) > room:
        title += f": the {room} largest of {len(rows):,} classes"
        rows.sort(key=lambda row: (row["verdict"] == "unclear", -abs(row["difference"])))
        del rows[room:]
    if per_class:
        rows.sort(key=lambda row: -row["difference"])
    entries = []
    for verdict, style in _VERDICTS.items():
        if indices := [index for index, row in enumerate(rows) if row["verdict"] == verdict]:
            entries.append((_draw_intervals(ax, indices, rows, style), verdict))
    ax.axvline(0, color=canvas.GREY, linewidth=0.8)
    names = [row["name" if per_class else "metric"] for row in rows]
    _name_rows(ax, np.arange(len(rows)), names, len(rows))
    canvas.legend(ax, entries, None)
    ax.locator_params(axis="x", nbins=6)
    label = f"Candidate less baseline, with {comparison.plan.confidence * 100:g}% intervals"
    return canvas.finish(ax, title, label, grid="x")


def _draw_intervals(
    ax: Axes, indices: list[int], rows: list[dict[str, Any]], style: dict[str, Any]
) -> Any:
    middle, low, high = ([rows[at][key] for at in indices] for key in ("difference", "low", "high"))
    ax.hlines(indices, low, high, color=style["color"], linewidth=1.5)
    return ax.plot(middle, indices, linestyle="none", markersize=6, **style)[0]


def _axes_for_rows(ax: Axes | None, count: int) -> tuple[Axes, int]:
    """The axes, and how many rows can be named on them."""
    if ax is not None:
        return ax, max(3, int(canvas.size_in_points(ax)[1] // _ROW_POINTS))
    room = count if count <= _MOST_ROWS else _ROWS_OF_MANY
    height = 1.2 + max(0.3 * min(count, 10), room * (_ROW_POINTS + 1) / 72, 0.6)
    return canvas.axes(None, 7, height), room


def _draw_bars(ax: Axes, values: np.ndarray, texts: list[str]) -> None:
    bars = ax.barh(np.arange(len(values)), values, height=0.7, color=canvas.BLUE)
    backing = {"facecolor": ax.get_facecolor(), "edgecolor": "none", "pad": 1.5}
    ax.bar_label(bars, texts, padding=3, fontsize=canvas.LABEL_POINTS - 1, bbox=backing)


def _name_rows(ax: Axes, indices: np.ndarray, names: Sequence[Any], count: int) -> None:
    labels = list(map(canvas.short, names))
    ax.set_yticks(indices, labels, fontsize=canvas.LABEL_POINTS, **canvas.AS_TYPED)
    margin = max(0.7, count / 100)
    ax.set_ylim(count - 1 + margin, -margin)
    if not count:
        canvas.say_empty(ax, "nothing to draw")

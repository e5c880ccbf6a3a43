"""One curve, a few, or a thousand."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from detval.plot import canvas
from detval.plot.simplify import thinned
from detval.utils.extras import require
from detval.utils.text import format_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Dashes tell the curves apart where colour cannot.
STYLES: list[dict[str, Any]] = [
    {"color": canvas.BLUE, "linestyle": "-"},
    {"color": canvas.VERMILION, "linestyle": "--"},
    {"color": canvas.GREEN, "linestyle": "-."},
    {"color": canvas.ORANGE, "linestyle": "-"},
    {"color": canvas.PURPLE, "linestyle": "--"},
    {"color": canvas.SKY, "linestyle": "-."},
]


@dataclass(frozen=True, eq=False)
class Line:
    name: str
    merit: float
    points: tuple[np.ndarray, np.ndarray]
    drawstyle: str = "default"
    shadow: tuple[np.ndarray, np.ndarray] | None = None  # drawn faintly in the same colour

    def label(self, merit_name: str) -> str:
        return f"{self.name}{self.name and ', '}{merit_name} {format_value(self.merit)}"

    def draw(self, ax: Axes, style: Mapping[str, Any]) -> Any:
        [artist] = ax.plot(*_thin(self.points), drawstyle=self.drawstyle, linewidth=1.8, **style)
        if len(self.points[0]) and not np.ptp(self.points, axis=1).any():
            artist.set_marker("o")  # a line that goes nowhere would not show
        if self.shadow is not None:
            ax.plot(*_thin(self.shadow), color=style["color"], linewidth=0.9, alpha=0.5, zorder=1.9)
        return artist


def _thin(points: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    kept = thinned(*points)
    return points[0][kept], points[1][kept]


def named(given: Any, kind: type[canvas.Value], method: str) -> list[tuple[str, canvas.Value]]:
    """From one value, or from a mapping of names to values."""
    pairs = given.items() if isinstance(given, Mapping) else [("", given)]
    return [(canvas.short(name), canvas.computed(value, kind, method)) for name, value in pairs]


def draw_lines(
    ax: Axes | None, lines: list[Line], merit_name: str, corner: str, needs: str
) -> Axes:
    """More lines than there are styles are grey, with the best, median and worst picked out."""
    is_beside = ax is None and len(lines) > 1
    ax = canvas.axes(ax, 8.4 if is_beside else 6.4)
    if not any(np.isfinite(line.points).all(axis=0).any() for line in lines):
        canvas.say_empty(ax, f"no curve: it needs {needs}")
    picked, crowd = [("", line) for line in lines], []
    if len(lines) > len(STYLES):
        ranked = sorted((one for one in lines if not math.isnan(one.merit)), key=lambda x: -x.merit)
        indices = {"best: ": 0, "median: ": len(ranked) // 2, "worst: ": -1} if ranked else {}
        picked = [(role, ranked[index]) for role, index in indices.items()]
        crowd = [(_draw_crowd(ax, lines), f"all {len(lines):,} curves")]
    earlier = ax.get_legend()
    first = 0 if earlier is None else len(earlier.get_texts())
    entries = [
        (line.draw(ax, STYLES[index % len(STYLES)]), role + line.label(merit_name))
        for index, (role, line) in enumerate(picked, first)
    ]
    canvas.legend(ax, entries + crowd, None if is_beside else corner)
    return ax


def _draw_crowd(ax: Axes, lines: list[Line]) -> Any:
    """Returns a sample for the legend, where a line as faint as these would vanish."""
    line_2d = require("matplotlib.lines").Line2D
    paths = [
        line_2d(*_thin(line.points), drawstyle=line.drawstyle).get_path().vertices for line in lines
    ]
    alpha = min(0.5, max(0.05, 2.5 / math.sqrt(len(lines))))
    crowd = require("matplotlib.collections").LineCollection(
        paths, colors=canvas.GREY, linewidths=0.6, alpha=alpha, zorder=1.5
    )
    ax.add_collection(crowd, autolim=False)
    return line_2d([], [], color=canvas.LIGHT_GREY, linewidth=0.8)

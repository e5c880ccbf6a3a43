"""What all plots share: their input, axes, colours and the handling of users' text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeVar

from detval.result import Result
from detval.utils.extras import require
from detval.utils.text import printable
from detval.utils.validation import instance

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Value = TypeVar("Value")

# From Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, VERMILION, GREEN = "#0072B2", "#D55E00", "#009E73"
ORANGE, PURPLE, SKY = "#E69F00", "#CC79A7", "#56B4E9"
GREY, LIGHT_GREY = "#666666", "#BBBBBB"

# For users' text, in which a dollar sign or a backslash means itself.
AS_TYPED: dict[str, Any] = {"parse_math": False, "usetex": False}
LABEL_POINTS = 9
UNIT_RANGE = (-0.02, 1.02)
_LONGEST_NAME = 32


def computed(given: Any, kind: type[Value], method: str) -> Value:
    """The value to draw: as given, or from that method of a result."""
    given = getattr(given, method)() if isinstance(given, Result) else given
    return instance("what this plot draws", given, kind, f"pass result.{method}()")


def axes(ax: Axes | None, width: float = 6.4, height: float = 4.4) -> Axes:
    """The given axes, or those of a new figure of so many inches."""
    if ax is None:
        pyplot = require("matplotlib.pyplot")
        _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
    return ax


def size_in_points(ax: Axes) -> tuple[float, float]:
    return ax.bbox.width * 72 / ax.figure.dpi, ax.bbox.height * 72 / ax.figure.dpi


def short(name: Any) -> str:
    """One line. A long name loses its middle, since names often differ at either end."""
    text, half = printable(str(name)), _LONGEST_NAME // 2
    return text if len(text) <= _LONGEST_NAME else f"{text[:half]}…{text[1 - half :]}"


def finish(ax: Axes, title: str, x: str, y: str = "", grid: Any = "both") -> Axes:
    ax.set_title(title, loc="left", fontsize=11, **AS_TYPED)
    ax.set_xlabel(x, **AS_TYPED)
    ax.set_ylabel(y, **AS_TYPED)
    ax.spines[["top", "right"]].set_visible(False)
    if grid:
        ax.grid(axis=grid, color=LIGHT_GREY, alpha=0.4, linewidth=0.6)
    ax.set_axisbelow(True)
    return ax


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], corner: str | None) -> None:
    """Names the artists, after those of earlier calls. With no corner, beside the axes."""
    if (earlier := ax.get_legend()) is not None:
        names = [text.get_text() for text in earlier.get_texts()]
        entries = [*zip(earlier.legend_handles, names, strict=True), *entries]
    if not entries:
        return
    placement: dict[str, Any] = {"loc": corner or "best"}
    if corner is None and ax.figure.figure.get_layout_engine():  # only a layout makes room there
        placement = {"loc": "upper left", "bbox_to_anchor": (1, 1), "frameon": False}
    # Matplotlib would drop a label that starts with an underscore, so the text is set afterwards.
    handles = [artist for artist, _ in entries]
    box = ax.legend(handles, [" "] * len(entries), fontsize=LABEL_POINTS, **placement)
    for text, (_, label) in zip(box.get_texts(), entries, strict=True):
        text.set(text=label, **AS_TYPED)


def say_empty(ax: Axes, reason: str) -> None:
    ax.text(0.5, 0.5, reason, transform=ax.transAxes, ha="center", va="center", color=GREY)

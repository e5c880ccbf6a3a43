"""A table's columns as numbers, lists and distinct values, with a row for each object."""

import ast
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from detval.core.ids import Ids
from detval.errors import InputError
from detval.io.csv_text import Spelled
from detval.io.frames import Coded, Column, Frame, is_missing
from detval.utils.text import show

_WORDS = {"true": 1.0, "false": 0.0, "nan": np.nan, "na": np.nan, "null": np.nan, "none": np.nan}
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3})+")
_SEPARATORS = re.compile(r"[\s,;\[\]()]+")
_CORNERS = ("x1", "y1", "x2", "y2")
_LONGEST_LITERAL = 1 << 20


def values_of(column: Column) -> list[Any]:
    if isinstance(column, Coded):
        return list(map(column.values.__getitem__, column.codes.tolist()))
    return column if isinstance(column, list) else column.tolist()


def take(frame: Frame, rows: np.ndarray) -> Frame:
    def part(read: Any) -> Column:
        if isinstance(column := read(), Coded):
            return column._replace(codes=column.codes[rows])
        return (
            list(map(column.__getitem__, rows.tolist())) if type(column) is list else column[rows]
        )

    own = rows if frame.locate.rows is None else frame.locate.rows[rows]
    readers = {title: partial(part, read) for title, read in frame.readers.items()}
    return Frame(replace(frame.locate, rows=own), len(rows), dict(readers), frame.class_names)


def coded(frame: Frame, title: str) -> Coded:
    """Values that are in use. Text has no outer spaces, and what is missing is None."""
    column = frame.readers[title]()
    if is_integers(column):
        return _coded_integers(np.asarray(column))
    if not isinstance(column, Coded):
        if set(map(type, cells := values_of(column))) != {str}:
            cells = [cell.get("path") if isinstance(cell, Mapping) else cell for cell in cells]
            if odd := [row for row, cell in enumerate(cells) if cell.__hash__ is None]:
                raise InputError(f"{frame.locate(odd[0])} has {show(cells[odd[0]])} as its {title}")
        indices = {cell: index for index, cell in enumerate(dict.fromkeys(cells))}
        column = Coded(list(indices), np.fromiter(map(indices.get, cells), np.int32, len(cells)))
    is_used = np.zeros(len(column.values), bool)
    is_used[column.codes] = True
    tidy: dict[Any, int] = {}
    recoded = [
        tidy.setdefault(_tidied(value), len(tidy)) if used else 0
        for value, used in zip(column.values, is_used.tolist(), strict=True)
    ]
    is_same = len(tidy) == len(recoded)
    return Coded(list(tidy), column.codes if is_same else np.array(recoded, np.int32)[column.codes])


def is_integers(column: Column) -> bool:
    return isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind == "i"


def run_starts(column: np.ndarray) -> np.ndarray:
    """The rows of one image mostly come together."""
    return np.flatnonzero(np.append(column[:1] == column[:1], column[1:] != column[:-1]))


def _coded_integers(column: np.ndarray) -> Coded:
    starts = run_starts(column)
    distinct = (ids := Ids.of(column[starts])).unique()
    codes = distinct.find(ids).astype(np.intp).repeat(np.diff(starts, append=len(column)))
    return Coded(distinct.tolist(), codes)


def _tidied(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if is_missing(value):
        return None
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value if type(value) is int else str(value).strip()


def numbers(frame: Frame, title: str) -> np.ndarray:
    """Floats [N], with NaN for an empty cell."""
    column = frame.readers[title]()
    if isinstance(column, np.ndarray) and column.ndim == 1 and column.dtype.kind in "iufb":
        return column if column.dtype.kind == "f" else column.astype(np.float64)
    if isinstance(column, Spelled) and (plain := column.numbers()) is not None:
        return plain
    cells = values_of(column)
    with suppress(TypeError, ValueError, OverflowError):
        return np.fromiter(map(float, cells), np.float64, len(cells))
    texts = [cell for cell in cells if isinstance(cell, str) and cell.strip()]
    grouped = [text for text in texts if "," in text]
    # A comma marks decimals, unless it may as well mark thousands.
    is_decimal = not any("." in text for text in texts) and (
        2 * len(grouped) > len(texts) or not all(map(_THOUSANDS.fullmatch, grouped))
    )

    def number(row: int, cell: Any) -> float:
        if is_missing(cell):
            return np.nan
        try:
            if not isinstance(cell, str):
                return float(cell)
            word = _WORDS.get(cell.strip().lower())
            return float(cell.replace(",", ".") if is_decimal else cell) if word is None else word
        except (TypeError, ValueError, OverflowError):
            problem = f"has the {title} {show(cell)}, but it must be a plain number"
            raise InputError(f"{frame.locate(row)} {problem}") from None

    return np.array([number(row, cell) for row, cell in enumerate(cells)], np.float64)


def number_lists(frame: Frame, title: str, width: int) -> np.ndarray:
    """Floats [N, width], with NaN for an empty cell. A list may be spelled out."""
    column = frame.readers[title]()
    cells = column if isinstance(column, np.ndarray) else values_of(column)
    with suppress(TypeError, ValueError, OverflowError):
        if (array := np.asarray(cells, np.float64)).shape == (frame.length, width):
            return array

    def listed(row: int, cell: Any) -> list[float]:
        items = list(filter(None, _SEPARATORS.split(cell))) if isinstance(cell, str) else cell
        with suppress(TypeError, ValueError, OverflowError):
            if is_missing(cell) or len(items) in (0, width):
                return (
                    [np.nan] * width if is_missing(cell) or not len(items) else [*map(float, items)]
                )
        problem = f"has the {title} {show(cell)}, but it must be {width} numbers"
        raise InputError(f"{frame.locate(row)} {problem}")

    return np.array([listed(row, cell) for row, cell in enumerate(cells)]).reshape(-1, width)


def named_corners(frame: Frame, title: str) -> Frame | None:
    """With lists, if the cells map x1 and so on to numbers, as in Ultralytics' data frames."""
    column = frame.readers[title]()
    firsts = column.values[:1] if isinstance(column, Coded) else column[:1]
    if not any(str(cell).startswith("{") for cell in firsts):
        return None
    lists = [
        [cell[key] for key in _CORNERS]
        if isinstance(cell, Mapping) and {*_CORNERS} == {*cell}
        else cell
        for cell in objects(frame, title)
    ]
    return replace(frame, readers={title: lambda: lists})


def objects(frame: Frame, title: str) -> list[Any]:
    """Lists and mappings, which a CSV file spells out."""

    def parsed(row: int, cell: Any) -> Any:
        if is_missing(cell) or not isinstance(cell, str):
            return None if is_missing(cell) else cell
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            if len(cell) < _LONGEST_LITERAL:
                return ast.literal_eval(cell.strip())
        raise InputError(f"{frame.locate(row)} has the {title} {show(cell)}, which is no list")

    return [parsed(row, cell) for row, cell in enumerate(values_of(frame.readers[title]()))]


def is_sequence(cell: Any) -> bool:
    return isinstance(cell, list | tuple) or getattr(cell, "ndim", 0) > 0


def flattened(frame: Frame, groups: list[Mapping[str, Any]]) -> tuple[Frame, np.ndarray]:
    """From lists by title for each of the frame's rows: the objects, and the row of each."""
    counts = []
    for row, group in enumerate(groups):
        lengths = {len(cell) if is_sequence(cell) else -1 for cell in group.values()}
        if len(lengths) > 1 or -1 in lengths:
            problem = f"must have equally long lists for its objects, not {show(dict(group))}"
            raise InputError(f"{frame.locate(row)} {problem}")
        counts.append(max(lengths, default=0))

    def column(title: str) -> Column:
        pieces = (
            g[title] if title in g else [None] * n for g, n in zip(groups, counts, strict=True)
        )
        return list(chain.from_iterable(pieces))

    owners = np.arange(len(groups)).repeat(counts)
    readers = {title: partial(column, title) for group in groups for title in group}
    return replace(take(frame, owners), readers=dict(readers)), owners


def as_lists(cell: Any, place: str) -> Mapping[str, Any]:
    """An image's objects, from a mapping of lists or a list of mappings."""
    if cell is None or isinstance(cell, Mapping):
        return {str(key): value for key, value in (cell or {}).items() if value is not None}
    if not (is_sequence(cell) and all(isinstance(one, Mapping) for one in cell)):
        raise InputError(f"{place} must have its objects as a list or a mapping, not {show(cell)}")
    return {str(key): [one.get(key) for one in cell] for key in {k: 0 for one in cell for k in one}}

"""Named columns that print well and that pandas and polars accept."""

import json
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from detval._kernels.read_json import spell_numbers
from detval.utils.text import format_value, printable

_NOTEBOOK_ROWS = 200
_ROWS_A_PIECE = 4096

Speller = Callable[[Any], Iterable[Any]]  # from a stretch of a column to its cells


def plain(value: Any) -> Any:
    """Ready for strict JSON: no NumPy types, and None for a number that is not finite."""
    if isinstance(value, Table):
        value = value.rows()
    elif isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _text_layout(name: str, column: Any) -> tuple[str, Speller]:
    """A column's title and cells, all padded to one width. Text goes left and numbers right."""
    is_numeric = isinstance(column, np.ndarray) and column.dtype.kind in "fiu"
    if is_numeric:
        finite = np.isfinite(column)
        ends = [column.min(initial=0, where=finite), column.max(initial=0, where=finite)]
        values = [v.item() for v in (*ends * bool(finite.any()), *np.unique(column[~finite]))]
    else:
        values = list(set(_as_list(column)))
    texts = [printable(name), *map(format_value, values)]
    width, is_text = max(map(_width, texts)), any(isinstance(value, str) for value in values)
    gaps = [" " * (width - _width(text)) for text in texts]
    title, *cells = (t + g if is_text else g + t for t, g in zip(texts, gaps, strict=True))
    if not is_numeric:
        padded = dict(zip(values, cells, strict=True))
        return title, lambda part: map(padded.get, _as_list(part))
    form, undefined = f"%{width}{'.3f' if column.dtype.kind == 'f' else 'd'}", "n/a".rjust(width)
    return title, lambda part: [form % v if v == v else undefined for v in part.tolist()]


def _as_list(column: Any) -> Any:
    return column.tolist() if isinstance(column, np.ndarray) else column


def _json_cells(part: Any) -> Iterable[Any]:
    if isinstance(part, np.ndarray) and part.dtype.kind in "fiu":
        return spell_numbers(part.astype(np.float64)) if part.dtype.kind == "f" else part.tolist()
    values = _as_list(part)
    return map({value: json.dumps(plain(value)) for value in set(values)}.get, values)


def _csv_cells(part: Any) -> Iterable[Any]:
    if isinstance(part, np.ndarray) and part.dtype.kind in "fiu":
        return ["" if cell == "null" else cell for cell in _json_cells(part)]
    values = _as_list(part)
    return map({value: _csv_cell(plain(value)) for value in set(values)}.get, values)


def _csv_cell(value: Any) -> str:
    from detval.utils.spreadsheet import text_cell

    if value is None:
        return ""
    return repr(value) if isinstance(value, int | float) else text_cell(str(value))


def _spelled(columns: list[Any], spellers: list[Speller]) -> Iterator[Iterator[tuple[Any, ...]]]:
    for start in range(0, len(columns[0]) if columns else 0, _ROWS_A_PIECE):
        parts = (column[start : start + _ROWS_A_PIECE] for column in columns)
        yield zip(*(spell(part) for spell, part in zip(spellers, parts, strict=True)), strict=True)


def of_one_type(column: Sequence[Any]) -> Sequence[Any]:
    """Ids may mix integers and strings, but a data frame's column has one type."""
    if set(map(type, column)) >= {int, str}:
        return [str(item) if type(item) is int else item for item in column]
    return column


class Table(dict[str, Any]):
    """A dict of equally long columns: NumPy arrays, or lists for ids and text."""

    def __init__(self, *mappings: Any, **columns: Any) -> None:
        super().__init__(*mappings, **columns)
        for name, column in self.items():
            if isinstance(column, list):
                self[name] = of_one_type(column)

    @classmethod
    def stacked(cls, title: str, tables: Mapping[Any, "Table"]) -> "Table":
        """The rows of all `tables`, with each one's key in a first column of this `title`.

        >>> Table.stacked("run", {"a": Table(n=[1, 2]), "b": Table(n=[3])})["run"]
        ['a', 'a', 'b']
        """
        columns: Any = {title: [key for key, one in tables.items() for _ in range(one.row_count)]}
        for name, first in next(iter(tables.values())).items():
            parts = [table[name] for table in tables.values()]
            columns[name] = [*chain(*parts)] if isinstance(first, list) else np.concatenate(parts)
        return cls(columns)

    @property
    def row_count(self) -> int:
        return len(next(iter(self.values()), ()))

    def rows(self, limit: int | None = None) -> list[dict[str, Any]]:
        """A dict of plain Python values for each row, or for the first `limit`.

        >>> Table(name=["cat", "dog"], count=np.array([3, 4])).rows(1)
        [{'name': 'cat', 'count': 3}]
        """
        columns = [_as_list(column[:limit]) for column in self.values()]
        return [dict(zip(self, row, strict=True)) for row in zip(*columns, strict=True)]

    def to_text(self, limit: int | None = None) -> str:
        return "\n".join(self.text_pieces(limit))

    def text_pieces(self, limit: int | None = None) -> Iterator[str]:
        """Some lines at a time, so that a long table is never in memory as text."""
        columns = [column[:limit] for column in self.values()]
        layouts = [_text_layout(name, column) for name, column in zip(self, columns, strict=True)]
        yield "  ".join(title for title, _ in layouts).rstrip()
        for rows in _spelled(columns, [spell for _, spell in layouts]):
            yield "\n".join(map(str.rstrip, map("  ".join, rows)))
        yield from self._rest(len(columns[0]) if columns else 0)

    def json_pieces(self, indent: str) -> Iterator[str]:
        """The rows as JSON objects, one a line and some at a time, with commas only within."""
        keys = (json.dumps(name).replace("%", "%%") for name in self)
        template = indent + "{" + ", ".join(f"{key}: %s" for key in keys) + "}"
        for rows in _spelled(list(self.values()), [_json_cells] * len(self)):
            yield ",\n".join(map(template.__mod__, rows))

    def to_csv(self) -> str:
        """The text of a CSV file, in which a spreadsheet leaves names as they are.

        >>> Table(name=["=1+1"], count=np.array([3])).to_csv().split()
        ['"name","count"', '"\\'=1+1",3']
        """
        return "".join(self.csv_pieces())

    def csv_pieces(self) -> Iterator[str]:
        texts = (text for own in self.values() if isinstance(own, list) for text in set(own))
        is_ascii = all(str(text).isascii() for text in chain(self, texts))
        # Without the mark, Excel reads the system's legacy encoding.
        yield "\ufeff" * (not is_ascii) + ",".join(map(_csv_cell, self)) + "\n"
        template = ",".join(["%s"] * len(self)) + "\n"
        for rows in _spelled(list(self.values()), [_csv_cells] * len(self)):
            yield "".join(map(template.__mod__, rows))

    def _rest(self, shown: int) -> list[str]:
        return [f"... {self.row_count - shown:,} more rows"] if shown < self.row_count else []

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return self.to_text(_NOTEBOOK_ROWS)

    def _repr_html_(self) -> str:
        import html  # only now: its table of entities is slow to load

        def line(tag: str, cells: Any) -> str:
            texts = (html.escape(format_value(cell)) for cell in cells)
            return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>"

        rows = self.rows(_NOTEBOOK_ROWS)
        body = "".join(line("td", row.values()) for row in rows)
        table = f'<table class="tex2jax_ignore mathjax_ignore">{line("th", self)}{body}</table>'
        return table + "".join(self._rest(len(rows)))

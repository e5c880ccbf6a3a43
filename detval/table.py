"""Named columns that print well and that pandas and polars accept."""

import html
import math
from typing import Any

import numpy as np

from detval.errors import printable

_NOTEBOOK_ROWS = 200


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


def format_value(value: Any) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "n/a"
    return f"{value:.3f}" if isinstance(value, float) else printable(str(value))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


class Table(dict[str, Any]):
    """A dict of equally long columns: NumPy arrays, or lists for ids and text."""

    def __init__(self, *mappings: Any, **columns: Any) -> None:
        super().__init__(*mappings, **columns)
        for name, column in self.items():
            # Ids may mix integers and strings, but a data frame's column has one type.
            if isinstance(column, list) and set(map(type, column)) >= {int, str}:
                self[name] = [str(item) if type(item) is int else item for item in column]

    @property
    def row_count(self) -> int:
        return len(next(iter(self.values()), ()))

    def rows(self, limit: int | None = None) -> list[dict[str, Any]]:
        """One dict of plain Python values for each row."""
        columns = [column[:limit] for column in self.values()]
        columns = [c.tolist() if isinstance(c, np.ndarray) else c for c in columns]
        return [dict(zip(self, row, strict=True)) for row in zip(*columns, strict=True)]

    def to_text(self, limit: int | None = None) -> str:
        rows = self.rows(limit)
        columns = []
        for name in self:
            cells = [printable(name), *(format_value(row[name]) for row in rows)]
            width = max(map(_width, cells))
            is_text = any(isinstance(row[name], str) for row in rows)
            gaps = [" " * (width - _width(cell)) for cell in cells]
            columns.append([c + g if is_text else g + c for c, g in zip(cells, gaps, strict=True)])
        lines = ["  ".join(cells).rstrip() for cells in zip(*columns, strict=True)]
        return "\n".join(lines + self._rest(len(rows)))

    def _rest(self, shown: int) -> list[str]:
        return [f"... {self.row_count - shown:,} more rows"] if shown < self.row_count else []

    def __str__(self) -> str:
        return self.to_text()

    def __repr__(self) -> str:
        return self.to_text(_NOTEBOOK_ROWS)

    def _repr_html_(self) -> str:
        def line(tag: str, cells: Any) -> str:
            texts = (html.escape(format_value(cell)) for cell in cells)
            return "<tr>" + "".join(f"<{tag}>{text}</{tag}>" for text in texts) + "</tr>"

        rows = self.rows(_NOTEBOOK_ROWS)
        body = "".join(line("td", row.values()) for row in rows)
        table = f'<table class="tex2jax_ignore mathjax_ignore">{line("th", self)}{body}</table>'
        return table + "".join(self._rest(len(rows)))

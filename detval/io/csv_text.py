"""The text of a CSV file -> columns of cells, which become numbers or strings when asked to."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from detval._kernels.read_csv import split_cells
from detval._kernels.rle_columns import gather
from detval.errors import InputError
from detval.io import roles
from detval.io.files import at_line
from detval.io.request import Request
from detval.io.text_rows import plain_numbers
from detval.utils.text import show

_DELIMITERS = ",;\t|"
_FIRST_LINE = re.compile(r"\s*([^\r\n]*)")
_NUMBER = re.compile(r"\s*[-+]?\d*[.,]?\d+(e[-+]?\d+)?\s*", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Spelled:
    """A column of cells."""

    text: np.ndarray  # uint8, with a NUL after each cell
    spans: np.ndarray  # int64 [N, 2], each with its NUL

    def __len__(self) -> int:
        return len(self.spans)

    def __getitem__(self, rows: Any) -> "Spelled":
        return Spelled(self.text, self.spans[rows])

    def __iter__(self) -> Iterator[str]:
        return iter(self.tolist())

    def tolist(self) -> list[str]:
        return gather(self.text, self.spans).tobytes().decode().split("\0")[:-1]

    def numbers(self) -> np.ndarray | None:
        return plain_numbers(gather(self.text, self.spans).tobytes(), b"\0", len(self))


def read_csv(
    text: str, name: str, request: Request
) -> tuple[dict[str, Callable[[], Spelled]], np.ndarray]:
    """What gives each title's column, and each row's line."""
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise InputError(f"{at_line(name, line)} is not valid CSV: it has a NUL")
    first = _FIRST_LINE.match(text)[1]  # type: ignore[index]
    is_hinted = first.lower().startswith("sep=") and len(first) == 5 and first.isascii()  # Excel's
    delimiter = first[4] if is_hinted else max(_DELIMITERS, key=first.count)
    cells, starts, rows = split_cells(text.encode(), ord(delimiter))
    if not len(rows := rows[int(is_hinted) :]):
        raise InputError(f"{name} is empty; a table needs at least its header")

    def cells_at(indices: np.ndarray, are_there: Any = True) -> Spelled:
        begins, stops = (starts.take(indices + end, mode="clip") for end in (0, 1))
        return Spelled(cells, np.column_stack([np.where(are_there, begins, stops - 1), stops]))

    header = cells_at(rows[0]["first"] + np.arange(rows[0]["count"])).tolist()
    titles, is_data = _titles(header, name, request)
    rows = rows[int(not is_data) :]
    # Only empty cells may be missing or extra, as in the row of an image without objects.
    is_odd = (rows["filled"] > len(titles)) | (rows["count"] < len(titles)) & (rows["filled"] > 1)
    for row in rows[is_odd][:1]:
        problem = f"has {row['count']} cells, but there are {len(titles)} columns"
        raise InputError(f"{at_line(name, row['line'])} {problem}")

    def column(at: int) -> Spelled:
        return cells_at(rows["first"] + at, at < rows["count"])

    return {title: partial(column, at) for at, title in enumerate(titles)}, rows["line"].copy()


def _titles(header: list[str], name: str, request: Request) -> tuple[Sequence[str], bool]:
    """And whether the first row is no header."""
    stated, is_data = request.options.columns, sum(map(bool, map(_NUMBER.fullmatch, header))) >= 4
    titles = [title.strip() for title in header]
    if stated is not None and not isinstance(stated, Mapping):
        if len(stated) == len(header) + 1:  # one list may serve both sides
            stated = [title for title in stated if roles.role_of(title) != "score"]
        is_unknown = is_data or not any(map(roles.role_of, titles))
        if len(stated) == len(header) and is_unknown:
            return stated, is_data
    if is_data:
        raise InputError(
            f"{name} has no header, only rows like {show(header)}; pass a title for each of the "
            f"{len(header)} columns, as in columns=['image', 'x1', 'y1', 'x2', 'y2', 'class']",
            ("columns", None),
        )
    if len(named := [title for title in titles if title]) > len(set(named)):
        raise InputError(f"{name} has a title twice among its columns {show(titles)}")
    return titles, False

"""Text files with a row on each line, as YOLO, DOTA and the VOC devkit write them."""

import threading
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from detval._kernels.buffer import allocate
from detval._kernels.read_rows import FIRST_WORD, read_rows
from detval._kernels.table import FIRST_NAME, spans_of
from detval.core.annotations import Points, rows_in
from detval.core.ids import Ids
from detval.errors import InputError
from detval.io.files import at_line, read_bytes, to_text
from detval.io.request import Request
from detval.utils import parallel
from detval.utils.text import more_like_it, show

_BATCHES = 32  # at least, so that the threads share the work evenly
_MOST_IN_A_BATCH = 256  # files


@dataclass(frozen=True)
class Lines:
    """Where each row stands. As a locator, it names that place."""

    paths: list[str]
    files: np.ndarray  # int32 [R]
    lines: np.ndarray  # int32 [R]

    def __call__(self, row: int) -> str:
        return at_line(self.paths[self.files[row]], self.lines[row])


@dataclass(frozen=True)
class TextRows:
    values: np.ndarray  # float64: the fields, in which a NaN stands for one of the words
    starts: np.ndarray  # int64 [R]: each row's first field
    counts: np.ndarray  # int32 [R]
    words: tuple[str, ...]
    locate: Lines

    def __len__(self) -> int:
        return len(self.counts)

    def take(self, rows: np.ndarray) -> "TextRows":
        where = Lines(self.locate.paths, self.locate.files[rows], self.locate.lines[rows])
        return replace(self, starts=self.starts[rows], counts=self.counts[rows], locate=where)

    def refuse(self, faulty: Any, problem: str, advice: str | None = None) -> None:
        """If any row is marked. `{fields}` in the problem is how many the first of them has."""
        if len(rows := np.flatnonzero(faulty)):
            problem = problem.replace("{fields}", f"{self.counts[rows[0]]} fields")
            message = f"{self.locate(rows[0])}{more_like_it(len(rows))} {problem}"
            raise InputError(message, (advice, None) if advice else None)

    def field(self, at: int | np.ndarray) -> np.ndarray:
        return self.values.take(self.starts + at)

    def word(self, value: Any) -> str:
        return self.words[int(value.view(np.int64)) - FIRST_WORD]

    def numbers(self, first: int, count: int) -> np.ndarray:
        """[R, count], from rows that are long enough."""
        if not len(self):
            return np.empty((0, count))
        windows = np.lib.stride_tricks.sliding_window_view(self.values[first:], count)
        return self._checked(windows[self.starts], self.starts + first)

    def number(self, at: int | np.ndarray) -> np.ndarray:
        return self._checked(self.field(at), self.starts + at)

    def points(self, first: int, counts: np.ndarray) -> Points:
        """So many x, y pairs of each row."""
        fields = rows_in(self.starts + first, self.starts + first + 2 * counts)
        points = self._checked(self.values.take(fields), fields).reshape(-1, 2)
        return Points(points, spans_of(counts))

    def _checked(self, numbers: np.ndarray, fields: np.ndarray) -> np.ndarray:
        if (fine := np.isfinite(numbers)).all():
            return numbers
        place = np.unravel_index(fine.argmin(), fine.shape)
        row, value = self.starts.searchsorted(fields[place[0]], "right") - 1, numbers[place]
        raise InputError(
            f"{self.locate(int(row))} has {show(self.word(value)) if np.isnan(value) else value} "
            "where a finite number belongs, with a point for decimals and spaces between fields"
        )

    def ids(self, at: int) -> Ids:
        """A field of whole numbers or words."""
        values = self.field(at)
        is_word = np.isnan(values)
        numbers = np.where(is_word, 0, values)
        problem = f"has neither a whole number nor a name in field {at + 1}"
        self.refuse((numbers != np.trunc(numbers)) | (abs(numbers) >= 2**53), problem)
        if not is_word.any():
            return Ids(numbers.astype(np.int64))
        names = values.view(np.int64) - FIRST_WORD + FIRST_NAME
        return Ids(np.where(is_word, names, numbers.astype(np.int64)), self.words)


def plain_numbers(text: bytes, separator: bytes, count: int) -> np.ndarray | None:
    """If the text is `count` finite numbers and nothing else, with one between separators."""
    if b"\n" in text or b"\r" in text:
        return None
    values, counts, *_ = read_rows([text.replace(separator, b"\n")], False, len)
    return values if len(values) == len(counts) == count and np.isfinite(values).all() else None


def read_text_rows(paths: list[str], request: Request, starts_with_word: bool = False) -> TextRows:
    """`starts_with_word` keeps the first field as text, zeros and all."""
    words: dict[bytes, int] = {}
    turn = threading.Lock()

    def number_word(word: bytes) -> int:
        if (number := words.get(word)) is None:
            with numbering:
                return words.setdefault(word, len(words))
        return number

    def read_batch(batch: list[str]) -> tuple[np.ndarray, ...]:
        # Threads that both make short system calls spend their time handing over the GIL.
        with turn:
            contents = [to_text(read_bytes(path), path).encode() for path in batch]
            request.progress.advance(len(batch))
        return read_rows(contents, starts_with_word, number_word)

    numbering, step = threading.Lock(), min(len(paths) // _BATCHES + 1, _MOST_IN_A_BATCH)
    request.progress.begin("files", len(paths))
    batches = [paths[start : start + step] for start in range(0, len(paths), step)] or [[]]
    pieces = parallel.run(read_batch, batches, request.threads)
    values, counts, lines, rows = (
        np.concatenate(own, out=allocate(sum(map(len, own)), own[0].dtype))
        for own in zip(*pieces, strict=True)
    )
    where = Lines(paths, np.arange(len(paths), dtype=np.int32).repeat(rows), lines)
    starts = counts.cumsum(dtype=np.int64) - counts
    return TextRows(values, starts, counts, tuple(map(bytes.decode, words)), where)

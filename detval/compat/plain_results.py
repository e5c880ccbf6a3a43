"""Result files that hold nothing beyond their columns, so that no copy of the text is needed.

Each record has the four usual keys, and five numbers written with a point. Counting the quotes and
points as the reader goes by proves that for the whole file.
"""

import json
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from detval._kernels.table import HAS_BOX
from detval._kernels.tally import count_byte
from detval.data import Detections
from detval.inputs.sources import Source

_KEYS = {"image_id", "category_id", "bbox", "score"}
_PER_RECORD = {ord('"'): 2 * len(_KEYS), ord("."): 5}
_FIRST_RECORD_BYTES = 1024


@dataclass(frozen=True, eq=False)
class PlainResults:
    found: Detections
    keys: tuple[str, ...]  # in the file's order

    def records(self) -> list[dict[str, Any]]:
        found = self.found
        columns: dict[str, Any] = {
            "image_id": found.image_ids,
            "category_id": found.category_ids,
            "bbox": found.boxes,
            "score": found.scores,
        }
        rows = zip(*(columns[key].tolist() for key in self.keys), strict=True)
        first, second, third, fourth = self.keys
        return [{first: a, second: b, third: c, fourth: d} for a, b, c, d in rows]


@dataclass(frozen=True, eq=False, kw_only=True)
class Tally(Source):
    """A file whose first record is plain."""

    keys: tuple[str, ...]
    pieces: dict[tuple[int, int], list[int]] = field(default_factory=dict)

    @classmethod
    def of(cls, source: Source) -> "Tally | None":
        with source.open() as file:
            start = file.read(_FIRST_RECORD_BYTES)
        text = start[start.find(b"{") : start.find(b"}") + 1]
        try:
            record = json.loads(text)
        except (ValueError, RecursionError):
            return None
        if any(text.count(byte) != n for byte, n in _PER_RECORD.items()) or set(record) != _KEYS:
            return None
        return cls(source.name, source.size, path=source.path, keys=tuple(record))

    def read_into(self, view: np.ndarray, start: int) -> None:
        super().read_into(view, start)
        self.pieces[start, start + len(view)] = [count_byte(view, byte) for byte in _PER_RECORD]

    def as_plain(self, found: Detections) -> PlainResults | None:
        """`found` is what was read from this file."""
        starts, stops = zip(*sorted(self.pieces), (self.size, 0), strict=True)
        if starts != (0, *stops[:-1]) or found.faults:
            return None
        totals = np.sum(list(self.pieces.values()), axis=0).tolist()
        has_boxes = np.bitwise_and.reduce(found.flags) & HAS_BOX
        fits = has_boxes and totals == [count * len(found) for count in _PER_RECORD.values()]
        return PlainResults(found, self.keys) if fits else None

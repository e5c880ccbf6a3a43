"""Reads an ordinary JSON or JSON Lines file in blocks, in parallel.

The file is cut where records seem to start. The first block starts at a sure place, and a block
that parses as whole records proves the start of the next. One that does not is parsed again,
together with what follows.
"""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from detval._kernels.read_json import (
    BETWEEN_LINES,
    CUT_SHORT,
    GUESS,
    OUTSIDE,
    WHOLE,
    Block,
    Window,
    find_cut,
)
from detval._kernels.table import DETECTIONS
from detval.io.sources import Source
from detval.utils import parallel

# Small blocks touch fewer fresh pages, and large ones spend less time in Python.
_SMALL_BLOCK, _LARGE_BLOCK = 128 << 10, 512 << 10
_BYTES_A_THREAD = 1 << 20
_FIRST_WINDOW = 2 << 10
_MAX_WAITING = 16
_MAX_BLOCK_BYTES = 1 << 30


Item = TypeVar("Item")


class _DeclinedError(Exception):
    pass


def read_blocks(
    source: Source,
    kind: int,
    with_masks: bool,
    with_points: bool,
    threads: int,
    block_bytes: int | None = None,
    kept: tuple[str, ...] = (),
) -> Block | None:
    """The whole document as one block, or None if it takes the general reader."""
    opening = source.read(0, _FIRST_WINDOW).lstrip()[:1]
    if opening not in (b"[", b"{"):
        return None
    cuts = find_cuts(source, block_bytes)
    threads = threads if block_bytes else min(threads, source.size // _BYTES_A_THREAD + 1)

    def read(wrapped: bool) -> Block | None:
        reader = _Reader(source, cuts, (kind, with_masks, with_points, wrapped, kept))
        try:
            parallel.run(reader.read_block, range(len(cuts) - 1), threads)
        except _DeclinedError:
            return None
        return reader.document if reader.document.end in (OUTSIDE, BETWEEN_LINES) else None

    document = read(wrapped=opening == b"{")
    if document is None and opening == b"{" and kind == DETECTIONS:
        # JSON Lines are declined as one object at the end of the first line. What one record
        # alone stands for is left to the general reader.
        document = read(wrapped=False)
        return document if document is not None and document.annotations.rows > 1 else None
    return document


def find_cuts(source: Source, block_bytes: int | None = None) -> list[int]:
    """Offsets where records seem to start, from 0 to the file's size."""
    block_bytes = block_bytes or min(max(source.size // 32, _SMALL_BLOCK), _LARGE_BLOCK)
    cuts = [0]
    for start in range(block_bytes, source.size, block_bytes):
        window, cut = min(_FIRST_WINDOW, block_bytes), -1
        while cut < 0 and window <= block_bytes:
            cut = find_cut(source.read(start, window))
            window *= 4
        if cut >= 0:
            cuts.append(start + cut)
    return [*cuts, source.size]


def _reuse(spare: list[Item], make: Callable[[], Item]) -> Item:
    try:
        return spare.pop()
    except IndexError:
        return make()


class _Reader:
    def __init__(self, source: Source, cuts: list[int], layout: tuple[Any, ...]):
        self.source, self.cuts, self.layout = source, cuts, layout
        self.document = Block(*layout)
        self.added = 0  # how many blocks the document holds
        self.waiting: dict[int, Block] = {}
        self.spare: list[Block] = []
        self.windows: list[Window] = []
        self.lock = threading.Lock()

    def read_block(self, index: int) -> None:
        if index < self.added:
            return
        block = _reuse(self.spare, lambda: Block(*self.layout))
        self._parse(block, index, index + 1, GUESS if index else OUTSIDE)
        self.waiting[index] = block
        # One thread at a time adds blocks. The others parse on, unless too many are waiting.
        # Whoever lets go of the lock looks again, so no block is left behind.
        is_behind = len(self.waiting) > _MAX_WAITING
        while (is_behind or self.added in self.waiting) and self.lock.acquire(blocking=is_behind):
            is_behind = False
            try:
                while self.added in self.waiting:
                    self._add(self.waiting.pop(self.added))
            finally:
                self.lock.release()

    def _parse(self, block: Block, first: int, last: int, start: int) -> None:
        length = self.cuts[last] - self.cuts[first]
        if not 0 < length <= _MAX_BLOCK_BYTES:
            raise _DeclinedError
        window = _reuse(self.windows, Window)
        self.source.read_into(window.resize(length), self.cuts[first])
        block.parse(window, start)
        self.windows.append(window)

    def _add(self, block: Block) -> None:
        first, last, start = self.added, self.added + 1, self.document.end
        if first and start == OUTSIDE:
            raise _DeclinedError
        if block.start != start:
            self._parse(block, first, last, start)
        while block.status == CUT_SHORT and last < len(self.cuts) - 1:
            last = min(2 * last - first, len(self.cuts) - 1)
            self._parse(block, first, last, start)
        if block.status != WHOLE or (block.wrapped and block.lists & self.document.lists):
            raise _DeclinedError
        blocks_to_come = (self.source.size - self.cuts[last]) / (self.cuts[last] - self.cuts[first])
        self.document.extend(block, 1.1 * blocks_to_come)
        self.added = last
        self.spare.append(block)
        for swallowed in range(first, last):
            self.waiting.pop(swallowed, None)

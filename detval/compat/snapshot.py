"""A private copy of a file's bytes, since clients delete or rewrite a file once it is loaded."""

import io
from dataclasses import dataclass, field
from typing import IO, Any

import numpy as np

from detval.compat.plain_results import Tally
from detval.inputs.sources import Source, open_source

_GLIMPSE_BYTES = 64 << 10


class _Snapshot(Source):
    """Its content is an array, which threads can fill and which gets huge pages."""

    def open(self) -> IO[bytes]:
        return _Reader(self.content)  # type: ignore[return-value]


class _Reader(io.RawIOBase):
    """Unlike BytesIO, it does not copy an array."""

    def __init__(self, content: Any) -> None:
        self.content, self.position = memoryview(content), 0

    def seek(self, position: int, whence: int = 0) -> int:
        self.position = position
        return position

    def read(self, size: int = -1) -> bytes:
        piece = self.content[self.position : None if size < 0 else self.position + size]
        self.position += len(piece)
        return bytes(piece)


@dataclass(frozen=True, eq=False, kw_only=True)
class _Recording(Source):
    """A file that keeps each piece as the reader takes it, while that piece is in the cache."""

    copy: np.ndarray
    pieces: list[tuple[int, int]] = field(default_factory=list)

    def read_into(self, view: np.ndarray, start: int) -> None:
        super().read_into(view, start)
        self.copy[start : start + len(view)] = view
        self.pieces.append((start, start + len(view)))


def open_to_keep(given: Any, name: str, are_results: bool = False) -> Source:
    """Read it, and then call `keep`."""
    source = open_source(given, name)
    if source.content is not None:
        return source
    return (are_results and Tally.of(source)) or _record(source)


def _record(source: Source) -> _Recording:
    copy = np.empty(source.size, np.uint8)
    return _Recording(source.name, source.size, path=source.path, copy=copy)


def keep(source: Any, found: Any = None) -> Any:
    """What was opened, no longer tied to its file. Anything else is returned as it is."""
    if isinstance(source, Tally):
        source = source.as_plain(found) or _record(source)
    if not isinstance(source, _Recording):
        return source
    covered = 0
    for start, stop in sorted(source.pieces):
        covered = max(covered, stop) if start <= covered else covered
    content: Any = source.copy
    Source.read_into(source, content[covered:], covered)
    return _Snapshot(source.name, source.size, content)


def likely_iou_type(source: Source) -> str:
    """Which geometry to read first. A wrong guess only costs a second reading."""
    with source.open() as file:
        text = file.read(_GLIMPSE_BYTES)
        file.seek(max(source.size - _GLIMPSE_BYTES, len(text)))
        text += file.read(_GLIMPSE_BYTES)
    if b'"keypoints"' in text:
        return "keypoints"
    return "segm" if b'"segmentation"' in text and b'"bbox"' not in text else "bbox"

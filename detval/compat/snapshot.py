"""A private copy of a file's bytes, since clients delete or rewrite a file once it is loaded."""

import io
from typing import IO, Any

import numpy as np

from detval import parallel
from detval.inputs.sources import Source, open_source

_GLIMPSE_BYTES = 64 << 10
_PIECE_BYTES = 4 << 20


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


def take_snapshot(given: Any, name: str, threads: int) -> Source:
    source = open_source(given, name)
    if source.content is not None:
        return source
    content: Any = np.empty(source.size, np.uint8)
    parallel.run(
        lambda start: source.read_into(content[start : start + _PIECE_BYTES], start),
        range(0, source.size, _PIECE_BYTES),
        threads,
    )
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

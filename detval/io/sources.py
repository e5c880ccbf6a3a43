"""The bytes of an input: a file, a gzip file, a pipe or bytes in memory."""

import io
import os
import re
import stat
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np

from detval._kernels.buffer import allocate
from detval.errors import InputError, MissingFileError
from detval.utils import parallel
from detval.utils.text import printable, show

MAX_BYTES = 8 << 30
# JSON packs some 5 to 30 times. Any ratio is accepted up to FREE_UNPACKED_BYTES.
MAX_PACKING_RATIO = 200
FREE_UNPACKED_BYTES = 256 << 20

_GZIP_MAGIC = b"\x1f\x8b"
_JSON_START = re.compile(r'[\s\[]*\{\s*"|\s*\[\s*\]\s*$')
_CHUNK_BYTES = 1 << 20


class Source:
    """Text that can be read from any offset, by several threads at once."""

    def __init__(self, name: str, content: Any) -> None:
        self.name, self.size, self._content = name, len(content), content

    def read_into(self, view: Any, start: int) -> None:
        view[:] = memoryview(self._content)[start : start + len(view)]

    def read(self, start: int, length: int) -> bytearray:
        text = bytearray(max(min(length, self.size - start), 0))
        self.read_into(memoryview(text), start)
        return text

    def read_all(self) -> bytes | bytearray:
        return self._content if isinstance(self._content, bytes) else self.read(0, self.size)

    def in_memory(self, threads: int) -> "Source":
        """The same text, for use after its file has been closed, deleted or rewritten."""
        return self


class _OpenFile(Source):
    """Stays with one version of the file, whatever happens to its path."""

    def __init__(self, name: str, file: io.FileIO) -> None:
        self.name, self._file, self._lock = name, file, threading.Lock()
        self._version = self._look()
        self.size = self._version[0]

    def _look(self) -> tuple[int, int]:
        status = os.fstat(self._file.fileno())
        return status.st_size, status.st_mtime_ns

    def require_unchanged(self, is_whole: bool = True) -> None:
        if not is_whole or self._look() != self._version:
            raise InputError(f"{self.name} changed while it was being read; let its writer finish")

    def read_into(self, view: Any, start: int) -> None:
        while len(view):
            count = self._read_at(view, start)
            if not count:
                self.require_unchanged(is_whole=False)
            view, start = view[count:], start + count

    def _read_at(self, view: Any, start: int) -> int:
        if hasattr(os, "preadv"):
            return os.preadv(self._file.fileno(), [view], start)
        with self._lock:  # Windows has one position for all threads
            self._file.seek(start)
            return self._file.readinto(view) or 0

    def read_all(self) -> bytearray:
        return self.read(0, self.size)

    def in_memory(self, threads: int) -> Source:
        content = allocate(self.size, np.uint8)
        parallel.run(
            lambda start: self.read_into(content[start : start + 2 * _CHUNK_BYTES], start),
            range(0, self.size, 2 * _CHUNK_BYTES),
            threads,
        )
        return Source(self.name, content)


def is_source(given: object) -> bool:
    # The open files of tempfile and codecs are wrappers, outside io's classes.
    is_file = callable(getattr(given, "read", None))
    return is_file or isinstance(given, str | bytes | bytearray | os.PathLike)


@contextmanager
def opened(given: Any, default_name: str) -> Iterator[Any]:
    """The Source of a path, an open file or bytes. Anything else comes back as it is."""
    if isinstance(given, Source) or not is_source(given):
        yield given
        return
    if isinstance(given, str) and _JSON_START.match(given) and not os.path.exists(given):
        raise InputError(
            f"{default_name}: {show(given)} is JSON text, but a string is taken as a path; encode "
            "it to bytes, or parse it"
        )
    is_path = isinstance(given, str | os.PathLike)
    name = os.fsdecode(given) if is_path else getattr(given, "name", None)
    name = printable(name[:1000]) if isinstance(name, str) else default_name
    with ExitStack() as stack:
        try:
            if isinstance(given, bytes | bytearray):
                source = _unpacked(name, bytes(given))
            elif is_path:
                source = _of_file(name, stack.enter_context(io.FileIO(os.fspath(given))), stack)
            else:
                source = _unpacked(name, _read_stream(given, name))
        except FileNotFoundError:
            raise MissingFileError(f"{name}: no such file") from None
        except InputError:
            raise
        except (OSError, EOFError, ValueError, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"{name} cannot be read: {reason}") from None
        yield source


def _of_file(name: str, file: io.FileIO, stack: ExitStack) -> Source:
    if stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        source = _OpenFile(name, file)
        if source.size > MAX_BYTES:
            raise too_large(name, MAX_BYTES)
        stack.callback(source.require_unchanged)
        if source.read(0, 2) != _GZIP_MAGIC:
            return source
        file.seek(0)
    return _unpacked(name, _read_stream(file, name))


def _unpacked(name: str, content: bytes) -> Source:
    if content.startswith(_GZIP_MAGIC):
        import gzip

        packed = io.BytesIO(content)
        content = _read_stream(
            gzip.GzipFile(fileobj=packed),
            f"{name}, unpacked,",
            # Held against the bytes used so far, so that a bomb is stopped early.
            lambda: min(max(packed.tell() * MAX_PACKING_RATIO, FREE_UNPACKED_BYTES), MAX_BYTES),
        )
    return Source(name, content)


def _read_stream(stream: Any, name: str, limit: Callable[[], int] = lambda: MAX_BYTES) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(_CHUNK_BYTES):
        content.write(chunk.encode() if isinstance(chunk, str) else chunk)
        if content.tell() > limit():
            raise too_large(name, limit())
    return content.getvalue()


def too_large(name: str, limit: int) -> InputError:
    return InputError(f"{name} is larger than the limit of {limit >> 20:,} MiB")

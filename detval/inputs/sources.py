"""The bytes of an input: a file, a gzip file, a pipe or bytes in memory."""

import gzip
import io
import os
import re
import stat
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO, Any

import numpy as np

from detval.errors import InputError, MissingFileError, printable, show

MAX_BYTES = 8 << 30
# JSON packs some 5 to 30 times. Any ratio is accepted up to FREE_UNPACKED_BYTES.
MAX_PACKING_RATIO = 200
FREE_UNPACKED_BYTES = 256 << 20

_GZIP_MAGIC = b"\x1f\x8b"
_JSON_START = re.compile(r'[\s\[]*\{\s*"|\s*\[\s*\]\s*$')
_CHUNK_BYTES = 1 << 20


@dataclass(frozen=True, eq=False)
class Source:
    """JSON text that can be read from any offset, by several threads at once."""

    name: str
    size: int
    content: bytes | None = None
    path: Any = None  # if there is no content

    def read_into(self, view: np.ndarray, start: int) -> None:
        if self.content is not None:
            view[:] = np.frombuffer(self.content, np.uint8, len(view), start)
            return
        with open(self.path, "rb", buffering=0) as file:
            file.seek(start)
            while len(view):
                count = file.readinto(view.data)
                if not count:
                    raise InputError(f"{self.name} changed while it was being read")
                view = view[count:]

    def open(self) -> IO[bytes]:
        return (
            open(self.path, "rb", buffering=0) if self.content is None else io.BytesIO(self.content)
        )

    def read_all(self) -> bytes:
        with self.open() as file:
            return file.read()


def is_source(given: object) -> bool:
    # The open files of tempfile and codecs are wrappers, outside io's classes.
    is_file = callable(getattr(given, "read", None))
    return is_file or isinstance(given, Source | str | bytes | bytearray | os.PathLike)


def open_source(given: Any, default_name: str) -> Source:
    """From a path, an open file or the content as bytes."""
    if isinstance(given, Source):
        return given
    if isinstance(given, str) and _JSON_START.match(given) and not os.path.exists(given):
        raise InputError(
            f"{default_name}: {show(given)} is JSON text, but a string is taken as a path; encode "
            "it to bytes, or parse it"
        )
    is_path = isinstance(given, str | os.PathLike)
    name = os.fsdecode(given) if is_path else getattr(given, "name", None)
    name = printable(name[:1000]) if isinstance(name, str) else default_name
    try:
        if isinstance(given, bytes | bytearray):
            return _in_memory(name, bytes(given))
        if not is_path:
            return _in_memory(name, _read_stream(given, name))
        with open(given, "rb") as file:
            status = os.fstat(file.fileno())
            if status.st_size > MAX_BYTES:
                raise _too_large(name, MAX_BYTES)
            if stat.S_ISREG(status.st_mode) and not file.peek(2).startswith(_GZIP_MAGIC):
                return Source(name, status.st_size, path=given)
            return _in_memory(name, _read_stream(file, name))
    except FileNotFoundError:
        raise MissingFileError(f"{name}: no such file") from None
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{name} cannot be read: {reason}") from None


def _in_memory(name: str, content: bytes) -> Source:
    if content.startswith(_GZIP_MAGIC):
        packed = io.BytesIO(content)
        content = _read_stream(
            gzip.GzipFile(fileobj=packed),
            f"{name}, unpacked,",
            # Held against the bytes used so far, so that a bomb is stopped early.
            lambda: min(max(packed.tell() * MAX_PACKING_RATIO, FREE_UNPACKED_BYTES), MAX_BYTES),
        )
    return Source(name, len(content), content)


def _read_stream(stream: Any, name: str, limit: Callable[[], int] = lambda: MAX_BYTES) -> bytes:
    content = io.BytesIO()
    while chunk := stream.read(_CHUNK_BYTES):
        content.write(chunk.encode() if isinstance(chunk, str) else chunk)
        if content.tell() > limit():
            raise _too_large(name, limit())
    return content.getvalue()


def _too_large(name: str, limit: int) -> InputError:
    return InputError(f"{name} is larger than the limit of {limit >> 20:,} MiB")

"""Looking at paths, and reading many small files."""

import errno
import json
import os
import stat
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from detval.errors import InputError, MissingFileError
from detval.io.sources import MAX_BYTES, too_large
from detval.utils.caching import cached_property
from detval.utils.text import printable

MAX_FILES = 20_000_000
_HEAD_BYTES = 4096
_SMALL_FILE = 1 << 16
# Opening a pipe would wait for a writer, and Windows would translate line ends.
_READING = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0)
# Windows refuses a name with a colon or a question mark as an invalid argument.
_NO_SUCH_FOLDER = (errno.ENOENT, errno.ENOTDIR, errno.ENAMETOOLONG, errno.EINVAL)


def read_bytes(path: str, most: int | None = None) -> bytes:
    """The whole file, or its first bytes. Most take three system calls."""
    try:
        file = os.open(path, _READING)
        try:
            content = os.read(file, most or _SMALL_FILE)
            if most or len(content) < _SMALL_FILE:
                return content
            if not stat.S_ISREG((status := os.fstat(file)).st_mode) or status.st_size > MAX_BYTES:
                raise too_large(printable(path), MAX_BYTES)
            with open(file, "rb", closefd=False) as rest:
                return content + rest.read()
        finally:
            os.close(file)
    except FileNotFoundError:
        raise MissingFileError(f"{printable(path)}: no such file") from None
    except InputError:
        raise
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise InputError(f"{printable(path)} cannot be read: {reason}") from None


def to_text(content: bytes | bytearray, name: str, errors: str = "strict") -> str:
    """UTF-8, UTF-16 or UTF-32, as JSON may be."""
    try:
        return content.decode(json.detect_encoding(content), errors)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{at_line(name, line)} is not valid {error.encoding.upper()} text; save it as UTF-8"
        ) from None


def read_lines(path: str) -> list[str]:
    """Those that are not blank, without their outer spaces."""
    text = to_text(read_bytes(path), path, "backslashreplace")
    return [line for line in map(str.strip, text.splitlines()) if line]


def at_line(path: str, line: int) -> str:
    return f"{printable(path)}, line {line}"


def suffix_of(path: str) -> str:
    _, point, suffix = path.lower().removesuffix(".gz").rpartition(".")
    return point and point + suffix


def entries(folder: str) -> tuple[list[str], list[str]]:
    """The sorted names of a folder's files and of its folders, without the hidden ones."""
    files: list[str] = []
    folders: list[str] = []
    try:
        with os.scandir(folder or ".") as found:
            for entry in found:
                if not entry.name.startswith((".", "__MACOSX")):
                    (folders if entry.is_dir() else files).append(entry.name)
    except ValueError:  # a null character
        pass
    except OSError as error:
        if error.errno not in _NO_SUCH_FOLDER:
            raise InputError(f"{printable(folder)} cannot be read: {error.strerror}") from None
    return sorted(files), sorted(folders)


def walk(folder: str) -> Iterator[tuple[str, list[str]]]:
    """Each folder from this one down, as a prefix for its files' names, with those names."""
    pending, seen, count = [""], set(), 0
    while pending:
        prefix = pending.pop()
        if (real := os.path.realpath(os.path.join(folder, prefix))) not in seen:
            seen.add(real)
            files, folders = entries(os.path.join(folder, prefix))
            if (count := count + len(files) + len(folders)) > MAX_FILES:
                raise InputError(f"{printable(folder)} exceeds the limit of {MAX_FILES:,} files")
            pending += [f"{prefix}{name}/" for name in reversed(folders)]
            yield prefix, files


def files_in(folder: str, suffixes: tuple[str, ...]) -> list[str]:
    """At any depth, relative to the folder and with / between the parts."""
    return [
        prefix + name
        for prefix, names in walk(folder)
        for name in names
        if name.lower().endswith(suffixes)
    ]


def head_of(path: str) -> str:
    """A file's first characters after any white space, even if it is packed."""
    content = read_bytes(path, _HEAD_BYTES)
    with suppress(zlib.error):
        content = zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(content, _HEAD_BYTES)
    return to_text(content, path, "replace").lstrip()


class Probe:
    """An input, and what the formats go by to recognise it. Each look is taken once."""

    def __init__(self, given: Any) -> None:
        self.given = given
        self.path = os.fsdecode(given) if isinstance(given, str | os.PathLike) else ""
        self.is_file, self.is_folder = os.path.isfile(self.path), os.path.isdir(self.path)
        self.name, self.suffix = printable(self.path[:1000]), suffix_of(self.path)

    @cached_property
    def head(self) -> str:
        return head_of(self.path) if self.is_file else ""

    @cached_property
    def _entries(self) -> tuple[list[str], list[str]]:
        return entries(self.path) if self.is_folder else ([], [])

    @property
    def files(self) -> list[str]:
        return self._entries[0]

    @property
    def folders(self) -> list[str]:
        return self._entries[1]

    def inside(self, *names: str) -> str:
        return os.path.join(self.path, *names)

    def require_path(self, format_name: str) -> None:
        if not self.path:
            raise InputError(
                f"format={format_name!r} takes a path, not {type(self.given).__name__}"
            )
        if not (self.is_file or self.is_folder):
            raise MissingFileError(f"{self.name}: no such file or folder")

    def members(self, suffix: str) -> tuple[str, list[str]]:
        """A folder, and the files of this kind in it. A file is its own folder's only member."""
        if self.is_folder:
            own = ((prefix, name) for prefix, names in self._all_files for name in names)
            return self.path, [
                prefix + name for prefix, name in own if name.lower().endswith(suffix)
            ]
        return os.path.dirname(self.path), [os.path.basename(self.path)]

    def holds(self, suffixes: tuple[str, ...]) -> bool:
        return any(name.lower().endswith(suffixes) for _, own in self.top_files for name in own)

    def heads(self, suffix: str) -> Iterator[str]:
        """Of the file itself, or of a few that are not blank and stand for the folder."""
        if self.is_file:
            yield self.head
        for prefix, names in self.top_files:
            names = [n for n in names if n.lower().endswith(suffix)]
            heads = filter(None, (head_of(self.inside(prefix, name)) for name in names))
            yield from (head for head, _ in zip(heads, range(3), strict=False))

    @cached_property
    def top_files(self) -> list[tuple[str, list[str]]]:
        """Files further down count only if nothing at the top describes a data set."""
        if any(name.lower().endswith((".yaml", ".yml", ".data")) for name in self.files):
            return [("", self.files)]
        return self._all_files

    @cached_property
    def _all_files(self) -> list[tuple[str, list[str]]]:
        return list(walk(self.path)) if self.folders else [("", self.files)]

"""Writing a file whole or not at all, and never over an input."""

import os
import secrets
import shutil
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from detval.errors import InputError
from detval.utils.text import show

_DESCRIPTIONS = (".yaml", ".yml", ".data", ".txt")
_LED_TO = (*_DESCRIPTIONS, ".names", ".xml", ".jpg", ".jpeg", ".png")


def check_output(path: str, inputs: Iterable[Any], suffix: str) -> Path:
    """The file to replace, with links followed. The inputs are paths or open files.

    Within a folder that is an input, only a file with the suffix is taken to be an old output. A
    folder or a description may also lead to labels and images elsewhere.
    """
    target, name = Path(os.path.realpath(path)), show(path)
    if not target.parent.is_dir():
        raise InputError(f"the folder of {name} does not exist; create it first")
    if os.path.basename(path) and not os.path.exists(path) and not target.exists():
        return target
    if not target.is_file():
        raise InputError(f"{name} is not a regular file; give the name of one")
    for given in filter(None, inputs):
        with suppress(OSError):  # the reader says what is wrong with an input
            status = os.stat(given if isinstance(given, str) else given.fileno())
            leads_on = stat.S_ISDIR(status.st_mode) or str(given).lower().endswith(_DESCRIPTIONS)
            is_within = isinstance(given, str) and target.is_relative_to(os.path.realpath(given))
            if os.path.samestat(status, target.stat()) or (is_within and target.suffix != suffix):
                raise InputError(f"{name} is among the inputs; write to another file")
            if leads_on and target.suffix.lower() in _LED_TO:
                raise InputError(f"{name} may be among the inputs; write to another file")
    return target


def write_whole(target: Path, text: str) -> None:
    # Not tempfile, whose files only their owner may read.
    partial = target.with_name(f".detval-{secrets.token_hex(8)}.tmp")
    try:
        with partial.open("xb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            shutil.copymode(target, partial)
        partial.replace(target)
    except OSError as problem:
        raise InputError(f"cannot write {show(str(target))}: {problem.strerror}") from None
    finally:
        with suppress(OSError):
            partial.unlink()

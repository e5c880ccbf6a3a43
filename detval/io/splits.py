"""Choosing one of a data set's splits."""

import os
import re
from collections.abc import Collection

from detval.errors import InputError
from detval.io.files import entries
from detval.utils.text import printable, show

ALL = "all"
_VALIDATION = ("val", "valid", "validation")
SPLIT_NAMES = ("train", "trainval", *_VALIDATION, "test")


def choose_split(source: str, splits: Collection[str], wanted: str | None) -> str:
    """By default val, however it is spelled."""
    spellings = {name.lower(): name for name in splits} | {name: name for name in splits}
    wanted = "val" if wanted is None else wanted
    for name in (wanted, wanted.lower(), *(_VALIDATION * (wanted.lower() in _VALIDATION))):
        if name in spellings:
            return spellings[name]
    raise InputError(
        f"{printable(source)} has no split {show(wanted)}, only {show(sorted(splits))}; pass split",
        ("split", next(iter(splits)) if len(splits) == 1 else None),
    )


def one_of_several(source: str, splits: Collection[str], wanted: str | None) -> str | None:
    """For parts that only happen to be named as splits. None stands for all of them."""
    if wanted == ALL or not splits or (wanted is None and len(splits) == 1):
        return None
    return choose_split(source, splits, wanted)


def split_in(path: str) -> str | None:
    """The one that its last two parts have as a word, as in labels/val2017 or test/images."""
    words = re.findall(r"[a-z]+", "/".join(path.lower().replace("\\", "/").split("/")[-2:]))
    named = [word for word in words if word in SPLIT_NAMES]
    return ("val" if named[-1] in _VALIDATION else named[-1]) if named else None


def split_folders(folder: str) -> list[str]:
    """Those named like a split, with or without a year."""
    return [name for name in entries(folder)[1] if name.lower().rstrip("0123456789") in SPLIT_NAMES]


def into_split(folder: str, wanted: str | None, must_exist: bool = False) -> str:
    """The folder of the split, or the same one if it has none or is the split's already."""
    if wanted is not None and os.path.isdir(own := os.path.join(folder, wanted)):
        return own
    if (split := one_of_several(folder, splits := split_folders(folder), wanted)) is not None:
        return os.path.join(folder, split)
    if must_exist and wanted not in (None, ALL) and not splits:
        path, own = os.path.abspath(folder), str(wanted)
        if own not in path.split(os.sep)[-3:] and (split_in(own) or own) != split_in(path):
            raise InputError(f"{printable(folder)} has no splits, so split={wanted!r} is not there")
    is_sole = wanted is None and entries(folder)[1] == splits != []
    return os.path.join(folder, splits[0]) if is_sole else folder

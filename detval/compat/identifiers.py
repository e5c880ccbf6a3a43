"""Ids as clients give them, and as `evalImgs` holds them."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from detval._kernels.read_objects import BadValue
from detval.core.ids import Ids
from detval.errors import InputError
from detval.utils.text import show

# In dtMatches and gtMatches 0 means no match, so this stands for the id 0. int() of it is 0.
ZERO_MARK = np.finfo(np.float64).tiny
_INTEGERS = {int, np.int64, np.int32}


def are_integers(ids: Iterable[Any]) -> bool:
    return {*map(type, ids)} <= _INTEGERS


def id_column(ids: Sequence[Any]) -> np.ndarray:
    """int64 if the ids are ordinary integers, or else the objects themselves."""
    is_plain = are_integers(ids) and not (column := Ids.of(ids)).names
    return column.keys if is_plain else np.fromiter(ids, object, len(ids))


def to_ids(ids: Sequence[Any], name: str) -> Ids:
    try:
        return Ids.of(ids)
    except BadValue as problem:
        raise InputError(f"each of {name} {problem}, but they are {show(ids)}") from None


def with_missing_ids(ids: list[Any]) -> list[Any]:
    """Numbers the annotations that have no id, after the largest."""
    largest = max((id_ for id_ in ids if isinstance(id_, int)), default=0)
    return [largest + row + 1 if id_ is None else id_ for row, id_ in enumerate(ids)]


def marks_of(ids: Any) -> np.ndarray:
    """What stands for each annotation in a match: its id, or its index if ids are not numbers."""
    try:
        marks = np.array(ids, np.float64)
        if not np.isnan(marks.sum()):
            return marks if marks.all() else np.where(marks == 0, ZERO_MARK, marks)
    except (TypeError, ValueError, OverflowError):
        pass
    return np.arange(1.0, len(ids) + 1)

"""Checks of the arrays that the metrics are given."""

from typing import Any

import numpy as np

from detval.errors import InputError
from detval.utils.text import more_like_it, show


def column(name: str, given: Any) -> np.ndarray:
    try:
        values = np.asarray(given)
    except (TypeError, ValueError, RuntimeError) as problem:  # ragged, or a tensor on a GPU
        raise InputError(f"{name} cannot be read as an array: {problem}") from None
    if values.ndim != 1:
        raise InputError(f"{name} must have one dimension, not the shape {values.shape}")
    # The conversion drops a mask, and turns numbers and NaN among texts into text.
    if type(given) is not np.ndarray and np.ma.is_masked(given):
        raise InputError(f"{name} has masked entries; leave those cases out of every array")
    if values.dtype.kind == "U" and isinstance(given, list | tuple):
        is_text = all(isinstance(value, str) for value in given)
        return values if is_text else np.array(given, object)
    return values


def require_each(name: str, values: np.ndarray, fine: np.ndarray, expected: str) -> None:
    if not fine.all():
        rows = np.flatnonzero(~fine)
        raise InputError(
            f"{name}[{rows[0]}] is {show(values[rows[:1]].tolist()[0])}{more_like_it(len(rows))}, "
            f"but each must be {expected}"
        )


def _numeric_column(name: str, given: Any, expected: str) -> np.ndarray:
    values = column(name, given)
    if values.dtype.kind == "O":
        is_number = [isinstance(value, int | float | np.number | np.bool_) for value in values]
        require_each(name, values, np.array(is_number, bool), expected)
        try:
            return values.astype(np.float64)
        except OverflowError:
            raise InputError(f"{name} holds a huge integer, but each must be {expected}") from None
    if values.dtype.kind not in "biuf":
        require_each(name, values, np.zeros(len(values), bool), expected)
        return np.empty(0)
    return values


def flags(name: str, given: Any) -> np.ndarray:
    expected = "0 or 1, or a bool; compare labels with the positive one, or scores with a threshold"
    values = _numeric_column(name, given, expected)
    if values.dtype == bool:
        return values
    is_set = values == 1
    require_each(name, values, is_set | (values == 0), expected)
    return is_set


def score_column(given: Any) -> np.ndarray:
    values = _numeric_column("scores", given, "a number").astype(np.float64, copy=False)
    require_each("scores", values, np.isfinite(values), "a finite number")
    return values


def require_same_length(**columns: Any) -> None:
    if len({len(values) for values in columns.values()}) > 1:
        lengths = " and ".join(f"{name} has {len(values):,}" for name, values in columns.items())
        raise InputError(f"the arrays must be equally long, but {lengths} entries")

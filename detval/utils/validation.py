"""Checks of single arguments, for every interface. Each takes the name that its error uses."""

import math
import operator
from collections.abc import Collection, Iterable, Mapping
from itertools import islice
from numbers import Integral
from typing import Any, TypeVar

import numpy as np

from detval._kernels.read_objects import BadValue, to_id
from detval.errors import InputError
from detval.utils.text import show

Value = TypeVar("Value")


def choice(name: str, given: Any, choices: Collection[str]) -> str:
    if not isinstance(given, str) or given not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {show(given)}")
    return given


def switch(name: str, given: Any, is_strict: bool = False) -> bool:
    """Any word would count as True, even the "false" of a configuration file."""
    is_plain = given is None or (isinstance(given, Integral) and given in (0, 1))
    if not ((is_plain and not is_strict) or isinstance(given, bool | np.bool_)):
        raise InputError(f"{name} must be True or False, not {show(given)}")
    return bool(given)


def instance(name: str, given: Any, kind: type[Value], way_out: str) -> Value:
    if not isinstance(given, kind):
        raise InputError(f"{name} must be a {kind.__name__}, not {type(given).__name__}; {way_out}")
    return given


def _to_float(given: Any) -> float:
    """NaN for what is no number, as True is not."""
    if type(given) is float:
        return given
    try:
        return math.nan if np.ndim(given) or isinstance(given, bool | np.bool_) else float(given)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def number(name: str, given: Any, low: float = -math.inf, high: float = math.inf) -> float:
    value = math.nan if isinstance(given, str | bytes) else _to_float(given)
    if not low <= value <= high:
        raise InputError(f"{name} must be a number{_bounds(low, high)}, not {show(given)}")
    return value


def numbers(
    name: str, given: Any, most: int, low: float = -math.inf, high: float = math.inf
) -> tuple[float, ...]:
    """One or several, which may be quoted as on a command line."""
    values = tuple(map(_to_float, as_list(given, most + 1)))
    if isinstance(given, Mapping) or not all(low <= value <= high for value in values):
        raise InputError(f"{name} must be numbers{_bounds(low, high)}, not {show(given)}")
    require_count(name, values, most)
    return values


def _bounds(low: float, high: float) -> str:
    if low == -math.inf:
        return ""
    return f" from {low:g} up" if high == math.inf else f" from {low:g} to {high:g}"


def require_count(name: str, items: Collection[Any], most: int) -> None:
    if not 1 <= len(items) <= most:
        raise InputError(f"{name} must have from 1 to the limit of {most:,} entries: {show(items)}")


def whole_number(name: str, given: Any, low: int, high: int = 2**63 - 1) -> int:
    try:
        if not isinstance(given, bool) and low <= operator.index(given) <= high:
            return operator.index(given)
    except TypeError:
        pass
    upper = "to 2**63 - 1" if high == 2**63 - 1 else f"to {high:,}"
    raise InputError(f"{name} must be a whole number from {low:,} {upper}, not {show(given)}")


def id_list(name: str, given: Any) -> tuple[int | str, ...]:
    try:
        ids = tuple(map(to_id, as_list(given)))
    except BadValue as problem:
        raise InputError(f"each of {name} {problem}, but they are {show(given)}") from None
    if not ids:
        raise InputError(f"{name} is empty, which leaves nothing to score; name at least one")
    return ids


def as_list(given: Any, most: int | None = None) -> list[Any]:
    """Of several values or of one alone."""
    given = given.tolist() if hasattr(given, "tolist") else given
    is_one = isinstance(given, str | bytes) or not isinstance(given, Iterable)
    return [given] if is_one else list(islice(given, most))


def split_words(flag: str, words: Iterable[str]) -> list[str]:
    """The items of a flag that takes them with spaces or commas."""
    return [item for word in words for item in word.split(",") if item]


def split_pairs(flag: str, words: list[str], form: str) -> dict[str, str]:
    pairs = [item.rpartition("=") for item in split_words(flag, words)]
    if not pairs or not all(name for name, _, _ in pairs):
        raise InputError(f"{flag} takes {form}, not {show(' '.join(words))}")
    values = {name.strip(): value.strip() for name, _, value in pairs}
    if len(values) < len(pairs):
        raise InputError(f"{flag} takes each name once, not {show(' '.join(words))}")
    return values

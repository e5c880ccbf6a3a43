"""A column of any values -> a few named groups."""

import math
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from detval.errors import InputError
from detval.io import cells
from detval.io.fields import label_of
from detval.io.frames import Frame, RowNames
from detval.utils.text import show
from detval.utils.validation import numbers, whole_number

MAX_BINS = 1000
_USUAL_BINS = 5
_FEW_NUMBERS = 12  # so many are categories rather than measurements
_EDGE_DIGITS = 3
# Among numbers, beside the words that any table may have. Some are a spreadsheet's errors.
_GAPS = ("n/a", "-", "?", "#n/a", "#div/0!", "#value!", "#num!", "#ref!")


class Groups(NamedTuple):
    labels: list[Any]  # the last is None, for the rows that have no value
    codes: np.ndarray  # int32: each row's index among them


def check_bins(bins: Any) -> int | tuple[float, ...] | None:
    if not cells.is_sequence(bins) and not isinstance(bins, range):
        return None if bins is None else whole_number("bins", bins, 0, MAX_BINS)
    edges = numbers("bins", bins, MAX_BINS)
    if any(low >= high for low, high in pairwise(edges)):
        raise InputError(f"bins must be a count or rising edges, not {show(bins)}")
    return edges


def group_values(values: np.ndarray, bins: int | tuple[float, ...] | None, name: str) -> Groups:
    """Numbers are binned, unless they are few or ids, or `bins` is 0."""
    own = list(map(label_of, values.tolist()))
    if str in set(map(type, own)):  # so that 1 and "1" are one slice
        own = [label if label is None else str(label) for label in own]
    distinct: dict[Any, int] = {}
    codes = np.array([distinct.setdefault(label, len(distinct)) for label in own], int)
    labels, amounts = [label for label in distinct if label is not None], _amounts(list(distinct))
    count = np.count_nonzero(~np.isnan(amounts))
    if bins and not count:
        raise InputError(f"{show(name)} has the values {show(labels)}, so it takes no bins")
    is_id = name.lower() == "id" or name.lower().endswith(("_id", ".id", " id"))
    if bins or (bins is None and count > _FEW_NUMBERS and not is_id):
        return bin_numbers(amounts[codes], bins or _USUAL_BINS)
    order = dict(zip(distinct, np.where(np.isnan(amounts), np.inf, amounts), strict=True))
    labels.sort(key=lambda label: (order[label], str(label)))
    indices = {label: index for index, label in enumerate([*labels, None])}
    return Groups(list(indices), np.array([indices[label] for label in distinct], np.int32)[codes])


def _amounts(labels: list[Any]) -> np.ndarray:
    """As a table's numbers are read. All are NaN if one is neither a number nor a gap."""
    own = [None if isinstance(one, str) and one.lower() in _GAPS else one for one in labels]
    if not any(isinstance(one, str) and "_" in one for one in own):  # float() would skip those
        with suppress(InputError):
            return cells.numbers(Frame(RowNames(""), len(own), {"": lambda: own}), "")
    return np.full(len(labels), np.nan)


def bin_numbers(amounts: np.ndarray, bins: int | tuple[float, ...], others: Any = ()) -> Groups:
    """Between the given edges, or in so many bins of about equal count. A bin has its low end.

    The `others` follow in the codes, and have no say in the edges.
    """
    known, amounts = amounts[np.isfinite(amounts)], np.append(amounts, others)
    is_whole = bool((known == known.round()).all()) and not len(others)
    if isinstance(bins, int):
        bins = _round_quantiles(known, bins, is_whole) if len(known) else ()
    labels = [_words(*ends, is_whole) for ends in pairwise([-math.inf, *bins, math.inf])]
    codes = np.where(np.isnan(amounts), len(labels), np.searchsorted(bins, amounts, "right"))
    return Groups([*labels, None], codes.astype(np.int32))


def _round_quantiles(known: np.ndarray, count: int, is_whole: bool) -> tuple[float, ...]:
    exact = np.quantile(known, np.arange(1, count) / count, method="higher")
    low, high = np.quantile(known, [0.1, 0.9], method="nearest").tolist()
    edges = set()
    for edge in exact.tolist():
        # Time stamps are large and close together, so their spread sets the digits.
        scale = min(abs(edge), high - low) or abs(edge) or 1
        digits = _EDGE_DIGITS - 1 - math.floor(math.log10(scale))
        edges.add(round(edge, min(digits, 0) if is_whole else digits))
    above_least = known[known > known.min()]
    if len(above_least) and edges and min(edges) <= known.min():  # it is a bin of its own
        edges = {edge for edge in edges if edge > known.min()} | {float(above_least.min())}
    return tuple(sorted(edges)) if len(above_least) else ()


def _words(low: float, high: float, is_whole: bool) -> str:
    if low == -math.inf:
        return "all" if high == math.inf else f"under {high:.15g}"
    if high == math.inf:
        return f"{low:.15g} and over"
    if not (is_whole and float(low).is_integer() and float(high).is_integer()):
        return f"{low:.15g} to under {high:.15g}"
    return f"{low:.15g}" + f" to {high - 1:.15g}" * (high - 1 > low)

"""A column of any values -> a few named groups."""

import json
import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from detval.errors import InputError
from detval.io.frames import is_missing
from detval.utils.text import show
from detval.utils.validation import numbers, whole_number

MAX_BINS = 1000
_USUAL_BINS = 5
_FEW_NUMBERS = 12  # so many are categories rather than measurements
_EDGE_DIGITS = 3


class Groups(NamedTuple):
    labels: list[Any]  # the last is None, for the rows that have no value
    codes: np.ndarray  # int32: each row's index among them


def check_bins(bins: Any) -> int | tuple[float, ...] | None:
    if bins is None or np.ndim(bins) == 0:
        return None if bins is None else whole_number("bins", bins, 0, MAX_BINS)
    edges = numbers("bins", bins, MAX_BINS)
    if any(low >= high for low, high in pairwise(edges)):
        raise InputError(f"bins must be a count or rising edges, not {show(bins)}")
    return edges


def group_values(values: np.ndarray, bins: int | tuple[float, ...] | None, name: str) -> Groups:
    """Numbers are binned, unless they are few or ids, or `bins` is 0."""
    distinct: dict[Any, int] = {}
    codes = np.array([distinct.setdefault(_label(v), len(distinct)) for v in values.tolist()], int)
    labels = [label for label in distinct if label is not None]
    amounts = np.array([_amount(label) for label in distinct], np.float64)
    is_numeric = np.count_nonzero(~np.isnan(amounts)) == len(labels) > 0
    if bins and not is_numeric:
        raise InputError(f"{show(name)} has the values {show(labels)}, so it takes no bins")
    is_id = name.lower() == "id" or name.lower().endswith(("_id", ".id", " id"))
    if bins or (is_numeric and bins is None and len(labels) > _FEW_NUMBERS and not is_id):
        return bin_numbers(amounts[codes], bins or _USUAL_BINS)
    labels.sort(key=_amount if is_numeric else str)
    places = {label: place for place, label in enumerate([*labels, None])}
    return Groups(list(places), np.array([places[label] for label in distinct], np.int32)[codes])


def _label(value: Any) -> Any:
    if is_missing(value):
        return None
    if isinstance(value, list | tuple | dict):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value if isinstance(value, int | float) else str(value).strip()


def _amount(label: Any) -> float:
    """Text formats spell their numbers."""
    try:
        return math.nan if "_" in str(label) else float(label)
    except (TypeError, ValueError, OverflowError):
        return math.nan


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
    low, high = np.quantile(known, [0.1, 0.9])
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

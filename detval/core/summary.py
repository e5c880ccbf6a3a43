"""The headline numbers: the rows that protocols list, and their values."""

from typing import NamedTuple

import numpy as np

from detval.core.accumulate import Curves, Request, accumulate, requests_at_once
from detval.core.matching import Matches
from detval.settings import NO_LIMIT, Settings


class Row(NamedTuple):
    key: str
    label: str
    is_precision: bool
    area_range: int  # indices into the settings' area_ranges
    limit: int  # and max_dets
    threshold: float | None = None  # None: the mean over all of them
    among: tuple[str, str] | None = None  # only the classes with this attribute and value


def extra_row(key: str, label: str) -> Row:
    """One that the protocol's `extras` fill."""
    return Row(key, label, False, -1, -1)


class Extras(NamedTuple):
    values: dict[str, float]  # by the row's key; one that is missing is undefined
    per_class: dict[str, np.ndarray]  # more columns [K]


class Summary(NamedTuple):
    values: dict[Row, float]
    # For each class, as mAP counts it; NaN for one with no objects.
    ap: np.ndarray  # [T, K]
    recall: np.ndarray  # [T, K]
    objects: np.ndarray  # int64 [K]
    per_class: dict[str, np.ndarray]


def rows_at_thresholds(settings: Settings, measure: str, key: str) -> list[Row]:
    """The mean of "AP" or "AR" over the thresholds, and then its value at 0.5 and at 0.75."""
    where = measure == "AP", settings.main_range, settings.main_limit
    singles = (Row(f"{measure}{n}", f"{measure}@{n}", *where, n / 100) for n in (50, 75))
    return [Row(key, key, *where), *singles]


def rows_by_size(settings: Settings, measure: str) -> list[Row]:
    return [
        Row(f"{measure}_{size}", f"{measure} {size}", measure == "AP", index, settings.main_limit)
        for index, (size, _, _) in enumerate(settings.area_ranges)
        if index != settings.main_range
    ]


def precision_rows(settings: Settings) -> list[Row]:
    return rows_at_thresholds(settings, "AP", "mAP") + rows_by_size(settings, "AP")


def recall_rows(settings: Settings) -> list[Row]:
    """One for each of max_dets."""
    names = [(f"AR{n}", f"AR top {n}") if n < NO_LIMIT else ("AR", "AR") for n in settings.max_dets]
    return [Row(*pair, False, settings.main_range, index) for index, pair in enumerate(names)]


def summarize(matches: Matches, threads: int) -> Summary:
    settings, classes = matches.settings, matches.dataset.class_count
    rows, top = settings.protocol.rows(settings), settings.main_limit
    requests = sorted(
        {
            Request(row.area_range, row.limit, precision=row.limit == top)
            for row in rows
            if row.limit >= 0
        },
        key=lambda request: (-request.limit, request.area_range),
    )
    step = requests_at_once(matches)
    values = dict.fromkeys(rows, np.nan)
    ap, recall = np.full((2, len(settings.thresholds), classes), np.nan)
    objects = np.zeros(classes, np.int64)

    def summarize_batch(batch: list[Request]) -> None:
        for request, curves in zip(batch, accumulate(matches, batch, threads), strict=True):
            for row in rows:
                if (row.area_range, row.limit) == (request.area_range, request.limit):
                    values[row] = _value(row, curves, matches)
            if request == Request(settings.main_range, top):
                ap[:, curves.classes] = curves.ap_terms().mean(axis=1)
                recall[:, curves.classes] = curves.recall
                objects[curves.classes] = curves.objects

    for first in range(0, len(requests), step):
        summarize_batch(requests[first : first + step])
    extras = (
        settings.protocol.extras(matches, threads) if settings.protocol.extras else Extras({}, {})
    )
    values |= {row: extras.values[row.key] for row in rows if row.key in extras.values}
    return Summary(values, ap, recall, objects, extras.per_class)


def _value(row: Row, curves: Curves, matches: Matches) -> float:
    terms = curves.ap_terms() if row.is_precision else curves.recall
    if row.threshold is not None:
        index = matches.settings.threshold_index(row.threshold)
        terms = terms[:0] if index is None else terms[index]
    if row.among is not None:
        column = matches.dataset.categories.attribute(row.among[0])
        terms = terms.compress(column[curves.classes] == row.among[1], axis=-1)
    # One flat sum in threshold, recall, class order, which fixes the last bit.
    return float(np.add.reduce(terms.ravel()) / terms.size) if terms.size else np.nan

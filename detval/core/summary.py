"""The headline numbers: which there are, and their values."""

from dataclasses import dataclass

import numpy as np

from detval.core.accumulate import Curves, Request, accumulate
from detval.core.matching import Matches
from detval.protocols import NO_LIMIT
from detval.settings import Settings

_FREQUENCIES = {"r": "rare", "c": "common", "f": "frequent"}
# Area ranges are accumulated together unless their curves would take more memory than this.
_BATCH_BYTES = 32 << 20


@dataclass(frozen=True)
class Metric:
    key: str
    label: str
    is_precision: bool
    area_range: int
    limit: int
    threshold: float | None = None  # None: the mean over all of them
    frequency: str | None = None


@dataclass(frozen=True, eq=False)
class Summary:
    values: dict[Metric, float]
    # For each class, in the main range and at the largest cap; NaN for one with no objects.
    ap: np.ndarray  # [T, K]
    recall: np.ndarray  # [T, K]
    objects: np.ndarray  # int64 [K]


def list_metrics(settings: Settings) -> list[Metric]:
    """In the order of pycocotools' `stats`, or of lvis's results."""
    main, top = settings.main_range, len(settings.max_dets) - 1

    def at_thresholds(name: str) -> list[Metric]:
        return [
            Metric(f"{name}{percent}", f"{name}@{percent}", name == "AP", main, top, percent / 100)
            for percent in (50, 75)
        ]

    def by_size(name: str) -> list[Metric]:
        return [
            Metric(f"{name}_{size}", f"{name} {size}", name == "AP", index, top)
            for index, (size, _, _) in enumerate(settings.area_ranges)
            if index != main
        ]

    metrics = [Metric("mAP", "mAP", True, main, top), *at_thresholds("AP"), *by_size("AP")]
    if settings.protocol.federated:
        metrics += [
            Metric(f"AP{letter}", f"AP {word}", True, main, top, frequency=letter)
            for letter, word in _FREQUENCIES.items()
        ]
    if settings.iou_type == "keypoints":
        metrics += [Metric("AR", "AR", False, main, top), *at_thresholds("AR")]
    else:
        metrics += [
            Metric(
                *((f"AR{limit}", f"AR top {limit}") if limit < NO_LIMIT else ("AR", "AR")),
                False,
                main,
                m,
            )
            for m, limit in enumerate(settings.max_dets)
        ]
    return metrics + by_size("AR")


def summarize(matches: Matches, threads: int) -> Summary:
    settings, classes = matches.settings, matches.dataset.class_count
    metrics, top = list_metrics(settings), len(settings.max_dets) - 1
    requests = sorted(
        {
            Request(metric.area_range, metric.limit, precision=metric.limit == top)
            for metric in metrics
        },
        key=lambda request: (-request.limit, request.area_range),
    )
    curve_bytes = 8 * len(settings.thresholds) * len(settings.recall_grid) * classes
    step = max(1, _BATCH_BYTES // max(curve_bytes, 1))
    values = dict.fromkeys(metrics, np.nan)
    ap, recall = np.full((2, len(settings.thresholds), classes), np.nan)
    objects = np.zeros(classes, np.int64)

    def summarize_batch(batch: list[Request]) -> None:
        for request, curves in zip(batch, accumulate(matches, batch, threads), strict=True):
            for metric in metrics:
                if (metric.area_range, metric.limit) == (request.area_range, request.limit):
                    values[metric] = _value(metric, curves, matches)
            if request == Request(settings.main_range, top):
                ap[:, curves.classes] = curves.ap_terms().mean(axis=1)
                recall[:, curves.classes] = curves.recall
                objects[curves.classes] = curves.objects

    for first in range(0, len(requests), step):
        summarize_batch(requests[first : first + step])
    return Summary(values, ap, recall, objects)


def _value(metric: Metric, curves: Curves, matches: Matches) -> float:
    terms = curves.ap_terms() if metric.is_precision else curves.recall
    if metric.threshold is not None:
        index = matches.settings.threshold_index(metric.threshold)
        terms = terms[:0] if index is None else terms[index]
    if metric.frequency is not None:
        frequencies = np.array(matches.dataset.categories.frequencies, str)[curves.classes]
        terms = terms.compress(frequencies == metric.frequency, axis=-1)
    # One flat sum in threshold, recall, class order, which fixes the last bit.
    return float(np.add.reduce(terms.ravel()) / terms.size) if terms.size else np.nan

"""The lines of pycocotools' summary, and their values."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from detval.compat.params import to_settings
from detval.core.accumulate import Curves, Request, accumulate
from detval.core.matching import Matches
from detval.errors import Findings

# (precision or recall, area range, cap) -> its values by threshold, with -1 where undefined
Values = Callable[[str, int, int], np.ndarray]


@dataclass(frozen=True)
class Line:
    measure: str  # "precision" or "recall"
    limit: int
    size: str = "all"
    threshold: float | None = None

    def text(self, thresholds: Any, value: float) -> str:
        span = f"{thresholds[0]:.2f}:{thresholds[-1]:.2f}"
        overlap = span if self.threshold is None else f"{self.threshold:.2f}"
        name = self.measure.title()
        return (
            f" Average {name:<10} (A{name[0]}) @[ IoU={overlap:<9} | area={self.size:>6} | "
            f"maxDets={int(self.limit):>3} ] = {value:.3f}"
        )


def list_lines(params: Any, findings: Findings) -> list[Line]:
    max_dets, has_poses = list(params.maxDets), params.iouType == "keypoints"
    first, second, third = (max_dets[min(index, len(max_dets) - 1)] for index in range(3))
    usual = 20 if has_poses else 100
    main = usual if usual in max_dets else max_dets[-1] if has_poses else third
    if main != usual:
        findings.warn(
            "main cap",
            f"maxDets has no {usual}, for which pycocotools gives -1 as mAP; here mAP is taken at "
            f"{main} detections",
        )

    def at_thresholds(measure: str, limit: int) -> list[Line]:
        return [Line(measure, limit, threshold=threshold) for threshold in (0.5, 0.75)]

    def by_size(measure: str, limit: int) -> list[Line]:
        return [Line(measure, limit, size) for size in ("small", "medium", "large")[has_poses:]]

    if has_poses:
        return [
            line
            for measure in ("precision", "recall")
            for line in (
                Line(measure, main),
                *at_thresholds(measure, main),
                *by_size(measure, main),
            )
        ]
    return [
        Line("precision", main),
        *at_thresholds("precision", third),
        *by_size("precision", third),
        *(Line("recall", limit) for limit in (first, second, third)),
        *by_size("recall", third),
    ]


def summarize(params: Any, values: Values, findings: Findings) -> tuple[np.ndarray, str]:
    """`stats`, and the text to print."""
    settings, lines = to_settings(params, "bbox"), list_lines(params, findings)
    sizes, max_dets = list(params.areaRngLbl)[: len(params.areaRng)], list(params.maxDets)
    stats = np.full(len(lines), -1.0)
    for row, line in enumerate(lines):
        index = None if line.threshold is None else settings.threshold_index(line.threshold)
        if line.size not in sizes or (index is None and line.threshold is not None):
            continue
        # A label, a cap or a threshold that is listed twice enters the mean twice.
        indices = product(_indices(sizes, line.size), _indices(max_dets, line.limit))
        tables = [values(line.measure, *at) for at in indices]
        terms = tables[0] if len(tables) == 1 else np.stack(tables, axis=-1)
        if index is not None:
            terms = terms[_indices(settings.thresholds, own := settings.thresholds[index])]
            if own != line.threshold:
                findings.warn(
                    f"threshold {line.threshold}",
                    f"iouThrs has {own!r}, which is taken for {line.threshold}; pycocotools "
                    "compares exactly and gives -1",
                )
        if len(terms := terms[terms > -1]):
            stats[row] = terms.mean()
    text = (line.text(settings.thresholds, value) for line, value in zip(lines, stats, strict=True))
    return stats, "\n".join(text)


def _indices(listed: Sequence[Any], wanted: Any) -> list[int]:
    return [index for index, value in enumerate(listed) if value == wanted]


def values_in(arrays: dict[str, Any]) -> Values:
    return lambda measure, area_range, limit: arrays[measure][..., area_range, limit]


def values_from(matches: Matches, threads: int) -> Values:
    """Accumulates only what is asked for. Precision, which is asked first, brings recall along."""
    recalls: dict[tuple[int, int], np.ndarray] = {}
    latest: dict[tuple[int, int], Curves] = {}

    def values(measure: str, area_range: int, limit: int) -> Any:
        key = area_range, limit
        if key not in (recalls if measure == "recall" else latest):
            latest.clear()
            request = Request(area_range, limit, precision=measure == "precision")
            [curves] = accumulate(matches, [request], threads)
            recalls[key] = curves.recall
            if request.precision:
                latest[key] = curves
        return recalls[key] if measure == "recall" else latest[key].precision

    return values

"""The lines of pycocotools' summary, and their values."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from detval.compat.params import to_settings
from detval.core.accumulate import Curves, Request, accumulate, requests_at_once
from detval.core.matching import Matches
from detval.errors import Findings
from detval.options import make_settings

# (precision or recall, area range, limit) -> its values by threshold, with -1 where undefined
Values = Callable[[str, int, int], np.ndarray]


@dataclass(frozen=True)
class Line:
    measure: str  # "precision" or "recall"
    limit: int
    size: str = "all"
    threshold: float | None = None
    classes: tuple[int, ...] | None = None  # their indices, if it is not for all

    def text(self, thresholds: Any, value: float, remark: str = "") -> str:
        span = f"{thresholds[0]:.2f}:{thresholds[-1]:.2f}"
        overlap = span if self.threshold is None else f"{self.threshold:.2f}"
        name = self.measure.title()
        return (
            f" Average {name:<10} (A{name[0]}) @[ IoU={overlap:<9} | area={self.size:>6} | "
            f"maxDets={int(self.limit):>3} {remark}] = {value:.3f}"
        )


def list_lines(params: Any, findings: Findings) -> list[Line]:
    """The protocol's rows, which pycocotools finds in the params by position, name and value."""
    limits, has_poses = list(params.maxDets), "keypoints" in params.iouType
    standard = make_settings(iou_type="keypoints" if has_poses else "bbox")
    usual, by_index = standard.max_dets[-1], [limits[min(n, len(limits) - 1)] for n in range(3)]
    main = usual if usual in limits else limits[-1] if has_poses else by_index[-1]
    if main != usual:
        findings.warn(
            "main cap",
            f"maxDets has no {usual}, for which pycocotools gives -1 as mAP; here mAP is taken at "
            f"{main} detections",
        )
    return [
        Line(
            "precision" if row.is_precision else "recall",
            main if has_poses or row.key == "mAP" else by_index[row.limit],
            standard.area_ranges[row.area_range][0],
            row.threshold,
        )
        for row in standard.protocol.rows(standard)
    ]


def summarize(params: Any, lines: list[Line], values: Values, findings: Findings) -> np.ndarray:
    settings = to_settings(params, "bbox")
    stats = np.full(len(lines), -1.0)
    for row, line in enumerate(lines):
        index = None if line.threshold is None else settings.threshold_index(line.threshold)
        if line.size not in _sizes(params) or (index is None and line.threshold is not None):
            continue
        tables = [values(line.measure, *at) for at in _tables_of(line, params)]
        tables = tables if line.classes is None else [t[..., list(line.classes)] for t in tables]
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
    return stats


def _sizes(params: Any) -> list[str]:
    return list(params.areaRngLbl)[: len(params.areaRng)]


def _tables_of(line: Line, params: Any) -> Iterator[tuple[int, int]]:
    """Area ranges and limits. What is listed twice enters the mean twice."""
    return product(_indices(_sizes(params), line.size), _indices(list(params.maxDets), line.limit))


def _indices(listed: Sequence[Any], wanted: Any) -> list[int]:
    return [index for index, value in enumerate(listed) if value == wanted]


def values_in(arrays: dict[str, Any]) -> Values:
    return lambda measure, area_range, limit: arrays[measure][..., area_range, limit]


def values_from(matches: Matches, params: Any, lines: list[Line], threads: int) -> Values:
    """Accumulates only what the lines need, as they come to it."""
    has_precision: dict[tuple[int, int], bool] = {}
    for line in lines:
        for key in _tables_of(line, params):
            has_precision[key] = has_precision.get(key) or line.measure == "precision"
    recalls: dict[tuple[int, int], np.ndarray] = {}
    latest: dict[tuple[int, int], Curves] = {}

    def values(measure: str, area_range: int, limit: int) -> Any:
        key = area_range, limit
        if key not in (recalls if measure == "recall" else latest):
            latest.clear()
            keys = [key, *(other for other in has_precision if other not in {key, *recalls})]
            keys = keys[: requests_at_once(matches)]
            requests = [Request(*one, precision=has_precision[one]) for one in keys]
            latest.update(zip(keys, accumulate(matches, requests, threads), strict=True))
            recalls.update({one: curves.recall for one, curves in latest.items()})
        return recalls[key] if measure == "recall" else latest[key].precision

    return values

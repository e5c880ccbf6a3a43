"""Matches -> the dicts of `evalImgs`."""

from typing import Any

import numpy as np

from detval._kernels.cell_tables import spread_claims
from detval._kernels.entry_dicts import fill_entries
from detval.compat.identifiers import marks_of
from detval.compat.params import Layout
from detval.core.matching import Matches


class OccupiedCells:
    """The (class, image) cells that hold anything. A table column is an index in their order."""

    def __init__(self, matches: Matches) -> None:
        dataset, ranking = matches.dataset, matches.ranking
        self.matches = matches
        self.positions = ranking.by_cell[
            ranking.ranks[ranking.by_cell] < matches.settings.max_dets[-1]
        ]
        self.detections, self.objects = ranking.rows[self.positions], matches.cells.rows
        detection_keys, self.gt_keys = (
            instances.classes[rows].astype(np.int64) * dataset.image_count + instances.images[rows]
            for instances, rows in (
                (dataset.detections, self.detections),
                (dataset.objects, self.objects),
            )
        )
        keys = np.sort(np.concatenate([detection_keys, self.gt_keys]), kind="stable")
        keys = keys[np.diff(keys, prepend=-1) > 0]
        self.classes, self.images = np.divmod(keys, max(dataset.image_count, 1))
        bounds = np.append(keys, np.iinfo(np.int64).max)
        self.detection_starts = np.searchsorted(detection_keys, bounds)
        self.gt_starts = np.searchsorted(self.gt_keys, bounds)


def _columns_of(rows: np.ndarray, count: int) -> np.ndarray:
    columns = np.empty(count, np.int32)
    columns[rows] = np.arange(len(rows))
    return columns


def occupied_cells(matches: Matches) -> bytearray:
    """A byte for each class and image."""
    dataset = matches.dataset
    occupied = bytearray(dataset.class_count * dataset.image_count)
    grid = np.frombuffer(occupied, np.uint8).reshape(dataset.class_count, dataset.image_count)
    for side, rows in (
        (dataset.objects, matches.cells.rows),
        (dataset.detections, matches.ranking.rows),
    ):
        grid[side.classes[rows], side.images[rows]] = 1
    return occupied


def are_alike(entry: dict[str, Any], other: dict[str, Any]) -> bool:
    return entry.keys() == other.keys() and all(np.array_equal(entry[k], other[k]) for k in other)


def entries_of(
    matches: Matches, first_class: int, params: Any, gt_ids: np.ndarray, detection_ids: np.ndarray
) -> dict[int, Any]:
    """By their slots. `matches` has the params' classes from the first on, or some of them."""
    layout, cells = Layout.of(params), OccupiedCells(matches)
    entries: dict[int, Any] = {}
    cells.classes += first_class
    ids, limit = detection_ids[cells.detections], layout.max_dets[-1]
    marks, ids = marks_of(ids), ids.tolist()
    scores = matches.dataset.detections.scores[cells.detections].tolist()
    slots = cells.classes * len(layout.ranges) * len(layout.images) + cells.images
    images = [layout.images[at] for at in cells.images.tolist()]
    classes = [layout.classes[at] for at in cells.classes.tolist()]
    for index, bounds in enumerate(params.areaRng):
        tables = _RangeTables(cells, index, gt_ids, marks)
        side_by_side = {
            "image_id": None,
            "category_id": None,
            "aRng": bounds,
            "maxDet": limit,
            "dtIds": ids,
            "gtIds": tables.gt_ids.tolist(),
            "dtMatches": tables.detection_matches,
            "gtMatches": tables.gt_matches,
            "dtScores": scores,
            "gtIgnore": tables.gt_ignored,
            "dtIgnore": tables.detection_ignored,
        }
        fill_entries(
            entries, slots + index * len(layout.images), images, classes,
            cells.detection_starts, cells.gt_starts, side_by_side,
        )  # fmt: skip
    return entries


class _RangeTables:
    """One area range's entries, side by side. A cell's ignored objects come after its others."""

    def __init__(
        self, cells: OccupiedCells, area_range: int, gt_ids: np.ndarray, marks: np.ndarray
    ) -> None:
        matches, count = cells.matches, len(cells.matches.settings.thresholds)
        first = matches.lanes_for(0, area_range)
        bit = first.ranges.index(area_range)
        ignored = ~first.regular[cells.objects] >> bit & 1
        order = np.argsort(cells.gt_keys * 2 + ignored, kind="stable")
        self.gt_ids = gt_ids[cells.objects[order]]
        self.gt_ignored = ignored[order].astype(int)
        self.gt_matches = np.zeros((count, len(order)))
        self.detection_matches = np.zeros((count, len(marks)))
        self.detection_ignored = np.empty((count, len(marks)), bool)
        self.detection_ignored[:] = ~first.counted[cells.positions] >> bit & 1
        detection_columns = _columns_of(cells.positions, len(matches.ranking.rows))
        gt_columns = _columns_of(cells.objects[order], len(gt_ids))
        for lanes in matches.passes:
            if area_range in lanes.ranges:
                part = slice(lanes.thresholds.start, lanes.thresholds.stop)
                spread_claims(
                    lanes.claims, lanes.ranges.index(area_range) * len(lanes.thresholds),
                    detection_columns, gt_columns, marks, marks_of(self.gt_ids),
                    self.detection_matches[part], self.gt_matches[part],
                    self.detection_ignored[part].view(np.uint8),
                )  # fmt: skip

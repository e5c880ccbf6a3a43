"""Matches -> the whole of `evalImgs` and `ious`."""

from itertools import product
from typing import Any

import numpy as np

from detval._kernels.cell_tables import overlap_tables, spread_claims
from detval._kernels.entry_dicts import fill_entries
from detval.compat.identifiers import marks_of
from detval.compat.params import Layout
from detval.matching import Matches
from detval.scene import spans


class OccupiedCells:
    """The (class, image) cells that hold anything. A table column is a place in their order."""

    def __init__(self, matches: Matches) -> None:
        scene, ranking = matches.scene, matches.ranking
        self.matches = matches
        self.positions = ranking.by_cell[ranking.ranks[ranking.by_cell] < matches.settings.caps[-1]]
        self.detections, self.truths = ranking.rows[self.positions], matches.cells.rows
        detection_keys, self.truth_keys = (
            side.classes[rows].astype(np.int64) * scene.image_count + side.images[rows]
            for side, rows in ((scene.detections, self.detections), (scene.truths, self.truths))
        )
        keys = np.sort(np.concatenate([detection_keys, self.truth_keys]), kind="stable")
        keys = keys[np.diff(keys, prepend=-1) > 0]
        self.classes, self.images = np.divmod(keys, max(scene.image_count, 1))
        bounds = np.append(keys, np.iinfo(np.int64).max)
        self.detection_starts = np.searchsorted(detection_keys, bounds)
        self.truth_starts = np.searchsorted(self.truth_keys, bounds)


def _columns_of(rows: np.ndarray, count: int) -> np.ndarray:
    columns = np.empty(count, np.int32)
    columns[rows] = np.arange(len(rows))
    return columns


def list_overlaps(matches: Matches, layout: Layout) -> dict[tuple[Any, Any], Any]:
    cells = OccupiedCells(matches)
    truths, found = spans(cells.truth_starts), spans(cells.detection_starts)
    both = (truths[:, 1] > truths[:, 0]) & (found[:, 1] > found[:, 0])
    geometry = matches.scene.geometry(matches.settings)
    tables = overlap_tables(geometry, cells.truths, truths[both], cells.detections, found[both])
    overlaps: dict[Any, Any] = {key: [] for key in product(layout.images, layout.classes)}
    images, classes = cells.images[both].tolist(), cells.classes[both].tolist()
    for image, class_, table in zip(images, classes, tables, strict=True):
        overlaps[layout.images[image], layout.classes[class_]] = table
    return overlaps


def list_entries(
    matches: Matches, params: Any, truth_ids: np.ndarray, detection_ids: np.ndarray
) -> list[Any]:
    """A class x area range x image list, with None for an empty cell."""
    layout, cells = Layout.of(params), OccupiedCells(matches)
    entries: list[Any] = [None] * layout.size
    ids, cap = detection_ids[cells.detections], layout.caps[-1]
    marks, ids = marks_of(ids), ids.tolist()
    scores = matches.scene.detections.scores[cells.detections].tolist()
    slots = cells.classes * len(layout.ranges) * len(layout.images) + cells.images
    images = [layout.images[place] for place in cells.images.tolist()]
    classes = [layout.classes[place] for place in cells.classes.tolist()]
    for index, bounds in enumerate(params.areaRng):
        tables = _RangeTables(cells, index, truth_ids, marks)
        side_by_side = {
            "image_id": None,
            "category_id": None,
            "aRng": bounds,
            "maxDet": cap,
            "dtIds": ids,
            "gtIds": tables.truth_ids.tolist(),
            "dtMatches": tables.detection_matches,
            "gtMatches": tables.truth_matches,
            "dtScores": scores,
            "gtIgnore": tables.truth_ignored,
            "dtIgnore": tables.detection_ignored,
        }
        fill_entries(
            entries, slots + index * len(layout.images), images, classes,
            cells.detection_starts, cells.truth_starts, side_by_side,
        )  # fmt: skip
    return entries


class _RangeTables:
    """One area range's entries, side by side. A cell's ignored truths come after its others."""

    def __init__(
        self, cells: OccupiedCells, area_range: int, truth_ids: np.ndarray, marks: np.ndarray
    ) -> None:
        matches, count = cells.matches, len(cells.matches.settings.thresholds)
        first = matches.lanes_for(0, area_range)
        bit = first.ranges.index(area_range)
        ignored = ~first.regular[cells.truths] >> bit & 1
        order = np.argsort(cells.truth_keys * 2 + ignored, kind="stable")
        self.truth_ids = truth_ids[cells.truths[order]]
        self.truth_ignored = ignored[order].astype(np.int64)
        self.truth_matches = np.zeros((count, len(order)))
        self.detection_matches = np.zeros((count, len(marks)))
        self.detection_ignored = np.empty((count, len(marks)), bool)
        self.detection_ignored[:] = ~first.counted[cells.positions] >> bit & 1
        detection_columns = _columns_of(cells.positions, len(matches.ranking.rows))
        truth_columns = _columns_of(cells.truths[order], len(truth_ids))
        for lanes in matches.passes:
            if area_range in lanes.ranges:
                part = slice(lanes.thresholds.start, lanes.thresholds.stop)
                spread_claims(
                    lanes.claims, lanes.ranges.index(area_range) * len(lanes.thresholds),
                    detection_columns, truth_columns, marks, marks_of(self.truth_ids),
                    self.detection_matches[part], self.truth_matches[part],
                    self.detection_ignored[part].view(np.uint8),
                )  # fmt: skip

"""One evaluation on columns, and the entries of `evalImgs` that stand for it."""

from bisect import bisect_right
from typing import Any, NamedTuple

import numpy as np

from detval._kernels.entry_handles import Grid
from detval.compat.entries import are_alike, entries_of, occupied_cells
from detval.compat.params import Layout, copy_params
from detval.compat.run_warnings import warn_of_zero_ids
from detval.compat.selection import Selection
from detval.core.matching import Matches, match
from detval.core.selection import keep_classes
from detval.diagnostics import diagnose
from detval.utils import collector
from detval.utils.caching import cached_property
from detval.utils.parallel import thread_count

# Diagnoses take longer than scoring a batch, and a mistake shows in the first few.
_DIAGNOSED_PARTS = 4
_DETECTIONS_AT_ONCE = 50_000  # about so many get their entries built together
_MOST_COMPARED = 10_000  # entries; with more, reading them all is as quick as looking for edits


class Scored(NamedTuple):
    matches: Matches
    gt_ids: np.ndarray
    detection_ids: np.ndarray | None  # None: 1, 2, 3, ...


def match_and_diagnose(selection: Selection) -> Scored:
    settings, findings, threads = selection.settings, selection.findings, selection.threads
    matches = match(selection.dataset, settings, threads)
    objects, detections = selection.objects, selection.detections
    warn_of_zero_ids(matches, objects.id_column(), detections.ids, findings)
    if settings.iou_type == "keypoints" and settings.class_agnostic:
        findings.warn(
            "poses across classes",
            "with useCats=0 pycocotools matches no keypoints at all, so its numbers differ",
        )
    if findings.parts <= _DIAGNOSED_PARTS:
        diagnose(selection.unfiltered, matches, objects.rows, detections.rows, findings)
    return Scored(matches, objects.id_column(), detections.ids)


class Run:
    is_portable = False  # whether its entries are pickled as handles, rather than as dicts

    def __init__(self, selection: Selection) -> None:
        self.params, self.settings = copy_params(selection.params), selection.settings
        self.scored = match_and_diagnose(selection)
        self.given: dict[int, Any] = {}  # by slot: the entries that have been looked into

    @cached_property
    def layout(self) -> Layout:
        return Layout.of(self.params)

    def grid(self) -> Grid:
        occupied = occupied_cells(self.scored.matches)
        return Grid(self, occupied, len(self.layout.ranges), len(self.layout.images))

    def overlaps(self) -> dict[tuple[Any, Any], Any]:
        with collector.paused():
            return self.scored.matches.overlap_tables(self.layout.images, self.layout.classes)

    def entry(self, slot: int) -> Any:
        if (entry := self.given.get(slot)) is None:
            if (group := self._group_of(slot)) not in self._groups:
                self._groups[group] = self._build(group)
            entry = self.given[slot] = self._groups[group].get(slot, {})
        return entry

    def is_edited(self) -> bool:
        if len(self.given) > _MOST_COMPARED:
            return True
        fresh = {group: self._build(group) for group in set(map(self._group_of, self.given))}
        return not all(
            are_alike(entry, fresh[self._group_of(slot)].get(slot, {}))
            for slot, entry in self.given.items()
        )

    @cached_property
    def _groups(self) -> dict[int, dict[int, Any]]:
        return {}

    @cached_property
    def _group_starts(self) -> list[int]:
        """The first class of each, and then their count."""
        starts = self.scored.matches.ranking.class_starts[:-1] // _DETECTIONS_AT_ONCE
        return [*np.flatnonzero(np.diff(starts, prepend=-1)).tolist(), len(starts)]

    def _group_of(self, slot: int) -> int:
        class_ = slot // (len(self.layout.ranges) * len(self.layout.images))
        return bisect_right(self._group_starts, class_) - 1

    def _build(self, group: int) -> dict[int, Any]:
        (matches, gt_ids, ids), (first, stop) = self.scored, self._group_starts[group : group + 2]
        if ids is None:
            ids = np.arange(1, len(matches.dataset.detections.scores) + 1)
        if stop - first < matches.dataset.class_count:
            dataset = keep_classes(matches.dataset, np.arange(first, stop))
            matches = match(dataset, matches.settings, thread_count())
        with collector.paused():
            return entries_of(matches, first, self.params, gt_ids, ids)

"""One evaluation on columns, and the dicts that can be made from it."""

from typing import Any

import numpy as np

from detval.compat import collector
from detval.compat.cells import Cells, fill_cells
from detval.compat.entries import list_entries
from detval.compat.params import Layout, copy_params
from detval.compat.run_warnings import RunWarnings, warn_of_zero_ids
from detval.compat.selection import Selection
from detval.core.matching import Matches, match
from detval.diagnostics import diagnose
from detval.utils.caching import cached_property

# Diagnoses take longer than scoring a batch, and a mistake shows in the first few.
_DIAGNOSED_PARTS = 4


def match_and_diagnose(selection: Selection) -> Matches:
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
    return matches


class Run:
    def __init__(self, coco_gt: Any, coco_dt: Any, selection: Selection) -> None:
        self.inputs, self.params = (coco_gt, coco_dt), copy_params(selection.params)
        self.layout, self.matches = Layout.of(self.params), match_and_diagnose(selection)
        self.gt_ids = selection.objects.id_column()
        self.detection_ids = selection.detections.ids

    def entries(self) -> list[Any]:
        count, ids = len(self.matches.dataset.detections.scores), self.detection_ids
        with collector.paused():
            return list_entries(
                self.matches,
                self.params,
                self.gt_ids,
                np.arange(1, count + 1) if ids is None else ids,
            )

    def overlaps(self) -> dict[tuple[Any, Any], Any]:
        with collector.paused():
            return self.matches.overlap_tables(self.layout.images, self.layout.classes)

    @cached_property
    def cells(self) -> tuple[Cells, Cells]:
        settings = self.matches.settings
        with collector.paused():
            return fill_cells(
                Selection(*self.inputs, self.params, settings, RunWarnings(), from_dicts=True)
            )

"""One evaluation on columns, and the dicts that can be made from it."""

from typing import Any

import numpy as np

from detval.caching import cached_property
from detval.compat import collector
from detval.compat.advice import Advice, warn_of_zero_ids
from detval.compat.cells import Cells, fill_cells
from detval.compat.entries import list_entries, list_overlaps
from detval.compat.params import Layout, copy_params
from detval.compat.selection import Selection
from detval.curves import Request, accumulate
from detval.inputs.diagnoses import looks_healthy
from detval.inputs.review import review
from detval.matching import Matches, match

# Diagnoses take longer than scoring a batch, and a mistake shows in the first few.
_REVIEWED_PARTS = 4


def match_and_review(selection: Selection) -> Matches:
    settings, advice, threads = selection.settings, selection.advice, selection.threads
    matches = match(selection.scene, settings, threads)
    truths, found = selection.truths, selection.detections
    warn_of_zero_ids(matches, truths.id_column(), found.ids, advice)
    if settings.iou_type == "keypoints" and settings.class_agnostic:
        advice.warn(
            "poses across classes",
            "with useCats=0 pycocotools matches no keypoints at all, so its numbers differ",
        )
    if advice.parts <= _REVIEWED_PARTS:
        request = Request(0, len(settings.caps) - 1, precision=False)
        [curves] = accumulate(matches, [request], threads)
        healthy = looks_healthy(settings, curves.recall, curves.objects)
        review(selection.whole, matches, truths.rows, found.rows, healthy, advice)
    return matches


class Run:
    def __init__(self, coco_gt: Any, coco_dt: Any, selection: Selection) -> None:
        self.inputs, self.params = (coco_gt, coco_dt), copy_params(selection.params)
        self.layout, self.matches = Layout.of(self.params), match_and_review(selection)
        self.truth_ids = selection.truths.id_column()
        self.detection_ids = selection.detections.ids

    def entries(self) -> list[Any]:
        count, ids = len(self.matches.scene.detections.scores), self.detection_ids
        with collector.paused():
            return list_entries(
                self.matches,
                self.params,
                self.truth_ids,
                np.arange(1, count + 1) if ids is None else ids,
            )

    def overlaps(self) -> dict[tuple[Any, Any], Any]:
        with collector.paused():
            return list_overlaps(self.matches, self.layout)

    @cached_property
    def cells(self) -> tuple[Cells, Cells]:
        settings = self.matches.settings
        with collector.paused():
            return fill_cells(
                Selection(*self.inputs, self.params, settings, Advice(), from_dicts=True)
            )

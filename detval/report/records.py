"""The objects and detections as the page holds them, and all that it knows about each."""

from typing import Any

import numpy as np

from detval._kernels.order import group_rows
from detval.analysis import suspects
from detval.analysis.changes import finding_scores
from detval.analysis.label_issues import issue_table
from detval.analysis.outcomes import FALSE_POSITIVE, OVER_MAX_DETS, TRUE_POSITIVE, Outcomes
from detval.analysis.slicing import Slicing
from detval.analysis.tables import object_ids, overlaps_of
from detval.analysis.tide import ANY_OVERLAP, KINDS, classify, usual_background
from detval.core.dataset import spans
from detval.report.cuts import LARGEST_SCORE, Cuts
from detval.utils.text import printable

DETECTION_KINDS = (*KINDS.values(), "true positive", "ignored")
_MOST_RIVALS = 8  # objects that one false positive may be confused with
_MOST_ISSUES = 5000


class Records:
    """Objects go by image, and detections by falling score, so a threshold keeps the first so many.

    The page's script only counts these, except for pairing what is left over at a threshold.
    """

    def __init__(self, outcomes: Outcomes, cuts: Cuts, threads: int) -> None:
        self.outcomes, self.cuts, self.threads = outcomes, cuts, threads
        self.matches, self.dataset = outcomes.matches, outcomes.matches.dataset
        objects, ranked_rows = self.dataset.objects, self.matches.ranking.rows
        self.object_rows, self.object_starts = group_rows(
            objects.images, self.dataset.image_count, np.sort(self.matches.cells.rows)
        )
        self.object_indices = _indices_among(self.object_rows, len(objects.images))

        held = (outcomes.fates != OVER_MAX_DETS) & (outcomes.scores >= cuts.scores[0])
        by_row = _indices_among(ranked_rows, len(self.dataset.detections.images))[:-1]
        positions = by_row[np.append(held, False)[by_row]]
        self.positions = positions[np.argsort(-outcomes.scores[positions], kind="stable")]
        self.detection_rows = ranked_rows.take(self.positions)
        self.detection_indices = _indices_among(self.positions, len(ranked_rows))
        self.kinds, self.partners, self.overlaps = self._judge()

    def _judge(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each detection's kind, the row of its matched or nearest object, and their overlap."""
        outcomes, fates = self.outcomes, self.outcomes.fates.take(self.positions)
        kinds = np.where(fates == TRUE_POSITIVE, len(KINDS), len(KINDS) + 1)
        partners, overlaps = np.full(len(fates), -1, np.int32), np.zeros(len(fates))
        false, background = np.flatnonzero(fates == FALSE_POSITIVE), usual_background(outcomes.iou)
        found = classify(outcomes, self.positions[false], background, self.threads, background)
        kinds[false] = found.kinds
        partners[false] = np.where(found.targets >= 0, found.targets, found.nearest)
        claimants = self.detection_indices[outcomes.claimants]
        partners[claimants[claimants >= 0]] = outcomes.claimed[claimants >= 0]
        near = np.flatnonzero(partners >= 0)
        overlaps[near] = overlaps_of(
            outcomes, self.detection_rows[near], partners[near], self.threads
        )
        return kinds, partners, overlaps

    def objects(self, baseline: Outcomes | None) -> dict[str, Any]:
        rows, counted = self.object_rows, self.object_indices[self.outcomes.objects]
        columns = {
            "ids": [
                None if one is None else printable(str(one))
                for one in object_ids(self.dataset, rows)
            ],
            "starts": self.object_starts,
            "classes": self.dataset.objects.classes[rows],
            "bySize": np.argsort(-self.dataset.objects.areas[rows], kind="stable"),
            "counted": _indices_among(counted, len(rows))[:-1] >= 0,
        }
        if baseline is not None:  # at how many of the lowest cuts it finds each
            scores, cuts = finding_scores(baseline), np.zeros(len(rows), np.int32)
            cuts[counted] = np.searchsorted(self.cuts.scores, scores, "right") * ~np.isnan(scores)
            columns["baselineCuts"] = cuts
        return columns

    def detections(self, other: Outcomes) -> dict[str, Any]:
        """`other` is at the overlap of the second curve."""
        images, scores = (
            column.take(self.positions)
            for column in (self.matches.ranked_images, self.outcomes.scores)
        )
        within_image = self.object_indices[self.partners] - self.object_starts[images]
        fates = other.fates.take(self.positions)
        return {
            "kindNames": DETECTION_KINDS,
            "keptCounts": np.searchsorted(-scores, -np.array(self.cuts.scores), "right"),
            "images": images,
            "classes": self.dataset.detections.classes.take(self.detection_rows),
            "scores": scores.clip(-LARGEST_SCORE, LARGEST_SCORE).round(3),
            "kinds": self.kinds,
            "otherFates": fates,
            "partners": (within_image + 1).clip(0),
            "overlaps": (100 * self.overlaps).astype(np.uint8),
        }

    def rivals(self) -> dict[str, np.ndarray]:
        """The objects that each false positive would match regardless of class, the best first."""
        dataset, count = self.dataset, self.dataset.image_count
        near = np.flatnonzero((self.kinds < len(KINDS)) & (self.partners >= 0))
        rows, starts = group_rows(dataset.detections.images, count, self.detection_rows[near])
        objects, object_starts = group_rows(dataset.objects.images, count, self.outcomes.objects)
        floor = min(max(self.outcomes.iou, ANY_OVERLAP), 1 - 1e-10)
        pairs = self.matches.kernel().pairs(
            objects, spans(object_starts), rows, spans(starts), floor
        )
        by_row = _indices_among(self.detection_rows, len(dataset.detections.images))
        detections = by_row[pairs["detection"]]
        order = np.lexsort((-pairs["gt"], -pairs["overlap"], detections))
        detections = detections[order]
        kept = np.arange(len(order)) - detections.searchsorted(detections) < _MOST_RIVALS
        return {
            "detections": detections[kept],
            "objects": self.object_indices[pairs["gt"][order[kept]]],
        }

    def label_issues(self) -> dict[str, Any]:
        found = suspects.find_suspects(self.matches, self.threads)
        objects = self.object_indices[found.objects]
        detections = self.detection_indices[found.positions]
        shown = np.flatnonzero((objects >= 0) | (detections >= 0))[:_MOST_ISSUES]
        found = found.take(shown)
        return {
            "kindNames": suspects.KINDS,
            "kinds": found.kinds,
            "objects": objects[shown],
            "detections": detections[shown],
            "others": self.object_indices[found.others],
            "evidence": list(map(printable, issue_table(self.matches, found)["evidence"])),
        }

    def slices(self, slicing: Slicing) -> dict[str, Any]:
        labels = ["n/a" if one is None else printable(str(one)) for one in slicing.labels]
        columns: dict[str, Any] = {"name": printable(slicing.name), "labels": labels}
        if slicing.images is not None:
            return columns | {"images": slicing.images}
        if slicing.detections is not None:
            columns["detections"] = slicing.detections.take(self.positions)
        return columns | {"objects": slicing.objects[self.object_rows]}


def _indices_among(chosen: np.ndarray, count: int) -> np.ndarray:
    """Where each of `count` indices is among the chosen, or -1, as the index -1 is too."""
    indices = np.full(count + 1, -1, np.int32)
    indices[chosen] = np.arange(len(chosen))
    return indices

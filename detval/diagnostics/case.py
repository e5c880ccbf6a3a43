"""An evaluation under examination, and its symptoms. A healthy one shows that in its matches."""

from collections import Counter

import numpy as np

from detval._kernels.box_overlap import BoxOverlap
from detval.core.dataset import Dataset, spans
from detval.core.matching import Matches
from detval.errors import Findings
from detval.io.columns import Detections, GroundTruth
from detval.join.classes import joins_classes_by_name
from detval.join.sample import LOOSE, OVERWHELMING, TIGHT, Sampler, closest, distinct_matches
from detval.settings import Settings
from detval.utils.caching import cached_property
from detval.utils.light_classes import dataclass

_FEW = 0.2  # the share of its objects, tightly found, below which a model looks dead
_LIVE_SHARE = 0.85  # of the objects: in images where something is found


@dataclass(eq=False)
class Case:
    dataset: Dataset  # before its selection
    matches: Matches
    ground_truth: GroundTruth
    detections: Detections
    findings: Findings

    @property
    def settings(self) -> Settings:
        return self.matches.settings

    @property
    def joins_by_name(self) -> bool:
        by_name = joins_classes_by_name(self.detections, self.ground_truth)
        return by_name and self.settings.label_map is None

    def true_positives(self, overlap: float, step: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Their ascending positions and their objects' rows, at the nearest threshold."""
        thresholds, main = self.settings.thresholds, self.settings.main_range
        index = min(range(len(thresholds)), key=lambda at: abs(thresholds[at] - overlap))
        lanes = self.matches.lanes_for(index, main)
        claims = lanes.claims[::step]
        rows = np.flatnonzero(claims["tps"] & lanes.bit(index, main))
        return claims["position"][rows], claims["gt"][rows]

    @property
    def _step(self) -> int:
        """Where images are crowded, every so many of the matches tell as much as all."""
        return len(self.matches.cells.rows) // (20 * self.matches.dataset.image_count + 1) + 1

    @cached_property
    def tight(self) -> tuple[np.ndarray, np.ndarray]:
        return self.true_positives(TIGHT, self._step)

    @cached_property
    def counted(self) -> np.ndarray:
        """For each of the cells' rows: whether the object is to be found."""
        return ~self.matches.dataset.objects.ignored.take(self.matches.cells.rows)

    @cached_property
    def _found_by_class(self) -> tuple[np.ndarray, np.ndarray]:
        """Each scored class's objects, and the true positives among as many of its best detections.

        Recall would not do, since a model that gives each box every label finds them anyway.
        """
        cells, starts = self.matches.cells, self.matches.ranking.class_starts
        firsts = cells.starts[cells.class_cells]
        objects = np.diff(firsts - np.flatnonzero(~self.counted).searchsorted(firsts))
        ends = np.stack([starts[:-1], np.minimum(starts[:-1] + objects, starts[1:])])
        before, after = self.tight[0].searchsorted(ends.astype(np.int32))
        return objects, (after - before) * self._step

    @cached_property
    def _dead_classes(self) -> np.ndarray:
        """Those that find few of their objects, if one finds none or they add up."""
        objects, found = self._found_by_class
        is_dead, has_lost_class = found < _FEW * objects, ((found == 0) & (objects >= 4)).any()
        return is_dead & (has_lost_class or objects[is_dead].sum() * 20 >= objects.sum())

    @cached_property
    def _looks_alive(self) -> bool:
        """Whether a fair share of the objects is found, and something in nearly all images."""
        if not any(LOOSE <= one <= TIGHT + 0.01 for one in self.settings.thresholds):
            return False
        objects, rows = self.matches.dataset.objects, self.matches.cells.rows
        is_alive, step = np.zeros(self.matches.dataset.image_count, bool), len(rows) // 2_000 + 1
        is_alive[objects.images.take(self.tight[1])] = True
        images = objects.images.take(rows[::step][self.counted[::step]])
        if np.count_nonzero(is_alive.take(images)) <= _LIVE_SHARE * len(images):
            return False
        counts, found = self._found_by_class
        return bool(found.sum() >= _FEW * counts.sum())

    @cached_property
    def sampler(self) -> Sampler:
        return Sampler(self.dataset, self.settings)

    @cached_property
    def rows(self) -> np.ndarray:
        """The confident detections."""
        return self.sampler.confident()

    @cached_property
    def pairs(self) -> np.ndarray:
        return self.sampler.pairs(self.rows)

    @cached_property
    def reachable(self) -> int:
        """The most objects that the confident detections could find."""
        images = self.dataset.detections.images[self.rows]
        return min(len(self.rows), self.sampler.objects_on(images))

    @cached_property
    def is_misplaced(self) -> bool:
        """Whether confident detections fit next to nothing: anywhere, or on images of some size."""
        if self._looks_alive or not len(self.rows):
            return False
        tight = self.pairs[self.pairs["overlap"] >= TIGHT]
        if distinct_matches(tight) <= _FEW * max(self.reachable, len(self.rows) / 2):
            return True
        # A resize leaves those images alone that have its size, or its longest or shortest side.
        images = self.dataset.detections.images
        sides = np.sort(self.dataset.images.sizes[images[np.append(self.rows, tight["detection"])]])
        for keys in (*sides.T.tolist(), (sides[:, 0] * 1e6 + sides[:, 1]).tolist()):
            own, placed = keys[: len(self.rows)], Counter(keys[len(self.rows) :])
            [(usual, found)] = placed.most_common(1)
            due = found * (len(own) / own.count(usual) - 1)  # on the others, at the same rate
            if due >= max(8, found / 10, 4 * (len(tight) - found)):
                return True
        return False

    @cached_property
    def is_mislabelled(self) -> bool:
        """Whether confident detections mostly lie on other classes' objects, or some labels do."""
        if self.joins_by_name or self.settings.class_agnostic:
            return False
        if not self._looks_alive:
            placed = distinct_matches(pairs := closest(self.pairs))
            if placed >= 2 and distinct_matches(self.sampler.agreeing(pairs)) < 0.75 * placed:
                return True
        return bool(self._dead_classes.any()) and self._are_dead_classes_taken()

    def _are_dead_classes_taken(self) -> bool:
        """Whether their objects are found under other labels: on the whole, or in two classes."""
        sampler, objects = self.sampler, self.dataset.objects
        scored = self.matches.dataset.categories.ids
        is_dead = np.zeros(self.dataset.class_count + 1, bool)
        is_dead[self.dataset.categories.ids.find(scored)[self._dead_classes]] = True
        if (lost := int(is_dead[objects.classes[sampler.objects]].sum())) < 2:
            return False
        # Their detections may have the label of a class that has no objects, or of none.
        is_stray = is_dead | (
            np.bincount(objects.classes[sampler.objects], None, len(is_dead)) == 0
        )
        labels = self.dataset.detections.classes
        rows = sampler.confident(is_stray.take(labels, mode="wrap"), min(2 * lost, 200))
        pairs = closest(sampler.pairs(rows))

        pairs = pairs[is_dead[objects.classes[pairs["gt"]]]]
        found, own = (
            np.bincount(objects.classes[list(set(some["gt"].tolist()))], None, len(is_dead))
            for some in (pairs, sampler.agreeing(pairs))
        )
        are_all_taken = found.sum() >= max(OVERWHELMING * own.sum() + 2, min(lost, len(rows)) / 4)
        return bool(are_all_taken or np.count_nonzero(found >= 4 * own + 5) >= 2)

    @cached_property
    def has_idle_boxes(self) -> bool:
        """Beside another shape, boxes set only the size classes, which the matches do not test.

        So they are held against a few of the shapes.
        """
        own, geometry = self.dataset.detections, self.settings.geometry
        if geometry.field == "bbox" or not self.detections.any_has("bbox"):
            return False
        rows = self.matches.ranking.rows[self.tight[0][:: len(self.tight[0]) // 16 + 1]]
        rows = rows[self.detections.has("bbox")[rows]]
        fits = paired_overlaps(own.boxes[rows], geometry.hulls(own, rows)) > 0.4
        return int(fits.sum()) * 2 <= len(rows)


def box_kernel(objects: np.ndarray, detections: np.ndarray) -> BoxOverlap:
    """For xywh boxes, none of which is a crowd."""
    return BoxOverlap(objects, np.zeros(len(objects), np.uint8), detections)


def paired_overlaps(boxes: np.ndarray, others: np.ndarray) -> np.ndarray:
    """The IoU of each xywh box with the one in the same row."""
    rows, cells = np.arange(len(boxes), dtype=np.int32), spans(np.arange(len(boxes) + 1))
    kernel = box_kernel(others, boxes)
    pairs, overlaps = kernel.pairs(rows, cells, rows, cells, 0), np.zeros(len(boxes))
    overlaps[pairs["detection"]] = pairs["overlap"]
    return overlaps

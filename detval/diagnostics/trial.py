"""Tries readings of a few detections' coordinates. Any shape stands trial as the box around it."""

from typing import NamedTuple

import numpy as np

from detval.core.annotations import rows_in
from detval.diagnostics.case import Case, box_kernel, paired_overlaps
from detval.diagnostics.evidence import Verdict, by_chance, matches_by_level, merit, weigh
from detval.errors import Advice
from detval.join.sample import LOOSE
from detval.utils.caching import cached_property

_UNMOVED = 0.7  # the overlap of a box with itself under another reading
_MOST_PAIRS = 2_000  # to fit on, if the images are not too crowded for that
_HOPELESS_PAIRS = 50_000


class Reading(NamedTuple):
    words: str  # what follows "so many do"
    boxes: np.ndarray | None  # the detections', if it changes them
    objects: np.ndarray | None = None
    advice: Advice | None = None
    is_expected: bool = False  # see `weigh`
    is_slight: bool = False  # and so never certain
    favour: float = 1  # between readings that fit alike


class Trial:
    """Some detections and the objects of their images, as boxes."""

    def __init__(self, case: Case, rows: np.ndarray, as_given: bool) -> None:
        dataset, geometry = case.dataset, case.settings.geometry
        images = dataset.detections.images[rows]
        self.rows, self._scores = rows, dataset.detections.scores[rows]
        self.object_rows, self.object_spans, self.spans = case.sampler.cells(images)
        self.boxes, self.objects = (
            np.nan_to_num(side.boxes[own]) if as_given else geometry.hulls(side, own)
            for side, own in ((dataset.detections, rows), (dataset.objects, self.object_rows))
        )
        self.sizes = dataset.images.sizes[images]
        self.object_sizes = dataset.images.sizes[dataset.objects.images[self.object_rows]]
        self._numbers = np.arange(max(len(rows), len(self.objects)), dtype=np.int32)

    def pairs(self, reading: Reading | None = None, shift: int = 0) -> np.ndarray:
        boxes = self.boxes if reading is None or reading.boxes is None else reading.boxes
        objects = self.objects if reading is None or reading.objects is None else reading.objects
        kernel = box_kernel(objects, boxes)
        spans = np.roll(self.object_spans, shift, axis=0) if shift else self.object_spans
        return kernel.pairs(self._numbers, spans, self._numbers, self.spans, LOOSE)

    def weigh(self, reading: Reading) -> Verdict | None:
        """On the detections that it moves, since a frame may leave images of some size alone."""
        moved = np.ones(len(self.boxes), bool)
        if reading.boxes is not None:
            moved = ~(paired_overlaps(self.boxes, reading.boxes) >= _UNMOVED)

        def pairs(reading: Reading | None, shift: int = 0) -> np.ndarray:
            found = self.pairs(reading, shift)
            return found[moved[found["detection"]]]

        has_moved = np.add.reduceat(moved, self.spans[:, 0]) > 0
        tried, objects = int(moved.sum()), int(np.diff(self.object_spans)[has_moved].sum())
        chance = by_chance(lambda shift: pairs(reading, shift), len(self.spans))
        now, then = matches_by_level(pairs(None)), matches_by_level(found := pairs(reading))
        verdict = weigh(now, then, chance, tried, min(tried, objects), reading.is_expected)
        if verdict is None:
            return None
        # Centres for corners are such a bias too, so an expected reading need not beat it.
        rival = merit(pairs(self._unbiased(found))) / merit(found) - 0.4 * reading.is_expected
        is_certain = verdict.is_certain and rival < 0.75
        return None if rival >= 1 else verdict._replace(is_certain=is_certain)

    def _unbiased(self, pairs: np.ndarray) -> Reading:
        """What a badly localised model meant, if it errs by a fixed share of each box's size."""
        ours, theirs = self.boxes[pairs["detection"]], self.objects[pairs["gt"]]
        shares = np.median((theirs - ours) / np.tile(ours[:, 2:], 2), axis=0)
        return Reading("", self.boxes + shares * np.tile(self.boxes[:, 2:], 2))

    @cached_property
    def all_pairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The best detections, each with every object of its image, as indices into the boxes."""
        counts = np.diff(self.object_spans)[:, 0].repeat(np.diff(self.spans)[:, 0])
        best = np.argsort(-self._scores, kind="stable")
        best = best[: max(8, counts[best].cumsum().searchsorted(_MOST_PAIRS))]
        best = best[counts[best].cumsum() <= _HOPELESS_PAIRS]
        cells = self.spans[:, 1].searchsorted(best, "right")
        return best.repeat(counts[best]), rows_in(*self.object_spans[cells].T)

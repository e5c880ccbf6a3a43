"""A few confident detections beside their images' objects, to try readings of the input on."""

import numpy as np

from detval._kernels.geometry import PAIR, Overlap
from detval._kernels.order import group_rows
from detval.core.annotations import rows_in
from detval.core.dataset import Dataset, spans
from detval.settings import Settings

LOOSE, TIGHT = 0.5, 0.75  # overlaps at which a detection has found an object
OVERWHELMING = 3  # times the matches of the reading in use
_SAMPLE = 200
_POOL = 20_000  # evenly spaced scores show roughly where the best ones begin


class Sampler:
    """The dataset has all of the ground truth's images and classes."""

    def __init__(self, dataset: Dataset, settings: Settings) -> None:
        self.dataset, self.settings, objects = dataset, settings, dataset.objects
        images = np.where(objects.crowd | objects.ignored, np.int32(-1), objects.images)
        self.objects, self._starts = group_rows(images, dataset.image_count)

    def confident(self, among: np.ndarray | None = None, most: int = _SAMPLE) -> np.ndarray:
        """The best-scoring detections, or the best of the marked ones, in image order."""
        detections, most = self.dataset.detections, min(most, 2 * len(self.objects))
        rows = None if among is None else np.flatnonzero(among)
        scores = detections.scores if rows is None else detections.scores[rows]
        step = len(scores) // _POOL + 1
        pool = scores[::step]
        if (rest := len(pool) - most // step - 1) > 0:
            best = np.flatnonzero(scores >= np.partition(pool, rest)[rest])
            best = best[:: len(best) // (2 * most + 2) + 1]  # if many scores are equal
        else:
            best = np.arange(len(scores))
        best = best[np.argsort(-scores[best], kind="stable")[:most]]
        rows = best if rows is None else rows[best]
        rows = rows[detections.images[rows] >= 0]
        return rows[np.argsort(detections.images[rows], kind="stable")].astype(np.int32)

    def cells(self, images: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each run of equal `images`: the objects there, and its span of those and of these."""
        runs = spans(np.flatnonzero(np.diff(images, prepend=-1, append=-1)))
        firsts, stops = self._starts[images[runs[:, 0]]], self._starts[images[runs[:, 0]] + 1]
        own = spans(np.append(0, np.cumsum(stops - firsts)))
        return self.objects[rows_in(firsts, stops)], own, runs

    def objects_on(self, images: np.ndarray) -> int:
        return int(np.diff(self._starts)[list(set(images.tolist()))].sum())

    def pairs(
        self, rows: np.ndarray, images: np.ndarray | None = None, kernel: Overlap | None = None,
        floor: float = LOOSE,
    ) -> np.ndarray:  # fmt: skip
        """Each of `rows` with each object that it overlaps, whatever their classes.

        `images` stand in for the rows' own, and `kernel` for the dataset's.
        """
        if not len(rows):
            return np.empty(0, PAIR)
        images = self.dataset.detections.images[rows] if images is None else images
        objects, object_spans, row_spans = self.cells(images)
        kernel = kernel or self.settings.geometry.kernel(self.dataset, self.settings)
        return kernel.pairs(objects, object_spans, rows, row_spans, floor)

    def agreeing(self, pairs: np.ndarray, classes: np.ndarray | None = None) -> np.ndarray:
        """The pairs that are of one class, if the detections' classes are these."""
        classes = self.dataset.detections.classes if classes is None else classes
        return pairs[classes[pairs["detection"]] == self.dataset.objects.classes[pairs["gt"]]]


def closest(pairs: np.ndarray) -> np.ndarray:
    """Each detection's pair with the most overlap. A detection's pairs come together."""
    opens = np.diff(pairs["detection"], prepend=-1) != 0
    best = np.maximum.reduceat(pairs["overlap"], np.flatnonzero(opens))
    return pairs[pairs["overlap"] == best[opens.cumsum() - 1]]


def distinct_matches(pairs: np.ndarray) -> int:
    """Many detections on one object count once, and so does one detection on many."""
    return min(len(set(pairs["gt"].tolist())), len(set(pairs["detection"].tolist())))

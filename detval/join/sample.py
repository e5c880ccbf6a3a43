"""A few confident detections beside their images' objects, to try readings of the input on."""

import numpy as np

from detval._kernels.geometry import PAIR
from detval._kernels.order import group_rows
from detval.core.dataset import Dataset, spans
from detval.settings import Settings

LOOSE = 0.5  # the overlap at which a detection has found an object
OVERWHELMING = 3  # times the matches of the reading in use
_SAMPLE = 200
_POOL = 20_000  # evenly spaced detections that a sample is drawn from


class Sampler:
    """The dataset has all of the ground truth's images and classes."""

    def __init__(self, dataset: Dataset, settings: Settings) -> None:
        self.dataset, self.settings = dataset, settings
        objects, images = dataset.objects, dataset.detections.images
        self.object_images = np.where(objects.crowd, np.int32(-1), objects.images)
        pool = np.arange(0, len(images), len(images) // _POOL + 1)
        self.pool = pool[images[pool] >= 0]
        self.size = min(_SAMPLE, 2 * int(np.count_nonzero(self.object_images >= 0)))

    def confident(self, among: np.ndarray) -> np.ndarray:
        """The best-scoring rows of the pool that are marked, in image order."""
        rows, detections = self.pool[among], self.dataset.detections
        if len(rows) > self.size:
            rows = rows[np.argpartition(-detections.scores[rows], self.size)[: self.size]]
        return rows[np.argsort(detections.images[rows], kind="stable")].astype(np.int32)

    def cells(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The objects in the images of `rows`, and each image's span of those and of `rows`."""
        images = self.dataset.detections.images[rows]
        starts = np.flatnonzero(np.diff(images, prepend=-1, append=-1))
        cell_of_image = np.full(self.dataset.image_count + 1, -1, np.int32)
        cell_of_image[images[starts[:-1]]] = np.arange(len(starts) - 1)
        objects, object_starts = group_rows(cell_of_image[self.object_images], len(starts) - 1)
        return objects, spans(object_starts), spans(starts)

    def pairs(self, rows: np.ndarray) -> np.ndarray:
        """Each of `rows` with each object that it overlaps, whatever their classes."""
        if not len(rows):
            return np.empty(0, PAIR)
        objects, object_spans, row_spans = self.cells(rows)
        kernel = self.settings.geometry.kernel(self.dataset, self.settings)
        return kernel.pairs(objects, object_spans, rows, row_spans, LOOSE)

    def agreeing(self, pairs: np.ndarray, classes: np.ndarray) -> np.ndarray:
        """The pairs that are of one class, if the detections' classes are these."""
        return pairs[classes[pairs["detection"]] == self.dataset.objects.classes[pairs["gt"]]]


def distinct_matches(pairs: np.ndarray) -> int:
    """Many detections on one object count once, and so does one detection on many."""
    return min(len(set(pairs["gt"].tolist())), len(set(pairs["detection"].tolist())))

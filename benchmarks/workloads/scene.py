"""Draws images, objects and a detector's answers as columns of boxes."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from benchmarks.workloads.catalog import Workload

CONFUSABLE_CLASSES = 17  # an image; repeats among them leave about 12 in its detections


@dataclass(frozen=True)
class Boxes:
    """Rows grouped by image. Images and classes are indices, not ids."""

    image: np.ndarray
    label: np.ndarray
    box: np.ndarray  # [N, 4] as x, y, width, height


@dataclass(frozen=True)
class Guesses(Boxes):
    score: np.ndarray
    source: np.ndarray  # the object whose outline or pose the detection resembles


@dataclass(frozen=True)
class Scene:
    image_size: np.ndarray  # [images, 2] as width, height
    palette: np.ndarray  # [images, CONFUSABLE_CLASSES]; objects take the first few
    objects: Boxes
    detections: Guesses


def draw_scene(workload: Workload, rng: Generator) -> Scene:
    aspects = np.array([[1, 0.75], [1, 0.667], [1, 0.5625], [0.75, 1]])
    image_size = (rng.choice(aspects, workload.images) * workload.image_side).astype(int)
    palette = draw_classes(workload, (workload.images, CONFUSABLE_CLASSES), rng)
    objects = _draw_objects(workload, image_size, palette, rng)
    detections = _detect(workload, image_size, palette, objects, rng)
    return Scene(image_size, palette, objects, detections)


def draw_classes(workload: Workload, shape: tuple[int, int], rng: Generator) -> np.ndarray:
    """Zipf's law: the first class is to the rest as `person` is in COCO."""
    weights = 1 / np.arange(1, workload.classes + 1)
    return rng.choice(workload.classes, shape, p=weights / weights.sum())


def positions_in_groups(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For consecutive groups of these sizes: each row's group and its place within it."""
    group = np.repeat(np.arange(len(counts)), counts)
    return group, np.arange(len(group)) - (np.cumsum(counts) - counts)[group]


def _draw_objects(
    workload: Workload, image_size: np.ndarray, palette: np.ndarray, rng: Generator
) -> Boxes:
    busyness = rng.gamma(12 if workload.packed else 1.1, size=workload.images)
    counts = rng.multinomial(round(workload.objects * workload.images), busyness / busyness.sum())
    image, place = positions_in_groups(counts)
    label = palette[image, np.minimum(rng.geometric(0.4, len(image)), CONFUSABLE_CLASSES) - 1]
    box = _random_boxes(workload, image_size[image], rng)
    if workload.packed:
        side = np.ceil(np.sqrt(counts))[image, None]
        cell = np.column_stack(np.divmod(place, side[:, 0]))
        pitch = image_size[image] / side
        box = np.hstack([cell * pitch, pitch * rng.uniform(0.6, 1, pitch.shape)])
    return Boxes(image, label, box)


def _detect(
    workload: Workload, image_size: np.ndarray, palette: np.ndarray, objects: Boxes, rng: Generator
) -> Guesses:
    """One good guess at most objects; the rest are low-scoring duplicates and false alarms."""
    present = np.bincount(objects.image, minlength=workload.images)
    counts = np.full(workload.images, workload.detections)
    if workload.thresholded:
        counts = np.rint(present * workload.detections / workload.objects).astype(int)
    image, place = positions_in_groups(counts)
    rows, available, frame = len(image), present[image], image_size[image]

    found = (place < available) & (rng.random(rows) < 0.88)
    on_object = found | ((available > 0) & (rng.random(rows) < 0.4))
    choice = np.where(found, place, rng.integers(np.maximum(available, 1)))
    source = ((np.cumsum(present) - present)[image] + choice) % len(objects.image)

    error = workload.error * np.where(found, 0.055, 0.2) * rng.lognormal(0, 0.5, rows)
    noise = rng.normal(size=(rows, 4)) * error[:, None]
    corner, extent = np.hsplit(objects.box[source], 2)
    guessed = extent * np.exp(noise[:, 2:])
    near = _inside(corner + extent * noise[:, :2] + (extent - guessed) / 2, guessed, frame, rng)
    box = np.where(on_object[:, None], near, _random_boxes(workload, frame, rng))

    right_class = on_object & (rng.random(rows) < np.where(found, 0.93, 0.6))
    confused = palette[image, rng.integers(CONFUSABLE_CLASSES, size=rows)]
    label = np.where(right_class, objects.label[source], confused)

    logit = np.where(found, 1.2 - 14 * error, -3.2) + rng.normal(0, 1.2, rows)
    score = np.ones(rows) if workload.equal_scores else 0.001 + 0.998 / (1 + np.exp(-logit))
    order = rng.permutation(rows) if workload.shuffled else np.lexsort((-score, image))
    return Guesses(image[order], label[order], box[order], score[order], source[order])


def _random_boxes(workload: Workload, frame: np.ndarray, rng: Generator) -> np.ndarray:
    typical, spread = (0.8 / workload.objects**0.5, 0.2) if workload.packed else (0.11, 0.95)
    scale = workload.image_side * typical * rng.lognormal(0, spread, (len(frame), 1))
    extent = np.maximum(scale, 6) * rng.lognormal(0, 0.3, frame.shape)
    return _inside(rng.random(frame.shape) * (frame - extent), extent, frame, rng)


def _inside(
    corner: np.ndarray, extent: np.ndarray, frame: np.ndarray, rng: Generator
) -> np.ndarray:
    # A random limit, because boxes clipped to the whole image would be exact duplicates.
    extent = np.clip(extent, 2, frame * rng.uniform(0.85, 0.99, frame.shape))
    return np.hstack([np.clip(corner, 0, frame - extent), extent])

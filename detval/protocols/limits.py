"""Limits on the detections of an image or of a class, where COCO's is on those of both."""

from dataclasses import replace

import numpy as np

from detval._kernels.order import group_rows
from detval.core.dataset import Dataset
from detval.core.ranking import rank
from detval.errors import Findings, InputError
from detval.io.columns import GroundTruth
from detval.protocols.rules import Selection
from detval.settings import Settings
from detval.utils.text import counted, show


def require_one_limit(settings: Settings) -> None:
    if len(limits := list(settings.max_dets)) > 1:
        name = settings.protocol.name
        raise InputError(f"protocol={name!r} takes one max_dets, per image, not {show(limits)}")


def _best_of_each_image(
    dataset: Dataset, _: GroundTruth, settings: Settings, threads: int, findings: Findings
) -> Dataset:
    detections, most = dataset.detections, settings.max_dets[-1]
    rows, starts = detections.by_image(dataset.image_count)
    if not (overfull := np.diff(starts) > most).any():
        return dataset
    images = detections.images.copy()
    ranking = rank(rows, starts, detections.scores, images, None, threads)
    images[ranking.rows[ranking.ranks >= most]] = -1
    objects = np.diff(dataset.objects.by_image(dataset.image_count)[1])
    if len(full := np.flatnonzero(overfull & (objects > most))):
        findings.warn(
            "cap",
            f"image {show(dataset.images.ids.at(full[0]))} has {objects[full[0]]:,} objects, "
            f"but only its best {most} detections count ({counted(len(full), 'image')}); raise "
            "max_dets to score them all",
            ("max_dets", None),
        )
    return replace(dataset, detections=replace(detections, images=images))


def _best_of_each_class(
    dataset: Dataset, _: GroundTruth, settings: Settings, *__: object
) -> Dataset:
    """Ties go by the input's order."""
    detections, most = dataset.detections, settings.max_dets_per_class
    rows, starts = group_rows(detections.classes, dataset.class_count)
    images = detections.images.copy()
    for index in np.flatnonzero(np.diff(starts) > most).tolist():
        scores = detections.scores.take(own := rows[starts[index] : starts[index + 1]])
        least = np.partition(scores, -most)[-most]
        images[own[scores < least]] = -1
        images[own[scores == least][most - np.count_nonzero(scores > least) :]] = -1
    return replace(dataset, detections=replace(detections, images=images))


PER_IMAGE = Selection("The limit is for an image's classes together", _best_of_each_image)
PER_CLASS = Selection("Only a class's best detections in the whole set count", _best_of_each_class)

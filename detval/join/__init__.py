"""Ground truth + detections -> a dataset with every image and class of the ground truth."""

import numpy as np

from detval._kernels.rle_columns import POLYGONS
from detval.core.annotations import Annotations
from detval.core.dataset import Dataset
from detval.errors import Findings
from detval.io.columns import Detections, GroundTruth
from detval.join.classes import link_classes
from detval.join.diverged import defuse
from detval.join.images import link_images
from detval.join.instances import prepare_detections, prepare_objects
from detval.join.numbering import settle_numbering
from detval.settings import Settings


def join(
    ground_truth: GroundTruth,
    detections: Detections,
    settings: Settings,
    threads: int,
    findings: Findings,
) -> Dataset:
    detections = defuse(detections, settings.geometry.field, findings)
    images = link_images(detections, ground_truth, threads, findings)
    classes_matter = not settings.class_agnostic or settings.category_ids is not None
    classes = link_classes(
        detections, ground_truth, settings.label_map, threads, findings, classes_matter
    )
    listed, sizes = ground_truth.images, ground_truth.images.sizes
    if settings.geometry.needs_image_sizes and not sizes.all():
        sizes = sizes.copy()
        _take_sizes_from_masks(
            sizes, ground_truth, listed.ids.find(ground_truth.image_ids, threads)
        )
        _take_sizes_from_masks(sizes, detections, images)
    dataset = Dataset(
        listed,
        ground_truth.categories,
        prepare_objects(ground_truth, sizes, settings, threads, findings),
        prepare_detections(detections, images, classes, sizes, settings, threads, findings),
    )
    return settle_numbering(dataset, ground_truth, detections, settings, threads, findings)


def _take_sizes_from_masks(sizes: np.ndarray, rows: Annotations, images: np.ndarray) -> None:
    if rows.masks is not None:
        sized = np.flatnonzero((rows.masks.kinds > POLYGONS) & (images >= 0))
        sized = sized[(sizes[images[sized]] == 0).any(axis=1)]
        sizes[images[sized]] = rows.masks.sizes[sized]

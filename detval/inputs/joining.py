"""Ground truth + detections -> a scene with every image and class of the ground truth."""

import numpy as np

from detval._kernels.rle_columns import POLYGONS
from detval.data import Annotations, Detections, GroundTruth
from detval.errors import Findings
from detval.inputs.detection_side import detection_side
from detval.inputs.diverged import defuse
from detval.inputs.linking import link_classes, link_images
from detval.inputs.numbering import settle_numbering
from detval.inputs.truth_side import truth_side
from detval.scene import Scene
from detval.settings import Settings


def join(
    truth: GroundTruth, found: Detections, settings: Settings, threads: int, findings: Findings
) -> Scene:
    found = defuse(found, settings.iou_type == "keypoints", findings)
    images = link_images(found, truth, threads, findings)
    classes_matter = not settings.class_agnostic or settings.category_ids is not None
    classes = link_classes(found, truth, settings.label_map, threads, findings, classes_matter)
    sizes = truth.images.sizes
    if settings.iou_type == "segm" and not sizes.all():
        sizes = sizes.copy()
        _take_sizes_from_masks(sizes, truth, truth.images.ids.find(truth.image_ids, threads))
        _take_sizes_from_masks(sizes, found, images)
    scene = Scene(
        truth.images,
        truth.categories,
        truth_side(truth, sizes, settings, threads, findings),
        detection_side(found, truth, images, classes, sizes, settings, threads, findings),
    )
    if settings.label_map == "contiguous":
        return settle_numbering(scene, found, settings, threads, findings)
    return scene


def _take_sizes_from_masks(sizes: np.ndarray, rows: Annotations, images: np.ndarray) -> None:
    if rows.masks is not None:
        sized = np.flatnonzero((rows.masks.kinds > POLYGONS) & (images >= 0))
        sized = sized[(sizes[images[sized]] == 0).any(axis=1)]
        sizes[images[sized]] = rows.masks.sizes[sized]

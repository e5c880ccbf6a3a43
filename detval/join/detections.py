"""Detections -> their side of a scene."""

import numpy as np

from detval._kernels.table import BROKEN
from detval.core.annotations import Detections, GroundTruth
from detval.core.box_formats import NORMALISED, to_xywh
from detval.core.dataset import DetectionInstances
from detval.diagnostics.box_format import check_detections
from detval.errors import Findings, counted
from detval.geometry.shapes import Shapes
from detval.io.loading import refuse_faults
from detval.settings import Settings


def prepare_detections(
    detections: Detections,
    ground_truth: GroundTruth,
    images: np.ndarray,
    classes: np.ndarray,
    image_sizes: np.ndarray,
    settings: Settings,
    threads: int,
    findings: Findings,
) -> DetectionInstances:
    refuse_faults(detections, ["bbox"], findings)
    if detections.faults:
        images[detections.flags & BROKEN != 0] = -1
    shapes = Shapes(detections, images, image_sizes, detections.boxes, findings, threads)
    _convert_boxes(shapes, settings.box_format or "xywh", ground_truth.source)
    areas, inverted = shapes.box_areas()
    if len(inverted):
        findings.warn(
            "negative size",
            f"{detections.locate(inverted[0])} has bbox {detections.boxes[inverted[0]].tolist()}, with a "
            f"negative width or height ({counted(len(inverted), 'detection')}); such a box covers "
            "nothing, so as a box it is a false alarm",
        )
    masks = poses = extents = None
    if settings.iou_type == "segm":
        masks = shapes.masks_to_compare()
        extents = shapes.measure(masks, np.flatnonzero(images >= 0))
    elif settings.iou_type == "keypoints":
        poses = shapes.poses_to_compare(len(settings.sigmas), may_be_empty=False)

    # A detection's size is its box's, or else its mask's, or else that of its keypoints' extent.
    if len(rows := shapes.without_box()):
        if extents is not None:
            areas[rows] = extents.areas[rows]
        else:
            with np.errstate(over="ignore", invalid="ignore"):
                areas[rows] = shapes.pose_extents(rows)[:, 2:].prod(axis=1)
            if len(masked := shapes.with_mask(rows)):
                areas[masked] = shapes.measure(shapes.masks_to_measure(), masked).areas[masked]
        if settings.iou_type == "bbox":
            shapes.derive_boxes()
    instances = DetectionInstances(
        images=images,
        classes=classes,
        areas=areas,
        boxes=shapes.boxes,
        masks=masks,
        poses=poses,
        scores=detections.scores,
        extents=extents,
    )
    check_detections(detections, instances, findings)
    return instances


def _convert_boxes(shapes: Shapes, box_format: str, gt_source: str) -> None:
    sizes = None
    if box_format.endswith(NORMALISED):
        sizes = shapes.sizes_of_images()
        if len(rows := shapes.where((sizes == 0).any(axis=1))):
            shapes.refuse(
                "image size",
                rows,
                f"has a normalised box, but {gt_source} gives no width and height for its "
                "image; add them, or give boxes in pixels",
            )
    shapes.boxes = to_xywh(shapes.boxes, box_format, sizes, shapes.threads)

"""Masks, compared as runs of pixels."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from detval._kernels.mask_overlap import MaskOverlap
from detval._kernels.rle_columns import POLYGONS
from detval._kernels.table import MASK_LIMITS, are_mask_sizes
from detval.core import mask_columns
from detval.core.annotations import Masks, Points
from detval.core.dataset import Dataset, Instances
from detval.geometry.base import Geometry
from detval.geometry.shapes import Shapes
from detval.settings import Settings


class MaskGeometry(Geometry):
    name, field = "segm", "segmentation"
    cost = 16
    needs_image_sizes = True
    is_outlined = True

    def prepare_objects(self, shapes: Shapes, settings: Settings) -> None:
        shapes.masks = _at_image_size(shapes, self.name)
        shapes.extents = shapes.measure(shapes.masks, shapes.where(shapes.masks.kinds != POLYGONS))
        shapes.fill_object_areas(boxes_matter=False)

    def prepare_detections(self, shapes: Shapes, settings: Settings) -> None:
        shapes.masks = _at_image_size(shapes, self.name)
        shapes.extents = shapes.measure(shapes.masks, np.flatnonzero(shapes.images >= 0))
        rows = shapes.without_box()
        shapes.areas[rows] = shapes.extents.areas[rows]

    def kernel(self, dataset: Dataset, settings: Settings) -> MaskOverlap:
        objects, detections = dataset.objects, dataset.detections
        crowd = objects.crowd.view(np.uint8)
        return MaskOverlap(objects.masks, crowd, detections.masks, detections.extents)

    def hulls(self, instances: Instances, rows: np.ndarray) -> np.ndarray:
        assert instances.masks is not None
        return mask_columns.bounding_boxes(instances.masks, rows, 1)

    def outlines(self, instances: Instances, rows: np.ndarray) -> Points:
        from detval._kernels.mask_outline import trace

        assert instances.masks is not None
        return Points.of(*trace(instances.masks, np.ascontiguousarray(rows, np.int32)))

    def fingerprint(self, instances: Instances, rows: np.ndarray) -> list[np.ndarray]:
        return [] if instances.extents is None else [*instances.extents.hulls[rows].T]

    def contents(self, instances: Instances, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        assert instances.masks is not None
        for column in vars(mask_columns.compact(instances.masks.take(rows))).values():
            yield "masks", column


def _at_image_size(shapes: Shapes, name: str) -> Masks:
    shapes.require("segmentation")
    masks, sizes = shapes.given_masks(), shapes.sizes_of_images()
    if shapes.rows.polygons is not None:
        masks = mask_columns.with_polygons(masks, shapes.rows.polygons)
    if len(rows := shapes.unexplained(shapes.where(masks.kinds == 0), "segmentation")):
        problem = f"has no segmentation, which iou_type={name!r} needs; add it, or score boxes"
        shapes.refuse("no mask", rows, problem)
    differs = masks.sizes.view(np.int64)[:, 0] != sizes.view(np.int64)[:, 0]
    if len(rows := shapes.where(differs & (masks.kinds != POLYGONS))):
        shapes.refuse(
            "mask size",
            rows,
            f"has a segmentation of size {masks.sizes[rows[0]].tolist()}, but its image's "
            f"[height, width] is {sizes[rows[0]].tolist()}; resize masks to their image",
        )
    unusable = ~are_mask_sizes(shapes.image_sizes)
    if unusable.any() and len(rows := shapes.where(unusable[shapes.images])):
        shapes.refuse(
            "image size",
            rows,
            f"has a segmentation on an image whose [height, width] is {sizes[rows[0]].tolist()}; "
            f"give the image a height and a width, which must be {MASK_LIMITS}",
        )
    return replace(masks, sizes=sizes)


MASKS = MaskGeometry()

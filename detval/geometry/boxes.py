"""Upright boxes."""

from typing import Any

import numpy as np

from detval._kernels.box_overlap import BoxOverlap
from detval.core.conventions import Conventions
from detval.core.dataset import Dataset
from detval.geometry.base import Geometry
from detval.geometry.shapes import Shapes
from detval.settings import Option, Settings
from detval.utils.validation import switch


class Boxes(Geometry):
    name = field = "bbox"
    options = (
        Option("inclusive_pixels", "boxes include both end pixels, as in VOC", switch, False),
    )

    def prepare_objects(self, shapes: Shapes, settings: Settings) -> None:
        shapes.require("bbox")
        shapes.derive_boxes()
        shapes.fill_object_areas()
        if not settings.inclusive_pixels:
            shapes.warn_of_empty_boxes()

    def prepare_detections(self, shapes: Shapes, settings: Settings) -> None:
        shapes.fill_detection_areas()
        shapes.derive_boxes()
        if shapes.rows.polygons or shapes.rows.rotated_boxes is not None:
            shapes.areas = np.where(np.isnan(shapes.areas), shapes.box_areas()[0], shapes.areas)

    def implied_options(self, conventions: Conventions, protocol: Any) -> dict[str, Any]:
        return {"inclusive_pixels": conventions.inclusive_pixels and protocol.counts_pixels}

    def needs_pixels(self, settings: Settings) -> bool:
        return settings.inclusive_pixels

    def kernel(self, dataset: Dataset, settings: Settings) -> BoxOverlap:
        objects, margin = dataset.objects, float(settings.inclusive_pixels)
        crowd = objects.crowd.view(np.uint8)
        float32 = settings.protocol.float32
        return BoxOverlap(objects.boxes, crowd, dataset.detections.boxes, margin, float32)


BOXES = Boxes()

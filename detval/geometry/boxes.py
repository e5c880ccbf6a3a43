"""Upright boxes."""

import numpy as np

from detval._kernels.box_overlap import BoxOverlap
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

    def kernel(self, dataset: Dataset, settings: Settings) -> BoxOverlap:
        objects, margin = dataset.objects, float(settings.inclusive_pixels)
        crowd = objects.crowd.view(np.uint8)
        return BoxOverlap(objects.boxes, crowd, dataset.detections.boxes, margin)


BOXES = Boxes()

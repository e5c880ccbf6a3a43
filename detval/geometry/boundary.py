"""Masks, compared by their boundaries as well (Cheng et al., 2021)."""

import numpy as np

from detval._kernels.boundary_overlap import BoundaryOverlap
from detval.core.dataset import Dataset
from detval.geometry.masks import MaskGeometry
from detval.settings import Option, Settings
from detval.utils.validation import numbers


def _ratio(name: str, given: object) -> float:
    return numbers(name, given, 1, 0, 1)[0]


class Boundary(MaskGeometry):
    name = "boundary"
    overlap_name = "Boundary IoU"
    cost = 24
    options = (
        Option(
            "dilation_ratio", "a boundary's depth, as a share of the image's diagonal", _ratio,
            0.02, "RATIO",
        ),
    )  # fmt: skip

    def kernel(self, dataset: Dataset, settings: Settings) -> BoundaryOverlap:
        objects, own = dataset.objects, dataset.detections
        crowd = objects.crowd.view(np.uint8)
        return BoundaryOverlap(
            objects.masks, crowd, own.masks, own.extents, settings.dilation_ratio
        )


BOUNDARY = Boundary()

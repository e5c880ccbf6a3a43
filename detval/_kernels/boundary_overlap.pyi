import numpy as np

from detval._kernels.mask_overlap import MaskOverlap
from detval.core.annotations import Masks
from detval.core.mask_columns import Extents

class BoundaryOverlap(MaskOverlap):
    def __init__(
        self,
        gt_masks: Masks | None,
        gt_crowd: np.ndarray,
        detection_masks: Masks | None,
        detection_extents: Extents | None,
        ratio: float,
    ) -> None: ...

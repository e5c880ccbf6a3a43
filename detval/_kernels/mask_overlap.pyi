import numpy as np

from detval._kernels.geometry import Geometry
from detval._kernels.rle_columns import MaskDecoder
from detval.core.annotations import Masks
from detval.core.mask_columns import Extents

class MaskOverlap(Geometry):
    def __init__(
        self,
        gt_masks: Masks,
        gt_crowd: np.ndarray,
        detection_masks: Masks,
        detection_extents: Extents,
    ) -> None: ...

def fill_overlaps(masks: MaskDecoder, gt_crowd: bytes, overlaps: np.ndarray) -> None: ...

import numpy as np

from detval._kernels.geometry import Overlap
from detval._kernels.rle_columns import MaskDecoder
from detval.core.annotations import Masks
from detval.core.mask_columns import Extents

class MaskOverlap(Overlap):
    def __init__(
        self,
        gt_masks: Masks | None,
        gt_crowd: np.ndarray,
        detection_masks: Masks | None,
        detection_extents: Extents | None,
    ) -> None: ...

def fill_overlaps(masks: MaskDecoder, gt_crowd: bytes, overlaps: np.ndarray) -> None: ...

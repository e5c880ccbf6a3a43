import numpy as np

from detval._kernels.geometry import Geometry
from detval._kernels.rle_columns import MaskDecoder
from detval.data import Masks
from detval.mask_columns import Extents

class MaskOverlap(Geometry):
    def __init__(
        self,
        truth_masks: Masks,
        truth_crowd: np.ndarray,
        detection_masks: Masks,
        detection_extents: Extents,
    ) -> None: ...

def fill_overlaps(masks: MaskDecoder, truth_crowd: bytes, overlaps: np.ndarray) -> None: ...

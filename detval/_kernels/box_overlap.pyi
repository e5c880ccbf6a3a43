import numpy as np

from detval._kernels.geometry import Overlap

class BoxOverlap(Overlap):
    def __init__(
        self,
        gts: np.ndarray,
        gt_crowd: np.ndarray,
        detections: np.ndarray,
        margin: float = ...,
        float32: bool = ...,
    ) -> None: ...

def measure_boxes(boxes: np.ndarray, areas: np.ndarray) -> int: ...

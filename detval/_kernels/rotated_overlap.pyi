import numpy as np

from detval._kernels.geometry import Overlap

class RotatedOverlap(Overlap):
    def __init__(self, gts: object, detections: object, is_probiou: bool) -> None: ...

def to_corners(boxes: np.ndarray, unit: float, from_corner: bool, corners: np.ndarray) -> None: ...
def tidy(
    corners: np.ndarray, boxes: np.ndarray, areas: np.ndarray, crossed: np.ndarray
) -> None: ...

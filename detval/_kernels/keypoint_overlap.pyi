from collections.abc import Sequence
from typing import Any

import numpy as np

from detval._kernels.geometry import Geometry

class KeypointOverlap(Geometry):
    def __init__(
        self,
        objects: Any,
        gt_boxes: np.ndarray,
        gt_areas: np.ndarray,
        detections: Any,
        sigmas: Sequence[float],
    ) -> None: ...

def measure_poses(points: np.ndarray, spans: np.ndarray) -> np.ndarray: ...

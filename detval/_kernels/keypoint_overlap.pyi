from collections.abc import Sequence
from typing import Any

import numpy as np

from detval._kernels.geometry import Overlap

class KeypointOverlap(Overlap):
    def __init__(
        self,
        gts: Any,
        gt_boxes: np.ndarray,
        gt_areas: np.ndarray,
        detections: Any,
        sigmas: Sequence[float],
    ) -> None: ...

def measure_poses(points: np.ndarray, spans: np.ndarray) -> np.ndarray: ...

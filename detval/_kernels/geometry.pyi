import numpy as np

PAIR: np.dtype

class Geometry:
    def pairs(
        self,
        objects: np.ndarray,
        gt_spans: np.ndarray,
        detections: np.ndarray,
        detection_spans: np.ndarray,
        floor: float,
    ) -> np.ndarray: ...

import numpy as np

PAIR: np.dtype

class Overlap:
    def pairs(
        self,
        gts: np.ndarray,
        gt_spans: np.ndarray,
        detections: np.ndarray,
        detection_spans: np.ndarray,
        floor: float,
    ) -> np.ndarray: ...

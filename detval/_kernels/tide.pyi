import numpy as np

from detval._kernels.geometry import Overlap

WRONG_CLASS: int
BADLY_PLACED: int
BOTH: int
DUPLICATE: int
BACKGROUND: int

def classify_errors(
    geometry: Overlap,
    gts: np.ndarray,
    gt_starts: np.ndarray,
    gt_classes: np.ndarray,
    detections: np.ndarray,
    detection_starts: np.ndarray,
    detection_classes: np.ndarray,
    foreground: float,
    background: float,
    floor: float,
    kinds: np.ndarray,
    targets: np.ndarray,
    nearest: np.ndarray,
    overlaps: np.ndarray,
) -> None: ...

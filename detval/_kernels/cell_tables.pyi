import numpy as np

from detval._kernels.geometry import Overlap

class GivenOverlap(Overlap):
    def __init__(self, table: np.ndarray) -> None: ...

def overlap_tables(
    geometry: Overlap,
    gts: np.ndarray,
    gt_spans: np.ndarray,
    detections: np.ndarray,
    detection_spans: np.ndarray,
) -> list[np.ndarray]: ...
def overlap_table(geometry: Overlap, detection_count: int, gt_count: int) -> np.ndarray: ...
def spread_claims(
    claims: np.ndarray,
    shift: int,
    detection_columns: np.ndarray,
    gt_columns: np.ndarray,
    detection_marks: np.ndarray,
    gt_marks: np.ndarray,
    detection_matches: np.ndarray,
    gt_matches: np.ndarray,
    detection_ignored: np.ndarray,
) -> None: ...

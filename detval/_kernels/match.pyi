from collections.abc import Callable, Sequence

import numpy as np

from detval._kernels.geometry import Overlap

CLAIM: np.dtype
MAX_LANES: int
MAX_RANGES: int

def mark_ranges(areas: np.ndarray, ranges: np.ndarray, marks: np.ndarray) -> None: ...
def take_marks(marks: np.ndarray, rows: np.ndarray, taken: np.ndarray) -> None: ...

class Matcher:
    def __init__(
        self,
        geometry: Overlap,
        thresholds: Sequence[float],
        ranges: int,
        rules: object,
        checkpoint: Callable[[], None],
    ) -> None: ...
    def match_cells(
        self,
        gt_starts: np.ndarray,
        detection_spans: np.ndarray,
        gt_rows: np.ndarray,
        gt_ranges: np.ndarray,
        gt_reusable: np.ndarray,
        by_cell: np.ndarray,
        ranked_rows: np.ndarray,
        max_dets: int,
    ) -> np.ndarray: ...

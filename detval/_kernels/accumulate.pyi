import numpy as np

COLUMN: np.dtype
MAX_THRESHOLDS: int

class Accumulator:
    def __init__(
        self,
        ranking: object,
        lanes: object,
        scores: np.ndarray,
        grid: np.ndarray,
        ap_rule: object,
        undefined: float,
        images: np.ndarray | None = ...,
        kept_images: np.ndarray | None = ...,
    ) -> None: ...
    def accumulate(
        self,
        columns: np.ndarray,
        first_threshold: int,
        recall: np.ndarray | None,
        ap: np.ndarray | None,
        precision: np.ndarray | None,
        scores: np.ndarray | None,
    ) -> None: ...

def count_positives(
    regular: np.ndarray,
    range_index: int,
    rows: np.ndarray,
    class_starts: np.ndarray,
    images: np.ndarray,
    kept_images: np.ndarray | None,
) -> np.ndarray: ...
def average_precisions(
    fps: np.ndarray,
    starts: np.ndarray,
    all_fps: np.ndarray,
    positives: np.ndarray,
    grid: np.ndarray,
    ap_rule: object,
    ap: np.ndarray,
) -> None: ...

import numpy as np

class Accumulator:
    def __init__(
        self,
        class_starts: np.ndarray,
        claim_starts: np.ndarray,
        claims: np.ndarray,
        ranks: np.ndarray,
        counted: np.ndarray,
        range_index: int,
        thresholds: int,
        max_dets: int,
        scores: np.ndarray | None = ...,
        images: np.ndarray | None = ...,
        kept_images: np.ndarray | None = ...,
    ) -> None: ...
    def accumulate(
        self,
        classes: np.ndarray,
        positives: np.ndarray,
        grid: np.ndarray,
        ap_rule: object,
        recall: np.ndarray,
        ap: np.ndarray | None = ...,
        precision: np.ndarray | None = ...,
        scores: np.ndarray | None = ...,
    ) -> None: ...

def average_precisions(
    fps: np.ndarray,
    starts: np.ndarray,
    all_fps: np.ndarray,
    positives: np.ndarray,
    grid: np.ndarray,
    ap_rule: object,
    ap: np.ndarray,
) -> None: ...

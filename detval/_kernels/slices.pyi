import numpy as np

def split_ranking(
    claims: np.ndarray,
    first_lane: int,
    thresholds: int,
    counted: np.ndarray,
    pools: np.ndarray,
    groups: np.ndarray,
    group_pools: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...

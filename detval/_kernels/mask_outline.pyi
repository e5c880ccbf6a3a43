import numpy as np

from detval.core.annotations import Masks

def trace(masks: Masks, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

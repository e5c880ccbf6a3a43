from typing import Any

import numpy as np

NO_OBJECTS: np.ndarray

def fill_entries(
    entries: dict[int, Any],
    slots: np.ndarray,
    images: list[Any],
    classes: list[Any],
    detection_starts: np.ndarray,
    gt_starts: np.ndarray,
    tables: dict[str, Any],
) -> None: ...

"""Which of the ground truth's areas can be believed."""

import numpy as np

_SMALL_AREA = 32.0**2


def lacks_area(areas: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The rows whose area is missing or a placeholder.

    A sliver of a polygon can have area 0, so among real areas a 0 is believed for a small box.
    """
    rows = np.flatnonzero(~(areas > 0))
    if len(rows) == len(areas):
        return rows
    with np.errstate(over="ignore"):
        is_sliver = (areas[rows] == 0) & ~(boxes[rows, 2] * boxes[rows, 3] > _SMALL_AREA)
    return rows[~is_sliver]

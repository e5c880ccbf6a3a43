"""The ways of writing a rotated box as five numbers."""

import math

import numpy as np

from detval._kernels.buffer import allocate
from detval._kernels.rotated_overlap import to_corners
from detval.utils import parallel
from detval.utils.validation import choice

CORNER = "-corner"  # x and y are the first corner's, and not the centre's
# In radians that turn clockwise on a screen.
UNITS = {
    "radians-clockwise": 1.0,
    "radians-counterclockwise": -1.0,
    "degrees-clockwise": math.pi / 180,
    "degrees-counterclockwise": -math.pi / 180,
}
ANGLES = (*UNITS, *(name + CORNER for name in UNITS))
# By the flag of the field that the numbers came in.
USUAL: dict[str, str] = {"obb": "radians-clockwise", "bbox with angle": "degrees-counterclockwise"}


def parse_angles(name: str, given: object) -> str:
    spelled = str(given).lower().replace("_", "-").replace("counter-", "counter")
    spelled = spelled.replace("anti", "counter")
    return spelled if spelled in ANGLES else choice(name, given, ANGLES)


def corners_of(boxes: np.ndarray, angles: str, threads: int = 1) -> np.ndarray:
    """float64 [N, 5] -> [N, 4, 2]"""
    corners = allocate(8 * len(boxes), np.float64).reshape(-1, 4, 2)
    rule = UNITS[angles.removesuffix(CORNER)], angles.endswith(CORNER)
    parallel.over_rows(
        lambda rows: to_corners(boxes[rows], *rule, corners[rows]), len(boxes), threads
    )
    return corners


def upright_corners(boxes: np.ndarray) -> np.ndarray:
    """From xywh."""
    with np.errstate(over="ignore", invalid="ignore"):
        return boxes[:, None, :2] + boxes[:, None, 2:] * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])

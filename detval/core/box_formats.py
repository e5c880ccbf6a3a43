"""The ways of writing a box as four numbers."""

import numpy as np

from detval._kernels.buffer import allocate
from detval.utils import parallel
from detval.utils.validation import choice

NORMALISED = "-normalised"
MOST_NORMALISED = 1.5  # a fraction of the image size may reach past the edge
ENOUGH_BOXES = 7  # to speak for another layout
LAYOUTS = ("xywh", "xyxy", "cxcywh", "yxyx", "yxhw")
BOX_FORMATS = (*LAYOUTS, *(layout + NORMALISED for layout in LAYOUTS))


def parse_box_format(name: str, given: object) -> str:
    spelled = str(given).lower().replace("_", "-").replace("normalized", "normalised")
    return spelled if spelled in BOX_FORMATS else choice(name, given, BOX_FORMATS)


def has_y_first(box_format: str) -> bool:
    return box_format.startswith("y")


def is_normalised(box_format: str | None) -> bool:
    return box_format is not None and box_format.endswith(NORMALISED)


def looks_normalised(coordinates: np.ndarray) -> bool:
    is_tiny = coordinates.size > 0 and abs(coordinates).max() < MOST_NORMALISED
    return bool(is_tiny and (coordinates % 1).any())


def are_ordered(low: np.ndarray, high: np.ndarray) -> bool:
    """Whether no `low` exceeds its `high`, though many would if they were paired by chance."""
    low = low - 1e-3 * abs(low)  # rounding
    if (low > high).any():
        return False
    pairs = sum(np.searchsorted(np.sort(high[:, axis]), low[:, axis]).sum() for axis in (0, 1))
    return bool(pairs / len(low) >= ENOUGH_BOXES)


def to_xywh(
    boxes: np.ndarray, box_format: str, image_sizes: np.ndarray | None, threads: int = 1
) -> np.ndarray:
    """float64 [N, 4] in pixels. Normalised formats need each box's image [height, width]."""
    if box_format == "xywh" and boxes.dtype == np.float64:
        return boxes
    layout = box_format.removesuffix(NORMALISED)
    converted = allocate(boxes.size, np.float64).reshape(-1, 4)

    def convert(rows: slice) -> None:
        part = converted[rows]
        part[:] = boxes[rows, [1, 0, 3, 2]] if has_y_first(layout) else boxes[rows]
        with np.errstate(over="ignore", invalid="ignore"):
            if layout != box_format:
                assert image_sizes is not None
                part *= image_sizes[rows, [1, 0, 1, 0]]
            # As complex numbers, x and y go through NumPy's loops in one step.
            corner, extent = part.view(np.complex128).T
            if layout == "cxcywh":
                corner -= extent * 0.5
            elif layout in ("xyxy", "yxyx"):
                extent -= corner

    parallel.over_rows(convert, len(boxes), threads)
    return converted


def from_xywh(boxes: np.ndarray, layout: str) -> np.ndarray:
    corner, extent = boxes[:, :2], boxes[:, 2:]
    with np.errstate(over="ignore", invalid="ignore"):
        first = corner + extent / 2 if layout == "cxcywh" else corner
        written = np.hstack([first, corner + extent if layout in ("xyxy", "yxyx") else extent])
    return written.take([1, 0, 3, 2], axis=1) if has_y_first(layout) else written

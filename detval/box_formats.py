"""The ways of writing a box as four numbers."""

import numpy as np

from detval.errors import InputError, show

NORMALISED = "-normalised"
_LAYOUTS = ("xywh", "xyxy", "cxcywh", "yxyx")
BOX_FORMATS = (*_LAYOUTS, *(layout + NORMALISED for layout in _LAYOUTS))


def parse_box_format(name: object) -> str:
    spelled = str(name).lower().replace("_", "-").replace("normalized", "normalised")
    if spelled not in BOX_FORMATS:
        raise InputError(f"box_format must be one of {', '.join(BOX_FORMATS)}, not {show(name)}")
    return spelled


def to_xywh(boxes: np.ndarray, box_format: str, image_sizes: np.ndarray | None) -> np.ndarray:
    """float64 [N, 4] in pixels. Normalised formats need each box's image [height, width]."""
    if box_format == "xywh":
        return np.asarray(boxes, np.float64)
    layout = box_format.removesuffix(NORMALISED)
    boxes = np.array(boxes[:, [1, 0, 3, 2]] if layout == "yxyx" else boxes, np.float64, order="C")
    with np.errstate(over="ignore", invalid="ignore"):
        if layout != box_format:
            assert image_sizes is not None
            boxes *= image_sizes[:, [1, 0, 1, 0]]
        # As complex numbers, x and y go through NumPy's loops in one step.
        corner, extent = boxes.view(np.complex128).T
        if layout == "cxcywh":
            corner -= extent * 0.5
        elif layout != "xywh":
            extent -= corner
    return boxes

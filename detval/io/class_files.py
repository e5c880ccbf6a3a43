"""Results with a file for each class, whose lines are a stem, a score and the corners."""

import os
from collections import Counter

import numpy as np

from detval._kernels.table import FIRST_NAME
from detval.core.annotations import Points
from detval.core.conventions import Conventions
from detval.errors import InputError
from detval.io.request import Request
from detval.io.sheets import Sheet, to_labels
from detval.io.text_rows import read_text_rows
from detval.utils.text import show


def corner_columns(corners: np.ndarray) -> dict[str, object]:
    """From two corners [N, 4], or from four."""
    if corners.shape[1] == 4:
        return {"bbox": corners}
    polygons = Points.of(corners, np.full(len(corners), 4))
    return {"bbox": polygons.corners(), "poly": polygons}


def read_class_files(
    source: str, folder: str, classes: dict[str, str], width: int, request: Request
) -> Sheet:
    """`classes` has each file's class, and `width` is the number of coordinates."""
    if repeated := [name for name, count in Counter(classes.values()).items() if count > 1]:
        files = [member for member, name in classes.items() if name == repeated[0]]
        raise InputError(f"{source} has several files for one class: {show(files)}; keep one")
    rows = read_text_rows([os.path.join(folder, member) for member in classes], request, True)
    problem = f"has {{fields}}, not an image's stem, a score and {width} coordinates"
    rows.refuse(rows.counts != 2 + width, problem)
    return Sheet(
        source=source, locate=rows.locate, file_names=list(rows.words),
        columns={"score": rows.number(1), **corner_columns(rows.numbers(2, width))},
        images=rows.ids(0).keys - FIRST_NAME,
        labels=to_labels(list(classes.values())).take(rows.locate.files),
        conventions=Conventions(box_layout="xyxy", states_layout=True, is_rotated=width == 8),
    )  # fmt: skip

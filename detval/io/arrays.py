"""pycocotools' (N, 7) array -> detections."""

from typing import Any

import numpy as np

from detval._kernels.read_objects import NOT_FINITE
from detval._kernels.table import BROKEN, HAS_BOX
from detval.core.annotations import Detections, Fault
from detval.core.ids import Ids
from detval.errors import InputError, more_like_it, printable, show
from detval.io.coco import check_row_count

_LAYOUT = "image_id, x, y, width, height, score, category_id"
_COLUMN_OF = {name: column for column, name in enumerate(_LAYOUT.split(", "))} | {"w": 3, "h": 4}


def _check_what_an_array_drops(given: Any, name: str) -> None:
    """A data frame's column names and a masked array's mask."""
    titles = list(getattr(given, "columns", ()))
    if any(_COLUMN_OF.get(str(title).lower(), at) != at for at, title in enumerate(titles)):
        raise InputError(
            f"{name} has the columns {show(titles)}, but they are read by position as {_LAYOUT}; "
            "put them in that order, or give a list of records"
        )
    # Only a subclass can have a mask, and asking loads numpy.ma.
    if isinstance(given, np.ndarray) and type(given) is not np.ndarray and np.ma.is_masked(given):
        raise InputError(f"{name} has masked values; remove their rows, or fill them in")


def read_array(given: Any, name: str) -> Detections:
    _check_what_an_array_drops(given, name)
    try:
        array = np.asarray(given)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} cannot be read as an array: {printable(str(error))}") from None
    if array.shape[:1] == (0,):
        array = np.empty((0, 7))
    if array.ndim != 2 or array.shape[1] != 7 or array.dtype.kind not in "fiu":
        raise InputError(
            f"{name} must be a numeric array of shape (N, 7) holding {_LAYOUT}, "
            f"not {array.dtype} of shape {array.shape}"
        )
    check_row_count(len(array), name)
    flags = np.full(len(array), HAS_BOX, np.uint16)
    faults, diverged = [], []

    def require(field: str, values: np.ndarray, fine: np.ndarray, problem: str) -> None:
        if not fine.all():
            rows = np.flatnonzero(~fine.reshape(len(array), -1).all(axis=1))
            if problem == NOT_FINITE:
                diverged.append((values, rows))
            else:
                flags[rows] |= BROKEN
            faults.append(
                Fault(
                    field,
                    problem,
                    f"{name}: row[{rows[0]}]: {field} is {values[rows[0]].tolist()}"
                    f"{more_like_it(len(rows))}, but it {problem}; the columns are {_LAYOUT}",
                )
            )

    def ids_in(field: str, column: int) -> Ids:
        values = np.ascontiguousarray(array[:, column])
        if array.dtype.kind != "f":
            is_plain = not len(values) or max(-int(values.min()), int(values.max())) < 2**53
            return Ids(values.astype(np.int64)) if is_plain else Ids.of(values.tolist())
        # Past its mantissa a float stands for several integers.
        limit = 2.0 ** min(np.finfo(array.dtype).nmant + 1, 53)
        fine = (np.abs(values) < limit) & (values == np.trunc(values))
        require(field, values, fine, f"must be a whole number that {array.dtype} holds exactly")
        return Ids(np.where(fine, values, 0).astype(np.int64))

    boxes = np.array(array[:, 1:5], np.float64, order="C")
    scores = np.array(array[:, 5], np.float64)
    image_ids, category_ids = ids_in("image_id", 0), ids_in("category_id", 6)
    for field, values in (("bbox", boxes), ("score", scores)):
        require(field, values, np.isfinite(values), NOT_FINITE)
    for values, rows in diverged:
        values[rows] = np.inf
    return Detections(
        source=name,
        list_name="row",
        image_ids=image_ids,
        category_ids=category_ids,
        boxes=boxes,
        scores=scores,
        flags=flags,
        faults=tuple(faults),
    )

"""pycocotools' (N, 7) array of detections."""

from typing import Any

import numpy as np

from detval._kernels.read_objects import BadValue
from detval.errors import InputError
from detval.io.columns import Detections, Request
from detval.io.tensors import require_unmasked
from detval.utils.text import printable, show

_LAYOUT = "image_id, x, y, width, height, score, category_id"
_COLUMN_OF = {name: column for column, name in enumerate(_LAYOUT.split(", "))} | {"w": 3, "h": 4}


def recognises(given: Any) -> bool:
    return hasattr(given, "__array__")


def read_detections(given: Any, request: Request) -> Detections:
    # Converting would drop a data frame's column names and a masked array's mask.
    titles = list(getattr(given, "columns", ()))
    if any(_COLUMN_OF.get(str(title).lower(), at) != at for at, title in enumerate(titles)):
        raise InputError(
            f"detections has the columns {show(titles)}, but they are read by position as "
            f"{_LAYOUT}; put them in that order, or use Detections.from_columns"
        )
    if request.attributes:
        raise InputError(f"an array has no attribute {show(request.attributes[0])} to keep")
    try:
        require_unmasked(given)
        array = np.asarray(given)
    except BadValue as problem:
        raise InputError(f"detections {problem}") from None
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(
            f"detections cannot be read as an array: {printable(str(error))}"
        ) from None
    array = np.empty((0, 7)) if array.shape[:1] == (0,) else array
    if array.ndim != 2 or array.shape[1] != 7 or array.dtype.kind not in "fiu":
        raise InputError(
            f"detections must be a numeric array of shape (N, 7) holding {_LAYOUT}, "
            f"not {array.dtype} of shape {array.shape}"
        )
    try:
        return Detections.from_columns(
            image_id=array[:, 0], bbox=array[:, 1:5], score=array[:, 5], category_id=array[:, 6]
        )
    except InputError as error:
        raise InputError(f"{error}; the columns are {_LAYOUT}") from None

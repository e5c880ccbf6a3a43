"""pycocotools' (N, 7) array of detections."""

from typing import Any

import numpy as np

from detval._kernels.read_objects import BadValue
from detval.errors import InputError
from detval.io.columns import Detections
from detval.io.files import Probe
from detval.io.request import Request
from detval.io.roles import role_of
from detval.io.tensors import require_unmasked
from detval.utils.text import printable, show

_LAYOUT = "image_id, x, y, width, height, score, category_id"
_ROLES = (
    ("image_id", "image", "id"), ("x", "x1"), ("y", "y1"), ("w", "width"), ("h", "height"),
    ("score",), ("class",),
)  # fmt: skip


def recognises(probe: Probe, request: Request) -> bool:
    """A data frame is read by position only if its titles say nothing."""
    if request.is_ground_truth or not hasattr(probe.given, "__array__"):
        return False
    titles = list(getattr(probe.given, "columns", ()))
    return not titles or (
        len(titles) == 7 and request.options.columns is None and _are_by_position(probe.given)
    )


def _are_by_position(frame: Any) -> bool:
    titles = list(getattr(frame, "column_names", frame.columns))
    roles = [(role_of(title), own) for title, own in zip(titles, _ROLES, strict=True)]
    return not all(role for role, _ in roles) and all(role in (None, *own) for role, own in roles)


def read(probe: Probe, request: Request) -> Detections:
    given = probe.given
    if request.is_ground_truth:
        raise InputError("an array holds detections; for ground truth, use from_columns")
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

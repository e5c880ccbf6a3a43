"""Lists, arrays and tensors -> NumPy, without importing torch. Bad values raise BadValue."""

import sys
from typing import Any

import numpy as np

from detval._kernels.read_objects import NOT_FINITE, BadValue, to_id
from detval.core.box_formats import MOST_NORMALISED, NORMALISED, from_xywh, has_y_first, to_xywh
from detval.core.ids import Id
from detval.utils.text import counted

# Significant bits, by the name that NumPy and torch both give the type.
_PRECISIONS = {"float64": 53, "float32": 24, "float16": 11, "bfloat16": 8}
_FLOAT8_PRECISION = 4


def torch_types() -> tuple[Any, ...]:
    """Each is None unless the user has imported torch."""
    torch = sys.modules.get("torch")
    return (torch.Tensor, torch.float32, torch.float64, torch.int64) if torch else (None,) * 4


def is_tensor(value: Any) -> bool:
    return isinstance(value, torch_types()[0] or ())


def is_series(value: Any) -> bool:
    """Of pandas: one column, and its index."""
    return getattr(value, "ndim", 0) == 1 and hasattr(value, "items")


def type_name(dtype: Any) -> str:
    return str(dtype).removeprefix("torch.")


def precision_of(dtype: Any) -> int:
    """The significant bits of a float type. Other types count as float64."""
    name = type_name(dtype)
    return _PRECISIONS.get(name, _FLOAT8_PRECISION if name.startswith("float8") else 53)


def to_numbers(value: Any) -> np.ndarray:
    """Booleans, integers or floats, perhaps still in the caller's buffer."""
    try:
        array = _to_array(value)
    except BadValue:
        raise
    except (TypeError, ValueError, RuntimeError) as error:
        raise BadValue(f"must be numbers in rows of one length ({error})") from None
    if array.dtype.kind == "V" and precision_of(array.dtype) < 53:  # JAX's small floats
        return array.astype(np.float32)
    if array.dtype.kind not in "biuf" and array.size:
        raise BadValue(
            f"must be numbers, not {'text' if array.dtype.kind in 'SU' else array.dtype}"
        )
    return array


def _to_array(value: Any) -> np.ndarray:
    if isinstance(value, list | tuple) and value and _holds_tensors(value[0]):
        return np.array([_to_array(item) for item in value])
    if not is_tensor(value):
        require_unmasked(value)
        array = np.asarray(value)  # of objects, if it is a data frame's column of lists
        return np.array(array.tolist()) if array.dtype == object else array
    torch = sys.modules["torch"]
    if value.layout is not torch.strided:
        value = value.to_dense()
    if value.dtype is torch.bfloat16:
        # The upper half of a float32. A cast by torch could wait for threads lost in a fork.
        halves = value.detach().view(torch.int16).numpy(force=True)
        return np.asarray(halves.astype(np.int32) << 16).view(np.float32)
    if value.is_floating_point() and value.element_size() == 1:
        value = value.float()
    return value.numpy(force=True)


def require_unmasked(value: Any) -> None:
    """Converting would drop the mask. Only a subclass can have one, and asking loads numpy.ma."""
    if isinstance(value, np.ndarray) and type(value) is not np.ndarray and np.ma.is_masked(value):
        raise BadValue("has masked values; remove their rows, or fill them in")


def _holds_tensors(item: Any) -> bool:
    return is_tensor(item[0] if isinstance(item, list | tuple) and item else item)


def keep_rows(value: Any, kept: np.ndarray) -> Any:
    """Of a list, an array or a tensor. Any other length is left for the checks to find."""
    if not hasattr(value, "__len__") or getattr(value, "ndim", 1) == 0 or len(value) != len(kept):
        return value
    rows = np.flatnonzero(kept).tolist()
    if isinstance(value, list | tuple):
        return [value[row] for row in rows]
    if own_layout(value):
        return sys.modules["torchvision.tv_tensors"].wrap(value[rows], like=value)
    return value[rows] if is_tensor(value) else np.asarray(value)[rows]


def own_layout(boxes: Any) -> str | None:
    """That of torchvision's BoundingBoxes, which carry it along."""
    name = getattr(getattr(boxes, "format", None), "name", None) if is_tensor(boxes) else None
    return name and name.lower()


def in_format(box_format: str, boxes: np.ndarray, given: Any) -> np.ndarray:
    """`boxes` are the numbers of `given`, which may know better how they are written."""
    if (own := own_layout(given)) is None:
        return boxes
    layout = box_format.removesuffix(NORMALISED)
    if own != layout:
        boxes = from_xywh(to_xywh(boxes, own, None), layout)
    is_in_pixels = layout != box_format and (abs(boxes) > MOST_NORMALISED).any()
    sides = given.canvas_size if has_y_first(layout) else given.canvas_size[::-1]
    return boxes / np.tile(sides, 2) if is_in_pixels else boxes


def are_whole(array: np.ndarray, dtype: Any) -> np.ndarray:
    """Past the precision of the type that it came in, a float stands for several integers."""
    return (array == np.trunc(array)) & (abs(array) <= 2.0 ** precision_of(dtype) - 1)


def to_integers(value: Any) -> np.ndarray:
    """int64"""
    array = to_numbers(value)
    dtype = getattr(value, "dtype", array.dtype)
    if array.dtype.kind == "f" and len(odd := array[~are_whole(array, dtype)]):
        raise BadValue(f"must be whole numbers that {type_name(dtype)} holds exactly, not {odd[0]}")
    if array.dtype == np.uint64 and array.max(initial=0) >= 2**63:
        raise BadValue(f"must be under 2**63, not {array.max()}")
    return array.astype(np.int64, order="C")


def to_column(value: Any, width: int, count: int | None) -> np.ndarray:
    """[N], or with a width [N, width]. A single row may have lost its axis."""
    array = to_numbers(value)
    shape = array.shape
    if array.size and not (shape[1:] == (width or 1,) or (array.ndim < 2 and width in (0, *shape))):
        raise BadValue(f"must have shape {f'[N, {width}]' if width else '[N]'}, not {list(shape)}")
    check_count(array.size // (width or 1), count, shape)
    return array.reshape((-1, width) if width else -1)


def to_floats(value: Any, width: int, count: int | None, copy: bool = True) -> np.ndarray:
    """As `to_column`: float32 if that loses nothing, and else float64."""
    array = to_column(value, width, count)
    if array.dtype.kind == "b" and array.size:
        raise BadValue("must be numbers, not booleans")
    is_narrow = array.dtype.kind == "f" and array.itemsize <= 4
    return array.astype(np.float32 if is_narrow else np.float64, order="C", copy=copy)


def check_count(rows: int, count: int | None, shape: tuple[int, ...]) -> None:
    if count is not None and rows != count:
        raise BadValue(f"has shape {list(shape)}, but it goes with {counted(count, 'label')}")


def check_finite(array: np.ndarray) -> None:
    if not (finite := np.isfinite(array)).all():
        index = np.argwhere(~finite)[0]
        raise BadValue(f"has {array[tuple(index)]} in row {index[0]}, but {NOT_FINITE}")


def to_image_id(value: Any) -> Id:
    """From an id, or from a list, an array or a tensor that holds one."""
    if isinstance(value, list | tuple) and len(value) == 1:
        value = value[0]
    if hasattr(value, "shape"):
        try:
            item = value.item()
        except (ValueError, RuntimeError):
            raise BadValue("must be one id") from None
        value = to_integers(value).item() if isinstance(item, float) else item
    return value if type(value) is int else to_id(value)

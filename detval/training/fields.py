"""The fields of one side of a batch -> checked arrays."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from detval._kernels.read_batches import stack
from detval._kernels.read_objects import BadValue
from detval._kernels.table import PLAIN_LIMIT
from detval.errors import InputError, counted, show
from detval.training.tensors import to_integers, to_numbers, torch_types

Value = TypeVar("Value")


class Field(NamedTuple):
    key: str
    width: int = 0  # 0 for one number a row
    limit: int = 0  # for integers: a power of two that ordinary ones lie below
    default: float | None = None  # for an image that lacks the field; None if it is required


LABELS = Field("labels", limit=2**32)
SCORES = Field("scores")
BOXES = Field("boxes", width=4, default=np.nan)
AREA = Field("area", default=np.nan)


def flag_field(key: str) -> Field:
    return Field(key, limit=2, default=0)


class Records:
    """The dicts of a batch's predictions or targets."""

    def __init__(self, name: str, given: Any) -> None:
        self.name = name
        if type(given) is not list and (
            isinstance(given, Mapping | str) or not isinstance(given, Iterable)
        ):
            raise InputError(
                f"{name} must be a list with a dict for each image, not {type(given).__name__}; "
                "put a single image's dict in a list"
            )
        self.dicts: list[dict[str, Any]] = list(given)
        if set(map(type, self.dicts)) != {dict}:
            self.dicts = [self._to_dict(index, item) for index, item in enumerate(self.dicts)]
        self.keys: set[str] = set().union(*self.dicts)
        self.counts: list[Any] = [None] * len(self.dicts)  # set by the first column, the labels
        self._torch_types = torch_types()
        self.odd_box_types: set[Any] = set()  # other than float32 and float64
        self.lacking: dict[str, list[int]] = {}  # the images with rows that lack a field

    def _to_dict(self, index: int, item: Any) -> dict[str, Any]:
        if not isinstance(item, Mapping):
            raise InputError(
                f"{self.name}[{index}] must be a dict with 'boxes', 'labels' and so on, "
                f"not {type(item).__name__}"
            )
        return dict(item)

    def column(self, field: Field) -> np.ndarray:
        return stack(self.dicts, field, self.counts, self._torch_types, self._conform)

    def read(self, index: int, key: str, convert: Callable[[Any], Value]) -> Value:
        """`convert` of one value, with its complaint turned into an error that names the place."""
        try:
            return convert(self.dicts[index][key])
        except BadValue as problem:
            raise InputError(f"{self.name}[{index}][{key!r}] {problem}") from None

    def missing(self, index: int, key: str, reason: str = "") -> InputError:
        return InputError(
            f"{self.name}[{index}] has no {key!r}{reason}; its keys are "
            f"{show([key for key, value in self.dicts[index].items() if value is not None])}"
        )

    def _conform(self, field: Field, index: int) -> np.ndarray:
        record, count = self.dicts[index], self.counts[index]
        if record.get(field.key) is not None:
            column = self.read(index, field.key, lambda value: _to_column(value, field, count))
            if field is BOXES and len(column):
                self.odd_box_types.add(getattr(record["boxes"], "dtype", None))
            return column
        if count == 0 or (count is None and self._is_empty(index)):
            return _to_column((), field, 0)
        if field.default is None:
            raise self.missing(index, field.key)
        self.lacking.setdefault(field.key, []).append(index)
        shape = (count, field.width) if field.width else (count,)
        return np.full(shape, field.default, np.int64 if field.limit else np.float32)

    def _is_empty(self, index: int) -> bool:
        """Whether an image without labels has no rows, rather than keys of other names."""
        record = self.dicts[index]
        shapes = [key for key in ("boxes", "masks", "keypoints") if key in record]
        return bool(shapes or record.keys() <= {"image_id"}) and not any(
            self.read(index, key, to_numbers).size for key in shapes if record[key] is not None
        )


def check_count(rows: int, count: int | None, shape: tuple[int, ...]) -> None:
    if count is not None and rows != count:
        raise BadValue(f"has shape {list(shape)}, but the image has {counted(count, 'label')}")


def check_finite(array: np.ndarray) -> None:
    if not (finite := np.isfinite(array)).all():
        place = np.argwhere(~finite)[0]
        raise BadValue(
            f"has {array[tuple(place)]} in row {place[0]}, but must be finite, with no NaN or "
            "infinity"
        )


def _to_column(value: Any, field: Field, count: int | None) -> np.ndarray:
    array = to_integers(value) if field.limit else to_numbers(value)
    width, shape = field.width or 1, array.shape
    # A single row may have lost its axis, and single numbers may stand in a column.
    if array.size and not (
        shape[1:] == (width,) or (array.ndim < 2 and field.width in (0, *shape))
    ):
        wanted = f"[N, {width}]" if field.width else "[N]"
        raise BadValue(f"must have shape {wanted}, not {list(shape)}")
    check_count(array.size // width, count, shape)
    array = array.reshape((-1, width) if field.width else -1)
    if field.limit:
        low, high = (0, 1) if field.limit == 2 else (1 - PLAIN_LIMIT, PLAIN_LIMIT - 1)
        if len(rows := np.flatnonzero((array < low) | (array > high))):
            raise BadValue(
                f"has {array[rows[0]]} in row {rows[0]}, but must be from {low} to {high}"
            )
        return array
    if array.dtype.kind == "b" and array.size:
        raise BadValue("must be numbers, not booleans")
    is_narrow = array.dtype.kind == "f" and array.itemsize <= 4
    array = array.astype(np.float32 if is_narrow else np.float64, order="C")
    check_finite(array)
    return array

"""The fields of one side of a batch -> checked arrays."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

from detval._kernels.read_batches import stack
from detval._kernels.read_objects import BadValue
from detval._kernels.table import FIRST_NAME, PLAIN_LIMIT
from detval.core.box_formats import NORMALISED, to_xywh
from detval.errors import InputError
from detval.io.tensors import (
    check_finite,
    in_format,
    keep_rows,
    to_column,
    to_floats,
    to_integers,
    to_numbers,
    torch_types,
)
from detval.training.batches import FLAG_BITS
from detval.utils.text import show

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
POINT_COUNTS = Field("num_keypoints", limit=2**32, default=1)
_ROW_KEYS = (
    "labels", "boxes", "scores", "masks", "keypoints", "num_keypoints", "poly", "area", *FLAG_BITS,
)  # fmt: skip


class Records:
    """The dicts of a batch's predictions or targets."""

    def __init__(
        self, name: str, given: Any, box_format: str = "xyxy",
        convert: Callable[[Any], dict[str, Any] | None] = lambda _: None,
    ) -> None:  # fmt: skip
        """`convert` makes a dict of an item that is no mapping, if it can."""
        self.name, self.box_format, self._convert = name, box_format, convert
        self.foreign: set[int] = set()  # the images that it converted
        if type(given) is not list and (
            isinstance(given, Mapping | str) or not isinstance(given, Iterable) or convert(given)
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
        self.unlabelled: list[int] = []  # the images that have a negative label
        self.lacking: dict[str, list[int]] = {}  # the images with rows that lack a field
        self.label_keys: dict[str, int] = {}  # of the labels that are text, as in `Ids`
        self.numbering: set[tuple[int, str]] = set()  # as in `Rows`

    def _to_dict(self, index: int, item: Any) -> dict[str, Any]:
        if isinstance(item, Mapping):
            return dict(item)
        if (record := self._convert(item)) is None:
            raise InputError(
                f"{self.name}[{index}] must be a dict with 'boxes', 'labels' and so on, "
                f"not {type(item).__name__}"
            )
        self.foreign.add(index)
        return record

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
            try:
                column = self.read(index, field.key, lambda value: _to_column(value, field, count))
            except InputError:
                if field is not LABELS or not (names := self.read(index, "labels", to_text_labels)):
                    raise
                keys = self.label_keys
                return np.array(
                    [keys.setdefault(n, FIRST_NAME + len(keys)) for n in names], np.int64
                )
            if field is LABELS and column.min(initial=0) < 0:
                self.unlabelled.append(index)
            if field is BOXES and len(column):
                self.odd_box_types.add(getattr(record["boxes"], "dtype", None))
                column = in_format(self.box_format, column, record["boxes"])
            if not (field.limit or np.isfinite(column).all()):
                if self.name == "targets":
                    self.read(index, field.key, lambda _: check_finite(column))
                # A model that diverges must not end its own run. NaN stands for no box.
                column[~np.isfinite(column)] = np.inf
            return column
        if count == 0 or (count is None and self._is_empty(index)):
            return _to_column((), field, 0)
        if field.default is None:
            raise self.missing(index, field.key)
        self.lacking.setdefault(field.key, []).append(index)
        shape = (count, field.width) if field.width else (count,)
        return np.full(shape, field.default, np.int64 if field.limit else np.float32)

    def drop_padding(self) -> bool:
        """Rows with a negative label and an empty shape only fill a batch up. Returns if any."""
        for index in self.unlabelled:
            labels = self.read(index, "labels", to_integers).ravel()
            if not (kept := (labels >= 0) | ~self._are_empty(index)).all():
                self.keep_rows(index, kept)
        return None in self.counts

    def keep_rows(self, index: int, kept: np.ndarray) -> None:
        record = self.dicts[index]
        rows = {key: keep_rows(record[key], kept) for key in _ROW_KEYS if key in record}
        self.dicts[index], self.counts[index] = record | rows, None

    def _are_empty(self, index: int) -> Any:
        record, count = self.dicts[index], self.counts[index]
        if record.get("boxes") is not None:
            boxes = self.read(index, "boxes", lambda value: _to_column(value, BOXES, count))
            layout = self.box_format.removesuffix(NORMALISED)
            boxes = to_xywh(in_format(layout, boxes, record["boxes"]), layout, None)
            return ~(boxes[:, 2:] > 0).all(axis=1)
        masks = record.get("masks")
        if masks is None or len(masks) != count or isinstance(masks[0], Mapping):
            return np.zeros(count, bool)
        return ~(self.read(index, "masks", to_numbers).reshape(count, -1) > 0).any(axis=1)

    def _is_empty(self, index: int) -> bool:
        """Whether an image without labels has no rows, rather than keys of other names."""
        record = self.dicts[index]
        shapes = [key for key in ("boxes", "masks", "keypoints", "poly") if key in record]
        return bool(shapes or record.keys() <= {"image_id"}) and not any(
            self.read(index, key, to_numbers).size for key in shapes if record[key] is not None
        )


def to_text_labels(value: Any) -> list[str]:
    """Empty if the value holds no text."""
    items = value.tolist() if hasattr(value, "tolist") else value
    items = items if isinstance(items, list | tuple) else [items]
    if not any(isinstance(item, str | bytes) for item in items):
        return []
    for row, item in enumerate(items):
        if not (isinstance(item, str | bytes) and item):
            raise BadValue(f"has {show(item)} in row {row}, but must be all numbers or all names")
    return [
        item.decode(errors="backslashreplace") if isinstance(item, bytes) else str(item)
        for item in items
    ]


def to_size(value: Any) -> np.ndarray:
    size = to_integers(value).ravel()
    if len(size) != 2 or size.min() < 1 or size.max() >= 2**31:
        raise BadValue(f"must be [height, width] in pixels, not {show(size.tolist())}")
    return size


def _to_column(value: Any, field: Field, count: int | None) -> np.ndarray:
    if not field.limit:
        return to_floats(value, field.width, count)
    array = to_column(to_integers(value), field.width, count)
    low, high = (0, 1) if field.limit == 2 else (1 - PLAIN_LIMIT, PLAIN_LIMIT - 1)
    if len(odd := np.flatnonzero((array < low) | (array > high))):
        raise BadValue(f"has {array[odd[0]]} in row {odd[0]}, but must be from {low} to {high}")
    return array

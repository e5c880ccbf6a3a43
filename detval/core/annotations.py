"""Loaded inputs, as immutable columns."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import field, replace
from typing import Any, ClassVar, NamedTuple, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from detval._kernels.buffer import allocate
from detval._kernels.read_objects import NOT_FINITE
from detval._kernels.table import FLAGS, spans_of
from detval.core.angles import USUAL, corners_of
from detval.core.conventions import Conventions
from detval.core.ids import Ids
from detval.errors import Findings
from detval.utils.light_classes import dataclass
from detval.utils.text import show

ROTATED = ("poly", *USUAL)  # the flags of the fields that hold a rotated box

Attributes = Mapping[str, np.ndarray]
_MAY_DIVERGE = ("score", "bbox", "keypoints", "poly", "obb", "rbox")
_COPY_ROWS = 16_384  # at a time, so that no second copy of them all is made
AnyColumns = TypeVar("AnyColumns", bound="Columns")


class Columns:
    """A dataclass with a row for each of something."""

    _WHOLE: ClassVar[tuple[str, ...]] = ()  # the fields that do not go by row
    flags: np.ndarray

    def __post_init__(self) -> None:
        for column in (*vars(self).values(), *getattr(self, "attributes", {}).values()):
            if isinstance(column, np.ndarray):
                column.flags.writeable = False

    def take(self: AnyColumns, rows: Any) -> AnyColumns:
        def part(column: Any) -> Any:
            if isinstance(column, Mapping):
                return {name: values[rows] for name, values in column.items()}
            return column[rows] if isinstance(column, np.ndarray) else column.take(rows)

        by_row = {k: v for k, v in vars(self).items() if v is not None and k not in self._WHOLE}
        return replace(self, **{name: part(column) for name, column in by_row.items()})  # type: ignore[type-var]

    def has(self, *fields: str) -> np.ndarray:
        """bool [N]: whether any of these fields is given or, if it is a flag, set."""
        return self.flags & sum(FLAGS[name] for name in set(fields)) != 0

    def all_have(self, name: str) -> bool:
        return bool(np.bitwise_and.reduce(self.flags) & FLAGS[name])

    def any_has(self, name: str) -> bool:
        return bool(np.bitwise_or.reduce(self.flags) & FLAGS[name])


@dataclass(frozen=True, eq=False)
class Masks:
    """One mask a row, still in the form it came in. mask_layout.pxd has the encodings."""

    kinds: np.ndarray  # uint8 [N]
    sizes: np.ndarray  # int32 [N, 2]: height, width
    spans: np.ndarray  # int64 [N, 2]: where each mask starts and stops in the payload
    payload: np.ndarray  # uint8

    def take(self, rows: Any) -> "Masks":
        return Masks(self.kinds[rows], self.sizes[rows], self.spans[rows], self.payload)


@dataclass(frozen=True, eq=False)
class Points:
    """Some for each row: a pose, or the corners of a polygon."""

    points: np.ndarray  # float64 [P, 2]: x, y; x is NaN where an object's point has no label
    spans: np.ndarray  # int64 [N, 2]: where each row's points start and stop

    def take(self, rows: Any) -> "Points":
        return Points(self.points, self.spans[rows])

    @classmethod
    def of(cls, points: np.ndarray, counts: Any) -> "Points":
        return cls(points.reshape(-1, 2), spans_of(np.asarray(counts, np.int64)))

    @property
    def counts(self) -> np.ndarray:
        return self.spans[:, 1] - self.spans[:, 0]

    def compact(self) -> "Points":
        """With these rows' points alone, end to end."""
        return Points.of(self.points.take(rows_in(*self.spans.T), axis=0), self.counts)

    def scaled(self, factors: np.ndarray) -> "Points":
        """By an x and a y for each row."""
        return Points.of(self.compact().points * factors.repeat(self.counts, axis=0), self.counts)

    def corners(self) -> np.ndarray:
        """[N, 4]: the xyxy box around each row's points, or NaN."""
        own, rows = self.compact(), np.flatnonzero(self.counts)
        corners = np.full((len(self.spans), 4), np.nan)
        corners[rows, :2] = np.minimum.reduceat(own.points, own.spans[rows, 0])
        corners[rows, 2:] = np.maximum.reduceat(own.points, own.spans[rows, 0])
        return corners


def rows_in(starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """The rows of these groups, one group after the other."""
    counts = stops - starts
    return np.repeat(stops - counts.cumsum(), counts) + np.arange(counts.sum())


class Fault(NamedTuple):
    """A field that could not be read. It stops only the evaluations that need the field."""

    field: str
    problem: str  # what the field must be
    message: str

    @property
    def is_diverged(self) -> bool:
        """In a detection, the value is kept as infinity."""
        return self.problem == NOT_FINITE and self.field in _MAY_DIVERGE


@dataclass(frozen=True, eq=False)
class Images(Columns):
    """Distinct images in ascending order of id."""

    _WHOLE = ("name_text",)
    ids: Ids
    sizes: np.ndarray  # int32 [I, 2]: height, width; 0 if unknown
    flags: np.ndarray  # uint16 [I]
    name_spans: np.ndarray  # int64 [I, 2]
    name_text: bytes
    attributes: Attributes = field(default_factory=dict)
    positions: np.ndarray | None = None  # [I]: where each stood in the input's list

    @classmethod
    def of(cls, ids: Ids, sizes: np.ndarray | None = None) -> "Images":
        """Images that have no file names."""
        count = len(ids)
        sizes = np.zeros((count, 2), np.int32) if sizes is None else sizes
        return cls(ids, sizes, np.zeros(count, np.uint16), np.zeros((count, 2), np.int64), b"")

    def named(self, file_names: list[str]) -> "Images":
        texts = [name.encode("utf-8", "backslashreplace") for name in file_names]
        spans = spans_of(np.array(list(map(len, texts)), np.int64))
        return replace(self, name_spans=spans, name_text=b"".join(texts))

    def file_names(self) -> list[str]:
        """Empty where an image has none."""
        return [self.name_text[start:stop].decode() for start, stop in self.name_spans.tolist()]


@dataclass(frozen=True, eq=False)
class Categories(Columns):
    """Distinct categories in ascending order of id."""

    ids: Ids
    attributes: Attributes = field(default_factory=dict)  # "name" among them
    positions: np.ndarray | None = None  # [K]: where each stood in the input's list

    def attribute(self, name: str) -> np.ndarray:
        """Empty where a category has none."""
        return self.attributes.get(name, np.full(len(self.ids), "", object))

    @property
    def names(self) -> list[str]:
        return self.attribute("name").tolist()

    def labels(self) -> list[str]:
        """What to call each category: its name, or else its id."""
        return [name or str(id_) for name, id_ in zip(self.names, self.ids.tolist(), strict=True)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Annotations(Columns):
    """What objects and detections have in common: one row a record, in the input's order."""

    _WHOLE = (
        "source", "list_name", "locator", "faults", "images", "categories", "listings",
        "box_format", "conventions", "origin",
    )  # fmt: skip
    source: str  # what messages call the input
    list_name: str = "annotations"  # and its list of records
    locator: Callable[[int], str] | None = None  # and a record, if not by its row in that list
    image_ids: Ids
    category_ids: Ids
    boxes: np.ndarray  # float [N, 4]; NaN where there is none
    flags: np.ndarray  # uint16 [N]
    masks: Masks | None = None
    poses: Points | None = None
    polygons: Points | None = None  # outlines in one part, which stand in for masks
    rotated_boxes: np.ndarray | None = None  # float64 [N, 5] as written; NaN where there is none
    ids: Ids | None = None
    attributes: Attributes = field(default_factory=dict)
    faults: tuple[Fault, ...] = ()
    conventions: Conventions = field(default_factory=Conventions)

    def __len__(self) -> int:
        return len(self.flags)

    def locate(self, row: int) -> str:
        if self.locator is not None:
            return self.locator(int(row))
        return locate_record(self.source, self.list_name, row, self.ids)

    def scaled(self: AnyColumns, sizes: np.ndarray) -> AnyColumns:
        """With poses and polygons in pixels, by each row's image's height and width."""
        points = {name: vars(self)[name] for name in ("poses", "polygons") if vars(self)[name]}
        return replace(self, **{k: own.scaled(sizes[:, ::-1]) for k, own in points.items()})  # type: ignore[type-var]

    def corners(self, angles: str | None = None, threads: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """New float64 [N, 4, 2], and how many corners each row has. Only those with 4 are set."""
        counts = np.zeros(len(self), np.int64) if self.polygons is None else self.polygons.counts
        usual = [(USUAL[flag], self.has(flag)) for flag in USUAL if self.any_has(flag)]
        if self.rotated_boxes is None or not usual:
            corners = allocate(8 * len(self), np.float64).reshape(-1, 4, 2)
        else:
            corners = corners_of(self.rotated_boxes, angles or usual[0][0], threads)
            for other, rows in usual[1:] * (angles is None):
                corners[rows] = corners_of(self.rotated_boxes[rows], other)
        if self.polygons is not None and len(quads := np.flatnonzero(counts == 4)):
            starts, flat = 2 * self.polygons.spans[:, 0], corners.reshape(-1, 8)
            windows = sliding_window_view(self.polygons.points.ravel(), 8)
            for some in np.array_split(quads, len(quads) // _COPY_ROWS + 1):
                flat[some] = windows[starts[some]]
        return corners, np.where(self.has(*USUAL), 4, counts)

    def readable(self, among: np.ndarray) -> np.ndarray:
        """The marked rows, but for those whose faults have been reported."""
        return np.flatnonzero(among & ~self.has("broken"))

    def require(self, fields: Collection[str], findings: Findings) -> None:
        """Refuses the faults in these fields."""
        for fault in self.faults:
            if fault.field in fields:
                findings.refuse(fault.field, fault.message)


def rotated_columns(numbers: np.ndarray, flags: np.ndarray) -> dict[str, Any]:
    """From the readers' eight numbers for each row that has a rotated box."""
    columns: dict[str, Any] = {}
    if not len(numbers):
        return columns
    rows = np.flatnonzero(flags & sum(map(FLAGS.__getitem__, ROTATED)))
    if (is_poly := flags[rows] & FLAGS["poly"] != 0).any():
        points = numbers if is_poly.all() else numbers[is_poly]
        columns["polygons"] = Points.of(points, 4 * (flags & FLAGS["poly"] != 0))
    if len(rows) == len(flags) and not is_poly.any():
        columns["rotated_boxes"] = numbers[:, :5]
    elif not is_poly.all():
        columns["rotated_boxes"] = np.full((len(flags), 5), np.nan)
        columns["rotated_boxes"][rows[~is_poly]] = numbers[~is_poly, :5]
    return columns | {"conventions": Conventions(is_rotated=True)}


def locate_record(source: str, list_name: str, row: int, ids: Ids | None) -> str:
    """Where a message sends the user to find a record."""
    id_ = None if ids is None else ids.at(row)
    return f"{source}: {list_name}[{row}]" + ("" if id_ is None else f" (id {show(id_)})")


def lacks_area(areas: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The rows whose area is missing or a placeholder.

    A sliver of a polygon can have area 0, so among real areas a 0 is believed for a small box.
    """
    rows = np.flatnonzero(~(areas > 0))
    if len(rows) == len(areas):
        return rows
    with np.errstate(over="ignore"):
        return rows[(areas[rows] != 0) | (boxes[rows, 2] * boxes[rows, 3] > 32**2)]

"""Loaded inputs, as immutable columns."""

from dataclasses import dataclass, fields

import numpy as np

from detval._kernels.read_objects import NOT_FINITE
from detval.core.ids import Ids
from detval.errors import counted, show


class _ReadOnly:
    def __post_init__(self) -> None:
        for column in fields(self):  # type: ignore[arg-type]
            if isinstance(array := getattr(self, column.name), np.ndarray):
                array.flags.writeable = False


@dataclass(frozen=True, eq=False)
class Masks:
    """One mask a row, still in the form it came in. csrc/mask_layout.pxd has the encodings."""

    kinds: np.ndarray  # uint8 [N]
    sizes: np.ndarray  # int32 [N, 2]: height, width
    spans: np.ndarray  # int64 [N, 2]: where each mask starts and stops in the payload
    payload: np.ndarray  # uint8


@dataclass(frozen=True, eq=False)
class Poses:
    points: np.ndarray  # float64 [P, 2]: x, y; x is NaN where a truth's point has no label
    spans: np.ndarray  # int64 [N, 2]: where each row's points start and stop


@dataclass(frozen=True)
class Fault:
    """A field that could not be read. It stops only the evaluations that need the field."""

    field: str
    problem: str  # what the field must be
    message: str

    @property
    def is_diverged(self) -> bool:
        """In a detection, the value is kept as infinity."""
        return self.problem == NOT_FINITE and self.field in ("score", "bbox", "keypoints")


@dataclass(frozen=True, eq=False)
class Images(_ReadOnly):
    """Distinct images in ascending order of id."""

    ids: Ids
    sizes: np.ndarray  # int32 [I, 2]: height, width; 0 if unknown
    flags: np.ndarray  # uint16 [I]: LISTS_NEGATIVE, LISTS_NOT_EXHAUSTIVE
    name_spans: np.ndarray  # int64 [I, 2]
    name_text: bytes

    @classmethod
    def of(cls, ids: Ids, sizes: np.ndarray | None = None) -> "Images":
        """Images that have no file names."""
        count = len(ids)
        sizes = np.zeros((count, 2), np.int32) if sizes is None else sizes
        return cls(ids, sizes, np.zeros(count, np.uint16), np.zeros((count, 2), np.int64), b"")

    def take(self, rows: np.ndarray) -> "Images":
        ids, spans = self.ids.take(rows), self.name_spans[rows]
        return Images(ids, self.sizes[rows], self.flags[rows], spans, self.name_text)

    def file_names(self) -> list[str]:
        """Empty where an image has none."""
        return [self.name_text[start:stop].decode() for start, stop in self.name_spans.tolist()]


@dataclass(frozen=True, eq=False)
class Categories:
    """Distinct categories in ascending order of id."""

    ids: Ids
    names: tuple[str, ...]  # empty where a category has none
    frequencies: tuple[str, ...]  # LVIS's "r", "c" or "f", or empty

    @classmethod
    def of(cls, ids: Ids) -> "Categories":
        """Categories that have no names."""
        return cls(ids, ("",) * len(ids), ("",) * len(ids))

    def take(self, rows: np.ndarray) -> "Categories":
        return Categories(
            self.ids.take(rows),
            tuple(self.names[row] for row in rows),
            tuple(self.frequencies[row] for row in rows),
        )

    def labels(self) -> list[str]:
        """What to call each category: its name, or else its id."""
        return [name or str(id_) for name, id_ in zip(self.names, self.ids.tolist(), strict=True)]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Annotations(_ReadOnly):
    """What objects and detections have in common: one row a record, in the input's order."""

    source: str  # what messages call the input
    list_name: str = "annotations"  # and its list of records
    image_ids: Ids
    category_ids: Ids
    boxes: np.ndarray  # float [N, 4], as given; NaN without HAS_BOX
    flags: np.ndarray  # uint16 [N]: see csrc/table.pxd
    masks: Masks | None = None
    poses: Poses | None = None
    ids: Ids | None = None
    faults: tuple[Fault, ...] = ()

    def __len__(self) -> int:
        return len(self.flags)

    def locate(self, row: int) -> str:
        return locate_record(self.source, self.list_name, row, self.ids)


def locate_record(source: str, list_name: str, row: int, ids: Ids | None) -> str:
    """Where a message sends the user to find a record."""
    record_id = None if ids is None else ids.at(row)
    return f"{source}: {list_name}[{row}]" + (
        "" if record_id is None else f" (id {show(record_id)})"
    )


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroundTruth(Annotations):
    """Ground truth from `load_ground_truth`. It serves any number of evaluations, in any thread."""

    areas: np.ndarray  # float64 [N], NaN where there is none
    images: Images
    categories: Categories
    # LVIS's lists: int32 [L, 3] of image, class and LISTS_NEGATIVE or LISTS_NOT_EXHAUSTIVE.
    listings: np.ndarray | None = None
    given_boxes: np.ndarray | None = None  # for messages, if `boxes` were converted

    def quote_box(self, row: int) -> list[float]:
        return (self.boxes if self.given_boxes is None else self.given_boxes)[row].tolist()

    def __repr__(self) -> str:
        sizes = {
            "image": len(self.images.ids),
            "category": len(self.categories.ids),
            "annotation": len(self),
        }
        return f"<GroundTruth: {', '.join(counted(n, noun) for noun, n in sizes.items())}>"


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Detections(Annotations):
    """Detections from `load_detections`."""

    scores: np.ndarray  # float64 [N]
    # Results that come as a whole COCO dictionary may number these in their own way.
    images: Images | None = None
    categories: Categories | None = None
    file_names: Ids | None = None  # if any record names its image's file

    def __repr__(self) -> str:
        return f"<Detections: {counted(len(self), 'detection')}>"

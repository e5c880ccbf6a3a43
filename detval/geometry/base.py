"""All that the rest of detval may ask of a geometry."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from detval._kernels.geometry import Overlap
from detval.core.annotations import Points
from detval.core.conventions import Conventions
from detval.core.dataset import Dataset, Instances
from detval.geometry.shapes import Shapes
from detval.settings import Option, Settings

if TYPE_CHECKING:
    from detval.protocols import Protocol


class Geometry(ABC):
    name: str  # the iou_type
    field: str  # the records' field that is compared
    family = "regions"  # which decides the protocols that apply
    overlap_name = "IoU"
    cost = 1  # of one overlap, in box overlaps
    options: tuple[Option, ...] = ()
    needs_image_sizes = False
    area_role: str | None = None  # what an object's area does to the overlap, if anything
    is_dotted = False  # drawn as points
    is_outlined = False  # or as polygons

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self)

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"<Geometry {self.name!r}>"

    @abstractmethod
    def prepare_objects(self, shapes: Shapes, settings: Settings) -> None:
        """Checks the ground truth's shapes, and fills in what the kernel needs and the areas."""

    @abstractmethod
    def prepare_detections(self, shapes: Shapes, settings: Settings) -> None:
        """Likewise. Those that have a box come with it in pixels, and with its area."""

    @abstractmethod
    def kernel(self, dataset: Dataset, settings: Settings) -> Overlap:
        """A new one for each thread."""

    def check(self, settings: Settings) -> None:  # noqa: B027
        """Refuses values of the common options that make no sense for it."""

    def measure_name(self, settings: Settings) -> str:
        return self.overlap_name

    def implied_options(self, conventions: Conventions, protocol: "Protocol") -> dict[str, Any]:
        """Those of its own that the ground truth's format decides, unless they are given."""
        return {}

    def needs_pixels(self, settings: Settings) -> bool:
        """Whether stretching an image changes the overlaps."""
        return True

    def point_count(self, settings: Settings) -> int:
        """How many points each shape is, if it is a fixed number of them."""
        return 0

    def hulls(self, instances: Instances, rows: np.ndarray) -> np.ndarray:
        """The upright xywh box around each row's shape, with zeros if that covers nothing."""
        return instances.boxes[rows]

    def outlines(self, instances: Instances, rows: np.ndarray) -> Points:
        """For drawing: each row's points if `is_dotted`, or its rings with NaN after each."""
        return Points.of(np.empty(0), np.zeros(len(rows)))

    def fingerprint(self, instances: Instances, rows: np.ndarray) -> list[np.ndarray]:
        """Columns of numbers that, beside box and area, tell shapes apart."""
        return []

    def contents(self, instances: Instances, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        """Arrays that are equal just if the shapes are, each with a noun for messages."""
        yield "boxes", instances.boxes[rows]

"""Rotated boxes, and any other quadrilaterals."""

from collections.abc import Iterator

import numpy as np

from detval._kernels.buffer import allocate
from detval._kernels.rotated_overlap import RotatedOverlap, tidy, to_rectangles
from detval.core.angles import ANGLES, parse_angles, upright_corners
from detval.core.annotations import Points, lacks_area
from detval.core.box_formats import is_normalised
from detval.core.dataset import Dataset, Instances
from detval.errors import InputError
from detval.geometry.base import Geometry
from detval.geometry.shapes import Shapes
from detval.settings import Option, Settings
from detval.utils import parallel
from detval.utils.text import counted

_FARTHEST = 1e30  # keeps the products of coordinates finite
_HELP = f"{', '.join(ANGLES[:4])}, and -corner after that if x, y is not the centre"


class Rotated(Geometry):
    name, field = "rotated", "poly"
    cost = 4
    is_outlined = True
    options = (
        Option(
            "angles", f"how the detections' five numbers are written: {_HELP}", parse_angles, None,
            "FORM", affects_score=False,
        ),
        Option(
            "gt_angles", "the same for the ground truth", parse_angles, None, "FORM",
            affects_score=False,
        ),
    )  # fmt: skip

    def check(self, settings: Settings) -> None:
        if "box_format" in settings.stated and is_normalised(settings.box_format):
            raise InputError("iou_type='rotated' takes pixels, so no box_format that is normalised")

    def prepare_objects(self, shapes: Shapes, settings: Settings) -> None:
        given, areas = shapes.areas, _measure(shapes, "gt_angles", settings)
        shapes.areas, rows = given.copy(), lacks_area(given, shapes.boxes)
        shapes.areas[rows] = areas[rows]
        if len(rows := shapes.where((areas == 0) & ~shapes.ignored)):
            shapes.findings.warn(
                "empty box",
                f"{shapes.rows.locate(rows[0])} has corners that enclose nothing "
                f"({counted(len(rows), 'annotation')}); it can only be missed",
            )

    def prepare_detections(self, shapes: Shapes, settings: Settings) -> None:
        shapes.areas = _measure(shapes, "angles", settings)

    def kernel(self, dataset: Dataset, settings: Settings) -> RotatedOverlap:
        return RotatedOverlap(dataset.objects, dataset.detections, settings.protocol.probiou)

    def measure_name(self, settings: Settings) -> str:
        return "ProbIoU" if settings.protocol.probiou else self.overlap_name

    def needs_pixels(self, settings: Settings) -> bool:
        return settings.protocol.rectangles

    def point_count(self, settings: Settings) -> int:
        return 4

    def outlines(self, instances: Instances, rows: np.ndarray) -> Points:
        rings = np.pad(_corners(instances)[rows], ((0, 0), (0, 1), (0, 0)), constant_values=np.nan)
        return Points.of(rings, np.full(len(rows), 5))

    def fingerprint(self, instances: Instances, rows: np.ndarray) -> list[np.ndarray]:
        return [*_corners(instances)[rows, :2].reshape(-1, 4).T]

    def contents(self, instances: Instances, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        yield "corners", _corners(instances)[rows]


def _corners(instances: Instances) -> np.ndarray:
    assert instances.corners is not None
    return instances.corners


def measured(
    corners: np.ndarray, threads: int, as_rectangles: bool = False
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Tidies them in place. Returns their upright boxes, their areas and which were crossed."""
    count = len(corners)
    boxes, areas = allocate(4 * count, np.float64).reshape(-1, 4), allocate(count, np.float64)
    crossed = np.empty(count, np.uint8)

    def measure(rows: slice) -> None:
        np.clip(corners[rows], -_FARTHEST, _FARTHEST, corners[rows])
        if as_rectangles:
            to_rectangles(corners[rows])
        tidy(corners[rows], boxes[rows], areas[rows], crossed[rows])
        # A square of 32 pixels lies on the edge of a size class, however it is turned.
        areas[rows] = np.fmax(areas[rows], 0).round(9)

    parallel.over_rows(measure, count, threads)
    return boxes, areas, crossed.view(bool)


def _measure(shapes: Shapes, option: str, settings: Settings) -> np.ndarray:
    """Sets the corners and the boxes around them, and returns the areas."""
    own, angles = shapes.rows, getattr(settings, option)
    shapes.require("poly", "obb", "rbox")
    if angles is not None and own.rotated_boxes is None and len(own):
        raise InputError(f"{own.source} has no boxes of five numbers, so it takes no {option}")
    corners, counts = own.corners(angles, shapes.threads)
    if len(rows := shapes.where((counts != 0) & (counts != 4))):
        shapes.refuse("no box", rows, f"has {counts[rows[0]]} corners, but a rotated box has 4")
    if len(rows := np.flatnonzero(counts != 4)):
        shapes.require("bbox")
        corners[rows] = np.nan_to_num(upright_corners(shapes.boxes[rows]))
        if len(lacking := shapes.where((counts == 0) & ~own.has("bbox"))):
            shapes.refuse("no box", lacking, "has no poly, obb, rbox or bbox")
        elif len(rows) == len(own):
            shapes.findings.warn(
                "upright boxes",
                f"{own.source} has no poly, obb, rbox or five-number bbox, so all its boxes are "
                "scored as upright ones",
            )
    if own.rotated_boxes is not None:
        corners[(own.rotated_boxes[:, 2] < 0) | (own.rotated_boxes[:, 3] < 0)] = 0
    shapes.boxes, areas, crossed = measured(corners, shapes.threads, settings.protocol.rectangles)
    shapes.corners = corners
    if len(rows := shapes.where(crossed & (areas > 1e-6))):
        shapes.findings.warn(
            "crossed outline",
            f"{own.locate(rows[0])} has corners whose outline crosses itself "
            f"({counted(len(rows), 'such case')}); they are joined in the order that does not",
        )
    return areas


ROTATED = Rotated()

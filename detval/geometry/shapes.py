"""One side's shapes while a geometry checks them, and what follows from one shape for another."""

import re
from dataclasses import field, replace

import numpy as np

from detval._kernels.box_overlap import measure_boxes
from detval._kernels.buffer import allocate
from detval._kernels.keypoint_overlap import measure_poses
from detval._kernels.rle_columns import POLYGONS, RUNS
from detval._kernels.table import are_mask_sizes
from detval.core import mask_columns
from detval.core.annotations import Annotations, Masks, Points, lacks_area
from detval.core.box_formats import to_xywh
from detval.errors import Advice, Findings
from detval.utils import parallel
from detval.utils.light_classes import dataclass
from detval.utils.text import counted, more_like_it

NOWHERE = -1e30  # a coordinate that is near nothing
# Polygons are measured on this canvas when no image size is given and no masks are compared.
_OPEN_CANVAS = 65_535
_COCO_LAYOUT = "; ground-truth boxes are x, y, width, height from the top left corner"


@dataclass(eq=False)
class Shapes:
    rows: Annotations
    images: np.ndarray  # int32 [N]; a row that is refused gets -1
    image_sizes: np.ndarray  # int32 [I, 2]
    findings: Findings
    threads: int
    # These become the instances' columns.
    boxes: np.ndarray
    areas: np.ndarray = field(init=False)
    ignored: np.ndarray = field(init=False)  # of objects only
    masks: Masks | None = None
    extents: mask_columns.Extents | None = None
    poses: Points | None = None
    corners: np.ndarray | None = None
    has_empty_box: bool = field(init=False)

    def require(self, *fields: str) -> None:
        self.rows.require(fields, self.findings)

    def refuse(
        self, kind: str, rows: np.ndarray, problem: str, advice: Advice | None = None
    ) -> None:
        """`problem` speaks of the first of `rows`."""
        message = f"{self.rows.locate(rows[0])}{more_like_it(len(rows))} {problem}"
        self.findings.refuse(kind, message, advice)
        self.images[rows] = -1

    def unexplained(self, rows: np.ndarray, name: str) -> np.ndarray:
        """Of rows that lack a field, leaves out those whose unreadable one was already reported."""
        if not any(fault.field == name for fault in self.rows.faults):
            return rows
        self.images[rows[self.rows.has(name)[rows]] if name == "segmentation" else rows] = -1
        return rows[self.images[rows] >= 0]

    def where(self, condition: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(condition)
        return rows[self.images[rows] >= 0]

    def without_box(self) -> np.ndarray:
        return np.arange(0) if self.rows.all_have("bbox") else self.where(~self.rows.has("bbox"))

    def sizes_of_images(self) -> np.ndarray:
        return np.append(self.image_sizes, np.ones((1, 2), np.int32), 0).take(self.images, axis=0)

    def box_areas(self) -> tuple[np.ndarray, np.ndarray]:
        """Each box's area, and the rows whose box has a negative side."""
        boxes, areas = self.boxes, allocate(len(self.boxes), np.float64)
        counts = parallel.over_rows(
            lambda rows: measure_boxes(boxes[rows], areas[rows]), len(boxes), self.threads
        )
        inverted = (boxes[:, 2] < 0) | (boxes[:, 3] < 0) if any(counts) else np.empty(0, bool)
        return areas, self.where(inverted)

    def fill_boxes(self, rows: np.ndarray, boxes: np.ndarray) -> None:
        if len(rows):
            self.boxes = self.boxes.copy()
            self.boxes[rows] = boxes

    def given_masks(self) -> Masks:
        return self.rows.masks or mask_columns.absent(len(self.rows))

    def measure(self, masks: Masks, rows: np.ndarray) -> mask_columns.Extents:
        extents = mask_columns.measure(masks, rows, self.threads)
        if len(rows := np.flatnonzero(extents.problems)):
            problem = mask_columns.PROBLEMS[extents.problems[rows[0]]]
            problem = _other_encoding(masks, rows[0]) or f"{problem}; encode it again"
            self.refuse("damaged mask", rows, f"has a segmentation that {problem}")
        return extents

    def _masked(self, rows: np.ndarray) -> tuple[np.ndarray, Masks]:
        """Those of `rows` that have a mask, and the masks, with a size for any polygons."""
        if self.rows.has("segmentation")[rows].any():
            self.require("segmentation")
        masks = self.masks or self.given_masks()
        if len(rows := rows[masks.kinds[rows] != 0]) and self.masks is None:
            sizes = self.sizes_of_images()
            sizes[~are_mask_sizes(sizes)] = _OPEN_CANVAS
            sizes = np.where((masks.kinds == POLYGONS)[:, None], sizes, masks.sizes)
            masks = replace(masks, sizes=sizes)
        return rows, masks

    def _take_areas_from_masks(self, rows: np.ndarray) -> np.ndarray:
        """Returns those of `rows` that have a mask."""
        rows, masks = self._masked(rows)
        if len(rows):
            self.areas[rows] = self.measure(masks, rows).areas[rows]
        return rows

    def pose_extents(self, rows: np.ndarray) -> np.ndarray:
        """NaN for a row without labelled points."""
        if self.rows.poses is None:
            return np.full((len(rows), 4), np.nan)
        return measure_poses(self.rows.poses.points, self.rows.poses.spans[rows])

    def derive_boxes(self) -> None:
        """Gives each row without a box the one around its mask, or else its keypoints."""
        if not len(rows := self.without_box()):
            return
        self.fill_boxes(rows, self.pose_extents(rows))
        if (polygons := self.rows.polygons) is not None:
            outlined, rows = rows[polygons.counts[rows] > 0], rows[polygons.counts[rows] == 0]
            self.boxes[outlined] = to_xywh(polygons.take(outlined).corners(), "xyxy", None)
        if self.rows.rotated_boxes is not None:
            turned, rows = rows[self.rows.has("obb")[rows]], rows[~self.rows.has("obb")[rows]]
            corners = Points.of(self.rows.take(turned).corners()[0], np.full(len(turned), 4))
            self.boxes[turned] = to_xywh(corners.corners(), "xyxy", None)
        rows, masks = self._masked(rows)
        self.measure(masks, rows)
        self.boxes[rows] = mask_columns.bounding_boxes(masks, rows, self.threads)
        if len(rows := self.unexplained(self.where(np.isnan(self.boxes[:, 0])), "bbox")):
            self.refuse("no box", rows, "has no bbox, nor a mask or keypoints to take one from")

    def fill_detection_areas(self) -> None:
        """Without a box, a detection's size is its mask's, or else its keypoints' extent's."""
        if len(rows := self.without_box()):
            with np.errstate(over="ignore", invalid="ignore"):
                self.areas[rows] = self.pose_extents(rows)[:, 2:].prod(axis=1)
            self._take_areas_from_masks(rows)

    def fill_object_areas(self, boxes_matter: bool = True) -> np.ndarray:
        """An object without an area gets its mask's, or else its box's. Returns the latter rows."""
        box_areas, inverted = self.box_areas()
        self.has_empty_box = not box_areas.all()
        if len(inverted) and boxes_matter:
            layout = self.rows.conventions.box_layout
            self.refuse(
                "negative size",
                inverted,
                f"has bbox {self.boxes[inverted[0]].tolist()}, with a negative width or height"
                + (f" once it is read as {layout}" if layout else _COCO_LAYOUT),
            )
        rows = lacks_area(self.areas, self.boxes)
        if not len(rows := rows[self.images[rows] >= 0]):
            return rows
        self.areas = self.areas.copy()
        self.areas[rows] = np.nan_to_num(box_areas[rows])
        if self.masks is None and not self.rows.conventions.has_areas:
            return rows
        masked = self._take_areas_from_masks(rows)
        return np.setdiff1d(rows, masked, assume_unique=True) if len(masked) else rows

    def warn_of_empty_boxes(self) -> None:
        if not self.has_empty_box or self.findings.has("inverted targets"):
            return
        if len(rows := self.where((self.boxes[:, 2:] == 0).any(axis=1) & ~self.ignored)):
            self.findings.warn(
                "empty box",
                f"{self.rows.locate(rows[0])} has the box {self.boxes[rows[0]].tolist()}, of no "
                f"size ({counted(len(rows), 'annotation')}); nothing can match it, so it counts as "
                "missed. An image without objects needs no annotation",
            )


def _other_encoding(masks: Masks, row: int) -> str | None:
    """What a damaged RLE looks like instead, and the way out."""
    content = masks.payload[slice(*masks.spans[row])].tobytes()
    numbers = np.frombuffer(content, np.uint32) if masks.kinds[row] == RUNS else np.empty(0)
    if not len(numbers) and content.startswith((b"b'", b'b"')):
        return "has printed bytes, b'...', as counts; write counts.decode(), not str(counts)"
    starts = numbers[::2].astype(np.int64)
    ascends = len(numbers) >= 6 and len(numbers) % 2 == 0 and (np.diff(starts) > 0).all()
    if ascends or re.fullmatch(rb"\d+ \d[\d ]*", content[:200]):
        return (
            "lists pairs of start and length, where COCO's counts are the lengths of background "
            "and foreground in turn; make a bitmap of it and use detval.mask.encode"
        )
    return None

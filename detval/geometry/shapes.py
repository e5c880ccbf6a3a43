"""Checks each side's boxes, masks and keypoints, and fills in what follows from the others."""

from dataclasses import dataclass, replace

import numpy as np

from detval._kernels.box_overlap import measure_boxes
from detval._kernels.buffer import allocate
from detval._kernels.keypoint_overlap import measure_poses
from detval._kernels.rle_columns import POLYGONS
from detval._kernels.table import HAS_BOX, HAS_MASK, SIDE_LIMIT
from detval.core import mask_columns
from detval.core.annotations import Annotations, Masks, Poses
from detval.errors import Findings, more_like_it
from detval.io.loading import refuse_faults
from detval.utils import parallel

# Polygons are measured on this canvas when no image size is given and no masks are compared.
_OPEN_CANVAS = 65_535


@dataclass(eq=False)
class Shapes:
    """One side's geometry while it is being worked out."""

    rows: Annotations
    images: np.ndarray  # int32 [N]; a row that is refused gets -1
    image_sizes: np.ndarray  # int32 [I, 2]
    boxes: np.ndarray
    findings: Findings
    threads: int

    def refuse(self, kind: str, rows: np.ndarray, problem: str) -> None:
        """`problem` speaks of the first of `rows`."""
        message = f"{self.rows.locate(rows[0])}{more_like_it(len(rows))} {problem}"
        self.findings.refuse(kind, message)
        self.images[rows] = -1

    def unexplained(self, rows: np.ndarray, field: str) -> np.ndarray:
        """Of rows that lack a field, leaves out those whose unreadable one was already reported."""
        if not any(fault.field == field for fault in self.rows.faults):
            return rows
        given = self.rows.flags[rows] & HAS_MASK != 0 if field == "segmentation" else slice(None)
        self.images[rows[given]] = -1
        return rows[self.images[rows] >= 0]

    def where(self, condition: np.ndarray) -> np.ndarray:
        rows = np.flatnonzero(condition)
        return rows[self.images[rows] >= 0]

    def without_box(self) -> np.ndarray:
        if np.bitwise_and.reduce(self.rows.flags) & HAS_BOX:
            return np.empty(0, np.intp)
        return self.where(self.rows.flags & HAS_BOX == 0)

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

    def with_mask(self, rows: np.ndarray) -> np.ndarray:
        """Those of `rows` that have a mask."""
        if (self.rows.flags[rows] & HAS_MASK).any():
            refuse_faults(self.rows, ["segmentation"], self.findings)
        return rows[:0] if self.rows.masks is None else rows[self.rows.masks.kinds[rows] != 0]

    def masks_to_compare(self) -> Masks:
        """Every row's mask, at the size of its image."""
        refuse_faults(self.rows, ["segmentation"], self.findings)
        masks = self.rows.masks or mask_columns.absent(len(self.rows))
        if len(rows := self.unexplained(self.where(masks.kinds == 0), "segmentation")):
            self.refuse(
                "no mask",
                rows,
                "has no segmentation, which iou_type='segm' needs; add it, or score boxes",
            )
        sizes = self.sizes_of_images()
        differs = masks.sizes.view(np.int64)[:, 0] != sizes.view(np.int64)[:, 0]
        if len(rows := self.where(differs & (masks.kinds != POLYGONS))):
            self.refuse(
                "mask size",
                rows,
                f"has a segmentation of size {masks.sizes[rows[0]].tolist()}, but its image's "
                f"[height, width] is {sizes[rows[0]].tolist()}; resize masks to their image",
            )
        unusable = ~_fits_a_mask(self.image_sizes)
        if unusable.any() and len(rows := self.where(unusable[self.images])):
            self.refuse(
                "image size",
                rows,
                f"has a segmentation on an image whose [height, width] is "
                f"{sizes[rows[0]].tolist()}; give the image a height and a width, each within the "
                f"limit of {SIDE_LIMIT:,} and with under 2**32 pixels in all",
            )
        return replace(masks, sizes=sizes)

    def masks_to_measure(self) -> Masks:
        """The masks as given, with a size for the polygons."""
        masks = self.rows.masks or mask_columns.absent(len(self.rows))
        sizes = self.sizes_of_images()
        sizes[~_fits_a_mask(sizes)] = _OPEN_CANVAS
        return replace(
            masks, sizes=np.where((masks.kinds == POLYGONS)[:, None], sizes, masks.sizes)
        )

    def sizes_of_images(self) -> np.ndarray:
        return np.append(self.image_sizes, np.ones((1, 2), np.int32), 0).take(self.images, axis=0)

    def measure(self, masks: Masks, rows: np.ndarray) -> mask_columns.Extents:
        extents = mask_columns.measure(masks, rows, self.threads)
        if len(damaged := np.flatnonzero(extents.problems)):
            problem = mask_columns.PROBLEMS[extents.problems[damaged[0]]]
            self.refuse(
                "damaged mask", damaged, f"has a segmentation that {problem}; encode it again"
            )
        return extents

    def poses_to_compare(self, sigma_count: int, may_be_empty: bool) -> Poses:
        refuse_faults(self.rows, ["keypoints", "num_keypoints"], self.findings)
        poses = self.rows.poses or Poses(np.empty((0, 2)), np.zeros((len(self.rows), 2), np.int64))
        counts = poses.spans[:, 1] - poses.spans[:, 0]
        rows = self.unexplained(self.where(counts == 0), "keypoints")
        if len(rows) and not (may_be_empty and self.rows.poses):
            self.refuse("no keypoints", rows, "has no keypoints, which iou_type='keypoints' needs")
        if len(rows := self.where((counts != 0) & (counts != sigma_count))):
            self.refuse(
                "keypoint count",
                rows,
                f"has {counts[rows[0]]} keypoints, but there are {sigma_count} sigmas; keypoints "
                "are x, y, visibility triples, and a skeleton other than COCO's needs sigmas=",
            )
        return poses

    def pose_extents(self, rows: np.ndarray) -> np.ndarray:
        """NaN for a row without labelled points."""
        if self.rows.poses is None:
            return np.full((len(rows), 4), np.nan)
        return measure_poses(self.rows.poses.points, self.rows.poses.spans[rows])

    def derive_boxes(self) -> None:
        """Gives each row without a box the one around its mask, or else its keypoints."""
        rows = self.without_box()
        if not len(rows):
            return
        self.fill_boxes(rows, self.pose_extents(rows))
        if len(masked := self.with_mask(rows)):
            masks = self.masks_to_measure()
            self.measure(masks, masked)
            self.boxes[masked] = mask_columns.bounding_boxes(masks, masked, self.threads)
        if len(rows := self.unexplained(self.where(np.isnan(self.boxes[:, 0])), "bbox")):
            self.refuse("no box", rows, "has no bbox, nor a mask or keypoints to take one from")


def _fits_a_mask(sizes: np.ndarray) -> np.ndarray:
    pixels = sizes[:, 0].astype(np.int64) * sizes[:, 1]
    return (pixels > 0) & (pixels < 2**32) & (np.maximum(sizes[:, 0], sizes[:, 1]) <= SIDE_LIMIT)

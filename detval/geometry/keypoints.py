"""Poses, compared by object keypoint similarity (OKS)."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from detval._kernels.keypoint_overlap import KeypointOverlap, measure_poses
from detval.core.annotations import Points, rows_in
from detval.core.conventions import Conventions
from detval.core.dataset import Dataset, Instances
from detval.geometry.base import Geometry
from detval.geometry.shapes import NOWHERE, Shapes
from detval.settings import Option, Settings
from detval.utils.text import counted
from detval.utils.validation import numbers, split_words, switch

MAX_KEYPOINTS = 100_000
# COCO's per-point deviations, in tenths.
_FACE = (0.26, 0.25, 0.25, 0.35, 0.35)
_LIMBS = (0.79, 0.79, 0.72, 0.72, 0.62, 0.62, 1.07, 1.07, 0.87, 0.87, 0.89, 0.89)
COCO_SIGMAS = tuple(tenths / 10 for tenths in _FACE + _LIMBS)

_SIGMAS = Option(
    "sigmas", "a positive number for each keypoint; by default COCO's 17",
    partial(numbers, most=MAX_KEYPOINTS, low=1e-100, high=1e100), None, "SIGMA", split_words,
    lambda given, _: given or COCO_SIGMAS,
)  # fmt: skip
_USE_AREA = Option(
    "use_area", "a pose's scale is its area; if not, 0.53 of its box's", switch, True
)
_FIGURE_SHARE = 0.53  # of its box


class Keypoints(Geometry):
    name = field = "keypoints"
    family = "poses"
    overlap_name = "OKS"
    cost = 4
    options = (_SIGMAS, _USE_AREA)
    is_dotted = True
    area_role = "is the scale of keypoint similarity"

    def prepare_objects(self, shapes: Shapes, settings: Settings) -> None:
        shapes.require("bbox")
        shapes.poses = _poses(shapes, len(settings.sigmas), may_be_empty=True)
        is_bare = _without_points(shapes, settings)
        shapes.ignored |= is_bare & (settings.protocol.bare_poses != "missed")
        given, rows = shapes.areas, shapes.fill_object_areas()
        if not settings.use_area:
            shapes.areas = np.nan_to_num(shapes.boxes[:, 3] * shapes.boxes[:, 2] * _FIGURE_SHARE)
            given, rows = np.full(len(given), np.nan), shapes.without_box()
        if len(rows := rows[~shapes.ignored[rows]]):
            area = "no area" if np.isnan(given[rows[0]]) else f"area {given[rows[0]]:g}"
            shapes.refuse(
                "no area",
                rows,
                f"has {area}, which leaves keypoint similarity without a scale; give each pose "
                "the 'area' of its figure or a mask, or a box and pass use_area=False",
                ("use_area", False),
            )
        shapes.fill_boxes(shapes.without_box(), np.array([NOWHERE, NOWHERE, 0, 0]))

    def prepare_detections(self, shapes: Shapes, settings: Settings) -> None:
        shapes.poses = _poses(shapes, len(settings.sigmas), may_be_empty=False)
        shapes.fill_detection_areas()
        if settings.protocol.drops_invisible:
            shapes.images[is_invisible := shapes.rows.has("num_keypoints of 0")] = -1
            if len(is_invisible) and is_invisible.all():
                shapes.findings.warn(
                    "invisible poses",
                    f"{shapes.rows.source} has no point with a confidence above 0, so all poses "
                    "are dropped, as in xtcocotools; make each point's third value 1",
                )

    def implied_options(self, conventions: Conventions, protocol: Any) -> dict[str, Any]:
        implied = {} if conventions.use_area else {"use_area": False}
        return implied | (
            {"sigmas": conventions.sigmas}
            if conventions.sigmas and "sigmas" not in protocol.defaults
            else {}
        )

    def point_count(self, settings: Settings) -> int:
        return len(settings.sigmas)

    def kernel(self, dataset: Dataset, settings: Settings) -> KeypointOverlap:
        objects, poses = dataset.objects, dataset.detections.poses
        # A pose without points is compared by its box, unless nothing is to find it.
        is_missed = settings.protocol.bare_poses == "missed"
        boxes = (
            np.tile([NOWHERE, NOWHERE, 0, 0], (len(objects.boxes), 1))
            if is_missed
            else objects.boxes
        )
        return KeypointOverlap(objects.poses, boxes, objects.areas, poses, settings.sigmas)

    def hulls(self, instances: Instances, rows: np.ndarray) -> np.ndarray:
        assert instances.poses is not None
        return np.nan_to_num(measure_poses(instances.poses.points, instances.poses.spans[rows]))

    def outlines(self, instances: Instances, rows: np.ndarray) -> Points:
        assert instances.poses is not None
        own = instances.poses.take(rows).compact()
        own.points[~own.points.any(axis=1)] = np.nan  # as models write a point that they lack
        return own

    def fingerprint(self, instances: Instances, rows: np.ndarray) -> list[np.ndarray]:
        if instances.poses is None or not len(points := instances.poses.points):
            return []
        return [*points.take(instances.poses.spans[rows, 0], axis=0, mode="clip").T]

    def contents(self, instances: Instances, rows: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        yield from super().contents(instances, rows)
        assert instances.poses is not None
        starts, stops = instances.poses.spans[rows].T
        yield "keypoints", stops - starts
        yield "keypoints", instances.poses.points[rows_in(starts, stops)]


def _poses(shapes: Shapes, sigma_count: int, may_be_empty: bool) -> Points:
    shapes.require("keypoints", "num_keypoints")
    poses = shapes.rows.poses or Points(np.empty((0, 2)), np.zeros((len(shapes.rows), 2), np.int64))
    counts = poses.spans[:, 1] - poses.spans[:, 0]
    rows = shapes.unexplained(shapes.where(counts == 0), "keypoints")
    if len(rows) and not (may_be_empty and shapes.rows.poses):
        shapes.refuse("no keypoints", rows, "has no keypoints, which iou_type='keypoints' needs")
    if len(rows := shapes.where((counts != 0) & (counts != sigma_count))):
        shapes.refuse(
            "keypoint count",
            rows,
            f"has {counts[rows[0]]} keypoints, but there are {sigma_count} sigmas; keypoints "
            "are x, y, visibility triples, and a skeleton other than COCO's needs sigmas=",
            ("sigmas", None),
        )
    return poses


def _without_points(shapes: Shapes, settings: Settings) -> np.ndarray:
    """num_keypoints decides where it is given, as in pycocotools."""
    objects = shapes.rows
    unlabelled = np.isnan(shapes.pose_extents(np.arange(len(objects)))[:, 0])
    if settings.protocol.bare_poses != "num_keypoints":
        return unlabelled
    without = objects.has("num_keypoints of 0") | unlabelled & ~objects.has("num_keypoints")
    # CrowdPose's num_keypoints counts only the visible points.
    if not settings.protocol.drops_invisible and len(rows := shapes.where(without != unlabelled)):
        shapes.findings.warn(
            "num_keypoints",
            f"{objects.locate(rows[0])}: num_keypoints and keypoints disagree on whether any point "
            f"is labelled ({counted(len(rows), 'annotation')}); num_keypoints decides which are "
            "ignored, so remove it if it is wrong",
        )
    return without


KEYPOINTS = Keypoints()

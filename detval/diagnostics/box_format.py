"""Signs of a wrong format or unit that one input shows by itself. Each looks at a sample."""

import numpy as np

from detval._kernels.rle_columns import POLYGONS
from detval.core.annotations import Detections, GroundTruth
from detval.core.box_formats import MOST_NORMALISED
from detval.core.dataset import DetectionInstances
from detval.errors import Findings
from detval.geometry.shapes import Shapes

_SAMPLE_ROWS = 128
_AS_XYWH = "write the ground truth's boxes as x, y, width, height in pixels"


def _sample(count: int) -> slice:
    return slice(0, count, count // _SAMPLE_ROWS + 1)


def _looks_normalised(coordinates: np.ndarray) -> bool:
    is_tiny = coordinates.size > 0 and abs(coordinates).max() < MOST_NORMALISED
    return bool(is_tiny and (coordinates % 1).any())


def check_ground_truth(
    ground_truth: GroundTruth, shapes: Shapes, areas: np.ndarray, findings: Findings
) -> None:
    rows = _sample(len(ground_truth))
    boxes, areas = shapes.boxes[rows], areas[rows]
    if len(boxes) < 4:
        return
    with np.errstate(all="ignore"):
        shares = areas / (boxes[:, 2] * boxes[:, 3])
        fit_as_given = np.count_nonzero(abs(shares - 1) < 0.02) > len(boxes) / 2
        may_be_corners = (boxes[:, 2:] > boxes[:, :2]).all()
        if may_be_corners and not fit_as_given and _areas_fit_corners(boxes, areas):
            findings.suspect(
                "box format",
                f"{ground_truth.source}: the areas fit the boxes as xyxy corners and not as xywh, as in "
                f"bbox {ground_truth.quote_box((len(boxes) - 1) * rows.step)} with area "
                f"{areas[-1]:g}; {_AS_XYWH}",
            )
        elif _looks_normalised(boxes):
            findings.warn(
                "box format",
                f"{ground_truth.source}: all {len(boxes)} sampled boxes look normalised, like "
                f"{ground_truth.quote_box(0)}, but they are read as pixels; {_AS_XYWH}",
            )
        elif may_be_corners and (count := _outside_unless_corners(shapes, rows)):
            findings.warn(
                "box format",
                f"{ground_truth.source}: {count} of {len(boxes)} sampled boxes reach far outside their "
                f"image as xywh, and all fit as xyxy corners, like {ground_truth.quote_box(0)}; "
                f"{_AS_XYWH}",
            )
        elif len(far := np.flatnonzero((shares > 4) | (shares < 0.005))) >= 0.9 * len(boxes):
            findings.warn(
                "implausible area",
                f"{ground_truth.locate(far[0] * rows.step)} has area {areas[far[0]]:g} but a box of "
                f"{boxes[far[0], 2:].prod():g} square pixels, and {len(far)} of {len(boxes)} "
                "sampled annotations are as far off; the size classes follow area, so remove it if "
                "it is wrong",
            )


def _areas_fit_corners(boxes: np.ndarray, areas: np.ndarray) -> bool:
    shares = areas / (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)
    return bool(np.count_nonzero(abs(shares - 1) < 0.02) >= 0.9 * len(boxes))


def _outside_unless_corners(shapes: Shapes, rows: slice) -> int:
    """How many boxes stick far out of their image, if that is many and none would as corners."""
    boxes, images = shapes.boxes[rows], shapes.images[rows]
    if len(boxes) < 8 or images.min() < 0:
        return 0
    edges = shapes.image_sizes[images, ::-1]
    if boxes.min() < -1 or (boxes[:, 2:] > edges + 1.0).any():
        return 0
    count = int(np.count_nonzero((boxes[:, :2] + boxes[:, 2:] > 1.2 * edges).any(axis=1)))
    return count if 4 * count >= len(boxes) else 0


def check_detections(
    detections: Detections, instances: DetectionInstances, findings: Findings
) -> None:
    """Boxes are tried against the objects instead, which `diagnoses` does."""
    rows = _sample(len(detections))
    if instances.poses is not None:
        noun, points = "keypoints", instances.poses.points
        is_normalised = _looks_normalised(points[_sample(len(points))])
    elif instances.masks is not None and instances.extents is not None and len(detections) >= 4:
        noun, are_polygons = "polygons", (instances.masks.kinds[rows] == POLYGONS).all()
        is_normalised = bool(are_polygons and instances.extents.areas[rows].max() <= 1)
    else:
        return
    if is_normalised and instances.images.min() >= 0:
        findings.warn(
            "normalised geometry",
            f"{detections.locate(0)} has {noun} that span about one pixel, and so have all the sampled "
            f"ones of {len(detections):,}; if they are normalised, give them in pixels",
        )

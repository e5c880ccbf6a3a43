"""Detections with NaN or infinity, as a model gives while its training goes wrong."""

from dataclasses import replace

import numpy as np

from detval._kernels.rle_columns import POLYGONS
from detval.errors import Findings
from detval.geometry.shapes import NOWHERE
from detval.io.columns import Detections
from detval.utils.text import counted


def defuse(detections: Detections, scored_field: str, findings: Findings) -> Detections:
    """Refuses them or, where a run has to go on, leaves them with shapes that match nothing."""
    fields = ("score", "bbox", "poly", "obb", "rbox", scored_field)
    faults = [fault for fault in detections.faults if fault.is_diverged and fault.field in fields]
    if not faults:
        return detections
    boxes, scores = detections.boxes, detections.scores
    masks, poses = detections.masks, detections.poses
    is_lost = ~np.isfinite(scores) | np.isinf(boxes).any(axis=1)
    if poses is not None and "keypoints" in fields:
        lost_before = np.append(0, np.cumsum(~np.isfinite(poses.points).all(axis=1)))
        is_lost |= np.diff(lost_before[poses.spans])[:, 0] > 0
        spans = poses.spans.copy()
        spans[is_lost] += len(poses.points) - spans[is_lost, :1]
        far = np.full((np.diff(spans).max(initial=0), 2), NOWHERE)
        poses = replace(poses, points=np.vstack([poses.points, far]), spans=spans)
    polygons, turned = detections.polygons, detections.rotated_boxes
    if polygons is not None:
        is_lost |= np.isinf(polygons.corners()).any(axis=1)
        polygons = polygons.compact()
        polygons.points[is_lost.repeat(polygons.counts)] = 0
    if turned is not None:
        is_lost |= np.isinf(turned).any(axis=1)
        turned = np.where(is_lost[:, None], 0, turned)
    if masks is not None:
        kinds = np.where(is_lost & (masks.kinds != 0), np.uint8(POLYGONS), masks.kinds)
        masks = replace(masks, kinds=kinds, spans=masks.spans * ~is_lost[:, None])
    if not findings.trusting:
        for fault in faults:
            findings.refuse(fault.field, fault.message)
    elif is_lost.any():
        findings.warn(
            "not finite",
            f"{detections.locate(int(is_lost.argmax()))} has NaN or infinity in its score or shape "
            f"({counted(int(is_lost.sum()), 'detection')}); such a detection is a false positive, "
            "and ranks last if it has no score",
        )
    boxes = np.where(is_lost[:, None] & ~np.isnan(boxes), 0, boxes)
    scores = np.where(np.isfinite(scores), scores, -np.inf)
    others = tuple(fault for fault in detections.faults if fault not in faults)
    return replace(
        detections, boxes=boxes, scores=scores, masks=masks, poses=poses, polygons=polygons,
        rotated_boxes=turned, faults=others,
    )  # fmt: skip

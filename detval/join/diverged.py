"""Detections with NaN or infinity, as a model gives while its training goes wrong."""

from dataclasses import replace

import numpy as np

from detval._kernels.rle_columns import POLYGONS
from detval.core.annotations import Detections
from detval.errors import Findings, counted

_NOWHERE = -1e30


def defuse(detections: Detections, with_poses: bool, findings: Findings) -> Detections:
    """Refuses them or, where a run has to go on, leaves them with shapes that match nothing."""
    faults = [
        f for f in detections.faults if f.is_diverged and (with_poses or f.field != "keypoints")
    ]
    if not faults:
        return detections
    if not findings.trusting:
        for fault in faults:
            findings.refuse(fault.field, fault.message)
    is_lost = ~np.isfinite(detections.scores) | np.isinf(detections.boxes).any(axis=1)
    masks, poses = detections.masks, detections.poses
    if poses is not None and with_poses:
        lost_before = np.append(0, np.cumsum(~np.isfinite(poses.points).all(axis=1)))
        is_lost |= np.diff(lost_before[poses.spans])[:, 0] > 0
        spans, points = poses.spans.copy(), poses.points
        spans[is_lost] += len(points) - spans[is_lost, :1]
        far = np.full((np.diff(spans).max(initial=0), 2), _NOWHERE)
        poses = replace(poses, points=np.vstack([points, far]), spans=spans)
    if masks is not None:
        kinds = np.where(is_lost & (masks.kinds != 0), np.uint8(POLYGONS), masks.kinds)
        masks = replace(masks, kinds=kinds, spans=masks.spans * ~is_lost[:, None])
    if findings.trusting and is_lost.any():
        findings.warn(
            "not finite",
            f"{detections.locate(int(is_lost.argmax()))} has NaN or infinity in its score or shape "
            f"({counted(int(is_lost.sum()), 'detection')}); such a detection is a false "
            "positive, and ranks last if it has no score",
        )
    return replace(
        detections,
        boxes=np.where(is_lost[:, None] & ~np.isnan(detections.boxes), 0, detections.boxes),
        scores=np.where(np.isfinite(detections.scores), detections.scores, -np.inf),
        masks=masks,
        poses=poses,
        faults=tuple(fault for fault in detections.faults if fault not in faults),
    )

"""Spots poses that have the right points in another order."""

from dataclasses import replace

import numpy as np

from detval.core.annotations import Points
from detval.core.dataset import spans
from detval.diagnostics.case import Case
from detval.diagnostics.evidence import by_chance, matches_by_level, weigh
from detval.diagnostics.image_ids import moved_on
from detval.diagnostics.trial import Trial

_MOST_POINTS = 200  # in a skeleton, since each is compared with each
_MOST_PAIRS = 60
_SPREAD = 0.01  # of the object's area: the squared distance within which two points are near


def check_pose_order(case: Case) -> bool:
    dataset, rows, sampler = case.dataset, case.rows, case.sampler
    ours, theirs = dataset.detections.poses, dataset.objects.poses
    if ours is None or theirs is None or (length := len(case.settings.sigmas)) > _MOST_POINTS:
        return False
    trial = Trial(case, rows, as_given=False)
    pairs = trial.pairs()
    pairs = pairs[np.argsort(-pairs["overlap"], kind="stable")[:_MOST_PAIRS]]
    objects, steps = trial.object_rows[pairs["gt"]], np.arange(length)
    detected = ours.points[ours.spans[rows[pairs["detection"]], :1] + steps]
    labelled = theirs.points.take(theirs.spans[objects, :1] + steps, axis=0, mode="clip")
    squares = np.square(labelled[:, :, None] - detected[:, None]).sum(axis=3)
    nearness = np.exp(-squares / (_SPREAD * dataset.objects.areas[objects, None, None]))
    order = _assign(np.nansum(nearness, axis=0))
    if (order == steps).all():
        return False
    own_spans = np.zeros_like(ours.spans)
    own_spans[rows] = spans(np.arange(len(rows) + 1) * length)
    poses = Points(ours.points[(ours.spans[rows, :1] + order).ravel()], own_spans)
    reordered = replace(dataset, detections=replace(dataset.detections, poses=poses))
    kernel = case.settings.geometry.kernel(reordered, case.settings)
    images = dataset.detections.images[rows]
    chance = by_chance(lambda n: sampler.pairs(rows, moved_on(images, n), kernel), len(trial.spans))
    now, then = matches_by_level(case.pairs), matches_by_level(sampler.pairs(rows, None, kernel))
    if then[1] * 3 < then[0]:  # some order brings even a misplaced pose nearer
        return False
    if (verdict := weigh(now, then, chance, len(rows), case.reachable)) is not None:
        reading = (
            "with their keypoints in another order; to follow the ground truth's skeleton, take "
            f"each pose's points in the order {order.tolist()}"
        )
        verdict.report(case.findings, "keypoint order", case.detections.source, reading)
    return verdict is not None


def _assign(nearness: np.ndarray) -> np.ndarray:
    """A column for each row, the nearest first. In doubt a row keeps its own."""
    nearness = nearness + 1e-3 * np.eye(len(nearness))
    order = np.empty(len(nearness), np.int64)
    for _ in order:
        row, column = divmod(int(nearness.argmax()), len(order))
        order[row], nearness[row], nearness[:, column] = column, -1, -1
    return order

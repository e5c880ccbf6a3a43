"""Ultralytics' validation, whose rules have changed with its versions."""

import re
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from detval.core.accumulate import AP_RULES, count_objects
from detval.core.dataset import Dataset
from detval.core.matching import Matches
from detval.core.repeats import repeated_rows
from detval.core.summary import Extras, Row, extra_row, rows_at_thresholds
from detval.errors import Findings, InputError
from detval.io.columns import GroundTruth
from detval.protocols.limits import PER_IMAGE, require_one_limit
from detval.protocols.rules import ANY_SIZE, Inputs, Preparation, Protocol, Selection
from detval.settings import Settings

_NAME = re.compile(r"ultralytics(?:-v?(\d{1,4})\.(\d{1,4})\.(\d{1,4}))?", re.ASCII)
_LATEST = (8, 4, 277)
# The first versions that ...
_WITHOUT_RAMP, _MATCHES_FREE_OBJECTS, _RAISES_THE_LIMIT = (8, 4, 37), (8, 4, 176), (8, 4, 135)
_SCORES = np.linspace(0, 1, 1000)
_SMOOTHING = 101  # of those scores


class _Change(NamedTuple):
    """One whose exact release is not known."""

    after: tuple[int, ...]
    by: tuple[int, ...]


_AP_AND_IOU_AS_COCO = _Change(after=(8, 4, 190), by=(8, 4, 255))
_POSES_AS_COCO = _Change(after=(8, 4, 257), by=(8, 4, 277))


def _rows(settings: Settings) -> list[Row]:
    is_usual = settings.thresholds == settings.protocol.iou_thresholds
    labels = ("mAP50-95" if is_usual else "mAP", "mAP50", "mAP75")
    rows = zip(rows_at_thresholds(settings, "AP", "mAP"), labels, strict=True)
    extras = map(extra_row, ("precision", "recall", "score"), ("precision", "recall", "at score"))
    return [*(row._replace(label=label) for row, label in rows), *extras]


def _at_the_best_f1(matches: Matches, threads: int) -> Extras:
    """Precision and recall at IoU 0.5, at the score where the classes' smoothed mean F1 peaks."""
    settings, starts = matches.settings, matches.ranking.class_starts
    objects = count_objects(matches, settings.main_range, None)
    classes, threshold = np.flatnonzero(objects), settings.threshold_index(0.5)
    precision, recall = np.full((2, len(objects)), np.nan)
    per_class = {"precision": precision, "recall": recall}
    if threshold is None or not len(classes):
        return Extras({}, per_class)
    lanes = matches.lanes_for(threshold, settings.main_range)
    claims, bit = lanes.claims, lanes.bit(threshold, settings.main_range)
    true_positives, ranked = claims["position"][claims["tps"] & bit != 0], matches.ranked_scores
    if len(ignored := claims["position"][(claims["lanes"] ^ claims["tps"]) & bit != 0]):
        ranked = np.delete(ranked, ignored)
        starts, true_positives = (at - ignored.searchsorted(at) for at in (starts, true_positives))

    def curves(index: int, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Linear in the score, so only the detections on either side of each are needed."""
        start, stop = starts[index : index + 2]
        if start == stop:
            return np.zeros(len(scores)), np.zeros(len(scores))
        rising = -ranked[start:stop]
        after = rising.searchsorted(-scores[::-1], "right")
        ranks = np.sort(np.append(after - 1, after).clip(0, stop - start - 1), kind="stable")
        earlier = true_positives.searchsorted(np.int32(start))
        tp = true_positives.searchsorted((start + ranks).astype(np.int32), "right") - earlier
        return (
            np.interp(-scores, rising[ranks], tp / (ranks + 1), left=1),
            np.interp(-scores, rising[ranks], tp / objects[index], left=0),
        )

    total = np.zeros(len(_SCORES))
    for index in classes.tolist():
        p, r = curves(index, _SCORES)
        total += 2 * p * r / (p + r + 1e-16)
    padded = np.pad(total / len(classes), _SMOOTHING // 2, "edge")
    best = int(np.convolve(padded, np.ones(_SMOOTHING) / _SMOOTHING, "valid").argmax())
    for index in classes.tolist():
        [precision[index]], [recall[index]] = curves(index, _SCORES[best : best + 1])
    means = {name: float(column[classes].mean()) for name, column in per_class.items()}
    return Extras(means | {"score": float(_SCORES[best])}, per_class)


def _with_room_for_all_objects(inputs: Inputs, findings: Findings) -> Inputs:
    objects, _, settings = inputs
    if "max_dets" in settings.stated or len(objects) <= settings.max_dets[-1]:
        return inputs
    images = objects.images.ids.find(objects.image_ids)[~objects.has("iscrowd")]
    most = max(int(np.bincount(images + 1, minlength=2)[1:].max()), settings.max_dets[-1])
    return inputs._replace(settings=settings.changed(max_dets=(most,)))


def _without_repeated_labels(
    dataset: Dataset, ground_truth: GroundTruth, settings: Settings, *_: object
) -> Dataset:
    """Its reader of YOLO's label files drops a line that repeats another."""
    if ground_truth.conventions.format != "yolo":
        return dataset
    objects, images = dataset.objects, dataset.objects.images.copy()
    images[repeated_rows(objects, np.flatnonzero(objects.in_scope()), settings.geometry)] = -1
    return replace(dataset, objects=replace(objects, images=images))


_ROOM = Preparation("The limit rises to the fullest image's objects", _with_room_for_all_objects)
_ONCE = Selection("Repeated lines of YOLO labels count once", _without_repeated_labels)


def _check(settings: Settings) -> None:
    require_one_limit(settings)
    version = _version(name := settings.protocol.name)
    changes = [_AP_AND_IOU_AS_COCO] + [_POSES_AS_COCO] * (settings.protocol.family == "poses")
    for old, new in changes:
        if version and old < version < new:
            old_name, new_name = ("ultralytics-{}.{}.{}".format(*one) for one in (old, new))
            raise InputError(
                f"detval does not know whether {name} has the rules of {old_name} or the changed "
                f"ones of {new_name}; name the one that gives your run's number"
            )


def _version(name: str) -> tuple[int, ...] | None:
    if not (found := _NAME.fullmatch(name)):
        return None
    return tuple(map(int, found.groups())) if found[1] else _LATEST


def of_version(name: str) -> tuple[Protocol, ...]:
    """For boxes and for poses, or none if the name is no version's."""
    if not (version := _version(name)):
        return ()
    is_like_coco = version >= _AP_AND_IOU_AS_COCO.by
    trapezoid = "trapezoid" if version >= _WITHOUT_RAMP else "trapezoid-ramp"
    rule = partial(
        Protocol, name, max_dets=(300,), area_ranges=ANY_SIZE, ignored_fields=(), crowds="deleted",
        preparations=(_ROOM,) * (version >= _RAISES_THE_LIMIT), selections=(PER_IMAGE, _ONCE),
        float32=True, first_wins=True, best_only=version < _MATCHES_FREE_OBJECTS,
        ap=AP_RULES["101-point" if is_like_coco else trapezoid],
        refused=("area_ranges", "use_ignore", "inclusive_pixels"), check=_check,
        rows=_rows, extras=_at_the_best_f1,
    )  # fmt: skip
    poses = partial(rule, family="poses", defaults={"use_area": False})
    return (
        rule(only=("bbox", "rotated"), rectangles=True, probiou=not is_like_coco),
        poses(bare_poses="points", first_wins=False)
        if version >= _POSES_AS_COCO.by
        else poses(bare_poses="missed"),
    )

"""Poses as xtcocotools scores them for mmpose: its plain rules, CrowdPose and COCO-WholeBody."""

from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from detval._kernels.keypoint_overlap import measure_poses
from detval._kernels.table import FLAGS
from detval.core.accumulate import Request, accumulate
from detval.core.annotations import Annotations, Points
from detval.core.matching import Matches
from detval.core.summary import Extras, Row, extra_row, rows_at_thresholds
from detval.errors import Findings, InputError
from detval.io.columns import Detections
from detval.protocols.coco import COCO_POSES
from detval.protocols.rules import ALL, Inputs, Preparation, Protocol
from detval.settings import Settings
from detval.utils.text import show

Side = TypeVar("Side", bound=Annotations)

# The data sets' per-point deviations, in thousandths.
_CROWD = "79 79 72 72 62 62 107 107 87 87 89 89 79 79"
_HAND = "29 22 35 37 47 26 25 24 35 18 24 22 26 17 21 21 32 20 19 22 31"
_PARTS = {
    "body": "26 25 25 35 35 79 79 72 72 62 62 107 107 87 87 89 89",
    "foot": "68 66 66 92 94 94",
    "face": "42 43 44 43 40 35 31 25 20 23 29 32 37 38 43 41 45 13 12 11 11 12 12 11 11 13 15 9 7 "
    "7 7 12 9 8 16 10 17 11 9 11 9 7 13 8 11 12 10 34 8 8 9 8 8 7 10 8 9 9 9 7 7 8 11 8 8 8 10 8",
    "lefthand": _HAND,
    "righthand": _HAND,
}
_COUNTS = {part: len(sigmas.split()) for part, sigmas in _PARTS.items()}
_ALL = sum(_COUNTS.values())
_NO_POINTS = np.uint16(FLAGS["num_keypoints of 0"])  # of a detection: none is visible
_CROWDING = {"easy": (-np.inf, 0.2), "medium": (0.2, 0.8), "hard": (0.8, np.inf)}

XTCOCOTOOLS = replace(
    COCO_POSES, name="xtcocotools", only=("keypoints",), bare_poses="points", drops_invisible=True
)


def _sigmas(thousandths: str) -> tuple[float, ...]:
    return tuple(int(word) / 1000 for word in thousandths.split())


def _crowd_rows(settings: Settings) -> list[Row]:
    rows = rows_at_thresholds(settings, "AP", "mAP") + rows_at_thresholds(settings, "AR", "AR")
    return rows + [extra_row(f"AP_{level}", f"AP {level}") for level in _CROWDING]


def _with_crowd_index(inputs: Inputs, findings: Findings) -> Inputs:
    images, source = inputs.ground_truth.images, inputs.ground_truth.source
    try:
        indices = np.array(images.attributes.get("crowdIndex", np.nan), np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{source}: each image's crowdIndex must be a number") from None
    if np.isnan(indices).any() and source != "targets":
        findings.warn(
            "crowd index",
            f"{source} has images without a crowdIndex, which are left out of the easy, medium "
            "and hard AP",
        )
    return inputs


def _by_crowding(matches: Matches, threads: int) -> Extras:
    """Rounded to four decimals, as they are published."""
    settings, images = matches.settings, matches.dataset.images
    indices = np.array(images.attributes.get("crowdIndex", [np.nan] * len(images.ids)), np.float64)
    request, values = Request(settings.main_range, settings.main_limit), {}
    for level, (low, high) in _CROWDING.items():
        [curves] = accumulate(matches, [request], threads, (low <= indices) & (indices < high))
        if len(curves.classes):
            values[f"AP_{level}"] = float(curves.ap_terms().mean().round(4))
    return Extras(values, {})


CROWDPOSE = replace(
    XTCOCOTOOLS, name="crowdpose", bare_poses="num_keypoints", area_ranges=(ALL,),
    defaults={"sigmas": _sigmas(_CROWD), "use_area": False}, fields=("crowdIndex",),
    refused=("area_ranges",),
    preparations=(Preparation(None, _with_crowd_index),), rows=_crowd_rows, extras=_by_crowding,
)  # fmt: skip


def _points_of(side: Annotations, part: str) -> tuple[np.ndarray, np.ndarray]:
    """[N, K, 2] with NaN where an object has no label, and whether any point is visible."""
    count, first = _COUNTS[part], sum(list(_COUNTS.values())[: list(_COUNTS).index(part)])
    if (listed := side.attributes.get(f"{part}_kpts")) is None:
        sizes = set() if side.poses is None else set(side.poses.counts.tolist())
        has_all, has_own = sizes == {_ALL}, part == "body" and sizes == {count}
        if side.poses is None or not (has_all or has_own):
            field = "keypoints" if part == "body" else f"{part}_kpts"
            raise InputError(f"{side.source} needs {count} points in {field}, or 133 in keypoints")
        points = side.poses.compact().points.reshape(len(side), -1, 2)
        return points[:, first : first + count], ~side.has("num_keypoints of 0")
    triples = np.empty((len(side), count, 3))
    for row, own in enumerate(listed):
        try:
            triples[row] = np.array(own, np.float64).reshape(count, 3)
        except (TypeError, ValueError, OverflowError):
            triples[row] = np.nan
    if not (fine := np.isfinite(triples).all(axis=(1, 2))).all():
        problem = (
            f"has the {part}_kpts {show(listed[fine.argmin()])}, not {3 * count} finite numbers"
        )
        raise InputError(f"{side.locate(int(fine.argmin()))} {problem}")
    is_visible = triples[..., 2:] > 0
    points = np.where(is_visible | isinstance(side, Detections), triples[..., :2], np.nan)
    return points, np.asarray(is_visible.any(axis=(1, 2)))


def _with_points(side: Side, parts: tuple[str, ...]) -> Side:
    """Those of these parts, unless `keypoints` has just them."""
    total = sum(_COUNTS[part] for part in parts)
    is_joined = not any(f"{part}_kpts" in side.attributes for part in parts)
    if not len(side) or (is_joined and side.poses and (side.poses.counts == total).all()):
        return side
    pieces, visible = zip(*(_points_of(side, part) for part in parts), strict=True)
    flags = side.flags & ~_NO_POINTS | ~np.any(visible, axis=0) * _NO_POINTS
    return replace(side, poses=Points.of(np.hstack(pieces), np.full(len(side), total)), flags=flags)


def _with_body_boxes(detections: Detections) -> Detections:
    """The body decides a detection's size class, whichever part is scored."""
    poses, count = detections.poses, _COUNTS["body"]
    if poses is None or detections.all_have("bbox") or set(poses.counts.tolist()) - {count, _ALL}:
        return detections
    boxes = measure_poses(poses.points, poses.spans[:, :1] + np.array([0, count]))
    boxes = np.where(detections.has("bbox")[:, None], detections.boxes, boxes)
    return replace(detections, boxes=boxes, flags=detections.flags | np.uint16(FLAGS["bbox"]))


def _with_own_scores(detections: Detections, field: str) -> Detections:
    try:
        scores = np.array(detections.attributes.get(field, np.nan), np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{detections.source}: each {field} must be a number") from None
    return replace(detections, scores=np.where(np.isfinite(scores), scores, detections.scores))


def _with_parts(parts: tuple[str, ...], score: str, inputs: Inputs, findings: Findings) -> Inputs:
    objects, detections, settings = inputs
    for side in (objects, detections):
        side.require(["keypoints"], findings)
    detections = _with_own_scores(_with_body_boxes(detections), score)
    return Inputs(_with_points(objects, parts), _with_points(detections, parts), settings)


def _whole_body(name: str, parts: tuple[str, ...]) -> Protocol:
    score = f"{name.removeprefix('wholebody-')}_score" if parts != ("body",) else "score"
    fields = [f"{part}_{kind}" for part in parts if part != "body" for kind in ("kpts", "score")]
    return replace(
        XTCOCOTOOLS, name=name, score_field=score,
        fields=tuple(dict.fromkeys(fields + [score] * bool(fields))),
        defaults={"sigmas": _sigmas(" ".join(_PARTS[part] for part in parts))},
        preparations=(Preparation(None, partial(_with_parts, parts, score)),),
    )  # fmt: skip


WHOLEBODY = (
    _whole_body("wholebody", tuple(_PARTS)),
    *(_whole_body(f"wholebody-{part}", (part,)) for part in _PARTS),
)

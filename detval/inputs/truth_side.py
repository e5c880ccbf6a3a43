"""Ground truth -> its side of a scene."""

import numpy as np

from detval._kernels.rle_columns import POLYGONS
from detval._kernels.table import (
    BROKEN,
    COUNTS_NO_POINTS,
    COUNTS_POINTS,
    CROWD,
    DIFFICULT,
    IGNORE,
    LISTS_NEGATIVE,
)
from detval.data import GroundTruth, Masks
from detval.errors import Findings, counted, show
from detval.ids import Ids
from detval.inputs.areas import lacks_area
from detval.inputs.loading import refuse_faults
from detval.inputs.plausibility import doubt_truth
from detval.inputs.shapes import Shapes
from detval.scene import TruthSide
from detval.settings import Settings

_FLAG_FIELDS = {CROWD: "iscrowd", IGNORE: "ignore", DIFFICULT: "difficult"}
_NOWHERE = (-1e30, -1e30, 0.0, 0.0)


def truth_side(
    truth: GroundTruth,
    image_sizes: np.ndarray,
    settings: Settings,
    threads: int,
    findings: Findings,
) -> TruthSide:
    protocol = settings.protocol
    fields = [name for flag, name in _FLAG_FIELDS.items() if protocol.ignored_flags & flag]
    refuse_faults(truth, fields + ["bbox"] * (settings.iou_type != "segm"), findings)
    images = _find_listed(truth, truth.images.ids, truth.image_ids, "image", threads, findings)
    classes = _find_listed(
        truth, truth.categories.ids, truth.category_ids, "category", threads, findings
    )
    images[(classes < 0) | (truth.flags & BROKEN != 0)] = -1
    shapes = Shapes(truth, images, image_sizes, truth.boxes, findings, threads)
    ignored = truth.flags & protocol.ignored_flags != 0
    masks = poses = None
    if settings.iou_type == "bbox":
        shapes.derive_boxes()
    elif settings.iou_type == "segm":
        masks = shapes.masks_to_compare()
        shapes.measure(masks, shapes.where(masks.kinds != POLYGONS))
    else:
        poses = shapes.poses_to_compare(len(settings.sigmas), may_be_empty=True)
        ignored |= _without_points(truth, shapes)
    areas = _areas(truth, shapes, masks, ignored if poses else None)
    doubt_truth(truth, shapes, areas, findings)
    if poses:
        shapes.fill_boxes(shapes.without_box(), np.array(_NOWHERE))
    _warn_of_unused_fields(truth, shapes, settings)
    return TruthSide(
        images=images,
        classes=classes,
        areas=areas,
        boxes=shapes.boxes,
        masks=masks,
        poses=poses,
        crowd=truth.flags & (CROWD if protocol.crowds else 0) != 0,
        ignored=ignored,
        ids=truth.ids,
    )


def _find_listed(
    truth: GroundTruth, listed: Ids, used: Ids, noun: str, threads: int, findings: Findings
) -> np.ndarray:
    places = listed.find(used, threads)
    if len(places) and places.min() < 0:
        rows = np.flatnonzero((places < 0) & (truth.flags & BROKEN == 0))
        if len(rows):
            report = findings.refuse if len(rows) == len(places) else findings.warn
            report(
                f"unlisted {noun}",
                f"{truth.place(rows[0])} has {noun}_id {show(used.at(rows[0]))}, which the file "
                f"does not list, so it cannot be scored ({len(rows):,} of "
                f"{counted(len(places), 'annotation')}); list each {noun} that is meant to count",
            )
    return places


def _without_points(truth: GroundTruth, shapes: Shapes) -> np.ndarray:
    """num_keypoints decides where it is given, as in pycocotools."""
    unlabelled = np.isnan(shapes.pose_extents(np.arange(len(truth)))[:, 0])
    counts = truth.flags & (COUNTS_POINTS | COUNTS_NO_POINTS)
    without = np.where(counts != 0, counts == COUNTS_NO_POINTS, unlabelled)
    if len(rows := shapes.where(without != unlabelled)):
        shapes.findings.warn(
            "num_keypoints",
            f"{truth.place(rows[0])}: num_keypoints and keypoints disagree on whether any point is "
            f"labelled ({counted(len(rows), 'annotation')}); num_keypoints decides which are "
            "ignored, so remove it if it is wrong",
        )
    return without


def _areas(
    truth: GroundTruth, shapes: Shapes, masks: Masks | None, ignored_poses: np.ndarray | None
) -> np.ndarray:
    box_areas, inverted = shapes.box_areas()
    if len(inverted) and masks is None:
        shapes.refuse(
            "negative size",
            inverted,
            f"has bbox {shapes.boxes[inverted[0]].tolist()}, with a negative width or height; "
            "ground-truth boxes are x, y, width, height from the top left corner",
        )
    rows = lacks_area(truth.areas, shapes.boxes)
    rows = rows[shapes.images[rows] >= 0]
    if not len(rows):
        return truth.areas
    areas = truth.areas.copy()
    areas[rows] = np.nan_to_num(box_areas[rows])
    if len(masked := shapes.with_mask(rows)):
        areas[masked] = shapes.measure(masks or shapes.masks_to_measure(), masked).areas[masked]
    if ignored_poses is not None:
        unscaled = np.setdiff1d(rows[~ignored_poses[rows]], masked)
        if len(unscaled):
            area = truth.areas[unscaled[0]]
            shapes.refuse(
                "no area",
                unscaled,
                f"has {'no area' if np.isnan(area) else f'area {area:g}'}, which leaves keypoint "
                "similarity without a scale; give each pose the area of its figure",
            )
    replaced = rows[(truth.areas[rows] <= 0) & (areas[rows] != truth.areas[rows])]
    if len(replaced := replaced[shapes.images[replaced] >= 0]):
        shapes.findings.warn(
            "placeholder area",
            f"{truth.place(replaced[0])} has the placeholder area {truth.areas[replaced[0]]:g} "
            f"({counted(len(replaced), 'annotation')}), so the area of its mask or box, "
            f"{areas[replaced[0]]:g}, sets its size class",
        )
    return areas


def _warn_of_unused_fields(truth: GroundTruth, shapes: Shapes, settings: Settings) -> None:
    protocol, findings = settings.protocol, shapes.findings
    present = int(np.bitwise_or.reduce(truth.flags)) & ~protocol.ignored_flags
    ways_out = {
        IGNORE: "pass use_ignore=True to honour it",
        DIFFICULT: "protocol='voc' honours it",
        CROWD: "protocol='coco' honours it",
    }
    for flag, way_out in ways_out.items():
        if present & flag:
            rows = shapes.where(truth.flags & (flag | protocol.ignored_flags) == flag)
            if len(rows):
                findings.warn(
                    f"{_FLAG_FIELDS[flag]} flag",
                    f"{truth.place(rows[0])} has {_FLAG_FIELDS[flag]} set "
                    f"({counted(len(rows), 'annotation')}), which the {protocol.name} protocol "
                    f"disregards; {way_out}",
                )
    if not protocol.federated and (lists := np.count_nonzero(truth.images.flags & LISTS_NEGATIVE)):
        findings.warn(
            "lvis fields",
            f"{truth.source} has LVIS's neg_category_ids on {counted(int(lists), 'image')}, which "
            f'the {protocol.name} protocol disregards; pass protocol="lvis" for LVIS\'s numbers',
        )

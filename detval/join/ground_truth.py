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
from detval.core.annotations import GroundTruth, Masks
from detval.core.dataset import ObjectInstances
from detval.core.ids import Ids
from detval.diagnostics.box_format import check_ground_truth
from detval.errors import Findings, counted, show
from detval.geometry.shapes import Shapes
from detval.io.areas import lacks_area
from detval.io.loading import refuse_faults
from detval.settings import Settings

_FLAG_FIELDS = {CROWD: "iscrowd", IGNORE: "ignore", DIFFICULT: "difficult"}
_NOWHERE = (-1e30, -1e30, 0.0, 0.0)


def prepare_ground_truth(
    ground_truth: GroundTruth,
    image_sizes: np.ndarray,
    settings: Settings,
    threads: int,
    findings: Findings,
) -> ObjectInstances:
    protocol = settings.protocol
    fields = [name for flag, name in _FLAG_FIELDS.items() if protocol.ignored_flags & flag]
    refuse_faults(ground_truth, fields + ["bbox"] * (settings.iou_type != "segm"), findings)
    images = _find_listed(
        ground_truth, ground_truth.images.ids, ground_truth.image_ids, "image", threads, findings
    )
    classes = _find_listed(
        ground_truth,
        ground_truth.categories.ids,
        ground_truth.category_ids,
        "category",
        threads,
        findings,
    )
    images[(classes < 0) | (ground_truth.flags & BROKEN != 0)] = -1
    shapes = Shapes(ground_truth, images, image_sizes, ground_truth.boxes, findings, threads)
    ignored = ground_truth.flags & protocol.ignored_flags != 0
    masks = poses = None
    if settings.iou_type == "bbox":
        shapes.derive_boxes()
    elif settings.iou_type == "segm":
        masks = shapes.masks_to_compare()
        shapes.measure(masks, shapes.where(masks.kinds != POLYGONS))
    else:
        poses = shapes.poses_to_compare(len(settings.sigmas), may_be_empty=True)
        ignored |= _without_points(ground_truth, shapes)
    areas = _areas(ground_truth, shapes, masks, ignored if poses else None)
    check_ground_truth(ground_truth, shapes, areas, findings)
    if poses:
        shapes.fill_boxes(shapes.without_box(), np.array(_NOWHERE))
    _warn_of_unused_fields(ground_truth, shapes, settings)
    return ObjectInstances(
        images=images,
        classes=classes,
        areas=areas,
        boxes=shapes.boxes,
        masks=masks,
        poses=poses,
        crowd=ground_truth.flags & (CROWD if protocol.crowds else 0) != 0,
        ignored=ignored,
        ids=ground_truth.ids,
    )


def _find_listed(
    ground_truth: GroundTruth, listed: Ids, used: Ids, noun: str, threads: int, findings: Findings
) -> np.ndarray:
    indices = listed.find(used, threads)
    if len(indices) and indices.min() < 0:
        rows = np.flatnonzero((indices < 0) & (ground_truth.flags & BROKEN == 0))
        if len(rows):
            report = findings.refuse if len(rows) == len(indices) else findings.warn
            report(
                f"unlisted {noun}",
                f"{ground_truth.locate(rows[0])} has {noun}_id {show(used.at(rows[0]))}, which the file "
                f"does not list, so it cannot be scored ({len(rows):,} of "
                f"{counted(len(indices), 'annotation')}); list each {noun} that is meant to count",
            )
    return indices


def _without_points(ground_truth: GroundTruth, shapes: Shapes) -> np.ndarray:
    """num_keypoints decides where it is given, as in pycocotools."""
    unlabelled = np.isnan(shapes.pose_extents(np.arange(len(ground_truth)))[:, 0])
    counts = ground_truth.flags & (COUNTS_POINTS | COUNTS_NO_POINTS)
    without = np.where(counts != 0, counts == COUNTS_NO_POINTS, unlabelled)
    if len(rows := shapes.where(without != unlabelled)):
        shapes.findings.warn(
            "num_keypoints",
            f"{ground_truth.locate(rows[0])}: num_keypoints and keypoints disagree on whether any point is "
            f"labelled ({counted(len(rows), 'annotation')}); num_keypoints decides which are "
            "ignored, so remove it if it is wrong",
        )
    return without


def _areas(
    ground_truth: GroundTruth, shapes: Shapes, masks: Masks | None, ignored_poses: np.ndarray | None
) -> np.ndarray:
    box_areas, inverted = shapes.box_areas()
    if len(inverted) and masks is None:
        shapes.refuse(
            "negative size",
            inverted,
            f"has bbox {shapes.boxes[inverted[0]].tolist()}, with a negative width or height; "
            "ground-truth boxes are x, y, width, height from the top left corner",
        )
    rows = lacks_area(ground_truth.areas, shapes.boxes)
    rows = rows[shapes.images[rows] >= 0]
    if not len(rows):
        return ground_truth.areas
    areas = ground_truth.areas.copy()
    areas[rows] = np.nan_to_num(box_areas[rows])
    if len(masked := shapes.with_mask(rows)):
        areas[masked] = shapes.measure(masks or shapes.masks_to_measure(), masked).areas[masked]
    if ignored_poses is not None:
        unscaled = np.setdiff1d(rows[~ignored_poses[rows]], masked)
        if len(unscaled):
            area = ground_truth.areas[unscaled[0]]
            shapes.refuse(
                "no area",
                unscaled,
                f"has {'no area' if np.isnan(area) else f'area {area:g}'}, which leaves keypoint "
                "similarity without a scale; give each pose the area of its figure",
            )
    replaced = rows[(ground_truth.areas[rows] <= 0) & (areas[rows] != ground_truth.areas[rows])]
    if len(replaced := replaced[shapes.images[replaced] >= 0]):
        shapes.findings.warn(
            "placeholder area",
            f"{ground_truth.locate(replaced[0])} has the placeholder area {ground_truth.areas[replaced[0]]:g} "
            f"({counted(len(replaced), 'annotation')}), so the area of its mask or box, "
            f"{areas[replaced[0]]:g}, sets its size class",
        )
    return areas


def _warn_of_unused_fields(ground_truth: GroundTruth, shapes: Shapes, settings: Settings) -> None:
    protocol, findings = settings.protocol, shapes.findings
    present = int(np.bitwise_or.reduce(ground_truth.flags)) & ~protocol.ignored_flags
    ways_out = {
        IGNORE: "pass use_ignore=True to honour it",
        DIFFICULT: "protocol='voc' honours it",
        CROWD: "protocol='coco' honours it",
    }
    for flag, way_out in ways_out.items():
        if present & flag:
            rows = shapes.where(ground_truth.flags & (flag | protocol.ignored_flags) == flag)
            if len(rows):
                findings.warn(
                    f"{_FLAG_FIELDS[flag]} flag",
                    f"{ground_truth.locate(rows[0])} has {_FLAG_FIELDS[flag]} set "
                    f"({counted(len(rows), 'annotation')}), which the {protocol.name} protocol "
                    f"disregards; {way_out}",
                )
    if not protocol.federated and (
        lists := np.count_nonzero(ground_truth.images.flags & LISTS_NEGATIVE)
    ):
        findings.warn(
            "lvis fields",
            f"{ground_truth.source} has LVIS's neg_category_ids on {counted(int(lists), 'image')}, which "
            f'the {protocol.name} protocol disregards; pass protocol="lvis" for LVIS\'s numbers',
        )

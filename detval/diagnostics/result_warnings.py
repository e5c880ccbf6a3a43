"""Warnings about results that are right but may not be what the user meant."""

import numpy as np

from detval.core.box_formats import is_normalised
from detval.core.dataset import UNKNOWN, Dataset
from detval.core.matching import Matches
from detval.core.repeats import repeated_rows
from detval.diagnostics.case import Case
from detval.errors import Findings
from detval.io.columns import Detections
from detval.settings import Settings
from detval.utils.text import counted, show


def warn_of_unknown_classes(case: Case) -> None:
    detections, settings, findings = case.detections, case.settings, case.findings
    classes, images = case.dataset.detections.classes, case.dataset.detections.images
    if classes.min(initial=0) >= 0 or findings.has("labels"):
        return
    if not len(rows := np.flatnonzero((classes == UNKNOWN) & (images >= 0))):
        return
    distinct = detections.category_ids.take(rows).distinct()[0]
    labels = distinct.tolist()
    if case.joins_by_name and (own := detections.categories):
        names, indices = own.labels(), own.ids.find(distinct).tolist()
        labels = [id_ if at < 0 else names[at] for id_, at in zip(labels, indices, strict=True)]
    counts = settings.class_agnostic and settings.category_ids is None
    findings.warn(
        "unknown category",
        f"{detections.locate(rows[0])} has a category that the ground truth lacks "
        f"({counted(len(rows), 'detection')}, labelled {show(labels)}); they are "
        f"{'scored like the others' if counts else 'left out'}, so pass label_map if the model "
        "numbers its classes in another way",
        ("label_map", None),
    )


def warn_of_other_sizes(
    unfiltered: Dataset, detections: Detections, settings: Settings, findings: Findings
) -> None:
    """Results that list their images at another size were probably made on resized copies."""
    own = detections.images
    is_relative = settings.geometry.field == "bbox" and is_normalised(settings.box_format)
    if own is None or is_relative or not own.sizes.any():
        return
    own_of_image = np.full(unfiltered.image_count + 1, -1, np.int32)
    own_of_image[unfiltered.detections.images] = own.ids.find(detections.image_ids)
    images = np.flatnonzero(own_of_image[:-1] >= 0)
    theirs, ours = own.sizes[own_of_image[images]], unfiltered.images.sizes[images]
    if len(odd := np.flatnonzero(((theirs != ours) & (theirs > 0) & (ours > 0)).any(axis=1))):
        findings.warn(
            "image size",
            f"{detections.source} gives image {show(unfiltered.images.ids.at(images[odd[0]]))} a "
            f"[height, width] of {theirs[odd[0]].tolist()}, but the ground truth has "
            f"{ours[odd[0]].tolist()} ({counted(len(odd), 'image')}); coordinates are compared as "
            "given, so scale them back if the images were resized",
        )


def warn_of_rotated_boxes(case: Case) -> None:
    """DOTA's Task 2 scores upright detections against the boxes around its objects."""
    is_task_2 = case.ground_truth.conventions.inclusive_pixels or (
        case.settings.protocol.counts_pixels and "iou_type" in case.settings.stated
    )
    for side in (case.detections, *[case.ground_truth] * (not is_task_2)):
        if case.settings.geometry.field == "bbox" and side.conventions.is_rotated:
            corners, counts = side.take(np.arange(0, len(side), len(side) // 1_000 + 1)).corners()
            edges = abs(np.diff(corners[counts == 4], axis=1))
            if (edges.min(axis=2) > 0.02 * edges.max(axis=2)).any():
                case.findings.warn(
                    "rotated boxes",
                    f"{side.source} has rotated boxes, but the upright boxes around them are "
                    "scored, which gives another AP; pass iou_type='rotated'",
                    ("iou_type", "rotated"),
                )
                return


def warn_of_no_objects(matches: Matches, findings: Findings) -> None:
    objects, rows, settings = matches.dataset.objects, matches.cells.rows, matches.settings
    _, low, high = settings.area_ranges[settings.main_range]
    # The first few nearly always settle it.
    for some in (rows[:64], rows):
        areas = objects.areas[some]
        if (~objects.ignored[some] & (low <= areas) & (areas <= high)).any():
            return
    message = "the ground truth has no objects to score, so AP is undefined"
    if len(rows):
        message += (
            f"; crowds, ignored objects and areas outside {low:g} to {high:g} do not count "
            f"({counted(len(rows), 'annotation')})"
        )
    findings.warn("no objects", message)


def warn_of_max_dets(matches: Matches, findings: Findings) -> None:
    cells, spans, limit = matches.cells, matches.ranking.cell_spans, matches.settings.max_dets[-1]
    overfull = np.flatnonzero(spans[:, 1] - spans[:, 0] > limit)
    overfull = overfull[cells.starts[overfull + 1] - cells.starts[overfull] > limit]
    if not len(overfull):
        return
    dataset = matches.dataset
    regular = np.append(0, np.cumsum(~dataset.objects.ignored.take(cells.rows)))
    objects = regular[cells.starts[overfull + 1]] - regular[cells.starts[overfull]]
    if (count := int(np.count_nonzero(objects > limit))) > 0:
        row = cells.rows[cells.starts[overfull[objects.argmax()]]]
        name = dataset.categories.labels()[dataset.objects.classes[row]]
        findings.warn(
            "cap",
            f"image {show(dataset.images.ids.at(dataset.objects.images[row]))} has "
            f"{objects.max():,} objects of category {show(name)}, but "
            f"only the best {limit} detections of an image and category count "
            f"({counted(count, 'such case')}); raise max_dets to score them all",
            ("max_dets", None),
        )


def warn_of_duplicates(
    unfiltered: Dataset, matches: Matches, detections: Detections, findings: Findings
) -> None:
    instances, tied = unfiltered.detections, matches.ranking.tied_rows
    rows = repeated_rows(instances, tied, matches.settings.geometry, instances.scores)
    # What is left of diverged detections is all alike.
    if len(rows := rows[instances.areas.take(rows) > 0]):
        findings.warn(
            "duplicate detections",
            f"{detections.locate(rows[0])}, on image {show(detections.image_ids.at(rows[0]))}, is "
            f"an exact duplicate of an earlier detection ({counted(len(rows), 'duplicate')}); they "
            "count as false positives, so remove them if an image was predicted twice",
        )

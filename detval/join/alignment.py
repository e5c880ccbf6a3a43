"""Brings two inputs of any formats onto the same images and units, before they are joined."""

from dataclasses import replace
from typing import Any

import numpy as np

from detval._kernels.table import FLAGS
from detval.core.annotations import Images
from detval.core.box_formats import NORMALISED, is_normalised, looks_normalised
from detval.core.dataset import NOMINAL_SIDE
from detval.core.names import PATHS, match_names
from detval.errors import Findings, InputError
from detval.io.catalogues import with_more_images
from detval.io.columns import Detections, GroundTruth
from detval.join.images import link_images, require_same_split, unknown_images
from detval.settings import Settings
from detval.utils.text import counted, show

_MANY = 1 / 3  # of the detections' images


def align(
    ground_truth: GroundTruth, detections: Detections, settings: Settings, findings: Findings
) -> tuple[GroundTruth, Detections, Settings]:
    """The settings come back with what the formats imply."""
    if ground_truth.conventions.format == detections.conventions.format == "coco":
        return ground_truth, detections, settings
    implied = settings.geometry.implied_options(ground_truth.conventions, settings.protocol)
    implied = {name: value for name, value in implied.items() if name not in settings.stated}
    box_format = _box_format(ground_truth, detections, settings)
    settings = settings.changed(**implied, box_format=box_format)
    if not ground_truth.conventions.lists_all_images:
        ground_truth = _with_unlabelled_images(ground_truth, detections, findings)
    if not ground_truth.images.sizes.all():
        ground_truth = _with_sizes(ground_truth, detections, settings, findings)
    if detections.conventions.is_normalised and (detections.polygons or detections.poses):
        images = link_images(detections, ground_truth, 1, Findings(keep_going=True))
        detections = detections.scaled(np.vstack([ground_truth.images.sizes, [1, 1]])[images])
    return ground_truth, detections, settings


def _box_format(ground_truth: GroundTruth, detections: Detections, settings: Settings) -> Any:
    own, stated = detections.conventions, settings.box_format
    layout = stated.removesuffix(NORMALISED) if stated else own.box_layout
    if own.states_layout and layout != own.box_layout:
        raise InputError(
            f"{detections.source} says that its boxes are {own.box_layout}, so it takes no "
            f"box_format={stated!r}; leave that out, or pass columns if they are written otherwise"
        )
    is_relative = own.is_normalised or is_normalised(stated)
    if ground_truth.conventions.is_normalised and not (stated or own.box_layout):
        is_relative = looks_normalised(detections.boxes[:: len(detections) // 1_000 + 1])
    return (layout or "xywh") + NORMALISED if is_relative else layout


def _with_unlabelled_images(
    ground_truth: GroundTruth, detections: Detections, findings: Findings
) -> GroundTruth:
    """An image that only the detections show has no objects, and its false positives count."""
    ids, names, known = unknown_images(detections, ground_truth)
    if not ids or (not known and len(ground_truth.images.ids)):
        return ground_truth
    require_same_split(ground_truth, detections, names, findings)
    (findings.warn if len(ids) > _MANY * (len(ids) + known) else findings.note)(
        "unlabelled images",
        f"{detections.source} has {counted(len(ids), 'image')} of {len(ids) + known:,} for which "
        f"{ground_truth.source} has no labels, such as {show(names[0])}; they count as images "
        "without objects, so leave them out if they belong to another split",
    )
    own = ground_truth.images
    images = with_more_images(own, ids, names if own.name_text else [""] * len(ids))
    images = _marked(images, own.ids.find(images.ids) < 0, "unlabelled")
    return replace(ground_truth, images=images)


def _marked(images: Images, rows: Any, flag: str) -> Images:
    return replace(images, flags=images.flags | rows * np.uint16(FLAGS[flag]))


def _with_sizes(
    ground_truth: GroundTruth, detections: Detections, settings: Settings, findings: Findings
) -> GroundTruth:
    """Those that the detections bring, or else one for all: no IoU depends on it."""
    images, is_relative = ground_truth.images, is_normalised(settings.box_format)
    if not (ground_truth.conventions.is_normalised or is_relative):
        return ground_truth
    sizes = images.sizes.copy()
    if detections.images is not None and detections.images.sizes.any():
        own = detections.images
        found = match_names(images.file_names(), own.ids.find(images.ids), own.file_names(), PATHS)
        rows = np.flatnonzero(~sizes.all(axis=1) & (found >= 0))
        sizes[rows] = own.sizes[found[rows]]
    if (is_unsized := ~sizes.all(axis=1)).any():
        is_labelled = np.zeros(len(sizes) + 1, bool)
        is_labelled[images.ids.find(ground_truth.image_ids)] = True
        if (is_unsized & is_labelled[:-1]).any():
            _require_no_need_of_sizes(ground_truth, detections, settings)
        sizes[is_unsized] = NOMINAL_SIDE
    if is_unsized.any() and (is_relative or not len(detections)):
        images = _marked(images, is_unsized, "nominal size")
        (findings.note if ground_truth.conventions.is_normalised else findings.warn)(
            "image size",
            f"{ground_truth.source} gives no size for {counted(int(is_unsized.sum()), 'image')}, "
            "so the size classes are undefined; pass images, the folder that has them",
        )
    return replace(ground_truth, images=replace(images, sizes=sizes)).in_pixels()


def _require_no_need_of_sizes(
    ground_truth: GroundTruth, detections: Detections, settings: Settings
) -> None:
    is_relative = is_normalised(settings.box_format)
    if not ground_truth.conventions.is_normalised:
        reason = f"its boxes are in pixels and those of {detections.source} normalised"
    elif not is_relative and (len(detections) or settings.box_format):
        reason = f"its boxes are normalised and those of {detections.source} in pixels"
    elif settings.geometry.needs_pixels(settings) or settings.area_ranges[settings.main_range][1]:
        reason = "this evaluation counts pixels"
    else:
        return
    raise InputError(
        f"{ground_truth.source} does not give its images' sizes, but {reason}; pass images, the "
        "folder that has them or a table of their file_name, width and height",
        ("images", None),
    )

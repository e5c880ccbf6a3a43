"""Whether two evaluations can be compared: the same rules, on the same ground truth."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from detval._kernels.table import LISTS_NEGATIVE, LISTS_NOT_EXHAUSTIVE
from detval.analysis.image_roc import listed_cases
from detval.core import mask_columns
from detval.core.matching import Matches
from detval.errors import InputError, show


def require_comparable(baseline: Matches, candidate: Matches) -> None:
    for (option, one), (_, other) in zip(_rules(baseline), _rules(candidate), strict=True):
        if one != other:
            raise InputError(
                f"the baseline was scored with {option} {show(one)} and the candidate with "
                f"{show(other)}; evaluate both with the same settings"
            )
    for (part, one), (_, other) in zip(_truth(baseline), _truth(candidate), strict=True):
        is_float = isinstance(one, np.ndarray) and one.dtype.kind == "f"
        if not (one == other if isinstance(one, list) else np.array_equal(one, other, is_float)):
            raise InputError(
                f"the baseline and the candidate differ in their {part}; evaluate both on the "
                "same ground truth, images and classes"
            )


def _rules(matches: Matches) -> Iterator[tuple[str, Any]]:
    """How the detections were written (box_format, label_map) is free to differ."""
    settings = matches.settings
    yield "iou_type", settings.iou_type
    yield "protocol", settings.protocol.name
    yield "iou_thresholds", settings.thresholds
    yield "max_dets", settings.max_dets
    yield "area_ranges", settings.area_ranges
    yield "the recall grid", settings.recall_grid
    yield "class_agnostic", settings.class_agnostic
    yield "sigmas", settings.sigmas
    yield "inclusive_pixels", settings.inclusive_pixels
    yield "ignored flags (use_ignore)", settings.protocol.ignored_flags
    if settings.class_agnostic:  # the merged class no longer shows which went into it
        yield "category_ids", settings.category_ids and set(map(str, settings.category_ids))


def _truth(matches: Matches) -> Iterator[tuple[str, Any]]:
    """Classes without objects have no AP, so they are free to differ."""
    dataset, cells, objects = matches.dataset, matches.cells, matches.dataset.objects
    rows, sizes = cells.rows, np.diff(cells.starts[cells.class_cells])
    yield "images", list(map(str, dataset.images.ids.tolist()))
    yield "classes", list(map(str, dataset.categories.ids.take(sizes > 0).tolist()))
    yield "numbers of objects", sizes[sizes > 0]
    yield "objects' images", objects.images[rows]
    yield "crowds", objects.crowd[rows]
    yield "ignored objects", objects.ignored[rows]
    yield "objects' areas", objects.areas[rows]
    if objects.masks is not None:
        for column in vars(mask_columns.take(objects.masks, rows)).values():
            yield "objects' masks", column
    else:
        yield "objects' boxes", objects.boxes[rows]
    if objects.poses is not None:
        starts, stops = objects.poses.spans[rows].T
        yield "objects' keypoints", stops - starts
        points = starts[stops > starts, None] + np.arange(len(matches.settings.sigmas))
        yield "objects' keypoints", objects.poses.points[points]
    if matches.settings.protocol.federated:
        yield "classes", list(map(str, dataset.categories.ids.tolist()))
        yield "neg_category_ids", listed_cases(dataset, LISTS_NEGATIVE)
        yield "not_exhaustive_category_ids", listed_cases(dataset, LISTS_NOT_EXHAUSTIVE)

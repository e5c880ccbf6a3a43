"""Whether two evaluations can be compared: the same rules, on the same ground truth."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from detval import mask_columns
from detval._kernels.table import LISTS_NEGATIVE, LISTS_NOT_EXHAUSTIVE
from detval.analysis.presence import listed_cases
from detval.errors import InputError, show
from detval.matching import Matches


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
    yield "max_dets", settings.caps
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
    scene, cells, truths = matches.scene, matches.cells, matches.scene.truths
    rows, sizes = cells.rows, np.diff(cells.starts[cells.class_cells])
    yield "images", list(map(str, scene.images.ids.tolist()))
    yield "classes", list(map(str, scene.categories.ids.take(sizes > 0).tolist()))
    yield "numbers of objects", sizes[sizes > 0]
    yield "objects' images", truths.images[rows]
    yield "crowds", truths.crowd[rows]
    yield "ignored objects", truths.ignored[rows]
    yield "objects' areas", truths.areas[rows]
    if truths.masks is not None:
        for column in vars(mask_columns.take(truths.masks, rows)).values():
            yield "objects' masks", column
    else:
        yield "objects' boxes", truths.boxes[rows]
    if truths.poses is not None:
        starts, stops = truths.poses.spans[rows].T
        yield "objects' keypoints", stops - starts
        points = starts[stops > starts, None] + np.arange(len(matches.settings.sigmas))
        yield "objects' keypoints", truths.poses.points[points]
    if matches.settings.protocol.federated:
        yield "classes", list(map(str, scene.categories.ids.tolist()))
        yield "neg_category_ids", listed_cases(scene, LISTS_NEGATIVE)
        yield "not_exhaustive_category_ids", listed_cases(scene, LISTS_NOT_EXHAUSTIVE)

"""What each shape overlaps most in its image: among the other side's shapes, or its own side's."""

from collections.abc import Callable
from dataclasses import fields, replace
from typing import Any, NamedTuple

import numpy as np

from detval._kernels.order import group_rows
from detval.core import mask_columns
from detval.core.dataset import DetectionInstances, Instances, ObjectInstances, spans
from detval.core.matching import Matches
from detval.utils import parallel

# Shapes may all lie on each other, so only so many pairs are compared at a time,
_PAIRS_A_PIECE = 1 << 21
_MIN_ROWS_A_PIECE = 256  # or enough of them to repay opening a crowded image

Chooser = Callable[[np.ndarray, np.ndarray], np.ndarray]  # which of these pairs of rows count


class Shapes(NamedTuple):
    instances: Instances
    rows: np.ndarray  # int32


class Closest(NamedTuple):
    """An entry for each shape that was asked about."""

    rows: np.ndarray  # int32: the target, the first of equals, or -1 if none reaches the floor
    overlaps: np.ndarray  # float64, or 0


def find_closest(
    matches: Matches,
    shapes: Shapes,
    targets: Shapes,
    floor: float,
    choosers: list[Chooser],
    threads: int,
) -> list[Closest]:
    """For each chooser, which is given rows of `shapes` and of `targets`: the closest it allows."""
    dataset, settings = matches.dataset, matches.settings
    roles = replace(
        dataset, objects=_as_objects(targets), detections=_as_detections(shapes, threads)
    )
    rows, starts = group_rows(shapes.instances.images, dataset.image_count, _with_points(shapes))
    target_rows, target_starts = group_rows(
        targets.instances.images, dataset.image_count, targets.rows
    )
    count = len(shapes.instances.images)
    found = [Closest(np.full(count, -1, np.int32), np.zeros(count)) for _ in choosers]

    def search(bounds: tuple[int, int]) -> None:
        first, last = roles.detections.images[rows[[bounds[0], bounds[1] - 1]]]
        images = slice(first, last + 2)
        pairs = settings.geometry.kernel(roles, settings).pairs(
            target_rows, spans(target_starts[images]),
            rows, spans(starts[images].clip(*bounds)), floor,
        )  # fmt: skip
        for closest, chooser in zip(found, choosers, strict=True):
            _keep_closest(pairs.compress(chooser(pairs["detection"], pairs["gt"])), closest)

    if len(rows):
        threads = parallel.threads_for(len(rows) * settings.geometry.cost, threads)
        parallel.run(
            search, _pieces(np.diff(target_starts).repeat(np.diff(starts)), threads), threads
        )
    return [Closest(*(column[shapes.rows] for column in closest)) for closest in found]


def _with_points(shapes: Shapes) -> np.ndarray:
    """An object's pose may have none, but the kernel reads a detection's without asking."""
    poses, rows = shapes.instances.poses, shapes.rows
    return rows if poses is None else rows[poses.spans[rows, 1] > poses.spans[rows, 0]]


def _pieces(comparisons: np.ndarray, threads: int) -> list[tuple[int, int]]:
    effort = np.append(0, comparisons.cumsum())
    size = max(_PAIRS_A_PIECE, _MIN_ROWS_A_PIECE * int(comparisons.max()))
    return parallel.split_groups(effort, threads, int(effort[-1]) // size + threads)


def _keep_closest(pairs: np.ndarray, closest: Closest) -> None:
    np.maximum.at(closest.overlaps, pairs["detection"], pairs["overlap"])
    best = pairs.compress(pairs["overlap"] == closest.overlaps[pairs["detection"]])
    best = best.compress(np.diff(best["detection"], prepend=-1) != 0)
    closest.rows[best["detection"]] = best["gt"]


def _columns(instances: Instances) -> dict[str, Any]:
    return {field.name: getattr(instances, field.name) for field in fields(Instances)}


def _as_objects(shapes: Shapes) -> ObjectInstances:
    if isinstance(shapes.instances, ObjectInstances):
        return shapes.instances
    never = np.zeros(len(shapes.instances.images), bool)
    return ObjectInstances(**_columns(shapes.instances), crowd=never, ignored=never)


def _as_detections(shapes: Shapes, threads: int) -> DetectionInstances:
    own = shapes.instances
    if isinstance(own, DetectionInstances):
        return own
    if own.masks is not None and own.extents is not None:  # which leave out an object's polygons
        own = replace(own, extents=mask_columns.measure(own.masks, shapes.rows, threads))
    return DetectionInstances(**_columns(own), scores=np.zeros(len(own.images)))

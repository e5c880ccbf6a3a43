"""Spots rotated boxes whose angles have another unit or sign. Their mAP may still look likely."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from detval.core.angles import ANGLES, USUAL
from detval.core.annotations import Annotations
from detval.diagnostics.case import Case
from detval.diagnostics.evidence import matches_by_level
from detval.geometry.rotated import measured
from detval.join.sample import LOOSE, OVERWHELMING

_CLEAR = 8  # more matches than now


def check_angles(case: Case) -> bool:
    sides = {"angles": case.detections, "gt_angles": case.ground_truth}
    sides = {option: side for option, side in sides.items() if side.rotated_boxes is not None}
    if not sides or not len(case.rows):
        return False
    now = matches_by_level(case.pairs)
    trials = [
        (_matches_under(case, option, side, angles), option, angles)
        for option, side in (sides.items() if now[1] < 0.7 * case.reachable else ())
        for angles in ANGLES
        if _could_be(angles, side)
    ]
    # Turning either side the other way fits alike. The detections are the likelier to be at fault.
    then, option, angles = max(
        trials,
        key=lambda one: one[0].sum() * (1.1 if one[1] == "angles" else 1),
        default=(now, "", ""),
    )
    if not (leads := then >= 1.3 * now + _CLEAR).any():
        return any(_warn_of_unit(case, option, side) for option, side in sides.items())
    before, after = (counts[leads.argmax()] for counts in (now, then))
    is_certain = (then >= OVERWHELMING * now + _CLEAR).any() and option not in case.settings.stated
    (case.findings.suspect if is_certain else case.findings.warn)(
        "angles",
        f"{sides[option].source}: {before} of {len(case.rows)} confident detections fit an object, "
        f"but {after} do if the angles here are {angles}; pass {option}={angles!r}",
        (option, angles),
    )
    return True


def _turns(side: Annotations) -> np.ndarray:
    assert side.rotated_boxes is not None
    turns = abs(side.rotated_boxes[:: len(side) // 2_000 + 1, 4])
    return turns[turns > 0]


def _could_be(angles: str, side: Annotations) -> bool:
    """Radians read as degrees make all boxes upright, and so alike."""
    return angles.startswith("radians") != (_turns(side).max(initial=0) > 2 * math.pi + 0.01)


def _matches_under(case: Case, option: str, side: Annotations, angles: str) -> np.ndarray:
    dataset = case.dataset
    objects, object_spans, spans = case.sampler.cells(dataset.detections.images[case.rows])
    sample: dict[str, Any] = {}
    for name, rows in (("detections", case.rows), ("objects", objects)):
        instances = getattr(dataset, name)
        corners = instances.corners[rows]
        if (name == "detections") == (option == "angles"):
            turned, counts = side.take(rows).corners(angles)
            corners[counts == 4] = turned[counts == 4]
        sample[name] = replace(instances, corners=corners, boxes=measured(corners, 1)[0])
    sample["objects"] = replace(sample["objects"], crowd=np.zeros(len(objects), bool))
    kernel = case.settings.geometry.kernel(replace(dataset, **sample), case.settings)
    numbers = np.arange(max(len(objects), len(case.rows)), dtype=np.int32)
    return matches_by_level(kernel.pairs(numbers, object_spans, numbers, spans, LOOSE))


def _warn_of_unit(case: Case, option: str, side: Annotations) -> bool:
    """A unit that is wrong on both sides shows only in the angles' own range."""
    if option in case.settings.stated or len(turns := _turns(side)) < 20:
        return False
    angles = next(usual for flag, usual in USUAL.items() if side.any_has(flag))
    unit, _, sign = angles.partition("-")
    is_wide, is_narrow = np.median(turns) > 2 * math.pi, 1.5 < turns.max() <= math.pi + 0.01
    if not (is_wide if unit == "radians" else is_narrow):
        return False
    other = f"{'degrees' if unit == 'radians' else 'radians'}-{sign}"
    case.findings.warn(
        "angles",
        f"{side.source}: the angles are read as {angles}, but they reach {turns.max():.4g}; if "
        f"they are in another unit, pass {option}={other!r} or its opposite",
        (option, other),
    )
    return True

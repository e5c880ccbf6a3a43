"""Seeks the cause of a result that looks dead, and says so if it finds none."""

import numpy as np

from detval.diagnostics.case import Case
from detval.diagnostics.coordinates import check_coordinates, check_idle_boxes, warn_if_normalised
from detval.diagnostics.image_ids import check_image_ids
from detval.diagnostics.labels import check_labels
from detval.diagnostics.pose_order import check_pose_order
from detval.diagnostics.shapes import check_detections, check_objects
from detval.errors import Findings
from detval.join.images import require_same_split
from detval.join.sample import LOOSE, distinct_matches

_CHECKS_OF_PLACE = (
    check_coordinates, check_pose_order, check_image_ids, check_detections, warn_if_normalised,
)  # fmt: skip
_EXPLANATIONS = (
    "target format",
    "box format",
    "implausible area",
    "not finite",
    "inverted targets",
)
_NEAR = 0.2
_ENOUGH = 10  # objects within reach, to tell a model from chance


def explain(case: Case) -> None:
    """Each check returns whether it made a finding. The first that does has the last word."""
    findings = case.findings
    with np.errstate(all="ignore"):
        if check_objects(case):
            return
        if not findings.has("target format"):
            if case.is_misplaced and any(check(case) for check in _CHECKS_OF_PLACE):
                return
            if case.has_idle_boxes and check_idle_boxes(case):
                return
        if case.is_mislabelled and check_labels(case):
            return
    if case.is_misplaced and case.reachable >= _ENOUGH and not findings.has(*_EXPLANATIONS):
        _warn_of_other_split(case)
        _warn_of_chance(case)


def _warn_of_other_split(case: Case) -> None:
    """Two splits may have images of the same names."""
    images = case.dataset.images.take(np.unique(case.dataset.detections.images[case.rows]))
    findings = Findings(keep_going=True)
    if require_same_split(case.ground_truth, case.detections, images.file_names(), findings):
        [found] = findings.found
        preface = "next to nothing is found, and perhaps this is why: "
        case.findings.warn("split", preface + found.message, found.advice)


def _warn_of_chance(case: Case) -> None:
    sampler, images = case.sampler, case.dataset.detections.images[case.rows]

    # Chance is best tried on images of the same size, or of the nearest.
    keys = np.column_stack([case.dataset.images.sizes[images], images])
    distinct, indices = np.unique(keys, return_inverse=True, axis=0)
    alike, indices = distinct[:, 2], indices.ravel()

    def found_and_luck(floor: float) -> tuple[int, int]:
        others = (np.roll(alike, shift)[indices] for shift in (1, -1) if len(alike) > 1)
        found = [
            distinct_matches(sampler.pairs(case.rows, on, None, floor)) for on in (images, *others)
        ]
        return found[0], max(found[1:], default=0)

    found, luck = found_and_luck(LOOSE)
    if found > 2 * luck + 2 + case.reachable / 25 or found >= case.reachable / 4:
        return
    # A model that is merely loose comes near its objects.
    near, near_by_luck = found_and_luck(_NEAR)
    is_dead = 2 * len(case.true_positives(LOOSE)[1]) < case.counted.sum()
    if is_dead and (near <= 2 * near_by_luck + 3 or found <= luck):
        case.findings.warn(
            "chance",
            f"{case.detections.source}: {found} of {len(case.rows)} confident detections fit an "
            f"object of any class, which is about what chance gives ({luck} do on the wrong "
            "images). Other box formats, scales, letterboxes, flips, turns, labels and image ids "
            "were tried in vain; unless the model is untrained, draw its detections on one image",
        )

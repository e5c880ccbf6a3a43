"""The checks that come after matching, when a healthy result lets most of them be skipped."""

from detval.core.annotations import Detections, GroundTruth
from detval.core.dataset import Dataset
from detval.core.matching import Matches
from detval.diagnostics import result_warnings
from detval.diagnostics.coordinates import Trial
from detval.errors import Findings
from detval.join.classes import joins_classes_by_name
from detval.settings import Settings


def diagnose(
    unfiltered: Dataset,
    matches: Matches,
    ground_truth: GroundTruth,
    detections: Detections,
    healthy: bool,
    findings: Findings,
) -> None:
    """`whole` is the scene before it was narrowed, and `healthy` comes from `looks_healthy`."""
    settings, unknown = matches.settings, result_warnings.unknown_classes(unfiltered)
    by_name = settings.label_map is None and joins_classes_by_name(detections, ground_truth)
    try_labels = (len(unknown) > 0 or not healthy) and not (by_name or settings.class_agnostic)
    if not _try_other_readings(unfiltered, detections, settings, findings, not healthy, try_labels):
        result_warnings.warn_of_unknown_classes(unknown, detections, by_name, settings, findings)
    result_warnings.warn_of_other_sizes(unfiltered, detections, settings, findings)
    result_warnings.warn_of_no_objects(matches, findings)
    result_warnings.warn_of_bare_images(unfiltered, matches, detections.source, findings)
    result_warnings.warn_of_max_dets(matches, findings)
    result_warnings.warn_of_duplicates(unfiltered, matches, detections, findings)


def _try_other_readings(
    unfiltered: Dataset,
    detections: Detections,
    settings: Settings,
    findings: Findings,
    try_boxes: bool,
    try_labels: bool,
) -> bool:
    """Returns whether the labels were found to be misread.

    A stated reading is never refused, so it is only tried where a diagnosis is just a warning.
    """
    # Beside masks and keypoints, boxes set only the size classes, which recall does not test.
    try_boxes |= settings.iou_type != "bbox"
    try_boxes &= settings.box_format is None or findings.trusting
    try_labels &= settings.label_map is None or findings.trusting
    if not (try_boxes or try_labels):
        return False
    trial = Trial(unfiltered, detections, settings, findings)
    if try_boxes and trial.check_boxes():
        return False
    return try_labels and trial.check_labels()

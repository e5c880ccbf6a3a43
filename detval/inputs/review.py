"""The checks that come after matching, when a healthy result lets most of them be skipped."""

from detval.data import Detections, GroundTruth
from detval.errors import Findings
from detval.inputs import surprises
from detval.inputs.diagnoses import Trial
from detval.inputs.linking import joins_classes_by_name
from detval.matching import Matches
from detval.scene import Scene
from detval.settings import Settings


def review(
    whole: Scene,
    matches: Matches,
    truth: GroundTruth,
    found: Detections,
    healthy: bool,
    findings: Findings,
) -> None:
    """`whole` is the scene before it was narrowed, and `healthy` comes from `looks_healthy`."""
    settings, unknown = matches.settings, surprises.unknown_classes(whole)
    by_name = settings.label_map is None and joins_classes_by_name(found, truth)
    doubt_labels = (len(unknown) > 0 or not healthy) and not (by_name or settings.class_agnostic)
    if not _diagnose(whole, found, settings, findings, not healthy, doubt_labels):
        surprises.warn_of_unknown_classes(unknown, found, by_name, settings, findings)
    surprises.warn_of_other_sizes(whole, found, settings, findings)
    surprises.warn_of_no_objects(matches, findings)
    surprises.warn_of_bare_images(whole, matches, found.source, findings)
    surprises.warn_of_cap(matches, findings)
    surprises.warn_of_duplicates(whole, matches, found, findings)


def _diagnose(
    whole: Scene,
    found: Detections,
    settings: Settings,
    findings: Findings,
    doubt_boxes: bool,
    doubt_labels: bool,
) -> bool:
    """Returns whether the labels were found to be misread.

    A stated reading is never refused, so it is only tried where a diagnosis is just a warning.
    """
    # Beside masks and keypoints, boxes set only the size classes, which recall does not test.
    doubt_boxes |= settings.iou_type != "bbox"
    doubt_boxes &= settings.box_format is None or findings.trusting
    doubt_labels &= settings.label_map is None or findings.trusting
    if not (doubt_boxes or doubt_labels):
        return False
    trial = Trial(whole, found, settings, findings)
    if doubt_boxes and trial.check_boxes():
        return False
    return doubt_labels and trial.check_labels()

"""The checks that come after matching, when a healthy result lets most of them be skipped."""

from detval.core.dataset import Dataset
from detval.core.matching import Matches
from detval.diagnostics import completeness, result_warnings
from detval.diagnostics.box_format import check_ground_truth
from detval.diagnostics.case import Case
from detval.diagnostics.shapes import check_objects
from detval.errors import Findings
from detval.io.columns import Detections, GroundTruth


def _has_wrong_angles(case: Case) -> bool:
    from detval.diagnostics.angles import check_angles

    return check_angles(case)


def diagnose(
    unfiltered: Dataset,
    matches: Matches,
    ground_truth: GroundTruth,
    detections: Detections,
    findings: Findings,
) -> None:
    """`unfiltered` is the dataset before its selection."""
    if not findings.is_heard:
        return
    case = Case(unfiltered, matches, ground_truth, detections, findings)
    check_ground_truth(ground_truth, unfiltered, case.settings, findings)
    if case.dataset.objects.corners is not None and _has_wrong_angles(case):
        return
    if case.is_misplaced or case.is_mislabelled or case.has_idle_boxes:
        from detval.diagnostics.misreadings import explain

        explain(case)
    else:
        check_objects(case)
    result_warnings.warn_of_unknown_classes(case)
    result_warnings.warn_of_other_sizes(unfiltered, detections, case.settings, findings)
    result_warnings.warn_of_rotated_boxes(case)
    result_warnings.warn_of_no_objects(matches, findings)
    completeness.warn_of_doubled_objects(case)
    completeness.warn_of_high_scores(case)
    completeness.warn_of_bare_images(case)
    result_warnings.warn_of_max_dets(matches, findings)
    result_warnings.warn_of_duplicates(unfiltered, matches, detections, findings)

"""The checks that come after matching, when a healthy result lets most of them be skipped."""

import numpy as np

from detval.core.dataset import Dataset
from detval.core.matching import Matches
from detval.diagnostics import result_warnings
from detval.diagnostics.box_format import check_ground_truth
from detval.diagnostics.coordinates import check_boxes
from detval.diagnostics.labels import check_labels
from detval.errors import Findings
from detval.io.columns import Detections, GroundTruth
from detval.join.classes import joins_classes_by_name
from detval.join.sample import Sampler
from detval.settings import Settings


def looks_healthy(settings: Settings, recall: np.ndarray, objects: np.ndarray) -> bool:
    """Whether nearly all objects are in classes that are found often enough to need no trial."""
    usable = [(t, i) for i, t in enumerate(settings.thresholds) if 0.5 <= t < 0.76]
    if not usable:
        return False
    found = recall[max(usable)[1]]
    # A model that gives each box several labels finds most classes even if its labels are shifted.
    has_lost_class = ((found == 0) & (objects >= 4)).any()
    return bool(objects[found < 0.25].sum() * 20 < objects.sum() and not has_lost_class)


def diagnose(
    unfiltered: Dataset,
    matches: Matches,
    ground_truth: GroundTruth,
    detections: Detections,
    healthy: bool,
    findings: Findings,
) -> None:
    """`unfiltered` is the dataset before its selection, and `healthy` is from `looks_healthy`."""
    settings, unknown = matches.settings, result_warnings.unknown_classes(unfiltered)
    check_ground_truth(ground_truth, unfiltered, settings, findings)
    by_name = settings.label_map is None and joins_classes_by_name(detections, ground_truth)
    # Beside masks and keypoints, boxes set only the size classes, which recall does not test.
    try_boxes = (not healthy or settings.geometry.field != "bbox") and not findings.has(
        "target format"
    )
    try_labels = (len(unknown) > 0 or not healthy) and not (by_name or settings.class_agnostic)
    # A stated reading is never refused, so it is only tried where a diagnosis is just a warning.
    try_boxes &= settings.box_format is None or findings.trusting
    try_labels &= settings.label_map is None or findings.trusting
    if try_boxes or try_labels:
        sampler = Sampler(unfiltered, settings)
        boxes_explain_it = try_boxes and check_boxes(sampler, detections, findings)
        if try_labels and not boxes_explain_it and check_labels(sampler, detections, findings):
            unknown = unknown[:0]
    result_warnings.warn_of_unknown_classes(unknown, detections, by_name, settings, findings)
    result_warnings.warn_of_normalised_shapes(unfiltered, detections, findings)
    result_warnings.warn_of_other_sizes(unfiltered, detections, settings, findings)
    result_warnings.warn_of_no_objects(matches, findings)
    result_warnings.warn_of_bare_images(unfiltered, matches, detections.source, findings)
    result_warnings.warn_of_max_dets(matches, findings)
    result_warnings.warn_of_duplicates(unfiltered, matches, detections, findings)

"""Which way of numbering the classes without gaps the labels follow, by where their boxes lie."""

from dataclasses import replace

import numpy as np

from detval.core.annotations import Detections
from detval.core.dataset import Dataset
from detval.core.ids import loosely
from detval.diagnostics.coordinates import Trial
from detval.errors import Findings, counted, show
from detval.join.classes import UNKNOWN, distinct_labels, through
from detval.settings import Settings


def settle_numbering(
    dataset: Dataset, detections: Detections, settings: Settings, threads: int, findings: Findings
) -> Dataset:
    """For label_map="contiguous". The scene has the labels counted from 0."""
    labels = distinct_labels(detections)
    label_of_row, numbers = labels.find(detections.category_ids, threads), labels.tolist()
    readings = _readings(dataset, list(map(int, map(loosely, numbers))))
    trial, best, undecided = Trial(dataset, detections, settings, findings), readings[0], None
    for rival in readings[1:]:
        ours, theirs = trial.votes(*(through(indices, label_of_row) for indices in (best, rival)))
        fits_as_well = np.count_nonzero(rival < 0) == np.count_nonzero(best < 0)
        if _outvotes(theirs, ours) and (fits_as_well or theirs >= 3 * ours + 5):
            best, undecided = rival, None
        elif fits_as_well and theirs and not _outvotes(ours, theirs):
            undecided = ours, theirs
    if undecided and not settings.class_agnostic:
        findings.suspect(
            "label map",
            f"{detections.source}: the labels {show(numbers)} fit the "
            f"{counted(dataset.class_count, 'category')} in more than one way, and the detections do "
            f"not tell which ({undecided[0]} find an object in one, {undecided[1]} in another); "
            "pass label_map='contiguous-from-0', 'contiguous-from-1' or a mapping",
        )
    return replace(
        dataset, detections=replace(dataset.detections, classes=through(best, label_of_row))
    )


def _outvotes(votes: int, others: int) -> bool:
    return votes >= 2 * others + 3 or votes > others == 0


def _readings(dataset: Dataset, numbers: list[int]) -> list[np.ndarray]:
    """Each label's class under each distinct numbering. Those that place most labels come first.

    A model may not know the classes without objects: Roboflow, for one, lists a dummy in front.
    """
    every, classes = np.arange(dataset.class_count), dataset.objects.classes
    used = np.flatnonzero(np.bincount(classes[classes >= 0]))
    lists = [every, every[1:], used] if len(used) and used[0] else [every, used]
    readings = dict.fromkeys(
        tuple(listed[n - first] if 0 <= n - first < len(listed) else UNKNOWN for n in numbers)
        for listed in lists
        for first in (0, 1)
    )
    return [np.array(one, np.int32) for one in sorted(readings, key=lambda one: one.count(UNKNOWN))]

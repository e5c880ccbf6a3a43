"""Which way of numbering the classes without gaps the labels follow, by where their boxes lie."""

from dataclasses import replace

import numpy as np

from detval.core.dataset import UNKNOWN, Dataset
from detval.core.ids import loosely
from detval.errors import Findings
from detval.io.columns import Detections
from detval.join.classes import distinct_labels
from detval.join.names import through
from detval.join.sample import Sampler, distinct_matches
from detval.settings import Settings
from detval.utils.text import counted, show


def settle_numbering(
    dataset: Dataset, detections: Detections, settings: Settings, threads: int, findings: Findings
) -> Dataset:
    """For label_map="contiguous". The dataset has the labels counted from 0."""
    labels, label_of_row = distinct_labels(detections, threads)
    best, *rivals = _readings(dataset, list(map(int, map(loosely, labels.tolist()))))
    sampler, undecided = Sampler(dataset, settings), None
    for rival in rivals:
        one, other = through(best, label_of_row), through(rival, label_of_row)
        pairs = sampler.pairs(sampler.confident(one != other))
        ours, theirs = (distinct_matches(sampler.agreeing(pairs, own)) for own in (one, other))
        fits_as_well = np.count_nonzero(rival < 0) == np.count_nonzero(best < 0)
        if _outvotes(theirs, ours) and (fits_as_well or theirs >= 3 * ours + 5):
            best, undecided = rival, None
        elif fits_as_well and theirs and not _outvotes(ours, theirs):
            undecided = f"{ours} find an object in one, {theirs} in another"
    if undecided and not settings.class_agnostic:
        findings.suspect(
            "label map",
            f"{detections.source}: the labels {show(labels.tolist())} fit the "
            f"{counted(dataset.class_count, 'category')} in more than one way, and the detections "
            f"do not tell which ({undecided}); pass label_map='contiguous-from-0', "
            "'contiguous-from-1' or a mapping",
            ("label_map", None),
        )
    classes = through(best, label_of_row)
    return replace(dataset, detections=replace(dataset.detections, classes=classes))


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

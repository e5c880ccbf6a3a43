"""Which way of numbering the classes the labels follow, by where their boxes lie."""

from dataclasses import replace

import numpy as np

from detval.core.dataset import UNKNOWN, Dataset
from detval.core.ids import Ids, loosely
from detval.core.names import through
from detval.errors import Findings
from detval.io.columns import Detections, GroundTruth
from detval.join.classes import distinct_labels, joins_classes_by_name
from detval.join.sample import Sampler, distinct_matches
from detval.settings import Settings
from detval.utils.text import counted, show

_COCO_IDS = tuple(sorted(set(range(1, 91)) - {12, 26, 29, 30, 45, 66, 68, 69, 71, 83}))


def settle_numbering(
    dataset: Dataset, ground_truth: GroundTruth, detections: Detections, settings: Settings,
    threads: int, findings: Findings,
) -> Dataset:  # fmt: skip
    """For label_map="contiguous", and for formats that do not number their classes alike."""
    kinds = ground_truth.conventions.classes, detections.conventions.classes
    is_open = settings.label_map is None and kinds[0] != kinds[1] and len(detections)
    is_open = is_open and not joins_classes_by_name(detections, ground_truth)
    if not (is_open or settings.label_map == "contiguous"):
        return dataset
    labels, label_of_row = distinct_labels(detections, threads)
    if is_open and "none" in kinds:
        return _as_one_class(dataset, ground_truth, detections, len(labels), settings, findings)
    numbers = [number for number in map(loosely, labels.tolist()) if isinstance(number, int)]
    if len(numbers) < len(labels):
        return dataset
    # Ultralytics has named each detection's file only since its labels start at 1.
    is_from_1 = bool(is_open) and kinds == ("indices", "ids") and detections.file_names is not None
    if not is_open:
        readings = _without_gaps(dataset, numbers)
    elif kinds[0] == "names":
        readings = [_by_sole_name(dataset, ground_truth, detections, numbers, settings, findings)]
    elif kinds[0] == "indices":
        readings = _as_indices(dataset, numbers, is_from_1)
    else:
        readings = [_in_list(np.arange(dataset.class_count), numbers, 0)]
        readings += [dataset.categories.ids.find(labels), *_without_gaps(dataset, numbers, (0,))]
    distinct = dict.fromkeys(tuple(reading.tolist()) for reading in readings)
    best, *rivals = (np.array(one, np.int32) for one in sorted(distinct, key=_unplaced))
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
    if undecided and not (settings.class_agnostic or is_from_1):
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


def _as_one_class(
    dataset: Dataset, ground_truth: GroundTruth, detections: Detections, label_count: int,
    settings: Settings, findings: Findings,
) -> Dataset:  # fmt: skip
    """One side gives no classes, so the other may have just one."""
    used = np.unique(dataset.objects.classes)
    if max(len(used), label_count) > 1 and not settings.class_agnostic:
        sides = [ground_truth.source, detections.source]
        bare, other = sides if ground_truth.conventions.classes == "none" else sides[::-1]
        findings.refuse(
            "category name",
            f"{bare} has no column for the class, but {other} has several classes; add it, or "
            "pass class_agnostic=True",
            ("class_agnostic", True),
        )
    classes = np.full(len(detections), used[0] if len(used) else UNKNOWN, np.int32)
    return replace(dataset, detections=replace(dataset.detections, classes=classes))


def _unplaced(reading: tuple[int, ...]) -> int:
    return reading.count(UNKNOWN)


def _in_list(classes: np.ndarray, numbers: list[int], first: int) -> np.ndarray:
    return np.array(
        [classes[n - first] if 0 <= n - first < len(classes) else UNKNOWN for n in numbers],
        np.int32,
    )


def _without_gaps(
    dataset: Dataset, numbers: list[int], firsts: tuple[int, ...] = (0, 1)
) -> list[np.ndarray]:
    """A model may not know the classes without objects, such as Roboflow's dummy in front."""
    every, classes = np.arange(dataset.class_count), dataset.objects.classes
    used = np.flatnonzero(np.bincount(classes[classes >= 0]))
    lists = [every, every[1:], used] if len(used) and used[0] else [every, used]
    return [_in_list(listed, numbers, first) for listed in lists for first in firsts]


def _as_indices(dataset: Dataset, numbers: list[int], is_from_1: bool) -> list[np.ndarray]:
    """As each version of Ultralytics writes them: from 0, from 1, or as COCO's ids."""
    ids = dataset.categories.ids
    readings = [
        ids.find(Ids.of([n - first for n in numbers])) for first in (is_from_1, not is_from_1)
    ]
    if set(numbers) <= set(_COCO_IDS) and (len(ids) == 80 or not any(dataset.categories.names)):
        readings.append(ids.find(Ids.of(map(_COCO_IDS.index, numbers))))
    return readings


def _by_sole_name(
    dataset: Dataset, ground_truth: GroundTruth, detections: Detections, numbers: list[int],
    settings: Settings, findings: Findings,
) -> np.ndarray:  # fmt: skip
    """Classes that have nothing but names have no order."""
    if dataset.class_count == len(numbers) == 1:
        return np.zeros(1, np.int32)
    indices = dataset.categories.ids.find(Ids.of(numbers))
    if indices.max() < 0 and not settings.class_agnostic:
        findings.refuse(
            "category name",
            f"{detections.source} has the labels {show(numbers)}, but {ground_truth.source} has "
            f"only names, {show(dataset.categories.names)}; pass names, the classes in the "
            "model's order",
            ("names", None),
        )
    return indices

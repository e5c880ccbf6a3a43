"""Which classes are taken for which."""

from collections import Counter
from dataclasses import replace

import numpy as np

from detval.analysis.outcomes import Outcomes, at_one_threshold
from detval.core.annotations import Categories
from detval.core.dataset import Dataset, Instances
from detval.core.ids import Ids
from detval.core.matching import match
from detval.metrics.counts import ConfusionMatrix
from detval.settings import NO_LIMIT


def confusion_matrix(outcomes: Outcomes, min_scores: np.ndarray, threads: int) -> ConfusionMatrix:
    """The diagonal has the true positives. False ones then claim misses of other classes."""
    dataset, rows = outcomes.matches.dataset, outcomes.matches.ranking.rows
    objects, detections, kept = dataset.objects, dataset.detections, outcomes.kept(min_scores)
    found_objects = outcomes.found_objects[kept[outcomes.true_positives]]
    missed = outcomes.missed(found_objects)
    false_positives = rows[outcomes.false_positives[kept[outcomes.false_positives]]]

    background = dataset.class_count
    taken_for = np.full(len(objects.images), background, np.int32)
    taken_for[found_objects] = objects.classes[found_objects]
    claimants, claimed = _pair_up(outcomes, missed, false_positives, threads)
    taken_for[claimed] = detections.classes[claimants]
    is_stray = np.zeros(len(detections.images), bool)
    is_stray[false_positives] = True
    is_stray[claimants] = False
    strays = detections.classes[is_stray]
    return ConfusionMatrix.count(
        _labels(dataset.categories),
        np.append(objects.classes[outcomes.objects], np.full(len(strays), background)),
        np.append(taken_for[outcomes.objects], strays),
        has_background=True,
    )


def _labels(categories: Categories) -> list[str]:
    """A name that is not unique, which "background" never is, gets its id added."""
    names = categories.labels()
    uses = Counter([*names, "background"])
    pairs = zip(names, categories.ids.tolist(), strict=True)
    return [
        *(name if uses[name] == 1 else f"{name} (id {id_})" for name, id_ in pairs),
        "background",
    ]


def _pair_up(
    outcomes: Outcomes, missed: np.ndarray, false_positives: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Detection rows and the object rows that they claim when class is disregarded."""
    dataset = outcomes.matches.dataset
    objects, detections = dataset.objects, dataset.detections
    has_miss = np.zeros(dataset.image_count, bool)
    has_miss[objects.images[missed]] = True
    false_positives = false_positives[has_miss[detections.images[false_positives]]]

    def one_class(instances: Instances, rows: np.ndarray) -> np.ndarray:
        classes = np.full(len(instances.classes), -1, np.int32)
        classes[rows] = 0
        return classes

    leftovers = Dataset(
        dataset.images,
        Categories(Ids.of([0])),
        replace(objects, classes=one_class(objects, missed)),
        replace(detections, classes=one_class(detections, false_positives)),
    )
    settings = at_one_threshold(outcomes.matches.settings, outcomes.iou).changed(
        max_dets=(NO_LIMIT,)
    )
    settings = replace(settings, protocol=replace(settings.protocol, best_only=False))
    paired = match(leftovers, settings, threads)
    claims = paired.passes[0].claims
    claimants, claimed = paired.ranking.rows[claims["position"]], claims["gt"]
    # VOC can leave a false positive on a missed object of its own class, which is no confusion.
    differ = detections.classes[claimants] != objects.classes[claimed]
    return claimants[differ], claimed[differ]

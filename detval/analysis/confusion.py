"""Which classes are taken for which."""

from collections import Counter
from dataclasses import replace

import numpy as np

from detval.analysis.outcomes import Outcomes, at_one_threshold
from detval.data import Categories
from detval.ids import Ids
from detval.matching import match
from detval.metrics.counts import ConfusionMatrix
from detval.protocols import COCO, NO_CAP
from detval.scene import Scene, Side


def confusion_matrix(outcomes: Outcomes, cuts: np.ndarray, threads: int) -> ConfusionMatrix:
    """The diagonal is the evaluation's hits. False alarms then claim misses of other classes."""
    scene, rows = outcomes.matches.scene, outcomes.matches.ranking.rows
    truths, found, kept = scene.truths, scene.detections, outcomes.kept(cuts)
    hit = outcomes.hit_objects[kept[outcomes.hits]]
    missed = outcomes.missed(hit)
    false_alarms = rows[outcomes.false_alarms[kept[outcomes.false_alarms]]]

    background = scene.class_count
    taken_for = np.full(len(truths.images), background, np.int32)
    taken_for[hit] = truths.classes[hit]
    claimants, claimed = _pair_up(outcomes, missed, false_alarms, threads)
    taken_for[claimed] = found.classes[claimants]
    is_stray = np.zeros(len(found.images), bool)
    is_stray[false_alarms] = True
    is_stray[claimants] = False
    strays = found.classes[is_stray]
    return ConfusionMatrix.count(
        _labels(scene.categories),
        np.append(truths.classes[outcomes.objects], np.full(len(strays), background)),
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
    outcomes: Outcomes, missed: np.ndarray, false_alarms: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Detection rows and the truth rows that they claim when class is disregarded."""
    scene = outcomes.matches.scene
    truths, found = scene.truths, scene.detections
    has_miss = np.zeros(scene.image_count, bool)
    has_miss[truths.images[missed]] = True
    false_alarms = false_alarms[has_miss[found.images[false_alarms]]]

    def one_class(side: Side, rows: np.ndarray) -> np.ndarray:
        classes = np.full(len(side.classes), -1, np.int32)
        classes[rows] = 0
        return classes

    leftovers = Scene(
        scene.images,
        Categories.of(Ids.of([0])),
        replace(truths, classes=one_class(truths, missed)),
        replace(found, classes=one_class(found, false_alarms)),
    )
    settings = at_one_threshold(outcomes.matches.settings, outcomes.iou)
    paired = match(leftovers, replace(settings, protocol=COCO, caps=(NO_CAP,)), threads)
    claims = paired.passes[0].claims
    claimants, claimed = paired.ranking.rows[claims["position"]], claims["truth"]
    # VOC can leave a false alarm on a missed object of its own class, which is no confusion.
    differ = found.classes[claimants] != truths.classes[claimed]
    return claimants[differ], claimed[differ]

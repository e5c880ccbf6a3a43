"""The detections that speak for or against the labels: where each lies, and how far to trust it."""

from dataclasses import dataclass, replace

import numpy as np

from detval.analysis.closest import Closest, Shapes, find_closest
from detval.analysis.outcomes import FALSE_POSITIVE, TRUE_POSITIVE, Outcomes
from detval.analysis.trust import Traits, detection_traits, learn_odds, strengths_of
from detval.core.dataset import Instances
from detval.geometry.boxes import BOXES

SAME_PLACE = 0.5  # the overlap from which two shapes are taken for one thing
_TOUCHING = 0.05
_MOST_PER_OBJECT = 10


@dataclass(frozen=True, eq=False)
class TopDetections:
    """The best-scoring detections, by falling score."""

    positions: np.ndarray
    shapes: Shapes
    classes: np.ndarray
    is_tp: np.ndarray
    is_fp: np.ndarray  # neither holds for one that the protocol does not judge
    is_echo: np.ndarray  # a better detection, of any class, is in the same place
    own: Closest  # among the single objects of its class
    other: Closest  # and of all other classes
    strengths: np.ndarray  # the scores, from 0 to 1
    traits: Traits
    odds: np.ndarray  # that one like it is right


def find_top_detections(outcomes: Outcomes, threads: int) -> TopDetections:
    matches, object_count = outcomes.matches, len(outcomes.objects)
    objects, detections = matches.dataset.objects, matches.dataset.detections
    positions = np.argsort(-outcomes.scores, kind="stable")[: _MOST_PER_OBJECT * object_count]
    rows, scores = matches.ranking.rows[positions], outcomes.scores[positions]
    shapes, classes = Shapes(detections, rows), detections.classes[rows]

    def agree(detection_rows: np.ndarray, object_rows: np.ndarray) -> np.ndarray:
        return detections.classes[detection_rows] == objects.classes[object_rows]

    singles = Shapes(objects, np.flatnonzero(~objects.crowd).astype(np.int32))
    own, other = find_closest(
        matches, shapes, singles, _TOUCHING, [agree, lambda *pair: ~agree(*pair)], threads
    )
    ranks = np.empty(len(detections.images), np.int32)
    ranks[rows] = np.arange(len(rows))
    [better] = find_closest(
        matches, shapes, shapes, SAME_PLACE, [lambda one, two: ranks[two] < ranks[one]], threads
    )
    fates, is_echo = outcomes.fates[positions], better.rows >= 0
    is_tp, is_fp = fates == TRUE_POSITIVE, fates == FALSE_POSITIVE
    traits = detection_traits(scores, detections.areas[rows], classes, object_count)
    odds = learn_odds(traits, is_tp, is_tp | is_fp & ~is_echo)
    # Only true positives that score as low vouch for one, however few false ones there are.
    vouchers = scores[is_tp][::-1].searchsorted(scores, "right")
    odds = np.minimum(odds, vouchers + traits.expected_odds())
    return TopDetections(
        positions, shapes, classes, is_tp, is_fp, is_echo, own, other, strengths_of(scores),
        traits, odds,
    )  # fmt: skip


def are_in_regions(outcomes: Outcomes, shapes: Shapes, threads: int) -> np.ndarray:
    """Whether each lies within a crowd or an ignored object, of whatever class."""
    objects = outcomes.matches.dataset.objects
    is_region = objects.crowd | objects.ignored
    regions = Shapes(replace(objects, crowd=is_region), np.flatnonzero(is_region).astype(np.int32))
    [around] = find_closest(
        outcomes.matches, shapes, regions, SAME_PLACE, [lambda rows, _: rows >= 0], threads
    )
    return around.rows >= 0


def overlaps_with_misses(outcomes: Outcomes, shapes: Shapes, threads: int) -> np.ndarray:
    """Of the box around each with that around a missed object of its class.

    A pose or a thin mask can be on the right object and still not overlap it.
    """
    matches, objects = outcomes.matches, outcomes.matches.dataset.objects

    def boxed(instances: Instances, rows: np.ndarray) -> Shapes:
        boxes = np.zeros_like(instances.boxes)
        boxes[rows] = matches.settings.geometry.hulls(instances, rows)
        return Shapes(replace(instances, boxes=boxes), rows)

    settings = replace(matches.settings.changed(inclusive_pixels=False), geometry=BOXES)
    [miss] = find_closest(
        replace(matches, settings=settings), boxed(*shapes),
        boxed(objects, outcomes.missed(outcomes.found_objects)), _TOUCHING,
        [lambda one, two: shapes.instances.classes[one] == objects.classes[two]], threads,
    )  # fmt: skip
    return miss.overlaps

"""Where trusted detections and the labels disagree, and how suspicious each case is.

A case starts from the odds that a detection like its own is right, and each innocent
explanation lowers them. The powers were chosen on the mistakes that benchmarks/label_issues.py
plants, so a suspicion ranks the cases but is no calibrated probability.
"""

from typing import Any, NamedTuple

import numpy as np

from detval.analysis.closest import Closest, Shapes, find_closest
from detval.analysis.outcomes import Outcomes, find_outcomes
from detval.analysis.top_detections import (
    SAME_PLACE,
    TopDetections,
    are_in_regions,
    find_top_detections,
    overlaps_with_misses,
)
from detval.analysis.trust import learn_odds, object_traits
from detval.core.dataset import cell_keys
from detval.core.matching import Matches

KINDS = ("missing object", "wrong class", "loose box", "duplicate")
MISSING, WRONG_CLASS, LOOSE, DUPLICATE = range(len(KINDS))
MIN_SUSPICION = 0.3
_LOOSE_ODDS = 0.25  # beside the other kinds, since a poor fit is the commonest error of a model
# Overlaps:
_NEAR = 0.3  # from which a detection may be meant for an object
_TIGHT = 0.75
_DRAWN_TWICE = 0.7  # from which two labels are more likely one object than two
_IDENTICAL = 0.999


class Suspects(NamedTuple):
    """Likely mistakes, the most likely first. An index that does not apply is -1."""

    kinds: np.ndarray  # an index into KINDS
    objects: np.ndarray  # the object's row
    positions: np.ndarray  # where the detection that is the evidence is in the ranking
    others: np.ndarray  # the row of the object that a duplicate repeats
    suspicion: np.ndarray  # from 0 to 1
    overlaps: np.ndarray  # of the object with the detection, or with the one that it repeats

    def take(self, indices: np.ndarray) -> "Suspects":
        return Suspects(*(column[indices] for column in self))


def find_suspects(matches: Matches, threads: int) -> Suspects:
    outcomes = find_outcomes(matches, SAME_PLACE, threads)
    objects, top = matches.dataset.objects, find_top_detections(outcomes, threads)
    labels = Shapes(objects, np.sort(outcomes.objects[~objects.crowd[outcomes.objects]]))
    [earlier] = find_closest(
        matches, labels, labels, SAME_PLACE, [lambda one, two: two < one], threads
    )
    # One shape under a second class is no mistake: a hierarchy adds such copies.
    is_alike = objects.classes[earlier.rows] == objects.classes[labels.rows]
    is_label = _marks(outcomes, labels.rows[is_alike | (earlier.overlaps < _IDENTICAL)])
    is_repeat = is_alike & (earlier.rows >= 0)
    cases = (
        _missing_objects(outcomes, top, threads),
        _wrong_classes(outcomes, top, is_label),
        _loose_boxes(top, is_label),
        _duplicates(outcomes, top, labels.rows, earlier, is_repeat),
    )
    suspects = Suspects(*map(np.concatenate, zip(*cases, strict=True)))
    suspects = suspects.take(suspects.suspicion >= MIN_SUSPICION)
    suspects = suspects.take(np.argsort(-suspects.suspicion, kind="stable"))
    suspects = suspects.take(_are_first(suspects.objects))
    return suspects.take(_are_first(suspects.positions))


def _missing_objects(outcomes: Outcomes, top: TopDetections, threads: int) -> Suspects:
    """A false positive away from all objects. One of its class nearby may be what it meant."""
    is_apart = ~top.is_echo & (top.other.overlaps < SAME_PLACE)
    at = np.flatnonzero(top.is_fp & is_apart & (top.odds >= MIN_SUSPICION))
    shapes = top.shapes._replace(rows=top.shapes.rows[at])
    odds = top.odds[at] * (1 - top.own.overlaps[at] / SAME_PLACE).clip(0)
    odds[overlaps_with_misses(outcomes, shapes, threads) >= _NEAR] = 0
    odds[are_in_regions(outcomes, shapes, threads)] = 0
    return _cases(MISSING, odds, positions=top.positions[at])


def _wrong_classes(outcomes: Outcomes, top: TopDetections, is_label: np.ndarray) -> Suspects:
    """A false positive that fits an object of another class, for which little speaks."""
    own, other = top.own, top.other
    # Much of a score says that there is an object at all, which nobody disputes here.
    odds = np.sqrt(top.odds) * (other.overlaps / SAME_PLACE) ** 2
    fits = (other.overlaps >= _NEAR) & (other.overlaps > own.overlaps)
    at = _best_for_each(other.rows, odds, top.is_fp & fits & is_label[other.rows])
    rows = other.rows[at]
    odds = odds[at] * _rarity_of_a_miss(outcomes)[rows]
    odds *= (1 - _support(top, at, len(is_label))).clip(0) ** 6
    odds /= (1 + _habit(outcomes, rows, top.classes[at])) ** 2
    return _cases(WRONG_CLASS, odds, rows, top.positions[at], other.overlaps[at])


def _rarity_of_a_miss(outcomes: Outcomes) -> np.ndarray:
    """For each object: the model misses one in so many of its size."""
    traits = object_traits(outcomes.matches.dataset.objects.areas)
    is_found, counts = _marks(outcomes, outcomes.found_objects), _marks(outcomes, outcomes.objects)
    return 1 + learn_odds(traits, is_found[:-1], counts[:-1])


def _support(top: TopDetections, rivals: np.ndarray, row_count: int) -> np.ndarray:
    """How well the labelled class fits each rival's object, less if it scores below the rival."""
    own, rows = top.own, top.other.rows[rivals]
    to_beat, support = np.zeros(row_count), np.zeros(row_count)
    to_beat[rows] = top.strengths[rivals]
    is_weaker, shares = top.strengths < to_beat[own.rows], np.ones(len(own.rows))
    np.divide(top.strengths, to_beat[own.rows], shares, where=is_weaker)
    np.maximum.at(support, own.rows, own.overlaps * np.sqrt(shares))
    return support[rows]


def _habit(outcomes: Outcomes, rows: np.ndarray, taken_for: np.ndarray) -> np.ndarray:
    """How often the model does the same to the others of that class in the image, per one found.

    A whole flock of sheep that is detected as cows is one error of the model's.
    """
    objects = outcomes.matches.dataset.objects
    cells = cell_keys(objects.images, objects.classes)
    found = np.sort(cells[outcomes.found_objects])
    tp = found.searchsorted(cells[rows], "right") - found.searchsorted(cells[rows])
    confusions = cell_keys(np.unique(cells[rows], return_inverse=True)[1], taken_for)
    _, which, counts = np.unique(confusions, return_inverse=True, return_counts=True)
    return (counts[which] - 1) / (tp + 1)


def _loose_boxes(top: TopDetections, is_label: np.ndarray) -> Suspects:
    """An object's best detection fits it badly, though ones like it fit tightly."""
    own, is_judged = top.own, top.is_tp | top.is_fp
    is_near = is_judged & (own.overlaps >= _NEAR) & is_label[own.rows]
    at = _best_for_each(own.rows, top.odds, is_near)
    rows, is_best, is_tight = own.rows[at], np.zeros_like(is_near), own.overlaps >= _TIGHT
    is_best[at] = True
    tight_odds = learn_odds(top.traits, is_tight, is_best)[at]
    backing = np.zeros(len(is_label))
    np.maximum.at(backing, own.rows[is_tight], top.odds[is_tight])
    slack = ((_TIGHT - own.overlaps[at]) / (_TIGHT - SAME_PLACE)).clip(0, 1)
    odds = np.sqrt(top.odds[at]) * tight_odds * slack**2 * (1 - top.other.overlaps[at])
    odds *= _LOOSE_ODDS / (1 + backing[rows])
    return _cases(LOOSE, odds, rows, top.positions[at], own.overlaps[at])


def _duplicates(
    outcomes: Outcomes, top: TopDetections, rows: np.ndarray, earlier: Closest, among: np.ndarray
) -> Suspects:
    """A label that lies on an earlier one of its class, unless the model finds both."""
    rows, others, overlaps = rows[among], earlier.rows[among], earlier.overlaps[among]
    by_position = np.zeros(len(outcomes.fates))
    by_position[top.positions] = top.odds
    found_odds = np.zeros(len(outcomes.matches.dataset.objects.images))
    found_odds[outcomes.found_objects] = by_position[outcomes.true_positives]
    shared = overlaps.clip(0, _IDENTICAL)
    odds = (shared / (1 - shared) * (1 - _DRAWN_TWICE) / _DRAWN_TWICE) ** 4
    odds /= 1 + np.minimum(found_odds[rows], found_odds[others])
    return _cases(DUPLICATE, odds, rows, overlaps=overlaps, others=others)


def _cases(
    kind: int,
    odds: np.ndarray,
    objects: Any = -1,
    positions: Any = -1,
    overlaps: Any = np.nan,
    others: Any = -1,
) -> Suspects:
    return Suspects(
        *np.broadcast_arrays(kind, objects, positions, others, odds / (1 + odds), overlaps)
    )


def _marks(outcomes: Outcomes, rows: np.ndarray) -> np.ndarray:
    """A flag for each object, and a false one at the end for the row -1."""
    marks = np.zeros(len(outcomes.matches.dataset.objects.images) + 1, bool)
    marks[rows] = True
    return marks


def _best_for_each(rows: np.ndarray, merits: np.ndarray, among: np.ndarray) -> np.ndarray:
    """The index of the best detection that points at each object row."""
    at = np.flatnonzero(among)
    at = at[np.argsort(-merits[at], kind="stable")]
    return at[_are_first(rows[at])]


def _are_first(indices: np.ndarray) -> np.ndarray:
    """Whether each occurs here for the first time, as -1 always does."""
    is_first = indices < 0
    is_first[np.unique(indices, return_index=True)[1]] = True
    return is_first

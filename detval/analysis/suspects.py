"""Where trusted detections and the labels disagree, and how suspicious each case is."""

from typing import NamedTuple

import numpy as np

from detval.analysis.closest import Shapes, find_closest
from detval.analysis.outcomes import FALSE_POSITIVE, TRUE_POSITIVE, find_outcomes
from detval.analysis.trust import learn_trust, ranks_of
from detval.core.matching import Matches

KINDS = ("missing object", "wrong class", "loose box", "duplicate")
MISSING, WRONG_CLASS, LOOSE, DUPLICATE = range(len(KINDS))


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
    outcomes = find_outcomes(matches, 0.5, threads)
    objects, detections = matches.dataset.objects, matches.dataset.detections
    judged = np.flatnonzero(outcomes.fates <= TRUE_POSITIVE)
    positions = judged[np.argsort(-outcomes.scores[judged], kind="stable")]
    positions = positions[: 2 * len(outcomes.objects)]
    rows = matches.ranking.rows[positions]
    is_false = outcomes.fates[positions] == FALSE_POSITIVE
    ranks = ranks_of(outcomes.scores[positions]) / max(1, len(outcomes.objects))
    trust = learn_trust(ranks, ~is_false, np.ones(len(rows), bool))
    own, other = find_closest(
        matches, Shapes(detections, rows), Shapes(objects, matches.cells.rows), 0.2,
        [lambda d, o: detections.classes[d] == objects.classes[o],
         lambda d, o: detections.classes[d] != objects.classes[o]], threads,
    )  # fmt: skip
    order = np.zeros(len(detections.images), np.int64)
    order[rows] = np.arange(len(rows))
    shapes = Shapes(detections, rows)
    [better] = find_closest(
        matches, shapes, shapes, 0.5, [lambda a, b: order[b] < order[a]], threads
    )
    is_open = np.zeros(len(objects.images) + 1, bool)
    is_open[outcomes.missed(outcomes.found_objects)] = True
    is_wrong = (other.overlaps >= 0.5) & is_open[other.rows]
    is_loose = ~is_wrong & is_open[own.rows]
    is_missing = np.maximum(own.overlaps, other.overlaps) < 0.5
    blamed = np.select([is_wrong, is_loose], [other.rows, own.rows], -1)
    found = Suspects(
        np.select([is_wrong, is_loose], [WRONG_CLASS, LOOSE], MISSING),
        blamed, positions, np.full(len(rows), -1), np.where(is_loose, trust / 2, trust),
        np.select([is_wrong, is_loose], [other.overlaps, own.overlaps], np.nan),
    )  # fmt: skip
    is_kept = is_false & (better.rows < 0) & (is_wrong | is_loose | is_missing)
    found = found.take(np.flatnonzero(is_kept & (found.suspicion >= 0.2)))
    return found.take(np.argsort(-found.suspicion, kind="stable"))

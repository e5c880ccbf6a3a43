"""The objects that one model finds and the other misses."""

import numpy as np

from detval.analysis.outcomes import Outcomes
from detval.analysis.tables import boxes_of, object_ids, whereabouts
from detval.utils.table import Table


def finding_scores(outcomes: Outcomes) -> np.ndarray:
    """For each of `outcomes.objects`: the score of the detection that finds it, or NaN."""
    scores = np.full(len(outcomes.matches.dataset.objects.images), np.nan)
    scores[outcomes.found_objects] = outcomes.scores[outcomes.true_positives]
    return scores[outcomes.objects]


def changes(
    baseline: Outcomes, baseline_min_scores: np.ndarray, candidate: Outcomes, min_scores: np.ndarray
) -> Table:
    """Comparable evaluations list their objects in the same order."""

    def found(outcomes: Outcomes, least: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scores = finding_scores(outcomes)
        return scores, scores >= least[outcomes.matches.dataset.objects.classes[outcomes.objects]]

    old, was_found = found(baseline, baseline_min_scores)
    new, is_found = found(candidate, min_scores)
    changed = np.flatnonzero(was_found != is_found)
    changed = changed[np.lexsort((-np.where(is_found, new, old)[changed], is_found[changed]))]
    dataset, rows = candidate.matches.dataset, candidate.objects[changed]
    return Table(
        change=np.where(is_found[changed], "gained", "lost").tolist(),
        **whereabouts(dataset, dataset.objects, rows),
        object_id=object_ids(dataset, rows),
        baseline_score=old[changed],
        candidate_score=new[changed],
        **boxes_of(dataset, dataset.objects, rows, candidate.matches.settings.geometry),
    )

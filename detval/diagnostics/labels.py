"""Spots misread labels by trying other numberings on a sample of confident detections."""

import math
from typing import Any

import numpy as np

from detval.core.annotations import Categories
from detval.core.dataset import UNKNOWN
from detval.core.ids import Ids, loosely
from detval.errors import Findings
from detval.io.columns import Detections
from detval.join.classes import map_labels
from detval.join.sample import OVERWHELMING, Sampler, distinct_matches
from detval.utils.text import printable, show

_BY_CHANCE = 1e-5  # a reading that is less likely than this is no accident
_READINGS = (1, -1, "contiguous-from-0", "contiguous-from-1")


def check_labels(sampler: Sampler, detections: Detections, findings: Findings) -> bool:
    """Returns whether a finding was made."""
    dataset, pool = sampler.dataset, sampler.pool
    labels, _, label_of_row = detections.category_ids.take(pool).distinct()
    values, current = labels.tolist(), dataset.detections.classes
    for label_map, indices in _readings(values, dataset.categories, sampler.settings.label_map):
        proposed = np.full(len(detections), UNKNOWN, np.int32)
        proposed[pool] = indices[label_of_row]
        pairs = sampler.pairs(rows := sampler.confident(proposed[pool] != current[pool]))
        agreeing = sampler.agreeing(pairs, proposed)
        now, then, placed = map(
            distinct_matches, (sampler.agreeing(pairs, current), agreeing, pairs)
        )
        if then < OVERWHELMING * now + 2 or then < 0.5 * placed:
            continue
        # Labels that the ground truth lacks, and that the reading explains, are evidence too.
        enough = 4 if isinstance(label_map, dict) else 2
        explains_all = (current[pool] == UNKNOWN).any() and indices.min() >= 0 and then >= enough
        lacking = agreeing[current[agreeing["detection"]] == UNKNOWN]
        explains = (explains_all or distinct_matches(lacking) >= 8) and then >= 0.75 * placed
        chance = _agreement_by_chance(sampler, proposed[rows], len(pairs) / placed)
        if explains or _tail(then, placed, chance) < _BY_CHANCE:
            row = rows[np.argmax(proposed[rows] >= 0)]
            if label_map == "contiguous-from-0" and 0 in map(loosely, values):
                label_map = "contiguous"
            findings.suspect(
                "labels",
                f"{detections.source}: {now} of {len(rows)} confident detections hit an object of "
                f"their category as labelled ({show(values)}), {then} do if labels are renumbered "
                f"so that {show(detections.category_ids.at(row))} is category "
                f"{show(dataset.categories.ids.at(proposed[row]))} and so on; pass label_map="
                f"{show(label_map) if len(labels) > 100 else printable(repr(label_map))}",
                ("label_map", label_map if len(labels) <= 100 or enough == 2 else None),
            )
            return True
    return False


def _readings(labels: list[Any], categories: Categories, stated: Any) -> list[Any]:
    """Label maps, each with the labels' classes under it."""
    readings: list[Any] = []
    if all(isinstance(loosely(label), int) for label in labels):
        maps: Any = (0,) * (stated is not None) + _READINGS
        readings = [(one, map_labels(labels, one, categories, Findings())) for one in maps]
    ids = dict(zip(categories.names, categories.ids.tolist(), strict=True))
    if named := {label: ids[label] for label in labels if label in ids}:
        readings.append((named, categories.ids.find(Ids.of(named.get(v, v) for v in labels))))
    elif len(labels) == len(categories.ids):
        in_order = dict(zip(labels, categories.ids.tolist(), strict=True))
        readings.append((in_order, np.arange(len(labels), dtype=np.int32)))
    # An offset and a numbering without gaps agree up to the first gap, so try the fuller.
    return sorted(readings, key=lambda reading: np.count_nonzero(reading[1] < 0))


def _agreement_by_chance(sampler: Sampler, proposed: np.ndarray, tries: float) -> float:
    """How often a label unrelated to the object would fit, with so many pairs for each match."""
    classes = sampler.dataset.objects.classes[sampler.object_images >= 0]
    shares = np.bincount(classes, minlength=sampler.dataset.class_count + 1) / len(classes)
    return float(1 - (1 - shares[np.maximum(proposed, -1)].mean()) ** tries)


def _tail(successes: int, trials: int, chance: float) -> float:
    return sum(
        math.comb(trials, count) * chance**count * (1 - chance) ** (trials - count)
        for count in range(successes, trials + 1)
    )

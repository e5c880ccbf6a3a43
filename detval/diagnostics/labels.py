"""Spots misread labels: matches without regard to class, and solves for the numbering."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from detval.core.annotations import Categories
from detval.core.dataset import UNKNOWN
from detval.core.ids import Ids, loosely
from detval.diagnostics.case import Case
from detval.errors import Findings
from detval.join.classes import DROPPED, distinct_labels, map_labels
from detval.join.sample import OVERWHELMING, closest
from detval.utils.text import counted, printable, show

_SAMPLES = (2_000, 20_000)  # detections; the larger is for rare labels that no rule places
_MOST_PAIRS = 400_000  # of boxes, which crowded images reach sooner
# Logarithms of how seldom chance gives a numbering that is certain, and one that is likely.
_CERTAIN, _LIKELY = math.log(1e-5), math.log(1e-2)
_ENOUGH = 20  # votes; a model that confuses classes now and then gives fewer in a row
_SHORT_MAP = 20  # labels, up to which a mapping also has those that stay as they are

Votes = Counter[tuple[int, int]]  # for a label and a class: the objects of one found by the other


class Numbering(NamedTuple):
    classes: np.ndarray  # for each label
    is_rule: bool = False  # one of the usual ways, and not just what the votes give
    label_map: int | str | None = None  # if it takes no mapping to say


def check_labels(case: Case) -> bool:
    labels, label_of_row = distinct_labels(case.detections, 1)
    categories, current = case.dataset.categories, np.full(len(labels) + 1, UNKNOWN, np.int32)
    current[label_of_row] = case.dataset.detections.classes
    current = current[:-1]
    for most in _SAMPLES:
        votes, true_positives = _count_votes(case, label_of_row, most)
        if not votes:
            return False
        numbering = _solve(labels, votes, current, categories)
        proposed, is_changed = numbering.classes, (numbering.classes != current).tolist()
        unsure = sum(votes[key] < 2 for key in enumerate(proposed.tolist()) if is_changed[key[0]])
        is_settled = any(is_changed) and (numbering.is_rule or not unsure)
        if is_settled or 2 * len(case.sampler.objects) <= most:
            break
    changed = Counter({key: count for key, count in votes.items() if is_changed[key[0]]})
    now, then = _agreeing(changed, current), _agreeing(changed, proposed)
    if then < OVERWHELMING * now + 2 or then < changed.total() / 2:
        return False
    is_certain, is_likely = _weigh(votes, changed, current, numbering, labels)
    if not is_likely:
        return False
    # A numbering that throws away true positives is never certain, beyond the odd coincidence.
    lost = now + sum(count for label, count in true_positives.items() if proposed[label] < 0)
    is_broad = numbering.is_rule and len({label for label, _ in changed}) >= 10
    is_certain &= lost * (12 if is_broad else 50) <= then and case.settings.label_map is None
    label_map: Any = numbering.label_map
    label_map = _as_mapping(labels, proposed, categories) if label_map is None else label_map
    label, index = max(changed, key=lambda key: changed[key] * (proposed[key[0]] == key[1]))
    others = " and the others are renumbered too" * (sum(is_changed) > 1)
    others += f" ({unsure:,} on thin evidence)" * (unsure > 0 and not numbering.is_rule)
    caveat = "" if is_certain else "unless the model confuses these classes, "
    (case.findings.suspect if is_certain else case.findings.warn)(
        "labels",
        f"{case.detections.source}: of {counted(changed.total(), 'object')} that confident "
        f"detections find, {now} have their best detection's category, but {then} do if label "
        f"{show(labels.at(label))} is category {show(categories.ids.at(index))}{others}; {caveat}"
        f"pass label_map={printable(repr(label_map))}",
        ("label_map", label_map),
    )
    return True


def _count_votes(case: Case, label_of_row: np.ndarray, most: int) -> tuple[Votes, Counter[int]]:
    """An object takes the label of its best detection. Also each label's true positives."""
    sampler, own = case.sampler, case.dataset.detections
    crowding = case.settings.geometry.cost * len(sampler.objects) / case.dataset.image_count
    rows = sampler.confident(most=max(len(case.rows), min(most, int(_MOST_PAIRS / crowding))))
    pairs = closest(sampler.pairs(rows[own.classes[rows] != DROPPED]))
    true_positives = Counter(label_of_row[sampler.agreeing(pairs)["detection"]].tolist())
    pairs = pairs[np.argsort(-own.scores[pairs["detection"]], kind="stable")]
    pairs = pairs[np.unique(pairs["gt"], return_index=True)[1]]
    labels, classes = label_of_row[pairs["detection"]], case.dataset.objects.classes[pairs["gt"]]
    return Counter(zip(labels.tolist(), classes.tolist(), strict=True)), true_positives


def _agreeing(votes: Votes, classes: np.ndarray) -> int:
    return sum(votes[key] for key in enumerate(classes.tolist()))


def _solve(labels: Ids, votes: Votes, current: np.ndarray, categories: Categories) -> Numbering:
    """A rule is best if the votes allow it, since it also places the labels that found nothing."""
    free = _assign(votes, current, len(categories.ids))
    best = [votes[key] for key in enumerate(free.tolist())]

    def is_allowed(rule: Numbering) -> bool:
        own = [votes[key] for key in enumerate(rule.classes.tolist())]
        by_label = zip(best, own, rule.classes.tolist(), strict=True)
        is_refuted = any(most >= 2 * n + (1 if index < 0 else 3) for most, n, index in by_label)
        return not is_refuted and sum(own) >= 0.8 * sum(best)

    return max(
        filter(is_allowed, _rules(labels.tolist(), categories, votes)),
        key=lambda rule: (_agreeing(votes, rule.classes), np.count_nonzero(rule.classes >= 0)),
        default=Numbering(free),
    )


def _assign(votes: Votes, current: np.ndarray, class_count: int) -> np.ndarray:
    """One class for each label, the clearest first. In caveat a label keeps its own."""
    habit = 2.5 if 2 * _agreeing(votes, current) >= votes.total() else 0.5
    weights: Any = Counter(votes)
    weights.update({k: 2 * votes[k] + habit for k in enumerate(current.tolist()) if k[1] >= 0})
    classes, taken = np.where(current == DROPPED, current, UNKNOWN), set()
    for (label, index), _ in weights.most_common():
        if classes[label] == UNKNOWN and index not in taken:
            classes[label] = index
            taken.add(index)
    spare = set(range(class_count)) - taken
    if len(left := np.flatnonzero((classes == UNKNOWN) & (current >= 0))) == len(spare) == 1:
        classes[left] = spare.pop()
    return classes


def _rules(labels: list[Any], categories: Categories, votes: Votes) -> Iterator[Numbering]:
    """Offsets, and positions among the classes: in order of id, of the list, and of name."""
    numbers: list[Any] = list(map(loosely, labels))
    if not all(isinstance(number, int) for number in numbers):
        return
    label, index = max(votes, key=votes.__getitem__)
    id_ = loosely(categories.ids.at(index))
    rules: list[Any] = [0, 1, -1, "contiguous-from-0", "contiguous-from-1"]
    for rule in [*rules, id_ - numbers[label]] if isinstance(id_, int) else rules:
        spelled = "contiguous" if rule == "contiguous-from-0" and 0 in numbers else rule
        yield Numbering(map_labels(labels, rule, categories, Findings()), True, spelled)
    for column in (categories.positions, categories.attribute("name")):
        if column is None:
            continue
        for first in (0, 1):
            index_of = dict(enumerate(np.argsort(column, kind="stable").tolist(), first))
            yield Numbering(np.array([index_of.get(n, UNKNOWN) for n in numbers], np.int32), True)


def _weigh(
    votes: Votes, changed: Votes, current: np.ndarray, numbering: Numbering, labels: Ids
) -> tuple[bool, bool]:
    """Whether the votes make the numbering certain, and whether likely."""
    proposed, is_rule, label_map = numbering
    tries, objects = Counter[int](), Counter[int]()
    for (label, index), count in votes.items():
        tries[label] += count
        objects[index] += count
    support = {key: changed[key] for key in enumerate(proposed.tolist()) if changed[key]}
    then, total = sum(support.values()), votes.total()
    spent = int(not is_rule)  # a label's first vote, on choosing its class
    log_chance = sum(
        _log_tail(count - spent, tries[label] - spent, objects[index] / total)
        for (label, index), count in support.items()
    )
    # That labels which the ground truth lacks find a class is evidence too.
    placed = sum(count for (label, _), count in support.items() if current[label] == UNKNOWN)
    lacking = sum(count for label, count in tries.items() if current[label] == UNKNOWN)
    explains = placed > 0.75 * lacking and (placed >= 8 or (is_rule and proposed.min() >= 0))
    is_major = is_rule or then * 10 >= total  # among many classes, a few are always confused
    if len(support) == 1:  # as with a model that calls dogs cats, unless it counts classes
        [(label, _)] = support
        counts_classes = isinstance(label_map, str) or loosely(labels.at(label)) in (0, 1)
        is_clear, is_likely = explains and counts_classes, explains or then >= max(8, total / 2)
    else:
        is_clear = is_major and (explains or log_chance < _CERTAIN)
        is_mutual = sorted(support.values())[-2] >= 5 and log_chance < _CERTAIN
        is_likely = is_clear or is_mutual or (then * 3 >= total and log_chance < _LIKELY)
    enough = 4 if explains and is_rule else _ENOUGH
    return is_clear and then >= max(enough, 0.6 * changed.total()), is_likely


def _log_tail(successes: int, trials: int, chance: float) -> float:
    """Chernoff's bound on the logarithm of the probability of so many successes."""
    if successes <= trials * chance:
        return 0
    counts = (successes, chance), (trials - successes, 1 - chance)
    return sum(count * math.log(share * trials / count) for count, share in counts if count)


def _as_mapping(labels: Ids, classes: np.ndarray, categories: Categories) -> dict[Any, Any]:
    ids, by_id = categories.ids.tolist(), categories.ids.find(labels).tolist()
    return {
        label: ids[index] if index >= 0 else None
        for label, index, own in zip(labels.tolist(), classes.tolist(), by_id, strict=True)
        if index != own or (index >= 0 and len(labels) <= _SHORT_MAP)
    }

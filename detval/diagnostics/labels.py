"""Spots misread labels: matches without regard to class, and solves for the numbering."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from detval.core.annotations import Categories
from detval.core.dataset import UNKNOWN
from detval.core.ids import Ids, loosely
from detval.diagnostics.case import Case
from detval.errors import Findings
from detval.join.classes import DROPPED, distinct_labels, map_labels
from detval.join.sample import OVERWHELMING
from detval.utils.text import counted, printable, show

_MOST_DETECTIONS = 20_000  # enough for rare classes to have a say
_BY_CHANCE = math.log(1e-5)  # a numbering that is less likely than this is no accident
_SHORT_MAP = 20  # labels, up to which a mapping also has those that stay as they are

Votes = Counter[tuple[int, int]]  # for a label and a class: the objects of one found by the other


def check_labels(case: Case) -> bool:
    labels, label_of_row = distinct_labels(case.detections, 1)
    current = np.full(len(labels) + 1, UNKNOWN, np.int32)
    current[label_of_row] = case.dataset.detections.classes
    votes, current = _count_votes(case, label_of_row, current), current[:-1]
    if not votes:
        return False
    label_map, proposed = _solve(labels, votes, current, case.dataset.categories)
    is_changed = (proposed != current).tolist()
    changed = Counter({key: count for key, count in votes.items() if is_changed[key[0]]})
    now, then = _agreeing(changed, current), _agreeing(changed, proposed)
    if then < OVERWHELMING * now + 2 or then < changed.total() / 2:
        return False
    is_certain = _weigh(votes, changed, current, proposed, labels, label_map)
    if is_certain is None:
        return False
    unsure = sum(votes[key] < 2 for key in enumerate(proposed.tolist()) if is_changed[key[0]])
    caveat = f" ({unsure:,} of them on thin evidence)" if unsure and label_map is None else ""
    if label_map is None or isinstance(label_map, dict):
        label_map = _as_mapping(labels, proposed, case.dataset.categories)
    label, index = max(changed, key=lambda key: changed[key] * (proposed[key[0]] == key[1]))
    is_certain &= case.settings.label_map is None
    doubt = "" if is_certain else "unless the model confuses these classes, "
    (case.findings.suspect if is_certain else case.findings.warn)(
        "labels",
        f"{case.detections.source}: of {counted(changed.total(), 'object')} that confident "
        f"detections find, {now} have the detection's category, but {then} do if label "
        f"{show(labels.at(label))} is category {show(case.dataset.categories.ids.at(index))} and "
        f"other labels are renumbered too{caveat}; {doubt}pass "
        f"label_map={printable(repr(label_map))}",
        ("label_map", label_map),
    )
    return True


def _count_votes(case: Case, label_of_row: np.ndarray, current: np.ndarray) -> Votes:
    """A detection goes to its closest object, which takes the label of its best detection."""
    pairs = case.sampler.pairs(case.sampler.confident(most=_MOST_DETECTIONS))
    pairs = pairs[current[label_of_row[pairs["detection"]]] != DROPPED]
    pairs = pairs[np.argsort(-pairs["overlap"], kind="stable")]
    pairs = pairs[np.unique(pairs["detection"], return_index=True)[1]]
    pairs = pairs[np.argsort(-case.dataset.detections.scores[pairs["detection"]], kind="stable")]
    pairs = pairs[np.unique(pairs["gt"], return_index=True)[1]]
    labels, classes = label_of_row[pairs["detection"]], case.dataset.objects.classes[pairs["gt"]]
    return Counter(zip(labels.tolist(), classes.tolist(), strict=True))


def _agreeing(votes: Votes, classes: np.ndarray) -> int:
    return sum(votes[key] for key in enumerate(classes.tolist()))


def _solve(
    labels: Ids, votes: Votes, current: np.ndarray, categories: Categories
) -> tuple[Any, np.ndarray]:
    """A rule and each label's class under it, or None and the classes that the votes alone give.

    A rule is better if the votes allow it, since it also places the labels that found nothing.
    """
    free = _assign(votes, current, len(categories.ids))
    best = [votes[key] for key in enumerate(free.tolist())]
    allowed = []
    for rule, classes in _rules(labels.tolist(), categories, votes):
        own = [votes[key] for key in enumerate(classes.tolist())]
        objects = zip(best, own, classes.tolist(), strict=True)
        is_refuted = any(b >= 2 * n + (1 if index < 0 else 3) for b, n, index in objects)
        if not is_refuted and sum(own) >= 0.8 * sum(best):
            allowed.append(((sum(own), np.count_nonzero(classes >= 0)), rule, classes))
    return max(allowed, key=lambda one: one[0])[1:] if allowed else (None, free)


def _assign(votes: Votes, current: np.ndarray, class_count: int) -> np.ndarray:
    """One class for each label, the clearest first. In doubt a label keeps its own."""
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


def _rules(labels: list[Any], categories: Categories, votes: Votes) -> Iterator[tuple[Any, Any]]:
    """The usual ways of numbering classes, as label maps, each with the labels' classes."""
    numbers: list[Any] = list(map(loosely, labels))
    if not all(isinstance(number, int) for number in numbers):
        return
    label, index = max(votes, key=votes.__getitem__)
    shown = (
        [id_ - numbers[label]] if isinstance(id_ := loosely(categories.ids.at(index)), int) else []
    )
    rules: list[Any] = [0, 1, -1, "contiguous-from-0", "contiguous-from-1", *shown]
    for rule in rules:
        classes = map_labels(labels, rule, categories, Findings())
        yield "contiguous" if rule == "contiguous-from-0" and 0 in numbers else rule, classes
    orders = [np.argsort(categories.attribute("name"), kind="stable")]
    for order in (
        orders if categories.positions is None else [categories.positions.argsort(), *orders]
    ):
        for first in (0, 1):
            index_of = dict(enumerate(order.tolist(), first))
            yield {}, np.array([index_of.get(number, UNKNOWN) for number in numbers], np.int32)


def _weigh(
    votes: Votes, changed: Votes, current: np.ndarray, proposed: np.ndarray, labels: Ids,
    rule: Any,
) -> bool | None:  # fmt: skip
    """Whether the numbering is certain or just likely, or None if it is neither."""
    now, then, is_rule = _agreeing(changed, current), _agreeing(changed, proposed), rule is not None
    tries, objects = Counter[int](), Counter[int]()
    for (label, index), count in votes.items():
        tries[label] += count
        objects[index] += count
    witnesses = {key: changed[key] for key in enumerate(proposed.tolist()) if changed[key]}
    # Without a rule, each label's first vote only chooses its class.
    log_chance = sum(
        _log_tail(
            count - (not is_rule), tries[label] - (not is_rule), objects[index] / votes.total()
        )
        for (label, index), count in witnesses.items()
    )
    # That labels which the ground truth lacks find a place is evidence too.
    placed = sum(count for (label, _), count in witnesses.items() if current[label] == UNKNOWN)
    lacking = sum(count for label, count in tries.items() if current[label] == UNKNOWN)
    explains = placed > 0.75 * lacking and (placed >= 8 or (is_rule and proposed.min() >= 0))
    is_major = then * 10 >= votes.total()
    if len(witnesses) == 1:  # as with a model that calls dogs cats, unless it counts classes
        [(label, _)] = witnesses
        is_clear = explains and (isinstance(rule, str) or loosely(labels.at(label)) in (0, 1))
        is_likely = explains or (then >= 8 and 2 * then >= votes.total())
    else:
        is_clear = (is_major or is_rule) and (explains or log_chance < _BY_CHANCE)
        is_likely = is_clear or (log_chance < _BY_CHANCE and sorted(witnesses.values())[-2] >= 5)
    # A numbering that throws away true positives is never certain, beyond the odd coincidence.
    keeps_hits = now * (12 if is_rule and len(witnesses) >= 10 else 50) <= then
    is_certain = (
        is_clear and keeps_hits and then >= max(4 if explains else 20, 0.6 * changed.total())
    )
    return is_certain if is_likely else None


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

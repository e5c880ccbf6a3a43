"""Finds each detection's class in the ground truth: by id, by name or by a label map."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from detval.core.annotations import Categories
from detval.core.dataset import UNKNOWN
from detval.core.ids import Ids, loosely
from detval.core.names import AMBIGUOUS, WORDS, match_names, through
from detval.errors import Findings, InputError
from detval.io.columns import Detections, GroundTruth
from detval.utils.text import show

DROPPED = -3  # by the label map

LabelMap = Mapping[Any, Any] | int | str


def joins_classes_by_name(detections: Detections, ground_truth: GroundTruth) -> bool:
    own = detections.categories
    return own is not None and any(own.names) and any(ground_truth.categories.names)


def link_classes(
    detections: Detections,
    ground_truth: GroundTruth,
    label_map: LabelMap | None,
    threads: int,
    findings: Findings,
    classes_matter: bool = True,
) -> np.ndarray:
    """A negative index is UNKNOWN or DROPPED."""
    listed = ground_truth.categories
    own = detections.categories if joins_classes_by_name(detections, ground_truth) else None
    if own is None and label_map is None:
        if not (detections.category_ids.names and any(listed.names)):
            return listed.ids.find(detections.category_ids, threads)
        return _by_id_or_name(detections, ground_truth, threads, findings)
    labels, label_of_row = distinct_labels(detections, threads)
    if label_map is not None and (own is None or not isinstance(label_map, Mapping)):
        return through(map_labels(labels.tolist(), label_map, listed, findings), label_of_row)
    assert own is not None
    entries = own.ids.find(labels)
    names = np.append(own.attribute("name"), "")[entries].tolist()
    found = match_names(own.names, listed.ids.find(own.ids), listed.names, WORDS)
    classes, shares_a_name = through(found, entries), (found != UNKNOWN).any()
    if isinstance(label_map, Mapping):
        # A key of the mapping is a label, or else the name that the results give to one.
        triples = list(zip(labels.tolist(), names, Ids.of(label_map).find(labels), strict=True))
        mapping = {
            label: label_map[name] for label, name, _ in triples if name and name in label_map
        }
        targets = list(label_map.values())
        mapping |= {label: targets[entry] for label, _, entry in triples if entry >= 0}
        # Labels without an entry join by name, or by id if the names tell nothing.
        chosen = np.flatnonzero([label in mapping or not shares_a_name for label, _, _ in triples])
        classes[chosen] = _apply_mapping(labels.take(chosen).tolist(), mapping, listed)
    indices = through(classes, label_of_row)
    rows = detections.readable(indices == AMBIGUOUS)
    none_fits = label_map is None and len(labels) and not shares_a_name
    if classes_matter and (len(rows) or none_fits):
        row = rows[0] if len(rows) else int(np.argmax(label_of_row >= 0))
        findings.refuse(
            "category name",
            f"{detections.locate(row)} has category_id {show(detections.category_ids.at(row))}, "
            f"named {show(names[label_of_row[row]])}, which fits "
            f"{'several' if len(rows) else 'none'} of the categories of {ground_truth.source} "
            f"({show(listed.names)}); pass label_map=0 to join by id, or map the names",
            ("label_map", 0),
        )
    return np.where(indices == AMBIGUOUS, np.int32(UNKNOWN), indices)


def _by_id_or_name(
    detections: Detections, ground_truth: GroundTruth, threads: int, findings: Findings
) -> np.ndarray:
    """A label that is neither an id nor a number may be a category's name."""
    listed, (labels, label_of_row) = ground_truth.categories, distinct_labels(detections, threads)
    classes, values = listed.ids.find(labels), labels.tolist()
    words = [at for at in np.flatnonzero(classes < 0) if isinstance(loosely(values[at]), str)]
    classes[words] = match_names([values[at] for at in words], classes[words], listed.names, WORDS)
    if len(torn := np.flatnonzero(classes == AMBIGUOUS)):
        findings.refuse(
            "category name",
            f"{detections.source} has the label {show(values[torn[0]])}, which is not the name of "
            f"exactly one category of {ground_truth.source}, or not its only spelling; pass a "
            "label_map from labels to ids",
            ("label_map", None),
        )
    return through(np.maximum(classes, UNKNOWN), label_of_row)


def distinct_labels(detections: Detections, threads: int) -> tuple[Ids, np.ndarray]:
    """And each row's index among them."""
    ids = detections.category_ids
    labels = (ids.take(~detections.has("broken")) if detections.faults else ids).unique()
    return labels, labels.find(ids, threads)


def mapped_labels(labels: list[Any], label_map: Mapping[Any, Any] | int) -> list[Any]:
    """What each label stands for: an id, a name, or None. One without an entry is itself."""
    if isinstance(label_map, int):
        return [number + label_map for number in _whole_numbers(labels, label_map)]
    targets, entries = list(label_map.values()), Ids.of(label_map).find(Ids.of(labels)).tolist()
    return [label if at < 0 else targets[at] for label, at in zip(labels, entries, strict=True)]


def _whole_numbers(labels: list[Any], label_map: LabelMap) -> list[Any]:
    numbers = list(map(loosely, labels))
    if text := [label for label in numbers if isinstance(label, str)]:
        raise InputError(f"label_map={label_map!r} needs whole numbers as labels, not {show(text)}")
    return numbers


def map_labels(
    labels: list[Any], label_map: LabelMap, listed: Categories, findings: Findings
) -> np.ndarray:
    """Each of the distinct labels' index among the categories, or UNKNOWN or DROPPED."""
    if isinstance(label_map, int):
        return listed.ids.find(Ids.of(mapped_labels(labels, label_map)))
    if isinstance(label_map, str):
        indices = [n - label_map.endswith("1") for n in _whole_numbers(labels, label_map)]
        return np.array([n if 0 <= n < len(listed.ids) else UNKNOWN for n in indices], np.int32)
    if _kinds(label_map) == {str} and _kinds(labels) == {int}:
        findings.warn(
            "label map",
            f"label_map has names as keys ({show(list(label_map))}), but the labels are "
            f"numbers ({show(labels)}), so it changes nothing; write it as label: category",
        )
    return _apply_mapping(labels, label_map, listed)


def _kinds(ids: Iterable[Any]) -> set[type]:
    return {type(loosely(value)) for value in ids}


def _apply_mapping(labels: list[Any], mapping: Mapping[Any, Any], listed: Categories) -> np.ndarray:
    wanted, is_mapped = mapped_labels(labels, mapping), Ids.of(mapping).find(Ids.of(labels)) >= 0
    indices = listed.ids.find(Ids.of(0 if target is None else target for target in wanted))
    uses, by_name = Counter(listed.names), {name: at for at, name in enumerate(listed.names)}
    for row, target in enumerate(wanted):
        if target is None:
            indices[row] = DROPPED
        elif indices[row] < 0 and target and uses[target] == 1:
            indices[row] = by_name[target]
    is_taken = (indices >= 0) & np.isin(indices, indices[is_mapped])
    if len(rows := np.flatnonzero(is_taken & ~is_mapped)):
        raise InputError(
            f"label_map has no entry for label {show(labels[rows[0]])}, and gives that category to "
            "another label; add an entry for it, with None to leave its detections out"
        )
    return indices

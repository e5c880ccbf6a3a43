"""Labels that are names, and names for labels that are numbers."""

from collections import Counter
from collections.abc import Iterable, Mapping

import numpy as np

from detval.core.ids import Id, Ids, loosely
from detval.core.names import WORDS
from detval.errors import InputError
from detval.io.class_names import Names, name_objects
from detval.io.columns import GroundTruth
from detval.settings import Settings
from detval.training.batches import Batch, Rows
from detval.utils.text import show

_folded = WORDS[-1]


class ClassNames:
    """The option `names`, indexed once for all batches."""

    def __init__(self, by_label: Names) -> None:
        self.by_label = by_label
        self._exact = _by_name(list(by_label.values()), by_label)
        self._loose = _by_name(list(map(_folded, by_label.values())), by_label)

    def label_of(self, name: Id, side: str) -> Id:
        if isinstance(name, int):
            return name
        label = self._exact.get(name, self._loose.get(_folded(name)))
        if label is None and name not in self.by_label:
            raise InputError(
                f"the {side} have the label {show(name)}, which is not the name of exactly one "
                f"class in names ({show(list(self.by_label.values()))})",
                ("names", None),
            )
        return name if label is None else label

    def numbered(self, rows: Rows, side: str) -> Rows:
        return _relabelled(rows, {name: self.label_of(name, side) for name in rows.label_names})

    def require_known(self, targets: Rows) -> None:
        labels = targets.category_ids.unique().tolist()
        if unknown := [label for label in labels if label not in self.by_label]:
            raise InputError(
                f"the targets have the label {show(unknown[0])}, which is not among the names "
                f"{show(self.by_label)}; a list counts from 0, so pass a mapping for other labels",
                ("names", None),
            )

    def beside(self, file: GroundTruth, settings: Settings) -> GroundTruth:
        """A file without names gets these. One that has its own must share some."""
        if not any(own := file.categories.names):
            return name_objects(file, self.by_label)
        shared = set(map(_folded, own)).intersection(map(_folded, self.by_label.values()))
        if not shared and settings.label_map is None:
            raise InputError(
                f"none of the names {show(list(self.by_label.values()))} is a category of "
                f"{file.source} ({show(own)}); leave names out to join by id, or pass a label_map",
                ("label_map", None),
            )
        return file


def _by_name(names: list[str], labels: Iterable[Id]) -> dict[Id, Id]:
    """Without the names that several labels have."""
    uses = Counter(names)
    return {name: label for name, label in zip(names, labels, strict=True) if uses[name] == 1}


def _relabelled(rows: Rows, changes: Mapping[Id, Id]) -> Rows:
    if not changes:
        return rows
    keys, indices = np.unique(rows.labels, return_inverse=True)
    labels = Ids.of(changes.get(one, one) for one in Ids(keys, rows.label_names).tolist())
    return rows._replace(labels=labels.keys[indices], label_names=labels.names)


def _words(rows: Rows) -> list[Id]:
    return [name for name in rows.label_names if isinstance(loosely(name), str)]


def with_labels_checked(
    batch: Batch, names: ClassNames | None, file: GroundTruth | None, settings: Settings
) -> Batch:
    """For each new batch. Where there are `names`, only numbers are kept."""
    predictions, targets = batch.predictions, batch.targets
    is_mapped = settings.label_map is not None  # and the map has to see the labels as they are
    if names is not None:
        if not is_mapped:
            predictions = names.numbered(predictions, "predictions")
        if targets is not None:
            names.require_known(targets := names.numbered(targets, "targets"))
        return batch._replace(predictions=predictions, targets=targets)
    if batch.is_partial or not (predictions.label_names or (targets and targets.label_names)):
        return batch
    if file is None:
        if not (predictions.numbering or (targets and targets.numbering)):
            _require_one_kind(batch, settings)
    elif not is_mapped and len(_words(predictions)) < len(predictions.label_names):
        # The join would take the class named "7" for the id 7.
        ids = _by_name(file.categories.names, file.categories.ids.tolist())
        return batch._replace(predictions=_relabelled(predictions, ids))
    return batch


def with_own_names(batch: Batch, settings: Settings) -> tuple[Batch, Names | None]:
    """For all the batches, without `names` or a file: the names that came paired with numbers."""
    predictions, targets = batch.predictions, batch.targets
    assert targets is not None
    if batch.is_partial or not (predictions.label_names or targets.label_names):
        return batch, None
    pairs = {*predictions.numbering, *targets.numbering}
    labels: dict[Id, Id] = {name: label for label, name in pairs}
    by_label: Names = dict(sorted(pairs))
    is_one_to_one = len(pairs) == len(labels) == len(by_label)
    if not is_one_to_one or not labels.keys() >= {*predictions.label_names, *targets.label_names}:
        _require_one_kind(batch, settings)
        return batch, None
    if settings.label_map is None:
        predictions = _relabelled(predictions, labels)
    return batch._replace(predictions=predictions, targets=_relabelled(targets, labels)), by_label


def _require_one_kind(batch: Batch, settings: Settings) -> None:
    sides = {"predictions": batch.predictions} if settings.label_map is None else {}
    sides |= {"targets": batch.targets} if batch.targets else {}
    words = [(side, word) for side, rows in sides.items() for word in _words(rows)[:1]]
    for side, rows in sides.items() if words else ():
        labels = rows.category_ids.unique().tolist()
        if rows is batch.targets:
            labels += [n for lists in batch.listings or () for own in lists for n in own or ()]
        if numbers := [label for label in labels if isinstance(label, int)]:
            raise InputError(
                f"the {words[0][0]} have labels such as {show(words[0][1])}, but the {side} have "
                f"numbers such as {numbers[0]}; pass names, the class of each number",
                ("names", None),
            )

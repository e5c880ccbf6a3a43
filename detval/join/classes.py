"""Finds each detection's image and class in the ground truth: by id, by name or by a label map."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from detval._kernels.table import BROKEN
from detval.core.annotations import Categories, Detections, GroundTruth
from detval.core.ids import Ids, loosely
from detval.errors import Findings, InputError, more_like_it, show
from detval.settings import LabelMap

UNKNOWN = -1
AMBIGUOUS = -2
DROPPED = -3  # by the label map


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _as_path(name: str) -> str:
    return _composed(name).replace("\\", "/").removeprefix("./")


def _path_end(name: str, parts: int) -> str:
    return "/".join(_as_path(name).split("/")[-parts:])


# The more folders two paths have in common, the surer it is that they name one file.
_PATH_READINGS: tuple[Callable[[str], str], ...] = (
    _as_path,
    *(partial(_path_end, parts=parts) for parts in (4, 3, 2, 1)),
)


def _folded(name: str) -> str:
    return _composed(name).strip().casefold()


def _match_names(
    names: Sequence[str],
    same_id: np.ndarray,
    listed: Sequence[str],
    readings: Sequence[Callable[[str], str]],
) -> np.ndarray:
    """Each name's place in `listed`, by the first reading that finds it.

    `same_id` has the place that the id points at. It stands in for a missing name and decides
    between equal ones, unless the other names show that the two lists are numbered differently.
    """
    indices, by_id = same_id.copy(), np.ones(len(names), bool)
    pending = [
        index
        for index, (name, at) in enumerate(zip(names, same_id.tolist(), strict=True))
        if name and (at < 0 or listed[at] != name)
    ]
    if not pending:
        return indices
    uses = Counter(listed)
    by_id[:] = [not name or uses[name] > 1 for name in names]
    indices[pending] = UNKNOWN
    for reading in readings:
        if not pending:
            break
        candidates = defaultdict(list)
        for at, name in enumerate(listed):
            candidates[reading(name)].append(at)
        claimed = dict(zip(indices.tolist(), names, strict=True))
        for index in pending:
            fitting = candidates.get(reading(name := names[index]), [])
            by_id[index] = len(fitting) > 1
            if same_id[index] in fitting:
                fitting = [same_id[index]]
            if fitting:
                # A looser reading must not make two different names one.
                is_free = reading is readings[0] or claimed.get(fitting[0], name) == name
                indices[index] = fitting[0] if len(fitting) == 1 and is_free else AMBIGUOUS
                claimed.setdefault(fitting[0], name)
        pending = [index for index in pending if indices[index] == UNKNOWN]
    for index in pending:
        if same_id[index] >= 0 and not listed[same_id[index]]:
            indices[index], by_id[index] = same_id[index], True
    if ((indices >= 0) & (indices != same_id)).any():
        indices[by_id & (indices >= 0)] = AMBIGUOUS
    return indices


def through(own_indices: np.ndarray, own_rows: np.ndarray) -> np.ndarray:
    return np.append(own_indices, [UNKNOWN]).astype(np.int32)[own_rows]


def _unlinked(detections: Detections, indices: np.ndarray, code: int) -> np.ndarray:
    return np.flatnonzero((indices == code) & (detections.flags & BROKEN == 0))


def _named_images(ids: Ids, file_names: Ids) -> tuple[Ids, list[str], np.ndarray]:
    """The distinct pairs of image id and file name, and each record's place among them."""
    changes = np.diff(ids.keys, prepend=ids.keys[:1] ^ 1) | np.diff(file_names.keys, prepend=0)
    starts, distinct = np.flatnonzero(changes), {}  # type: ignore[var-annotated]
    pairs = zip(ids.keys[starts].tolist(), file_names.keys[starts].tolist(), strict=True)
    indices = np.array([distinct.setdefault(pair, len(distinct)) for pair in pairs], np.int32)
    rows = starts[np.unique(indices, return_index=True)[1]]
    names = ["" if name is None else str(name) for name in file_names.take(rows).tolist()]
    return ids.take(rows), names, indices.repeat(np.diff(starts, append=len(ids)))


def link_images(
    detections: Detections, ground_truth: GroundTruth, threads: int, findings: Findings
) -> np.ndarray:
    def by_name(ids: Ids, names: list[str]) -> np.ndarray:
        return _match_names(names, listed.ids.find(ids), listed.file_names(), _PATH_READINGS)

    own, listed, names = detections.images, ground_truth.images, None
    if detections.file_names is not None and listed.name_text:
        ids, names, own_rows = _named_images(detections.image_ids, detections.file_names)
        own_indices = by_name(ids, names)
        # Records may name files that have nothing to do with the ground truth's, such as copies.
        if not (own_indices[np.array(names) != ""] != UNKNOWN).any():
            names = None
    if names is None and own is not None and own.name_text and listed.name_text:
        names, own_rows = own.file_names(), own.ids.find(detections.image_ids, threads)
        own_indices = by_name(own.ids, names)
    if names is None:
        indices = listed.ids.find(detections.image_ids, threads)
    else:
        indices = through(own_indices, own_rows)
    if not len(indices) or indices.min() >= 0:
        return indices
    for code in (UNKNOWN, AMBIGUOUS):
        if len(rows := _unlinked(detections, indices, code)):
            row, owner = rows[0], ground_truth.source
            image = f"image_id {show(detections.image_ids.at(row))}"
            if names is not None and own_rows[row] < 0:
                owner = "the results' own 'images'"
            elif names is not None:
                image += f", file_name {show(names[own_rows[row]])}"
            problem = (
                "fits several images of" if code == AMBIGUOUS else "is not among the images of"
            )
            findings.refuse(
                "unknown image",
                f"{detections.locate(row)}{more_like_it(len(rows))} has {image}, which {problem} {owner} "
                f"(ids {show(ground_truth.images.ids.take(slice(7)).tolist())}); check that both cover "
                "the same images and name them alike",
            )
    return np.maximum(indices, UNKNOWN)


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
    """A negative place is UNKNOWN or DROPPED."""
    listed = ground_truth.categories
    own = detections.categories if joins_classes_by_name(detections, ground_truth) else None
    if own is None and label_map is None:
        return listed.ids.find(detections.category_ids, threads)
    labels = distinct_labels(detections)
    label_of_row = labels.find(detections.category_ids, threads)
    if label_map is not None and (own is None or not isinstance(label_map, Mapping)):
        return through(map_labels(labels.tolist(), label_map, listed, findings), label_of_row)
    assert own is not None
    own_rows = own.ids.find(labels)
    names = [own.names[row] if row >= 0 else "" for row in own_rows.tolist()]
    own_indices = _match_names(
        own.names, listed.ids.find(own.ids), listed.names, (_composed, _folded)
    )
    label_indices, shares_a_name = through(own_indices, own_rows), (own_indices != UNKNOWN).any()
    if isinstance(label_map, Mapping):
        entries = _entries_by_label(labels, names, label_map)
        # Labels without an entry join by name, or by id if the names tell nothing.
        mapped = [i for i, label in enumerate(labels.tolist()) if label in entries]
        chosen = np.array(mapped, np.intp) if shares_a_name else np.arange(len(labels))
        label_indices[chosen] = _apply_mapping(labels.take(chosen).tolist(), entries, listed)
    indices = through(label_indices, label_of_row)
    rows = _unlinked(detections, indices, AMBIGUOUS)
    none_fits = label_map is None and len(labels) and not shares_a_name
    if classes_matter and (len(rows) or none_fits):
        row = rows[0] if len(rows) else int(np.argmax(label_of_row >= 0))
        findings.refuse(
            "category name",
            f"{detections.locate(row)} has category_id {show(detections.category_ids.at(row))}, named "
            f"{show(names[label_of_row[row]])}, which fits {'several' if len(rows) else 'none'} "
            f"of the categories of {ground_truth.source} ({show(list(listed.names))}); pass label_map=0 "
            "to join by id, or map the names",
        )
    return np.where(indices == AMBIGUOUS, np.int32(UNKNOWN), indices)


def _entries_by_label(labels: Ids, names: list[str], mapping: Mapping[Any, Any]) -> dict[Any, Any]:
    """A key of the mapping is a label, or else the name that the results give to one."""
    targets, entries = list(mapping.values()), Ids.of(mapping).find(labels).tolist()
    return {
        label: targets[entry] if entry >= 0 else mapping[name]
        for label, name, entry in zip(labels.tolist(), names, entries, strict=True)
        if entry >= 0 or (name and name in mapping)
    }


def distinct_labels(detections: Detections) -> Ids:
    keys = detections.category_ids.keys
    keys = np.sort(keys[detections.flags & BROKEN == 0] if detections.faults else keys)
    return Ids(np.append(keys[:1], keys[1:][keys[1:] != keys[:-1]]), detections.category_ids.names)


def map_labels(
    labels: list[Any], label_map: LabelMap, listed: Categories, findings: Findings
) -> np.ndarray:
    """Each of the distinct labels' place among the categories, or UNKNOWN or DROPPED."""
    if isinstance(label_map, Mapping):
        if _kinds(label_map) == {str} and _kinds(labels) == {int}:
            findings.warn(
                "label map",
                f"label_map has names as keys ({show(list(label_map))}), but the labels are "
                f"numbers ({show(labels)}), so it changes nothing; write it as label: category",
            )
        return _apply_mapping(labels, label_map, listed)
    numbers: list[Any] = [loosely(label) for label in labels]
    if text := [label for label in numbers if isinstance(label, str)]:
        raise InputError(f"label_map={label_map!r} needs whole numbers as labels, not {show(text)}")
    if isinstance(label_map, int):
        return listed.ids.find(Ids.of(number + label_map for number in numbers))
    count, first = len(listed.ids), int(label_map.endswith("1"))
    indices = [number - first if 0 <= number - first < count else UNKNOWN for number in numbers]
    return np.array(indices, np.int32)


def _kinds(ids: Iterable[Any]) -> set[type]:
    return {type(loosely(value)) for value in ids}


def _apply_mapping(labels: list[Any], mapping: Mapping[Any, Any], listed: Categories) -> np.ndarray:
    """A label that the mapping lacks stands for itself. A target is a category's id or its name."""
    keys, targets = Ids.of(mapping), list(mapping.values())
    entries = keys.find(Ids.of(labels)).tolist()
    wanted = [label if at < 0 else targets[at] for label, at in zip(labels, entries, strict=True)]
    indices = listed.ids.find(Ids.of(0 if target is None else target for target in wanted))
    uses, by_name = Counter(listed.names), {name: at for at, name in enumerate(listed.names)}
    for index, target in enumerate(wanted):
        if target is None:
            indices[index] = DROPPED
        elif indices[index] < 0 and target and uses[target] == 1:
            indices[index] = by_name[target]
    taken = set(indices[np.array(entries, np.intp) >= 0].tolist())
    for label, entry, at in zip(labels, entries, indices.tolist(), strict=True):
        if entry < 0 and at >= 0 and at in taken:
            raise InputError(
                f"label_map has no entry for label {show(label)}, and gives that category to "
                "another label; add an entry for it, with None to leave its detections out"
            )
    return indices

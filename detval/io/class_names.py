"""The list of a data set's classes, and giving it to an input that lacks it."""

import csv
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from detval._kernels.read_objects import BadValue, to_id
from detval.core.annotations import Categories
from detval.core.ids import Id, loosely
from detval.core.names import WORDS, match_names
from detval.errors import InputError
from detval.io.catalogues import categories_from
from detval.io.columns import Detections, GroundTruth
from detval.io.files import entries, read_bytes, read_lines, suffix_of, to_text
from detval.utils.text import more_like_it, printable, show
from detval.utils.validation import as_list

Names = dict[Id, str]

MAX_CLASSES = 1_000_000
YAML_SUFFIXES = (".yaml", ".yml")
NAMES_FILES = ("classes.txt", "labels.txt", "_darknet.labels")
_MAX_YAML_BYTES = 16 << 20


def read_yaml(path: str) -> dict[str, Any]:
    """All values stay text, so that a class `no` is not False and no tag builds an object."""
    import yaml

    if len(content := read_bytes(path)) > _MAX_YAML_BYTES:
        raise InputError(f"{printable(path)} is larger than the limit of 16 MiB")
    try:
        document = yaml.load(to_text(content, path, "backslashreplace"), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        problem = printable(" ".join(str(error).replace('in "<unicode string>", ', "").split()))
        raise InputError(f"{printable(path)} is not valid YAML: {problem[:300]}") from None
    if not isinstance(document, dict):
        raise InputError(f"{printable(path)} must have keys such as val and names")
    return document


def is_yaml(given: Any) -> bool:
    return isinstance(given, str | os.PathLike) and suffix_of(os.fsdecode(given)) in YAML_SUFFIXES


def names_in_yaml(document: dict[str, Any], path: str) -> Names | None:
    """`nc` alone gives classes without names."""
    if isinstance(names := document.get("names"), list | dict) and names:
        return _to_names(names, f"{printable(path)}: names")
    count = loosely(count) if isinstance(count := document.get("nc"), str) else None
    if isinstance(count, int) and count > MAX_CLASSES:
        raise InputError(f"{printable(path)}: nc is above the limit of {MAX_CLASSES:,}")
    return dict.fromkeys(range(count), "") if isinstance(count, int) else None


def read_names(given: Any) -> Names:
    """From what the option `names` takes."""
    if not isinstance(given, str | os.PathLike):
        return _to_names(given, "names")
    if is_yaml(path := os.fsdecode(given)):
        if (names := names_in_yaml(read_yaml(path), path)) is None:
            raise InputError(f"{printable(path)} has no names")
        return names
    lines = read_lines(path)
    pairs = list(csv.reader(lines)) if suffix_of(path) == ".csv" else []
    if pairs and all(len(pair) == 2 for pair in pairs):
        has_header = pairs[0][0].lower() in ("labelname", "id", "label", "class_id", "index")
        return _to_names(dict(pairs[has_header:]), printable(path))  # type: ignore[arg-type]
    return _to_names(lines, printable(path))


def _to_names(given: Any, source: str) -> Names:
    pairs = list(given.items() if isinstance(given, Mapping) else enumerate(as_list(given)))
    try:
        if pairs and all(isinstance(name, str | int) for _, name in pairs):
            return {loosely(to_id(label)): str(name) for label, name in pairs}
    except BadValue:
        pass
    raise InputError(f"{source} must list the classes, or map labels to them, not {show(given)}")


def names_file_near(folders: Sequence[str]) -> str | None:
    """In the first of the folders that has just one."""
    for folder in folders:
        found = [n for n in entries(folder)[0] if n in NAMES_FILES or n.endswith(".names")]
        if len(found) == 1:
            return os.path.join(folder, found[0])
    return None


def to_categories(names: Names, source: str) -> Categories:
    return categories_from({"id": list(names), "name": list(names.values())}, source)


def name_objects(ground_truth: GroundTruth, given: Any) -> GroundTruth:
    names, labels = read_names(given), ground_truth.category_ids
    categories = to_categories(names, "names")
    indices = categories.ids.find(labels)
    if ground_truth.conventions.classes == "names" and (indices < 0).any():
        own, listed = ground_truth.categories, categories.names
        found = match_names(own.names, np.full(len(own.ids), -1), listed, WORDS)
        indices = found[own.ids.find(labels)]
    if len(rows := np.flatnonzero(indices < 0)):
        raise InputError(
            f"{ground_truth.locate(rows[0])}{more_like_it(len(rows))} has the class "
            f"{show(labels.at(rows[0]))}, which is not among the names {show(names)}",
            ("names", None),
        )
    is_list = list(names) == list(range(len(names)))
    conventions = ground_truth.conventions._replace(classes="indices" if is_list else "ids")
    labels = categories.ids.take(indices)
    return replace(
        ground_truth, category_ids=labels, categories=categories, conventions=conventions
    )


def name_detections(
    detections: Detections, given: Any, ground_truth: GroundTruth | None
) -> Detections:
    """In a list of names the first is label 0, or label 1 where the labels show that."""
    names, labels = read_names(given), detections.category_ids.unique().tolist()
    is_list = not isinstance(given, Mapping) and list(names) == list(range(len(names)))
    is_indexed = ground_truth is not None and ground_truth.conventions.classes == "indices"
    listed = ground_truth.categories.names if ground_truth is not None and is_indexed else None
    if is_list and listed == list(names.values()):
        return detections  # the objects will show where the labels start
    if not any(isinstance(loosely(label), int) for label in labels if label is not None):
        if not names.keys() & set(labels):
            return detections
    elif is_list and detections.conventions.classes != "indices" and 0 not in labels:
        if len(names) not in labels and detections.file_names is None:
            raise InputError(
                f"{detections.source} has the labels {show(labels)}, which may count the names "
                "from 0 or from 1; pass names as a mapping from labels",
                ("names", None),
            )
        names = dict(enumerate(names.values(), 1))
    return replace(detections, categories=to_categories(names, "names"))

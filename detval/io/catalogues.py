"""The lists of images and of categories, each sorted and with its repeats merged."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from detval._kernels.read_objects import BadValue, to_id
from detval._kernels.table import FIELDS, FLAGS, IMAGES, Table
from detval.core.annotations import Attributes, Categories, Images, locate_record
from detval.core.dataset import Listings
from detval.core.ids import Ids
from detval.errors import Findings, InputError
from detval.io.records import read_list
from detval.io.tensors import is_tensor, to_numbers
from detval.utils.text import more_like_it, show
from detval.utils.validation import as_list

_LISTS = ("neg_category_ids", "not_exhaustive_category_ids")


def read_images(
    columns: dict[str, Any], attributes: Attributes, source: str, findings: Findings
) -> tuple[Images, Listings]:
    """From a table's columns."""
    _, sizes, name_spans, name_text = columns["masks"]
    ids, listed = Ids(columns["ids"], tuple(columns["names"])), columns["listings"]
    parts = {name: listed[listed["flag"] == FLAGS[name]] for name in _LISTS}
    listings = {
        name: (ids.take(part["row"]), Ids(part["key"].copy(), ids.names))
        for name, part in parts.items()
    }
    details: Any = name_spans, name_text.tobytes(), attributes, np.arange(len(ids))
    entries = Images(ids, sizes, columns["flags"], *details)
    if entries.any_has("broken"):
        entries = entries.take(~entries.has("broken"))
    _, first_rows, indices = entries.ids.distinct()
    if len(first_rows) == len(indices):
        return entries.take(first_rows), listings
    heights, widths = entries.sizes.T.tolist()
    details = {"file_name": entries.file_names(), "height": heights, "width": widths}
    rows = _merge_repeats(details, entries.ids, source, "images", findings)
    sizes = np.stack([entries.sizes[rows["height"], 0], entries.sizes[rows["width"], 1]], axis=1)
    return replace(entries.take(rows["file_name"]), sizes=sizes), listings


def read_categories(
    entries: list[Any], source: str, findings: Findings, keys: Iterable[str] = ("name", "frequency")
) -> Categories:
    values, usable = [], []
    for row, entry in enumerate(entries):
        try:
            values.append(to_id(entry.get("id") if isinstance(entry, dict | Mapping) else None))
            usable.append(entry)
        except BadValue as problem:
            location = locate_record(source, "categories", row, None)
            findings.refuse("category entry", f"{location} is {show(entry)}, but its id {problem}")
    details = {
        key: ["" if (value := entry.get(key)) is None else str(value) for entry in usable]
        for key in keys
    }
    ids = Ids.of(values)
    rows = _merge_repeats(details, ids, source, "categories", findings)
    columns = {key: np.array(details[key], object)[rows[key]] for key in details}
    distinct, positions, _ = ids.distinct()
    return Categories(distinct, columns, positions)


def _merge_repeats(
    details: dict[str, list[Any]], ids: Ids, source: str, list_name: str, findings: Findings
) -> dict[str, np.ndarray]:
    """For each detail and each id, the first row that gives it. Repeats must not contradict it."""
    _, first_rows, indices = ids.distinct()
    repeats = np.flatnonzero(first_rows[indices] != np.arange(len(indices))).tolist()
    chosen = {key: first_rows.copy() for key in details}
    conflicts: dict[int, str] = {}
    for key, values in details.items():
        for row in repeats:
            earlier = chosen[key][indices[row]]
            if not values[earlier]:
                chosen[key][indices[row]] = row
            elif values[row] and values[row] != values[earlier]:
                other = f"{list_name}[{earlier}] has that id and {key} {show(values[earlier])}"
                conflicts.setdefault(row, f"has {key} {show(values[row])}, but {other}")
    if conflicts:
        row, conflict = min(conflicts.items())
        noun = "image" if list_name == "images" else "category"
        problem = f"{conflict}{more_like_it(len(conflicts))}; give each {noun} its own id"
        findings.refuse("shared id", f"{locate_record(source, list_name, row, ids)} {problem}")
    return chosen


def to_attribute(given: Any) -> np.ndarray:
    """A column of its own: of numbers if it holds nothing else, and otherwise of objects."""
    values = as_list(to_numbers(given) if is_tensor(given) else given)
    is_numeric = set(map(type, values)) in ({int}, {float}, {int, float}, {bool})
    return np.array(values) if is_numeric else np.fromiter(values, object, len(values))


def images_from(given: Images | Mapping[str, Any], source: str) -> tuple[Images, Listings]:
    """From columns by name."""
    if isinstance(given, Images):
        return given, {}
    table = Table(IMAGES)
    for fault in read_list(table, _to_records(given, source, "images"), source, "images"):
        raise InputError(fault.message)
    attributes = {key: to_attribute(given[key]) for key in given if key not in FIELDS}
    return read_images(table.columns(), attributes, source, Findings())


def categories_from(given: Categories | Mapping[str, Any], source: str) -> Categories:
    if isinstance(given, Categories):
        return given
    records = _to_records(given, source, "categories")
    return read_categories(records, source, Findings(), [key for key in given if key != "id"])


def _to_records(columns: Any, source: str, name: str) -> list[dict[str, Any]]:
    try:
        rows = zip(*(as_list(columns[key]) for key in columns), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]
    except (TypeError, ValueError, LookupError):
        problem = f"must be equally long columns by name, not {show(columns)}"
        raise InputError(f"{source}: {name} {problem}") from None

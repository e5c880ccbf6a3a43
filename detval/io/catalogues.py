"""The lists of images and of categories, each sorted and with its repeats merged."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from detval._kernels.read_objects import BadValue, to_id
from detval._kernels.table import FLAGS, IMAGES, Table
from detval.core.annotations import Attributes, Categories, Images, locate_record
from detval.core.dataset import Listings
from detval.core.ids import Id, Ids
from detval.errors import Findings, InputError
from detval.io.records import read_list
from detval.io.tensors import is_tensor, require_unmasked, to_numbers
from detval.utils.text import more_like_it, show
from detval.utils.validation import as_list

IMAGE_LISTS = ("neg_category_ids", "not_exhaustive_category_ids")  # that the readers know
_CATEGORY_TEXTS = ("name", "frequency")
_CATEGORY_LISTS = ("parents", "skeleton")


def read_images(
    columns: dict[str, Any], attributes: Attributes, source: str, findings: Findings
) -> tuple[Images, Listings]:
    """From a table's columns."""
    _, sizes, name_spans, name_text = columns["masks"]
    ids, listed = Ids(columns["ids"], tuple(columns["names"])), columns["listings"]
    parts = {name: listed[listed["flag"] == FLAGS[name]] for name in IMAGE_LISTS}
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


def read_categories(entries: list[Any], source: str, findings: Findings) -> Categories:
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
        for key in _CATEGORY_TEXTS
    }
    ids = Ids.of(values)
    rows = _merge_repeats(details, ids, source, "categories", findings)
    columns = {key: np.array(details[key], object)[rows[key]] for key in details}
    distinct, positions, _ = ids.distinct()
    for key in _CATEGORY_LISTS:
        if any(key in entry for entry in usable):
            columns[key] = np.fromiter((one.get(key) for one in usable), object)[positions]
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
    require_unmasked(given)
    if is_tensor(given) or getattr(getattr(given, "dtype", None), "kind", "O") in "biufMm":
        return np.array(to_numbers(given) if is_tensor(given) else given, ndmin=1)
    values = as_list(given)
    if any(issubclass(kind, np.number | np.bool_) for kind in set(map(type, values))):
        values = [one.item() if isinstance(one, np.number | np.bool_) else one for one in values]
    is_numeric = set(map(type, values)) in ({int}, {float}, {int, float}, {bool})
    return np.array(values) if is_numeric else np.fromiter(values, object, len(values))


def by_name(given: Any, source: str, name: str) -> dict[str, np.ndarray]:
    """From a mapping of columns, or a data frame."""
    problem = f"must be equally long columns by name, not {show(given)}"
    if isinstance(given, Mapping) or hasattr(given, "columns"):
        try:
            columns = {key: to_attribute(given[key]) for key in getattr(given, "columns", given)}
            if len(set(map(len, columns.values()))) <= 1:
                return columns
        except BadValue as bad:
            problem = f"has a column that {bad}"
    raise InputError(f"{source}: {name} {problem}")


def images_from(given: Images | Mapping[str, Any], source: str) -> tuple[Images, Listings]:
    if isinstance(given, Images):
        return given, {}
    attributes, table = by_name(given, source, "images"), Table(IMAGES)
    records = _to_records(attributes, ("file_name", "width", "height", *IMAGE_LISTS))
    for fault in read_list(table, records, source, "images"):
        raise InputError(fault.message)
    return read_images(table.columns(), attributes, source, Findings())


def categories_from(given: Categories | Mapping[str, Any], source: str) -> Categories:
    if isinstance(given, Categories):
        return given
    columns = by_name(given, source, "categories")
    categories = read_categories(_to_records(columns, _CATEGORY_TEXTS), source, Findings())
    others = {key: column[categories.positions] for key, column in columns.items()}
    return replace(categories, attributes={**categories.attributes, **others})


def _to_records(columns: dict[str, np.ndarray], keys: tuple[str, ...]) -> list[dict[str, Any]]:
    """Takes the id and those of these keys out of the columns."""
    count = max(map(len, columns.values()), default=0)
    own = {key: columns.pop(key).tolist() for key in ("id", *keys) if key in columns}
    return [{key: column[row] for key, column in own.items()} for row in range(count)]


def with_more_images(
    images: Images, ids: Sequence[Id], file_names: list[str], sizes: np.ndarray | None = None
) -> Images:
    """An id that is taken gives way to the file's name."""
    if not ids:
        return images
    own = images.ids.tolist()
    taken = set(map(str, own))
    ids = [name if str(id_) in taken else id_ for id_, name in zip(ids, file_names, strict=True)]
    extra = np.zeros((len(ids), 2), np.int32) if sizes is None else sizes
    joined = replace(
        Images.of(Ids.of([*own, *ids]), np.vstack([images.sizes, extra])),
        flags=np.append(images.flags, np.zeros(len(ids), np.uint16)),
        attributes={k: np.append(v, [None] * len(ids)) for k, v in images.attributes.items()},
    )
    return joined.named(images.file_names() + file_names).take(joined.ids.distinct()[1])

"""A document's lists of images and of categories, each sorted and with its repeats merged."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from detval._kernels.read_objects import BadValue, to_id
from detval._kernels.table import BROKEN
from detval.core.annotations import Categories, Images, locate_record
from detval.core.ids import Ids
from detval.errors import Findings, more_like_it, show


def read_images(columns: dict[str, Any], source: str, findings: Findings) -> Images:
    _, sizes, name_spans, name_text = columns["masks"]
    ids = Ids(columns["ids"], tuple(columns["names"]))
    entries = Images(ids, sizes, columns["flags"], name_spans, name_text.tobytes())
    if (broken := entries.flags & BROKEN).any():
        entries = entries.take(np.flatnonzero(broken == 0))
    _, first_rows, indices = entries.ids.distinct()
    if len(first_rows) == len(indices):
        return entries.take(first_rows)
    heights, widths = entries.sizes.T.tolist()
    details = {"file_name": entries.file_names(), "height": heights, "width": widths}
    rows = _merge_repeats(details, first_rows, indices, entries.ids, source, "images", findings)
    sizes = np.stack([entries.sizes[rows["height"], 0], entries.sizes[rows["width"], 1]], axis=1)
    merged = entries.take(rows["file_name"])
    return Images(merged.ids, sizes, merged.flags, merged.name_spans, merged.name_text)


def read_categories(entries: list[Any], source: str, findings: Findings) -> Categories:
    ids, usable = [], []
    for row, entry in enumerate(entries):
        try:
            ids.append(to_id(entry.get("id") if isinstance(entry, dict | Mapping) else None))
            usable.append(entry)
        except BadValue as problem:
            location = locate_record(source, "categories", row, None)
            findings.refuse("category entry", f"{location} is {show(entry)}, but its id {problem}")
    details = {
        key: ["" if (value := entry.get(key)) is None else str(value) for entry in usable]
        for key in ("name", "frequency")
    }
    entry_ids = Ids.of(ids)
    distinct, first_rows, indices = entry_ids.distinct()
    rows = _merge_repeats(details, first_rows, indices, entry_ids, source, "categories", findings)
    names, frequencies = (tuple(details[key][row] for row in rows[key].tolist()) for key in details)
    return Categories(distinct, names, frequencies)


def _merge_repeats(
    details: dict[str, list[Any]],
    first_rows: np.ndarray,
    indices: np.ndarray,
    ids: Ids,
    source: str,
    list_name: str,
    findings: Findings,
) -> dict[str, np.ndarray]:
    """For each detail and each id, the first row that gives it. Repeats must not contradict it."""
    repeats = np.flatnonzero(first_rows[indices] != np.arange(len(indices))).tolist()
    chosen = {key: first_rows.copy() for key in details}
    conflicts: dict[int, str] = {}
    for key, values in details.items():
        for row in repeats:
            earlier = chosen[key][indices[row]]
            if not values[earlier]:
                chosen[key][indices[row]] = row
            elif values[row] and values[row] != values[earlier]:
                conflicts.setdefault(
                    row,
                    f"has {key} {show(values[row])}, but {list_name}[{earlier}] has that id and "
                    f"{key} {show(values[earlier])}",
                )
    if conflicts:
        row, conflict = min(conflicts.items())
        noun = "image" if list_name == "images" else "category"
        findings.refuse(
            "shared id",
            f"{locate_record(source, list_name, row, ids)} {conflict}{more_like_it(len(conflicts))}; "
            f"give each {noun} its own id",
        )
    return chosen

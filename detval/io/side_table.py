"""A table beside the ground truth, with a row for each image or for each object."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from detval.core.annotations import Images
from detval.core.ids import Ids
from detval.core.names import PATHS, find_file_names
from detval.errors import Findings, InputError
from detval.io import cells, roles
from detval.io.catalogues import by_name
from detval.io.fields import Field, label_of, spread
from detval.io.files import Probe
from detval.io.formats.table import open_table
from detval.io.frames import Frame, RowNames
from detval.io.request import Request
from detval.io.tensors import is_series
from detval.utils.text import show

_OBJECT_IDS = ("objectid", "annotationid", "annid")


def open_side_table(given: Any, names: Sequence[str]) -> Frame:
    """For the columns of these `names`. A mapping from images to values is the first of them."""
    if isinstance(given, Frame):
        return given
    if is_series(given):
        if not given.index.name and list(given.keys()) == list(range(len(given))):
            raise InputError(
                "table is a column whose index only counts its rows; index it by image_id or "
                "file_name, or give the whole data frame"
            )
        given = {given.index.name or "image_id": list(given.keys()), names[0]: list(given)}
    if not isinstance(given, Mapping):
        return open_table(Probe(given), "table", Request(None, 1, Findings(), tuple(names)))
    if not all(map(cells.is_sequence, given.values())):
        given = {"image_id": list(given), names[0]: list(given.values())}
    columns = by_name(given, "table", "a mapping")
    readers: Any = {str(title): column.copy for title, column in columns.items()}
    return Frame(RowNames("table"), max(map(len, columns.values()), default=0), readers)


def field_of_table(given: Any, name: str, images: Images, object_ids: Ids | None) -> Field:
    """Its column of this `name`, joined by the first key that names any image or object."""
    frame = open_side_table(given, [name])
    source, titles = frame.locate.source, [title for title in frame.readers if title != name]
    if name not in frame.readers:
        raise InputError(f"{source} has no column {show(name)}, only {show(titles)}")
    found = roles.find_roles(titles, None, source)
    of_objects = [title for title in titles if roles.plain(title) in _OBJECT_IDS]
    keys = of_objects or [*found.get("image", ()), *found.get("image_id", ())] or found.get("id")
    if not keys:
        raise InputError(
            f"{source} needs a column file_name, image_id or object_id to be joined by, but has "
            f"only {show(titles)}"
        )
    owners, indices = images.ids, np.arange(len(images.ids))
    if of_objects:
        if object_ids is None:
            raise InputError(
                f"{source} goes by {keys[0]}, but the ground truth's objects have no ids"
            )
        owners, _, indices = object_ids.distinct()
    for key in keys:
        column = cells.coded(frame, key)
        ids = ["" if value is None else value for value in column.values]
        targets = owners.find(Ids.of(ids))
        if not of_objects and (roles.role_of(key) == "image" or not (targets >= 0).any()):
            named = _find_by_name(list(map(str, ids)), images)
            targets = named if (named >= 0).any() else targets
        if (targets >= 0).any():
            values = _values_by_owner(frame, name, key, targets[column.codes], len(owners))
            return Field(values[indices], not of_objects)
    raise InputError(
        f"{source} has the {keys[0]} {show(cells.coded(frame, keys[0]).values)}, but none of them "
        f"names exactly one of the evaluation's {'objects' if of_objects else 'images'}"
    )


def _values_by_owner(
    frame: Frame, name: str, key: str, owners: np.ndarray, owner_count: int
) -> np.ndarray:
    """`owners` has each row's image or object, or -1."""
    column, rows = frame.readers[name](), np.flatnonzero(owners >= 0)
    values = column if isinstance(column, np.ndarray) else cells.values_of(column)
    labels: dict[Any, int] = {}
    own = np.array([labels.setdefault(label_of(values[row]), len(labels)) for row in rows])
    codes = np.full(owner_count, -1)
    codes[owners[rows]] = own
    if len(torn := rows[codes[owners[rows]] != own]):
        raise InputError(
            f"{frame.locate(torn[0])} and a later row give the {key} "
            f"{show(cells.values_of(cells.coded(frame, key))[torn[0]])} different values of "
            f"{show(name)}"
        )
    return spread(list(labels), codes)


def _unmarked(name: str) -> str:
    """`to_csv` puts an apostrophe before a name that a spreadsheet would change."""
    return name.removeprefix("'")


def _find_by_name(names: list[str], images: Images) -> np.ndarray:
    """Each name's image, or -1. An image takes only the names that fit it most closely.

    A table may also list images that were not evaluated, under the same name in other folders.
    """
    pairs = zip(images.file_names(), images.ids.tolist(), strict=True)
    listed, indices = [name or str(id_) for name, id_ in pairs], np.full(len(names), -1)
    for reading in (*PATHS, _unmarked):
        if not (free := set(range(len(listed))).difference(indices.tolist())):
            return indices
        spellings = list(map(reading, listed))
        uses = Counter(spellings)
        owners = {spellings[index]: index for index in free if uses[spellings[index]] == 1}
        rows = np.flatnonzero(indices < 0)
        indices[rows] = [owners.get(reading(names[row]), -1) for row in rows]
    stems = find_file_names(Ids.of(names), images)  # which may have lost their leading zeros
    return np.where((indices < 0) & (stems >= 0) & ~np.isin(stems, indices), stems, indices)

"""Finds the names of one list in another, however each is spelled."""

import posixpath
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from detval.core.annotations import Images
from detval.core.dataset import UNKNOWN
from detval.core.ids import Id, Ids, loosely

AMBIGUOUS = -2

IMAGE_SUFFIXES = (
    ".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".gif", ".jp2", ".avif", ".heic",
    ".heif", ".mpo", ".dng", ".pfm", ".ppm", ".pgm", ".jfif",
)  # fmt: skip

Readings = Sequence[Callable[[str], str]]

# Kept, since a training loop asks again with each batch.
_SPELLINGS: "WeakKeyDictionary[Images, dict[Id, int]]" = WeakKeyDictionary()


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _as_path(name: str) -> str:
    return _composed(name).replace("\\", "/").removeprefix("./")


def _path_end(name: str, parts: int) -> str:
    return "/".join(_as_path(name).split("/")[-parts:])


def without_suffix(name: str) -> str:
    """Only an image's suffix goes, since a stem may have points of its own."""
    stem, point, suffix = name.rpartition(".")
    return stem if point + suffix.lower() in IMAGE_SUFFIXES else name


def _stem_end(name: str, parts: int) -> str:
    return without_suffix(_path_end(name, parts))


def _flattened(name: str) -> str:
    """As Ultralytics names the predictions for an image in a subfolder."""
    return without_suffix(_as_path(name)).replace("/", "_")


# The more folders two paths have in common, the surer it is that they name one file.
PATHS: Readings = (
    _as_path,
    *(partial(end, parts=parts) for parts in (4, 3, 2, 1) for end in (_path_end, _stem_end)),
    _flattened,
)
WORDS: Readings = (_composed, lambda name: _composed(name).strip().casefold())


def match_names(
    names: Sequence[str], same_id: np.ndarray, listed: Sequence[str], readings: Readings
) -> np.ndarray:
    """Each name's index in `listed`, by the first reading that finds it.

    `same_id` has the index that the id points at. It stands in for a missing name and decides
    between equal ones, unless the other names show that the two lists are numbered differently.
    """
    indices = same_id.copy()
    pending = [
        row
        for row, (name, index) in enumerate(zip(names, same_id.tolist(), strict=True))
        if name and (index < 0 or name not in (listed[index], without_suffix(listed[index])))
    ]
    if not pending:
        return indices
    uses = Counter(listed)
    by_id = np.array([not name or uses[name] > 1 for name in names])
    indices[pending] = UNKNOWN
    for reading in readings:
        if not pending:
            break
        candidates = defaultdict(list)
        for index, name in enumerate(listed):
            candidates[reading(name)].append(index)
        claimed = dict(zip(indices.tolist(), names, strict=True))
        for row in pending:
            fitting = candidates.get(reading(name := names[row]), [])
            by_id[row] = len(fitting) > 1
            if same_id[row] in fitting:
                fitting = [same_id[row]]
            if fitting:
                # A looser reading must not make two different names one.
                is_free = claimed.setdefault(fitting[0], name) == name or reading is readings[0]
                indices[row] = fitting[0] if len(fitting) == 1 and is_free else AMBIGUOUS
        pending = [row for row in pending if indices[row] == UNKNOWN]
    for row in pending:
        if same_id[row] >= 0 and not listed[same_id[row]]:
            indices[row], by_id[row] = same_id[row], True
    if ((indices >= 0) & (indices != same_id)).any():
        indices[by_id & (indices >= 0)] = AMBIGUOUS
    return indices


def stem_of(name: str) -> str:
    return posixpath.splitext(_path_end(name, 1))[0]


def distinct_stems(names: list[str]) -> list[str]:
    """An id for each of these files: its stem, or more of its path if the stems clash."""
    paths = list(map(without_suffix, names))
    stems = [path.replace("\\", "/").rpartition("/")[2] for path in paths]
    return next((ids for ids in (stems, paths) if len(set(ids)) == len(names)), names)


def find_file_names(ids: Ids, images: Images) -> np.ndarray:
    """The image whose file name or stem each id is, or else UNKNOWN or AMBIGUOUS."""
    if (owners := _SPELLINGS.get(images)) is None:
        owners = {}
        for index, name in enumerate(map(_as_path, images.file_names())):
            spellings = {name, _path_end(name, 1), posixpath.splitext(name)[0], stem_of(name)}
            for key in spellings - {""}:
                is_taken = owners.setdefault(loosely(key), index) != index
                owners[loosely(key)] = AMBIGUOUS if is_taken else index
        _SPELLINGS[images] = owners

    def find(id_: Id) -> int:
        keys = [id_] if isinstance(id_, int) else [_as_path(id_), _path_end(id_, 1)]
        return next((owners[key] for key in map(loosely, keys) if key in owners), UNKNOWN)

    return np.array([UNKNOWN if id_ is None else find(id_) for id_ in ids.tolist()], np.int32)


def through(indices: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`indices[rows]`, with UNKNOWN for a row of -1."""
    return np.append(indices, [UNKNOWN]).astype(np.int32)[rows]

"""Columns of image, category and annotation ids, which may be integers of any size or strings."""

import re
import unicodedata
from collections import Counter
from typing import Any

import numpy as np

from detval._kernels.buffer import allocate
from detval._kernels.lookup import KeyTable
from detval._kernels.read_objects import to_id
from detval._kernels.table import FIRST_NAME, NO_KEY, PLAIN_LIMIT
from detval.errors import InputError
from detval.utils import parallel
from detval.utils.caching import cached_property
from detval.utils.light_classes import dataclass

Id = int | str

_WHOLE_NUMBER = re.compile(r"\s*([+-]?\d{1,100})(?:\.0*)?\s*", re.ASCII)
_COUNTABLE = 2**20
_NO_KEYS = KeyTable(np.empty(0, np.int64), np.empty(0, np.int32))


def loosely(value: Id) -> Id:
    """What other spellings of an id have in common: 7 for "007", one form for accents."""
    if isinstance(value, int):
        return value
    if value.isascii() and value.isdigit() and len(value) <= 100:
        return int(value)
    number = _WHOLE_NUMBER.fullmatch(value)
    return int(number[1]) if number else unicodedata.normalize("NFC", value)


def _is_plain(value: Id) -> bool:
    return isinstance(value, int) and abs(value) < PLAIN_LIMIT


@dataclass(frozen=True, eq=False)
class Ids:
    """An ordinary integer is its own key. Any other id has FIRST_NAME plus its index in `names`."""

    keys: np.ndarray  # int64 [N], NO_KEY where there is no id
    names: tuple[Id, ...] = ()

    @classmethod
    def of(cls, values: Any) -> "Ids":
        """Raises BadValue for a value that is no id."""
        is_array = isinstance(values, np.ndarray) and values.dtype.kind in "iu"
        values = values if is_array else list(values)
        if is_array or set(map(type, values)) <= {int, np.int64, np.int32}:
            ends = (array := np.asarray(values)).min(initial=0), array.max(initial=0)
            if array.dtype.kind in "iu" and max(abs(int(end)) for end in ends) < PLAIN_LIMIT:
                return cls(np.ascontiguousarray(array, np.int64))
        if not is_array and set(map(type, values)) == {str}:
            keyed = {name: key for key, name in enumerate(dict.fromkeys(values), FIRST_NAME)}
            return cls(np.fromiter(map(keyed.get, values), np.int64, len(values)), tuple(keyed))
        names: dict[Id, int] = {}
        keys = [
            value if _is_plain(value) else names.setdefault(value, FIRST_NAME + len(names))
            for value in map(to_id, values)
        ]
        return cls(np.array(keys, np.int64), tuple(names))

    def __len__(self) -> int:
        return len(self.keys)

    def __reduce__(self) -> tuple[Any, ...]:
        return Ids, (self.keys, self.names)

    def take(self, rows: Any) -> "Ids":
        is_indexed = isinstance(rows, np.ndarray) and rows.dtype.kind == "i"
        return Ids(self.keys.take(rows) if is_indexed else self.keys[rows], self.names)

    def with_names(self, names: tuple[Id, ...]) -> "Ids":
        """The same ids, keyed by a list of names that has all of theirs."""
        indices = {name: FIRST_NAME + index for index, name in enumerate(names)}
        keys, rows = self.keys.copy(), np.flatnonzero(self.keys <= -PLAIN_LIMIT)
        own = np.array([NO_KEY, *(indices[name] for name in self.names)], np.int64)
        keys[rows] = own[keys[rows] - NO_KEY]
        return Ids(keys, names)

    def joined(self, other: "Ids") -> "Ids":
        names = tuple(dict.fromkeys(self.names + other.names))
        return Ids(np.append(self.keys, other.with_names(names).keys), names)

    def at(self, row: int) -> Any:
        return self.take([row]).tolist()[0]

    def tolist(self) -> list[Any]:
        """Plain ints and strs, with None where there is no id."""
        keys = self.keys.tolist()
        if not keys or self.keys.min() > -PLAIN_LIMIT:
            return keys
        return [
            key if key > -PLAIN_LIMIT else None if key == NO_KEY else self.names[key - FIRST_NAME]
            for key in keys
        ]

    def unique(self) -> "Ids":
        """Each key once. Ordinary integers ascend."""
        if len(self) and 0 <= np.bitwise_or.reduce(self.keys) < _COUNTABLE:
            return Ids(np.flatnonzero(np.bincount(self.keys)), self.names)
        keys = np.sort(self.keys)
        return Ids(np.append(keys[:1], keys[1:][keys[1:] != keys[:-1]]), self.names)

    def distinct(self) -> tuple["Ids", np.ndarray, np.ndarray]:
        """The ids in ascending order, the first row of each, and each row's index among them.

        Quoted digits are the integer that they spell. If any id is not a number, all sort as text.
        """
        keys = self.keys
        if self.names:
            values = self.tolist()
            try:
                labels: list[Any] = list(map(str, values))
            except ValueError:
                raise InputError("an id has more digits than Python's limit") from None
            if set(map(type, numbers := list(map(loosely, values)))) == {int}:
                labels = list(zip(numbers, labels, strict=True))
            indices = {label: index for index, label in enumerate(sorted(set(labels)))}
            keys = np.array([indices[label] for label in labels], np.int64)
        _, first_rows, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return self.take(first_rows), first_rows, inverse

    def find(self, wanted: "Ids", threads: int = 1) -> np.ndarray:
        """int32: the index of each wanted id among these distinct ones, or -1.

        An id that is not here as it is spelled matches another spelling, if there is only one.
        """
        is_named = bool(wanted.names) and wanted.keys.min(initial=0) <= -PLAIN_LIMIT
        name_indices = self._index_names(wanted.names if is_named else ())
        only_names = is_named and wanted.keys.max() <= -PLAIN_LIMIT
        table = _NO_KEYS if only_names else self._key_table
        indices = allocate(len(wanted), np.int32)
        parallel.over_rows(
            lambda rows: table.find(wanted.keys[rows], name_indices, indices[rows]),
            len(wanted),
            threads,
        )
        return indices

    def _index_names(self, names: tuple[Id, ...]) -> np.ndarray:
        indices = [self._exact_indices.get(name) for name in names]
        if None in indices:
            loose = self._loose_indices
            indices = [
                loose.get(loosely(name), -1) if index is None else index
                for name, index in zip(names, indices, strict=True)
            ]
        return np.array(indices, np.int32)

    @cached_property
    def _exact_indices(self) -> dict[Id, int]:
        return dict(zip(self.tolist(), range(len(self)), strict=True))

    @cached_property
    def _loose_indices(self) -> dict[Id, int]:
        loose = list(map(loosely, self.tolist()))
        counts = Counter(loose)
        unique = {value: index for index, value in enumerate(loose) if counts[value] == 1}
        return unique | self._exact_indices

    @cached_property
    def _key_table(self) -> KeyTable:
        if not self.names:
            return KeyTable(self.keys, np.arange(len(self), dtype=np.int32))
        plain = {value: index for value, index in self._loose_indices.items() if _is_plain(value)}
        return KeyTable(np.array(list(plain), np.int64), np.array(list(plain.values()), np.int32))

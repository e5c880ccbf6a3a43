"""Copies of a data set's dicts and lists: a quicker `copy.deepcopy`, and what changed since."""

from .untracked cimport untracked

from collections import defaultdict
from copy import deepcopy

cdef enum:
    MAX_DEPTH = 32  # deeper objects go to `deepcopy`, which guards the stack


cdef inline bint is_atom(value) noexcept:
    return type(value) is float or type(value) is int or type(value) is str or value is None


cdef inline bint is_index(value) except -1:
    return type(value) is defaultdict and value.default_factory is list


cpdef object deep_copy(value, dict memo, int depth=0):
    """`value` must stay alive as long as `memo` is in use."""
    if is_atom(value):
        return value
    if depth > MAX_DEPTH or not (type(value) is list or type(value) is dict or is_index(value)):
        return deepcopy(value, memo)
    key = id(value)
    if (known := memo.get(key)) is not None:
        return known
    if type(value) is list:
        return copy_list(value, memo, depth)
    fields = memo[key] = {} if type(value) is dict else defaultdict(list)
    for name, item in value.items():
        fields[deep_copy(name, memo, depth + 1)] = deep_copy(item, memo, depth + 1)
    return fields


cdef copy_list(list original, dict memo, int depth):
    cdef list items = original[:]
    cdef bint is_flat = True
    cdef Py_ssize_t index
    memo[id(original)] = items
    for index in range(len(items)):
        if not is_atom(items[index]):
            items[index], is_flat = deep_copy(items[index], memo, depth + 1), False
    return untracked(items) if is_flat else items


def edited_rows(list records, list copies):
    """The rows of the dicts that no longer hold the very objects that their shallow copies do."""
    cdef Py_ssize_t row
    cdef dict copy
    rows = []
    for row in range(min(len(records), len(copies))):
        record, copy = records[row], copies[row]
        for key, value in copy.items():
            if record.get(key, rows) is not value:
                rows.append(row)
                break
        else:
            if len(record) != len(copy):
                rows.append(row)
    return rows

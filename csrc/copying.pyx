"""A quicker `copy.deepcopy` for the dicts and lists of a data set."""

from copy import deepcopy

cdef enum:
    MAX_DEPTH = 32  # deeper objects go to `deepcopy`, which guards the stack


cdef inline bint is_atom(value) noexcept:
    return type(value) is float or type(value) is int or type(value) is str or value is None


cpdef object deep_copy(value, dict memo, int depth=0):
    """`value` must stay alive as long as `memo` is in use."""
    if is_atom(value):
        return value
    if depth > MAX_DEPTH or not (type(value) is list or type(value) is dict):
        return deepcopy(value, memo)
    key = id(value)
    if (known := memo.get(key)) is not None:
        return known
    if type(value) is list:
        items = memo[key] = []
        for item in <list>value:
            items.append(item if is_atom(item) else deep_copy(item, memo, depth + 1))
        return items
    fields = memo[key] = {}
    for name, item in (<dict>value).items():
        fields[deep_copy(name, memo, depth + 1)] = deep_copy(item, memo, depth + 1)
    return fields

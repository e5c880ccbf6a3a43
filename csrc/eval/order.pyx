"""Stable orderings: rows by group, and each class's detections by score."""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from .bits cimport load_word, prefetch
from .buffer cimport Buffer, append
from .claim cimport Claim
from .radix_sort cimport Item, sort_items, space_to_sort

import numpy as np

from .buffer import allocate

cdef enum:
    LOOK_AHEAD = 16
    LONG_RUN = 8


def group_rows(const int32_t[:] groups, Py_ssize_t count, const int32_t[::1] rows=None):
    """Counting sort of `rows` (default: all) by groups[row], without those of a negative group.

    Returns the ordered rows and where each of the `count` groups starts among them.
    """
    cdef Py_ssize_t index, total = groups.shape[0] if rows is None else rows.shape[0]
    starts, ordered = np.zeros(count + 2, np.int64), allocate(total + 1, np.int32)
    cdef int64_t[::1] next_free = starts
    cdef int32_t[::1] out = ordered
    cdef const int32_t* chosen = NULL
    cdef bint in_runs
    if rows is not None and total:
        chosen = &rows[0]
    with nogil:
        in_runs = chosen == NULL and has_long_runs(groups, total)
        deal(groups, chosen, total, in_runs, &next_free[1] + 1, NULL)
        for index in range(count):
            next_free[index + 2] += next_free[index + 1]
        deal(groups, chosen, total, in_runs, &next_free[1], &out[0])
    return ordered[:next_free[count]], starts[:count + 1]


cdef bint has_long_runs(const int32_t[:] groups, Py_ssize_t total) noexcept nogil:
    cdef Py_ssize_t index, changes = 0
    for index in range(1, min(total, 4096)):
        changes += groups[index] != groups[index - 1]
    return changes * LONG_RUN < min(total, 4096)


cdef inline void deal(
    const int32_t[:] groups,
    const int32_t* rows,
    Py_ssize_t total,
    bint in_runs,
    int64_t* next_free,
    int32_t* out,
) noexcept nogil:
    """Moves each group's counter past its rows, and puts them in `out` unless that is NULL."""
    cdef Py_ssize_t start = 0, stop, index, row
    cdef int32_t group
    for index in range(0 if in_runs else total):
        row = rows[index] if rows else index
        group = groups[row]
        if group >= 0:
            if out:
                out[next_free[group]] = <int32_t>row
            next_free[group] += 1
    while in_runs and start < total:
        group, stop = groups[start], start + 1
        while stop < total and groups[stop] == group:
            stop += 1
        if group >= 0:
            for row in range(start, stop if out else start):
                out[next_free[group] + row - start] = <int32_t>row
            next_free[group] += stop - start
        start = stop


def sort_claims(const Claim[::1] claims, const int64_t[::1] class_starts, Claim[::1] ordered):
    """Copies each class's claims to `ordered`, by position."""
    cdef Buffer scratch = Buffer()
    cdef Py_ssize_t group, start, count, index
    cdef Item* items
    with nogil:
        for group in range(class_starts.shape[0] - 1):
            start = class_starts[group]
            count = class_starts[group + 1] - start
            items = space_to_sort(scratch, count)
            for index in range(count):
                items[index] = Item(claims[start + index].position, <int32_t>index, 0)
            sort_items(items, count)
            for index in range(count):
                ordered[start + index] = claims[start + items[index].row]


cdef inline uint64_t descending_key(double score) noexcept nogil:
    score += 0.0  # -0.0 ties with 0.0
    cdef uint64_t bits = load_word(&score)
    return bits if bits >> 63 else bits ^ 0x7FFFFFFFFFFFFFFFULL


def rank_classes(
    const int64_t[::1] class_starts,
    const double[::1] scores,
    const int32_t[::1] images,
    const int64_t[::1] class_cells,
    const int32_t[::1] cell_images,
    int32_t[::1] rows,
    int32_t[::1] ranks,
    int32_t[::1] by_cell,
    int64_t[:, ::1] cell_spans,
):
    """Sorts each class's `rows` by score in place. They come in image order, which settles ties.

    `ranks` gets each position's rank within its (image, class) cell and `by_cell` the positions
    by cell and rank. For each cell with objects, `cell_spans` gets its part of `by_cell`.
    Returns the rows that share their score with another of their cell.
    """
    cdef Buffer scratch = Buffer(), tied = Buffer()
    cdef Py_ssize_t group, start, count, index, cell, cell_start, largest = 1
    cdef int32_t image, last_image
    cdef bint in_tie
    cdef Item item
    cdef Item* items
    cdef int32_t* filled  # for each cell; before the sort, each item's image
    for group in range(class_starts.shape[0] - 1):
        largest = max(largest, class_starts[group + 1] - class_starts[group])
    items = space_to_sort(scratch, largest)
    with nogil:
        for group in range(class_starts.shape[0] - 1):
            start = class_starts[group]
            count = class_starts[group + 1] - start
            filled, last_image, cell_start = <int32_t*>(items + count), -1, 0
            for index in range(count):
                if index + LOOK_AHEAD < count:
                    prefetch(&scores[rows[start + index + LOOK_AHEAD]])
                    prefetch(&images[rows[start + index + LOOK_AHEAD]])
                item.row = rows[start + index]
                image = filled[index] = images[item.row]
                cell_start = max(cell_start, index * (image != last_image))
                last_image = image
                # A cell goes by where it starts within its class.
                item.key, item.cell = descending_key(scores[item.row]), <int32_t>cell_start
                items[index] = item

            index = 0
            for cell in range(class_cells[group], class_cells[group + 1]):
                while index < count and filled[index] < cell_images[cell]:
                    index += 1
                cell_spans[cell, 0] = start + index
                while index < count and filled[index] == cell_images[cell]:
                    index += 1
                cell_spans[cell, 1] = start + index

            sort_items(items, count)
            memset(filled, 0, count * sizeof(int32_t))
            in_tie = False
            for index in range(count):
                item = items[index]
                rows[start + index] = item.row
                ranks[start + index] = filled[item.cell]
                by_cell[start + item.cell + filled[item.cell]] = <int32_t>(start + index)
                filled[item.cell] += 1
                if index and (items[index - 1].cell == item.cell) & (
                    items[index - 1].key == item.key
                ):
                    if not in_tie:
                        (<int32_t*>append(tied, 4))[0] = items[index - 1].row
                    (<int32_t*>append(tied, 4))[0] = item.row
                    in_tie = True
                else:
                    in_tie = False
    return tied.to_array(np.int32)

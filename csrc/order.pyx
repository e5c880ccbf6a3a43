"""Stable orderings: rows by group, and each class's detections by score."""

from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from .bits cimport highest_bit, load_word, prefetch
from .buffer cimport Buffer, append, room

import numpy as np

cdef enum:
    SHORT = 24  # runs up to this long are left to insertion sort
    MAX_BITS = 14
    BITS_OUT_OF_CACHE = 11
    ITEMS_IN_CACHE = 65536
    MAX_LEVELS = 14  # each level uses up at least 5 of a key's 64 bits
    LOOK_AHEAD = 16


cdef struct Item:
    uint64_t key
    int32_t row
    int32_t cell  # where the row's cell starts within its class


def group_rows(const int32_t[:] groups, Py_ssize_t count, const int32_t[::1] rows=None):
    """Counting sort of `rows` (default: all) by groups[row], without those of a negative group.

    Returns the ordered rows and where each of the `count` groups starts among them.
    """
    cdef bint every = rows is None
    cdef Py_ssize_t index, total = groups.shape[0] if every else rows.shape[0]
    cdef int32_t row, group
    starts, ordered = np.zeros(count + 2, np.int64), np.empty(total, np.int32)
    cdef int64_t[::1] next_free = starts
    cdef int32_t[::1] out = ordered
    with nogil:
        for index in range(total):
            group = groups[index if every else rows[index]]
            if group >= 0:
                next_free[group + 2] += 1
        for index in range(count):
            next_free[index + 2] += next_free[index + 1]
        for index in range(total):
            row = <int32_t>index if every else rows[index]
            group = groups[row]
            if group >= 0:
                out[next_free[group + 1]] = row
                next_free[group + 1] += 1
    return ordered[:next_free[count]], starts[:count + 1]


cdef inline uint64_t descending_key(double score) noexcept nogil:
    score += 0.0  # -0.0 ties with 0.0
    cdef uint64_t bits = load_word(&score)
    return bits if bits >> 63 else bits ^ 0x7FFFFFFFFFFFFFFFULL


cdef inline int radix_bits(Py_ssize_t count) noexcept nogil:
    return BITS_OUT_OF_CACHE if count > ITEMS_IN_CACHE else min(highest_bit(count) + 2, MAX_BITS)


cdef void sort_roughly(Item* items, Item* spare, Py_ssize_t count, uint32_t* ends) noexcept nogil:
    """Radix sort from the top bit that varies, until no item is more than SHORT out of place."""
    cdef uint64_t low = items[0].key, high = items[0].key
    cdef Py_ssize_t index, bucket, start = 0
    cdef uint32_t total = 0, size, largest = 0
    for index in range(count):
        low, high = min(low, items[index].key), max(high, items[index].key)
    if low == high:
        return
    cdef int shift = max(0, highest_bit(high - low) + 1 - radix_bits(count))
    cdef Py_ssize_t buckets = ((high - low) >> shift) + 1
    memset(ends, 0, buckets * sizeof(uint32_t))
    for index in range(count):
        ends[(items[index].key - low) >> shift] += 1
    for bucket in range(buckets):
        size = ends[bucket]
        ends[bucket] = total
        total += size
        largest = max(largest, size)
    for index in range(count):
        bucket = (items[index].key - low) >> shift
        spare[ends[bucket]] = items[index]
        ends[bucket] += 1
    memcpy(items, spare, count * sizeof(Item))
    if largest > SHORT:
        for bucket in range(buckets):
            if ends[bucket] - start > SHORT:
                sort_roughly(items + start, spare, ends[bucket] - start, ends + buckets)
            start = ends[bucket]


cdef void sort_items(Item* items, Item* spare, Py_ssize_t count, uint32_t* ends) noexcept nogil:
    cdef Py_ssize_t index, place
    cdef Item item
    if count > SHORT:
        sort_roughly(items, spare, count, ends)
    for index in range(1, count):
        if items[index - 1].key > items[index].key:
            item, place = items[index], index
            while place and items[place - 1].key > item.key:
                items[place] = items[place - 1]
                place -= 1
            items[place] = item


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
    by cell and rank. For each truth cell of the classes, `cell_spans` gets its part of `by_cell`.
    Returns the rows that share their score with another of their cell.
    """
    cdef Buffer scratch = Buffer(), tied = Buffer()
    cdef Py_ssize_t group, start, count, index, cell, cell_start, largest = 1
    cdef int32_t image, last_image
    cdef bint in_tie
    cdef Item item
    for group in range(class_starts.shape[0] - 1):
        largest = max(largest, class_starts[group + 1] - class_starts[group])
    cdef Py_ssize_t counters = MAX_LEVELS << radix_bits(min(largest, <Py_ssize_t>ITEMS_IN_CACHE))
    cdef Item* items = <Item*>room(scratch, 2 * largest * sizeof(Item) + counters * 4)
    cdef Item* spare = items + largest
    cdef int32_t* filled = <int32_t*>spare  # before the sort: each item's image
    with nogil:
        for group in range(class_starts.shape[0] - 1):
            start = class_starts[group]
            count = class_starts[group + 1] - start
            last_image, cell_start = -1, 0
            for index in range(count):
                if index + LOOK_AHEAD < count:
                    prefetch(&scores[rows[start + index + LOOK_AHEAD]])
                    prefetch(&images[rows[start + index + LOOK_AHEAD]])
                item.row = rows[start + index]
                image = filled[index] = images[item.row]
                cell_start = cell_start if image == last_image else index
                last_image = image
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

            sort_items(items, spare, count, <uint32_t*>(spare + largest))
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

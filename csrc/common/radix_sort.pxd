from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from .bits cimport highest_bit
from .buffer cimport Buffer, room

cdef enum:
    SHORT = 24  # runs up to this long are left to insertion sort
    MAX_BITS = 14
    BITS_OUT_OF_CACHE = 11
    ITEMS_IN_CACHE = 65536
    MAX_LEVELS = 14  # each level uses up at least 5 of a key's 64 bits


cdef struct Item:
    uint64_t key
    int32_t row
    int32_t cell


cdef inline Item* space_to_sort(Buffer scratch, Py_ssize_t count) except NULL nogil:
    """Room for `count` items, then as many spare ones, then the sort's counters."""
    cdef Py_ssize_t counters = MAX_LEVELS << radix_bits(min(count + 1, <Py_ssize_t>ITEMS_IN_CACHE))
    return <Item*>room(scratch, 2 * count * sizeof(Item) + counters * sizeof(uint32_t))


cdef inline int radix_bits(Py_ssize_t count) noexcept nogil:
    return BITS_OUT_OF_CACHE if count > ITEMS_IN_CACHE else min(highest_bit(count) + 2, MAX_BITS)


cdef inline void sort_roughly(
    Item* items, Item* spare, Py_ssize_t count, uint32_t* ends
) noexcept nogil:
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


cdef inline void sort_items(Item* items, Py_ssize_t count) noexcept nogil:
    """Stable, by key. The items must lie in `space_to_sort`."""
    cdef Py_ssize_t index, slot
    cdef Item item
    if count > SHORT:
        sort_roughly(items, items + count, count, <uint32_t*>(items + 2 * count))
    for index in range(1, count):
        if items[index - 1].key > items[index].key:
            item, slot = items[index], index
            while slot and items[slot - 1].key > item.key:
                items[slot] = items[slot - 1]
                slot -= 1
            items[slot] = item

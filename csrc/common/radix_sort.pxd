from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

from .bits cimport highest_bit

cdef enum:
    SHORT = 24  # runs up to this long are left to insertion sort
    MAX_DIGIT_BITS = 11
    COUNTERS = 2 << MAX_DIGIT_BITS


cdef struct Item:
    uint64_t key
    int32_t row
    int32_t cell


cdef inline Py_ssize_t space_to_sort(Py_ssize_t count) noexcept nogil:
    """The bytes that `sort_items` needs beside the items."""
    return count * sizeof(Item) + COUNTERS * sizeof(uint32_t)


cdef inline void sort_items(Item* items, Py_ssize_t count, void* space) noexcept nogil:
    """Stable, by key: on the top two digits that vary, and then wherever those did not suffice."""
    if count <= SHORT:
        insertion_sort(items, count)
        return
    cdef uint64_t digits, low = items[0].key, high = low
    cdef Py_ssize_t start, index
    for index in range(count):
        low, high = min(low, items[index].key), max(high, items[index].key)
    if low == high:
        return
    cdef int bits = min(highest_bit(count) // 2 + 4, <int>MAX_DIGIT_BITS)
    cdef int shift = max(0, highest_bit(high - low) + 1 - 2 * bits)
    sort_by_digits(items, count, low, shift, bits, space)
    index = 1
    while index < count:
        if items[index - 1].key > items[index].key:
            start, digits = index - 1, (items[index].key - low) >> shift
            while start and (items[start - 1].key - low) >> shift == digits:
                start -= 1
            while index < count and (items[index].key - low) >> shift == digits:
                index += 1
            sort_items(items + start, index - start, space)
        index += 1


cdef inline void sort_by_digits(
    Item* items, Py_ssize_t count, uint64_t low, int shift, int bits, void* space
) noexcept nogil:
    """By (key - low) >> shift, which has two digits of so many bits."""
    cdef uint32_t* lower = <uint32_t*>space
    cdef uint32_t* upper = lower + (1 << bits)
    cdef Item* spare = <Item*>(lower + <Py_ssize_t>COUNTERS)
    cdef uint64_t digits, mask = (1ULL << bits) - 1
    cdef uint32_t slot, lower_total = 0, upper_total = 0
    cdef Py_ssize_t index
    memset(lower, 0, (2 << bits) * sizeof(uint32_t))
    for index in range(count):
        digits = (items[index].key - low) >> shift
        lower[digits & mask] += 1
        upper[digits >> bits] += 1
    for index in range(1 << bits):
        lower[index], lower_total = lower_total, lower_total + lower[index]
        upper[index], upper_total = upper_total, upper_total + upper[index]
    for index in range(count):
        digits = (items[index].key - low) >> shift & mask
        slot = lower[digits]
        lower[digits], spare[slot] = slot + 1, items[index]
    for index in range(count):
        digits = (spare[index].key - low) >> (shift + bits)
        slot = upper[digits]
        upper[digits], items[slot] = slot + 1, spare[index]


cdef inline void insertion_sort(Item* items, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t index, slot
    cdef Item item
    for index in range(1, count):
        item, slot = items[index], index
        while slot and items[slot - 1].key > item.key:
            items[slot] = items[slot - 1]
            slot -= 1
        items[slot] = item

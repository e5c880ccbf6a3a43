"""Running totals of a count for each position, in two bytes a position.

The counts are bytes, padded with zeros past the end of their last block of eight. Only the total
before each block is stored.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t

from .bits cimport load_word


cdef inline Py_ssize_t blocks_for(Py_ssize_t positions) noexcept nogil:
    """Enough to ask for the total before the end, too."""
    return (positions >> 3) + 1


cdef inline int64_t sum_of_bytes(uint64_t word) noexcept nogil:
    cdef uint64_t even = 0x00FF00FF00FF00FFULL
    return ((word & even) + (word >> 8 & even)) * 0x0001000100010001ULL >> 48


cdef inline void total_blocks(
    const uint8_t* counts, Py_ssize_t blocks, int64_t* totals
) noexcept nogil:
    cdef Py_ssize_t block
    cdef int64_t total = 0
    for block in range(blocks):
        totals[block] = total
        total += sum_of_bytes(load_word(counts + 8 * block))


cdef inline int64_t total_before(
    const uint8_t* counts, const int64_t* totals, Py_ssize_t position
) noexcept nogil:
    cdef uint64_t earlier = (1ULL << 8 * (position & 7)) - 1
    return totals[position >> 3] + sum_of_bytes(load_word(counts + (position & ~7)) & earlier)

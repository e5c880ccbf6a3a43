"""Bitmaps to compressed strings. Any byte but 0 is foreground.

The pixels are read in the order in which they lie in memory, so nothing is transposed.
"""

from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memcmp

from .bits cimport load_word, lowest_bit
from .buffer cimport Buffer, append, room
from .rle_codec cimport encode_text
from .rle_runs cimport Run, Runs

import numpy as np

cdef enum:
    WORD = 8
    BLOCK = 32


cdef inline uint64_t foreground_bits(const uint8_t* pixels) noexcept nogil:
    """The top bit of each of eight bytes that is not 0."""
    cdef uint64_t word = load_word(pixels), low_bits = 0x7F7F7F7F7F7F7F7FULL
    return (((word & low_bits) + low_bits) | word) & ~low_bits


cdef inline bint blocks_differ(const uint8_t* one, const uint8_t* other) noexcept nogil:
    cdef uint64_t difference = 0
    cdef int word
    for word in range(BLOCK // WORD):
        difference |= load_word(one + word * WORD) ^ load_word(other + word * WORD)
    return difference != 0


cdef inline uint32_t* list_changes(
    const uint8_t* one, const uint8_t* other, Py_ssize_t size, uint32_t base, uint32_t* changes
) noexcept nogil:
    """Writes `base` + each index at which just one line has foreground, and returns the end."""
    cdef Py_ssize_t index = 0
    cdef uint64_t bits
    cdef int word
    if memcmp(one, other, size) == 0:  # most of a mask, and libc has the widest vectors
        return changes
    while index + BLOCK <= size:
        if blocks_differ(one + index, other + index):
            bits = 0
            for word in range(BLOCK // WORD):
                bits |= gather_top_bits(
                    foreground_bits(one + index + word * WORD)
                    ^ foreground_bits(other + index + word * WORD)
                ) << (word * WORD)
            while bits:
                changes[0] = base + <uint32_t>(index + lowest_bit(bits))
                changes += 1
                bits &= bits - 1
        index += BLOCK
    while index < size:
        changes[0] = base + <uint32_t>index
        changes += (one[index] != 0) != (other[index] != 0)
        index += 1
    return changes


cdef inline uint64_t gather_top_bits(uint64_t bits) noexcept nogil:
    return (bits * 0x0002040810204081ULL) >> 56


cdef int find_runs(const uint8_t* pixels, Py_ssize_t size, Buffer ends) except -1 nogil:
    cdef Py_ssize_t start = 1, length
    cdef uint32_t* changes
    if pixels[0]:
        (<uint32_t*>append(ends, sizeof(uint32_t)))[0] = 0
    while start < size:
        length = min(size - start, 4096)  # bounds the room that a mostly empty mask asks for
        changes = <uint32_t*>room(ends, length * sizeof(uint32_t))
        changes = list_changes(&pixels[start - 1], &pixels[start], length, <uint32_t>start, changes)
        ends.size = <char*>changes - ends.data
        start += length
    if pixels[size - 1]:
        (<uint32_t*>append(ends, sizeof(uint32_t)))[0] = <uint32_t>size
    return 0


def encode_row_major(const uint8_t[:, :] pixels, Py_ssize_t count):
    """The strings of `count` interleaved masks, given as [H, W * count] with contiguous rows."""
    cdef Py_ssize_t height = pixels.shape[0], lanes = pixels.shape[1], width = lanes // count
    cdef const uint8_t[::1] blank = np.zeros(lanes, np.uint8)
    cdef Py_ssize_t[::1] cursors = np.zeros(lanes, np.intp)
    cdef Py_ssize_t[::1] row_ends = np.empty(height + 1, np.intp)
    cdef Buffer changed_lanes = Buffer(), sorted_ends = Buffer()
    cdef Py_ssize_t row, column, lane, mask, index, total = 0
    cdef uint32_t* changes
    cdef uint32_t* ends
    with nogil:
        # Blank rows above and below close every run within its column.
        for row in range(height + 1):
            changes = list_changes(
                &pixels[row - 1, 0] if row else &blank[0],
                &pixels[row, 0] if row < height else &blank[0],
                lanes,
                0,
                <uint32_t*>room(changed_lanes, lanes * sizeof(uint32_t)),
            )
            changed_lanes.size = <char*>changes - changed_lanes.data
            row_ends[row] = changed_lanes.size // sizeof(uint32_t)

        # A counting sort by mask and column.
        changes = <uint32_t*>changed_lanes.data
        for index in range(row_ends[height]):
            cursors[changes[index]] += 1
        for mask in range(count):
            for column in range(width):
                lane = column * count + mask
                cursors[lane], total = total, total + cursors[lane]
        ends = <uint32_t*>room(sorted_ends, changed_lanes.size)
        index = 0
        for row in range(height + 1):
            while index < row_ends[row]:
                lane = changes[index]
                column = <uint32_t>lane // <uint32_t>count if count > 1 else lane
                ends[cursors[lane]] = <uint32_t>(column * height + row)
                cursors[lane] += 1
                index += 1

    cdef Runs runs = Runs(<Run*>ends, <Run*>ends)
    cdef Buffer scratch = Buffer()
    texts = []
    for mask in range(count):
        runs = Runs(runs.end, <Run*>(ends + cursors[lanes - count + mask]))
        texts.append(encode_text(runs, <uint32_t>(height * width), scratch))
    return texts

"""COCO's two run-length formats: plain lengths, and the compressed string.

Both list background and foreground lengths in turn. The string stores each as signed 5-bit groups,
lowest first, and from the fourth on as the difference to the length two back.
"""

from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy

from .buffer cimport room
from .rle_runs cimport Run


cdef extern from * nogil:
    bint likely(bint condition)  # Cython defines this hint for every compiler

cdef enum:
    FIRST_CHARACTER = 48
    GROUP_BITS = 5
    GROUP_MASK = 31
    SIGN = 16
    MORE = 32  # set in every group but a number's last
    MAX_GROUPS = 7  # hold any difference of two uint32
    NOT_ALONE = 64

PROBLEMS = {
    BAD_CHARACTER: "has a character that is not part of the RLE alphabet",
    WRONG_TOTAL: "has runs that do not sum to its height times its width",
    BAD_RUN: "has a run that is negative or longer than the mask",
    TRUNCATED: "is cut off in the middle of a number",
}

# The number that a character stands for by itself, as most do, or else NOT_ALONE.
cdef int32_t LONE_VALUES[256]
LONE_VALUES[:] = [
    (group ^ SIGN) - SIGN if 0 <= group < MORE else NOT_ALONE
    for group in range(-FIRST_CHARACTER, 256 - FIRST_CHARACTER)
]


cdef struct Reader:
    const uint8_t* at
    const uint8_t* end
    Problem problem


cdef inline uint32_t give_up(Reader* reader, Problem problem) noexcept nogil:
    reader.problem = problem
    reader.at = reader.end
    return 0


cdef inline uint32_t read_groups(Reader* reader) noexcept nogil:
    cdef int64_t number = 0
    cdef uint32_t group = MORE
    cdef int bits = 0
    while group & MORE:
        if reader.at == reader.end:
            return give_up(reader, TRUNCATED)
        group = reader.at[0] - FIRST_CHARACTER
        if group >= 2 * MORE:
            return give_up(reader, BAD_CHARACTER)
        if bits == MAX_GROUPS * GROUP_BITS:
            return give_up(reader, BAD_RUN)
        number |= <int64_t>(group & GROUP_MASK) << bits
        bits += GROUP_BITS
        reader.at += 1
    number -= <int64_t>(group & SIGN) << (bits - GROUP_BITS + 1)
    if max(number, -number) >> 32:
        return give_up(reader, BAD_RUN)
    return <uint32_t>number


cdef inline uint32_t read_number(Reader* reader) noexcept nogil:
    """Modulo 2**32: a negative run becomes a huge one, which the total then gives away."""
    cdef int32_t number = LONE_VALUES[reader.at[0]]
    cdef uint32_t low_group
    if likely(number != NOT_ALONE):
        reader.at += 1
        return <uint32_t>number
    if likely(reader.at + 1 != reader.end):  # two groups are common enough for a shortcut
        low_group, number = reader.at[0] - FIRST_CHARACTER - MORE, LONE_VALUES[reader.at[1]]
        if likely(low_group <= GROUP_MASK) and likely(number != NOT_ALONE):
            reader.at += 2
            return <uint32_t>number << GROUP_BITS | low_group
    return read_groups(reader)


cdef int check_ends(
    Buffer mask, Py_ssize_t count, uint64_t total, uint32_t pixels
) noexcept nogil:
    """Accepts the `count` ends written to `mask`, which in pairs are its runs, or says why not."""
    cdef const uint32_t* ends = <uint32_t*>mask.data
    cdef Py_ssize_t index
    if total == pixels:
        mask.size = count // 2 * sizeof(Run)
        return FINE
    for index in range(count):
        if <uint32_t>(ends[index] - (ends[index - 1] if index else 0)) > pixels:
            return BAD_RUN
    return WRONG_TOTAL


cdef int decode_text(
    const uint8_t* text, Py_ssize_t size, uint32_t pixels, Buffer mask
) except -1 nogil:
    if size == 0:
        return WRONG_TOTAL
    cdef uint32_t* ends = <uint32_t*>room(mask, size * sizeof(uint32_t))
    cdef Reader reader = Reader(text, text + size, FINE)
    cdef uint64_t total = read_groups(&reader)
    cdef uint32_t foreground = 0, background = 0
    cdef Py_ssize_t count = 1
    ends[0] = <uint32_t>total
    while reader.at != reader.end:
        foreground += read_number(&reader)
        total += foreground
        ends[count] = <uint32_t>total
        if reader.at == reader.end:
            count += 1
            break
        background += read_number(&reader)
        total += background
        ends[count + 1] = <uint32_t>total
        count += 2
    if reader.problem != FINE:
        return reader.problem
    return check_ends(mask, count, total, pixels)


cdef int decode_lengths(
    const uint8_t* lengths, Py_ssize_t size, uint32_t pixels, Buffer mask
) except -1 nogil:
    cdef uint32_t* ends = <uint32_t*>room(mask, size)
    cdef Py_ssize_t index, count = size // sizeof(uint32_t)
    cdef uint32_t length = 0
    cdef uint64_t total = 0
    if size % sizeof(uint32_t):
        return TRUNCATED
    for index in range(count):
        memcpy(&length, lengths + index * sizeof(uint32_t), sizeof(uint32_t))
        total += length
        ends[index] = <uint32_t>total
    return check_ends(mask, count, total, pixels)


cdef inline char* write_number(char* text, int64_t number) noexcept nogil:
    while not -SIGN <= number < SIGN:
        text[0] = <char>(FIRST_CHARACTER + MORE + (number & GROUP_MASK))
        text += 1
        number >>= GROUP_BITS
    text[0] = <char>(FIRST_CHARACTER + (number & GROUP_MASK))
    return text + 1


cdef int append_text(Runs mask, uint32_t pixels, Buffer text) except -1 nogil:
    cdef char* at = <char*>room(text, (2 * (mask.end - mask.first) + 1) * MAX_GROUPS)
    cdef int64_t start, stop = 0, background = 0, foreground = 0, gap
    while mask.first != mask.end:
        start = mask.first.start
        if start == mask.first.stop:
            mask.first += 1
            continue
        gap = start - stop
        at = write_number(at, gap - background)
        background = gap if stop else 0  # the first length is no base for the third
        stop = start
        while mask.first != mask.end and mask.first.start == stop:
            stop = mask.first.stop
            mask.first += 1
        at = write_number(at, stop - start - foreground)
        foreground = stop - start
    if stop < pixels:
        at = write_number(at, pixels - stop - background)
    text.size = at - text.data
    return 0


cdef bytes encode_text(Runs mask, uint32_t pixels, Buffer scratch):
    append_text(mask, pixels, scratch)
    cdef bytes text = scratch.data[:scratch.size]
    scratch.size = 0
    return text

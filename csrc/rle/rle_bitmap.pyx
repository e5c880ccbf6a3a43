"""Bitmaps to compressed strings.

The pixels are read once, in the order in which they lie in memory, and packed into bits. A run ends
where a bit differs from that of the pixel above.
"""

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memcpy, memset

from .bits cimport lowest_bit, prefetch
from .buffer cimport append, room
from .byte_vectors cimport Bytes, either, equal, load_bytes, repeated, top_bits
from .rle_codec cimport append_text
from .rle_runs cimport Run, Runs, runs_in

cdef enum:
    WORD = 64  # pixels
    STRETCH_WORDS = 32  # are packed at a time
    STRETCH = STRETCH_WORDS * WORD
    BLOCK_WORDS = 4  # are tested for foreground at a time
    LOOK_AHEAD = 16384


cdef inline uint64_t background_bits(Bytes pixels) noexcept nogil:
    return top_bits(equal(pixels, repeated(0)))


cdef inline uint64_t foreground_bits(const uint8_t* pixels) noexcept nogil:
    cdef uint64_t bits = 0
    cdef int part
    for part in range(WORD // 16):
        bits |= background_bits(load_bytes(pixels + 16 * part)) << 16 * part
    return ~bits


cdef inline bint is_blank_block(const uint8_t* pixels) noexcept nogil:
    cdef Bytes low, high, merged = repeated(0)
    for _ in range(<int>BLOCK_WORDS):
        low = either(load_bytes(pixels), load_bytes(pixels + 16))
        high = either(load_bytes(pixels + 32), load_bytes(pixels + 48))
        merged = either(merged, either(low, high))
        pixels += <int>WORD
    return background_bits(merged) == 0xFFFF


cdef inline Py_ssize_t count_blank(const uint8_t* pixels, Py_ssize_t size) noexcept nogil:
    """How many pixels at the start are background, in whole blocks."""
    cdef Py_ssize_t word, count = 0
    while count + BLOCK_WORDS * WORD <= size and is_blank_block(pixels + count):
        for word in range(BLOCK_WORDS):
            prefetch(pixels + count + word * WORD + LOOK_AHEAD)
        count += BLOCK_WORDS * WORD
    return count


cdef inline uint64_t pack(const uint8_t* line, Py_ssize_t start, Py_ssize_t size) noexcept nogil:
    """A bit for each pixel from `start` on, with zeros past the line's `size`."""
    cdef uint8_t padded[WORD]
    prefetch(line + start + LOOK_AHEAD)
    if start + WORD <= size:
        return foreground_bits(line + start)
    if size >= WORD:
        return foreground_bits(line + size - WORD) >> start + WORD - size
    memset(padded, 0, WORD)
    memcpy(padded, line + start, size - start)
    return foreground_bits(padded)


cdef inline int list_changes(
    const uint64_t* words, uint64_t occupied, Py_ssize_t first, Buffer places
) except -1 nogil:
    """Appends `first` + the index of each set bit. `occupied` marks the words that have any."""
    cdef uint32_t* end = <uint32_t*>room(places, STRETCH * sizeof(uint32_t))
    cdef uint64_t bits
    cdef Py_ssize_t word
    while occupied:
        word = lowest_bit(occupied)
        bits = words[word]
        occupied &= occupied - 1
        while bits:
            end[0] = <uint32_t>(first + word * WORD + lowest_bit(bits))
            end += 1
            bits &= bits - 1
    places.size = <char*>end - places.data
    return 0


cdef int find_runs(const uint8_t* pixels, Py_ssize_t size, Buffer ends) except -1 nogil:
    cdef uint64_t changes[STRETCH_WORDS]
    cdef uint64_t bits, occupied = 0, above = 0
    cdef Py_ssize_t word, start = 0
    ends.size = 0
    while start < size:
        if not (occupied or above):
            start += count_blank(pixels + start, size - start)
        occupied = 0
        for word in range((min(size - start, STRETCH) + WORD - 1) // WORD):
            bits = pack(pixels, start + word * WORD, size)
            changes[word], above = bits ^ (bits << 1 | above), bits >> WORD - 1
            occupied |= <uint64_t>(changes[word] != 0) << word
        list_changes(changes, occupied, start, ends)
        start += STRETCH
    if above:
        (<uint32_t*>append(ends, sizeof(uint32_t)))[0] = <uint32_t>size
    return 0


cdef int encode_columns(Bitmaps bitmaps, Buffer ends, Buffer text) except -1 nogil:
    cdef Py_ssize_t mask, size = bitmaps.height * bitmaps.width
    for mask in range(bitmaps.count):
        find_runs(bitmaps.pixels + mask * bitmaps.stride, size, ends)
        append_line(runs_in(ends), size, text)
    return 0


cdef inline int append_line(Runs mask, Py_ssize_t size, Buffer text) except -1 nogil:
    append_text(mask, <uint32_t>size, text)
    (<char*>append(text, 1))[0] = b"\n"
    return 0


cdef inline bint compare_row(
    const uint8_t* row, Py_ssize_t size, uint64_t* above, Buffer changed
) except -1 nogil:
    """Appends the places at which a row differs from the bits `above`, which it then replaces.

    NULL is a blank row. Returns whether there is any foreground.
    """
    cdef uint64_t changes[STRETCH_WORDS]
    cdef uint64_t bits, occupied, foreground = 0
    cdef Py_ssize_t word, start = 0
    while start < size:
        occupied = 0
        for word in range((min(size - start, STRETCH) + WORD - 1) // WORD):
            bits = pack(row, start + word * WORD, size) if row else 0
            changes[word], above[word] = bits ^ above[word], bits
            occupied |= <uint64_t>(changes[word] != 0) << word
            foreground |= bits
        list_changes(changes, occupied, start, changed)
        start += STRETCH
        above += STRETCH_WORDS
    return foreground != 0


cdef inline bint is_blank(const uint8_t* row, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t start = count_blank(row, size)
    while start < size and not pack(row, start, size):
        start += WORD
    return start >= size


cdef int encode_rows(Bitmaps bitmaps, Buffer changed, Buffer ends, Buffer text) except -1 nogil:
    cdef Py_ssize_t height = bitmaps.height, width = bitmaps.width, count = bitmaps.count
    cdef Py_ssize_t lanes = width * count, words = (lanes + WORD - 1) // WORD
    cdef Py_ssize_t row, column, lane, mask, index, total = 0
    cdef const uint8_t* pixels
    cdef bint has_foreground = False
    changed.size = ends.size = 0
    cdef uint64_t* above = <uint64_t*>append(ends, 8 * (words + lanes + height + 1))
    memset(above, 0, 8 * (words + lanes))
    cdef Py_ssize_t* row_ends = <Py_ssize_t*>(above + words + lanes)
    # Blank rows above and below close every run within its column.
    for row in range(height + 1):
        pixels = bitmaps.pixels + row * bitmaps.stride if row < height else NULL
        if has_foreground or (pixels != NULL and not is_blank(pixels, lanes)):
            has_foreground = compare_row(pixels, lanes, above, changed)
        row_ends[row] = changed.size // sizeof(uint32_t)

    # A counting sort by mask and column. Making room for it may move what `ends` holds.
    cdef uint32_t* ordered = <uint32_t*>room(ends, changed.size)
    cdef const uint32_t* changes = <uint32_t*>changed.data
    cdef Py_ssize_t* cursors = <Py_ssize_t*>ends.data + words
    row_ends = cursors + lanes
    for index in range(row_ends[height]):
        cursors[changes[index]] += 1
    for mask in range(count):
        for column in range(width):
            lane = column * count + mask
            cursors[lane], total = total, total + cursors[lane]
    index = 0
    for row in range(height + 1):
        while index < row_ends[row]:
            lane = changes[index]
            column = <uint32_t>lane // <uint32_t>count if count > 1 else lane
            ordered[cursors[lane]] = <uint32_t>(column * height + row)
            cursors[lane] += 1
            index += 1

    cdef Runs runs = Runs(<Run*>ordered, <Run*>ordered)
    for mask in range(count):
        runs = Runs(runs.end, <Run*>(ordered + cursors[lanes - count + mask]))
        append_line(runs, height * width, text)
    return 0

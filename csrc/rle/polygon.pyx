"""Polygons to runs, with the very pixels that pycocotools picks.

There an edge is a chain of points on a grid five times finer than the pixels, one for each step
along its longer axis. It crosses a pixel column where it passes from the middle fine column to the
next, and the sorted crossings of a column bound its runs. Here each crossing is solved for, so the
work depends on the columns inside the image and not on the length of an edge.
"""

from libc.stdint cimport int64_t, uint32_t
from libc.stdlib cimport qsort
from libc.string cimport memcpy, memset

from .buffer cimport append, room
from .mask_layout cimport FINE_SCALE
from .rle_codec cimport FINE, TRUNCATED
from .rle_runs cimport runs_in, unite

cdef enum:
    MIDDLE = 2  # of a pixel's fine columns or rows
    MAX_INSERTION_SORT = 24


cdef struct Vertex:
    int32_t x
    int32_t y
    int32_t column  # the first pixel column that is crossed to the right of the vertex

cdef struct Canvas:
    uint32_t* crossings  # pixel numbers, grouped by column
    Py_ssize_t* cursors  # for each column from `left` on, where its next crossing goes
    int32_t left
    uint32_t height


cdef inline uint32_t pixels_before(int64_t fine, uint32_t side) noexcept nogil:
    """How many of `side` pixels have their middle before a fine coordinate."""
    cdef int64_t clamped = min(max(fine, 0), <int64_t>side * FINE_SCALE)
    return <uint32_t>(clamped + MIDDLE) // <uint32_t>FINE_SCALE


cdef inline void cross(Canvas* canvas, int32_t column, int64_t fine_row) noexcept nogil:
    cdef Py_ssize_t* cursor = canvas.cursors + (column - canvas.left)
    canvas.crossings[cursor[0]] = (
        <uint32_t>column * canvas.height + pixels_before(fine_row, canvas.height)
    )
    cursor[0] += 1


cdef inline void trace_shallow(Canvas* canvas, Vertex left, Vertex right) noexcept nogil:
    cdef double slope = (<double>right.y - left.y) / (<double>right.x - left.x)
    # Of the points on either side of a crossing, the upper one counts.
    cdef double steps = <double>left.column * <int>FINE_SCALE + <int>MIDDLE - left.x + (slope < 0)
    cdef int32_t column
    for column in range(left.column, right.column):
        cross(canvas, column, <int64_t>(left.y + slope * steps + 0.5))
        steps += <int>FINE_SCALE


cdef inline void trace_steep(Canvas* canvas, Vertex top, Vertex bottom) noexcept nogil:
    cdef double across = <double>bottom.x - top.x, down = <double>bottom.y - top.y
    cdef double slope = across / down, steps_per_column = down / across
    cdef int32_t column, first = min(top.column, bottom.column)
    cdef double border = <double>first * <int>FINE_SCALE + <int>MIDDLE + 1
    cdef int64_t steps
    cdef bint is_past
    for column in range(first, max(top.column, bottom.column)):
        # The point nearest to the true crossing is the last before it or the first past it. The
        # rounding in the point's own formula decides which.
        steps = <int64_t>((border - 0.5 - top.x) * steps_per_column + 0.5)
        is_past = (top.x + slope * steps + 0.5 >= border) == (across > 0)
        cross(canvas, column, top.y + steps - is_past)
        border += <int>FINE_SCALE


cdef inline void trace(Canvas* canvas, Vertex left, Vertex right) noexcept nogil:
    if left.column == right.column:
        return
    if left.x > right.x:
        left, right = right, left
    cdef int64_t across = <int64_t>right.x - left.x, down = <int64_t>right.y - left.y
    if across >= max(down, -down):
        trace_shallow(canvas, left, right)
    elif down > 0:
        trace_steep(canvas, left, right)
    else:
        trace_steep(canvas, right, left)


cdef int compare_crossings(const void* one, const void* other) noexcept nogil:
    cdef uint32_t first = (<const uint32_t*>one)[0], second = (<const uint32_t*>other)[0]
    return (first > second) - (first < second)


cdef inline void sort_column(uint32_t* crossings, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t index, slot
    cdef uint32_t crossing, other
    if count == 2:
        crossing, other = crossings[0], crossings[1]
        crossings[0], crossings[1] = min(crossing, other), max(crossing, other)
    elif count > MAX_INSERTION_SORT:
        qsort(crossings, count, sizeof(uint32_t), compare_crossings)
    else:
        for index in range(1, count):
            crossing = crossings[index]
            for slot in range(index):  # no early exit, which would be mispredicted
                other = crossings[slot]
                crossings[slot], crossing = min(crossing, other), max(crossing, other)
            crossings[index] = crossing


cdef Py_ssize_t lay_out_columns(
    Canvas* canvas, Py_ssize_t columns, const Vertex* ring, Py_ssize_t count
) noexcept nogil:
    """Points each cursor at the start of its column, and returns the number of crossings."""
    cdef Py_ssize_t index, edges = 0, total = 0
    memset(canvas.cursors, 0, (columns + 1) * sizeof(Py_ssize_t))
    for index in range(count):
        canvas.cursors[min(ring[index].column, ring[index + 1].column) - canvas.left] += 1
        canvas.cursors[max(ring[index].column, ring[index + 1].column) - canvas.left] -= 1
    for index in range(columns):
        edges += canvas.cursors[index]
        canvas.cursors[index] = total
        total += edges
    return total


cdef int fill_ring(
    const Vertex* ring, Py_ssize_t count, int32_t height, Buffer cursors, Buffer mask
) except -1 nogil:
    """A closed outline crosses each column an even number of times, so the crossings pair up."""
    cdef int32_t left = ring[0].column, right = left
    cdef Py_ssize_t index, start = 0
    for index in range(count):
        left, right = min(left, ring[index].column), max(right, ring[index].column)
    cdef Canvas canvas = Canvas(
        NULL, <Py_ssize_t*>room(cursors, (right - left + 1) * sizeof(Py_ssize_t)), left, height
    )
    cdef Py_ssize_t total = lay_out_columns(&canvas, right - left, ring, count)
    canvas.crossings = <uint32_t*>append(mask, total * sizeof(uint32_t))
    for index in range(count):
        trace(&canvas, ring[index], ring[index + 1])
    for index in range(right - left):
        sort_column(canvas.crossings + start, canvas.cursors[index] - start)
        start = canvas.cursors[index]
    return 0


cdef const Vertex* read_ring(
    const uint8_t* points, Py_ssize_t count, int32_t width, Buffer vertices
) except NULL nogil:
    """The vertices, with the first repeated at the end."""
    cdef Vertex* ring = <Vertex*>room(vertices, (count + 1) * sizeof(Vertex))
    cdef Py_ssize_t index
    for index in range(count):
        memcpy(&ring[index], points + index * 2 * sizeof(int32_t), 2 * sizeof(int32_t))
        ring[index].column = pixels_before(ring[index].x, width)
    ring[count] = ring[0]
    return ring


cdef class Rasteriser:
    """Scratch space for one thread."""

    def __cinit__(self):
        self.vertices, self.cursors = Buffer(), Buffer()
        self.part, self.scratch = Buffer(), Buffer()

    cdef int rasterise(
        self, const uint8_t* parts, Py_ssize_t size, int32_t height, int32_t width, Buffer mask
    ) except -1 nogil:
        cdef const uint8_t* end = parts + size
        cdef const Vertex* ring
        cdef uint32_t count = 0
        while parts != end:
            if <size_t>(end - parts) < sizeof(count):
                return TRUNCATED
            memcpy(&count, parts, sizeof(count))
            parts += sizeof(count)
            if count > <size_t>(end - parts) // (2 * sizeof(int32_t)):
                return TRUNCATED
            if count >= 3:
                ring = read_ring(parts, count, width, self.vertices)
                if mask.size == 0:
                    fill_ring(ring, count, height, self.cursors, mask)
                else:
                    self.part.size = 0
                    fill_ring(ring, count, height, self.cursors, self.part)
                    unite(mask, runs_in(self.part), self.scratch)
            parts += count * 2 * sizeof(int32_t)
        return FINE

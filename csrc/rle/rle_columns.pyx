"""Decodes the rows of a `Masks`, whatever their kind, and reports on them."""

from libc.stdint cimport uint32_t
from libc.string cimport memset

from .bits cimport prefetch
from .buffer cimport append_copy, room
from .mask_layout cimport FINE_SCALE, MAX_VERTEX, MaskKind, to_fine_grid
from .rle_codec cimport FINE, decode_lengths, decode_text, encode_text
from .rle_runs cimport Run, Runs, area, bounding_box, hull, runs_in

import numpy as np

POLYGONS = MaskKind.POLYGONS
RUNS = MaskKind.RUNS
TEXT = MaskKind.TEXT

cdef enum:
    CACHE_LINE = 64


cdef inline uint32_t pixel_count(MaskDecoder decoder, Py_ssize_t row) noexcept nogil:
    return <uint32_t>decoder.sizes[row, 0] * <uint32_t>decoder.sizes[row, 1]


cdef class MaskDecoder:
    """Holds scratch space and serves one thread."""

    def __cinit__(self, masks):
        self.kinds, self.sizes, self.spans = masks.kinds, masks.sizes, masks.spans
        self.payload = masks.payload
        self.rasteriser = Rasteriser()
        self.mask = Buffer()

    cdef void expect(self, Py_ssize_t row) noexcept nogil:
        cdef Py_ssize_t line, start = self.spans[row, 0]
        prefetch(&self.kinds[row])
        prefetch(&self.sizes[row, 0])
        for line in range(4 if start + 4 * CACHE_LINE <= self.payload.shape[0] else 0):
            prefetch(&self.payload[start + line * CACHE_LINE])

    cdef int decode(self, Py_ssize_t row) except -1 nogil:
        self.mask.size = 0
        if not 0 <= row < self.kinds.shape[0]:
            with gil:
                raise IndexError(f"there is no mask {row}")
        cdef int kind = self.kinds[row], problem = FINE
        cdef Py_ssize_t size = self.spans[row, 1] - self.spans[row, 0]
        cdef const uint8_t* data = &self.payload[self.spans[row, 0]] if size else <uint8_t*>""
        if kind == MaskKind.TEXT:
            problem = decode_text(data, size, pixel_count(self, row), self.mask)
        elif kind == MaskKind.RUNS:
            problem = decode_lengths(data, size, pixel_count(self, row), self.mask)
        elif kind == MaskKind.POLYGONS:
            problem = self.rasteriser.rasterise(
                data, size, self.sizes[row, 0], self.sizes[row, 1], self.mask
            )
        if problem != FINE:
            self.mask.size = 0
            if self.damage == FINE:
                self.damaged_row, self.damage = row, problem
        return problem

    def measure(
        self,
        const int32_t[::1] rows,
        double[::1] areas,
        uint32_t[:, ::1] hulls,
        uint8_t[::1] problems,
    ):
        """Fills the given rows of the outputs, which have an entry for every mask."""
        cdef Py_ssize_t index, row
        cdef int problem
        cdef Run whole
        with nogil:
            for index in range(rows.shape[0]):
                row = rows[index]
                problem = self.decode(row)
                problems[row] = problem
                areas[row] = area(runs_in(self.mask))
                whole = hull(runs_in(self.mask))
                hulls[row, 0], hulls[row, 1] = whole.start, whole.stop

    def bounding_boxes(self, const int32_t[::1] rows, double[:, ::1] boxes):
        """Fills one box for each of `rows`."""
        cdef Py_ssize_t index
        with nogil:
            for index in range(rows.shape[0]):
                self.decode(rows[index])
                bounding_box(runs_in(self.mask), self.sizes[rows[index], 0], &boxes[index, 0])

    def ends(self, Py_ssize_t row):
        """The pixel numbers at which the row's runs start and stop, as bytes of uint32."""
        self.decode(row)
        return (<char*>self.mask.data)[:self.mask.size] if self.mask.size else b""

    def texts(self, const int32_t[::1] rows):
        cdef Buffer scratch = Buffer()
        cdef Py_ssize_t index
        texts = []
        for index in range(rows.shape[0]):
            self.decode(rows[index])
            texts.append(encode_text(runs_in(self.mask), pixel_count(self, rows[index]), scratch))
        return texts

    def paint(self, uint8_t[:, ::1] bitmaps):
        """Sets each mask's pixels in its row of zeros, which holds its columns end to end."""
        cdef Py_ssize_t row, index
        cdef Runs mask
        cdef Run run
        with nogil:
            for row in range(bitmaps.shape[0]):
                self.decode(row)
                mask = runs_in(self.mask)
                for index in range(mask.end - mask.first):
                    run = mask.first[index]
                    memset(&bitmaps[row, 0] + run.start, 1, run.stop - run.start)


def gather(const uint8_t[::1] payload, const int64_t[:, :] spans):
    """The given spans of a payload, end to end."""
    cdef Buffer gathered = Buffer()
    cdef Py_ssize_t row, size = 0
    with nogil:
        for row in range(spans.shape[0]):
            size += spans[row, 1] - spans[row, 0]
        room(gathered, size)
        for row in range(spans.shape[0]):
            size = spans[row, 1] - spans[row, 0]
            if size:
                append_copy(gathered, &payload[spans[row, 0]], size)
    return gathered.to_array(np.uint8)


def rectangles(const double[:, :] boxes):
    """The POLYGONS payload of xywh boxes, one row each."""
    payload = np.empty((boxes.shape[0], 9), np.int32)
    cdef int32_t[:, ::1] parts = payload
    cdef Py_ssize_t row
    with nogil:
        for row in range(boxes.shape[0]):
            parts[row, 0] = 4
            parts[row, 1] = parts[row, 3] = corner(boxes[row, 0])
            parts[row, 2] = parts[row, 8] = corner(boxes[row, 1])
            parts[row, 5] = parts[row, 7] = corner(boxes[row, 0] + boxes[row, 2])
            parts[row, 4] = parts[row, 6] = corner(boxes[row, 1] + boxes[row, 3])
    return payload.view(np.uint8)


def polygon_payload(const double[:, :] points, const int64_t[:, :] spans):
    """The POLYGONS payload of outlines in one part, and each one's length in bytes."""
    counts = np.diff(spans)[:, 0]
    lengths = 4 * (2 * counts + (counts > 0))
    payload = np.empty(lengths.sum() // 4, np.int32)
    cdef int32_t[::1] numbers = payload
    cdef Py_ssize_t row, point, at = 0
    with nogil:
        for row in range(spans.shape[0]):
            if spans[row, 1] > spans[row, 0]:
                numbers[at] = <int32_t>(spans[row, 1] - spans[row, 0])
                at += 1
            for point in range(spans[row, 0], spans[row, 1]):
                numbers[at], numbers[at + 1] = corner(points[point, 0]), corner(points[point, 1])
                at += 2
    return payload.view(np.uint8), lengths


def outlines(payload):
    """The parts of one POLYGONS payload, in coordinates that round to it again."""
    numbers, parts = np.frombuffer(payload.tobytes(), np.int32), []
    while len(numbers):
        fine, numbers = numbers[1:1 + 2 * numbers[0]], numbers[1 + 2 * numbers[0]:]
        parts.append(((fine - (fine < 0)) / <int>FINE_SCALE).tolist())
    return parts


cdef inline int32_t corner(double coordinate) noexcept nogil:
    # Moving an upright edge that lies far outside the image changes no pixel. NaN goes left or up.
    cdef double limit = <int>MAX_VERTEX
    return to_fine_grid(min(coordinate, limit) if coordinate > -limit else -limit)

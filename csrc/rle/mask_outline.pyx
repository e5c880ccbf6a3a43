"""Masks -> the rings around them, with few enough corners to draw."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint32_t

from .buffer cimport Buffer, append, room
from .rle_columns cimport MaskDecoder
from .rle_runs cimport Run, Runs, bounding_box, runs_in

import numpy as np

cdef enum:
    MOST_CORNERS = 2000  # of a mask, beyond which its other rings are left out
    DETAIL = 150  # a ring may stray by this part of the mask's longer side
    VISITED = -1


# The top or bottom of a stretch of pixels in one column. Its left end is 2 * its index, and its
# right end is one more.
cdef struct Edge:
    int32_t x, y
    int64_t joined[2]  # the end that an upright line joins each of its own to

cdef struct Corner:
    double x, y
    bint is_kept


def trace(masks, const int32_t[::1] rows):
    """[P, 2] corners, with NaN after each ring, and how many of them each row has."""
    cdef MaskDecoder decoder = MaskDecoder(masks)
    cdef Tracer tracer = Tracer()
    counts = np.empty(rows.shape[0], np.int64)
    cdef int64_t[::1] own = counts
    cdef Py_ssize_t index
    with nogil:
        for index in range(rows.shape[0]):
            decoder.decode(rows[index])
            own[index] = tracer.add_mask(runs_in(decoder.mask), decoder.sizes[rows[index], 0])
    return tracer.points.to_array(np.float64).reshape(-1, 2), counts


@cython.final
cdef class Tracer:
    cdef Buffer edges, ring, points
    cdef double gap

    def __cinit__(self):
        self.edges, self.ring, self.points, self.gap = Buffer(), Buffer(), Buffer(), np.nan

    cdef Py_ssize_t add_mask(self, Runs mask, uint32_t height) except -1 nogil:
        cdef Py_ssize_t edge, added = 0, count = self.find_edges(mask, height)
        cdef Edge* edges = <Edge*>self.edges.data
        cdef double box[4]
        if count == 0:
            return 0
        bounding_box(mask, height, box)
        cdef double tolerance = max(0.9, max(box[2], box[3]) / <int>DETAIL)
        join_edges(edges, count)
        for edge in range(count):
            if edges[edge].joined[0] != VISITED and added < MOST_CORNERS:
                added += self.add_ring(edges, 2 * edge, tolerance)
        return added

    cdef Py_ssize_t find_edges(self, Runs mask, uint32_t height) except -1 nogil:
        cdef Py_ssize_t index
        cdef Run run
        cdef uint32_t top, bottom, reached = 0
        cdef Edge* pair = NULL
        self.edges.size = 0
        for index in range(mask.end - mask.first):
            run = mask.first[index]
            while run.start < run.stop:
                top = run.start % height
                bottom = top + min(run.stop - run.start, height - top)
                if top == 0 or run.start != reached:  # or else it goes on from the run before
                    pair = <Edge*>append(self.edges, 2 * sizeof(Edge))
                    pair[0].x = pair[1].x = run.start // height
                    pair[0].y = top
                pair[1].y = bottom
                run.start = reached = run.start + bottom - top
        return self.edges.size // sizeof(Edge)

    cdef Py_ssize_t add_ring(self, Edge* edges, int64_t end, double tolerance) except -1 nogil:
        cdef Edge* edge = &edges[end >> 1]
        cdef Py_ssize_t index, added = 0
        self.ring.size = 0
        while edge.joined[0] != VISITED:
            for index in range(2):
                (<Corner*>append(self.ring, sizeof(Corner)))[0] = Corner(
                    edge.x + (end & 1 ^ index), edge.y, False
                )
            end, edge.joined[0] = edge.joined[end & 1 ^ 1], VISITED
            edge = &edges[end >> 1]
        cdef Py_ssize_t count = self.ring.size // sizeof(Corner)
        room(self.ring, sizeof(Corner))
        cdef Corner* corners = <Corner*>self.ring.data
        corners[0].is_kept = True
        corners[count] = corners[0]
        simplify(corners, count, tolerance)
        for index in range(count):
            if corners[index].is_kept:
                added += self.add_point(corners[index].x, corners[index].y)
        return added + self.add_point(self.gap, self.gap)

    cdef int add_point(self, double x, double y) except -1 nogil:
        cdef double* point = <double*>append(self.points, 2 * sizeof(double))
        point[0], point[1] = x, y
        return 1


cdef void join_edges(Edge* edges, Py_ssize_t count) noexcept nogil:
    """Where two columns meet, their edges' ends pair up from the top down."""
    cdef Py_ssize_t left = 0, left_stop = 0, right, right_stop
    cdef int64_t end, waiting = -1
    cdef int32_t x
    while left < count:
        x = edges[left].x + (left < left_stop)
        right = right_stop = left_stop
        while right_stop < count and edges[right_stop].x == x:
            right_stop += 1
        while left < left_stop or right < right_stop:
            if right == right_stop or (left < left_stop and edges[left].y <= edges[right].y):
                end, left = 2 * left + 1, left + 1
            else:
                end, right = 2 * right, right + 1
            if waiting >= 0:
                edges[end >> 1].joined[end & 1] = waiting
                edges[waiting >> 1].joined[waiting & 1] = end
            waiting = -1 if waiting >= 0 else end
        left_stop = right_stop


cdef void simplify(Corner* corners, Py_ssize_t last, double tolerance) noexcept nogil:
    """Keeps the corner that is farthest from each line, until none is far (Douglas and Peucker)."""
    cdef Py_ssize_t index, farthest, start = 0, stop = last
    cdef double distance, most
    while start < last:
        farthest, most = start, tolerance * tolerance
        for index in range(start + 1, stop):
            distance = squared_distance(corners[index], corners[start], corners[stop])
            if distance > most:
                farthest, most = index, distance
        if farthest > start:
            corners[farthest].is_kept, stop = True, farthest
            continue
        start, stop = stop, stop + 1
        while stop < last and not corners[stop].is_kept:
            stop += 1


cdef inline double squared_distance(Corner point, Corner start, Corner stop) noexcept nogil:
    cdef double dx = stop.x - start.x, dy = stop.y - start.y
    cdef double x = point.x - start.x, y = point.y - start.y
    cdef double along = min(max((x * dx + y * dy) / max(dx * dx + dy * dy, 1.0), 0.0), 1.0)
    x, y = x - along * dx, y - along * dy
    return x * x + y * y

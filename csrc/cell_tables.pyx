"""Overlaps and matches as the dense tables that pycocotools' API holds for an image and class."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from .bits cimport lowest_bit
from .buffer cimport Buffer, room
from .claim cimport Claim
from .geometry cimport Candidate, Geometry

import numpy as np


@cython.final
cdef class GivenOverlap(Geometry):
    """Serves a [detections, truths] table. Each truth row is a column of it."""

    cdef const double[:, :] table
    cdef const int32_t* truths
    cdef Py_ssize_t count

    def __cinit__(self, table):
        self.table = table

    cdef int open_cell(self, const int32_t* truths, Py_ssize_t count) except -1 nogil:
        self.truths, self.count = truths, count
        return 0

    cdef Py_ssize_t candidates(
        self, int32_t detection, double floor, Candidate* found
    ) except -1 nogil:
        cdef Py_ssize_t truth, count = 0
        for truth in range(self.count):
            found[count] = Candidate(self.table[detection, self.truths[truth]], truth)
            count += found[count].overlap >= floor
        return count


cdef int fill_table(
    Geometry geometry, const int32_t* truths, Py_ssize_t truth_count,
    const int32_t* detections, Py_ssize_t detection_count, Buffer scratch, double* table,
) except -1 nogil:
    """Fills a table of zeros. Without `detections`, they are rows 0, 1 and so on."""
    cdef Candidate* found = <Candidate*>room(scratch, truth_count * sizeof(Candidate))
    cdef Py_ssize_t place, index
    geometry.open_cell(truths, truth_count)
    for place in range(detection_count):
        for index in range(
            geometry.candidates(detections[place] if detections else <int32_t>place, 0, found)
        ):
            table[place * truth_count + found[index].truth] = found[index].overlap
    return 0


def overlap_tables(
    Geometry geometry,
    const int32_t[::1] truths,
    const int64_t[:, :] truth_spans,
    const int32_t[::1] detections,
    const int64_t[:, :] detection_spans,
):
    """A [D, G] table for each cell. The arguments are those of `Geometry.pairs`."""
    cdef Buffer scratch = Buffer()
    cdef Py_ssize_t cell, truth_count, detection_count
    cdef double[:, ::1] view
    tables = []
    for cell in range(truth_spans.shape[0]):
        truth_count = truth_spans[cell, 1] - truth_spans[cell, 0]
        detection_count = detection_spans[cell, 1] - detection_spans[cell, 0]
        view = table = np.zeros((detection_count, truth_count))
        if truth_count and detection_count:
            fill_table(
                geometry, &truths[truth_spans[cell, 0]], truth_count,
                &detections[detection_spans[cell, 0]], detection_count, scratch, &view[0, 0],
            )
        tables.append(table)
    return tables


def overlap_table(Geometry geometry, Py_ssize_t detection_count, Py_ssize_t truth_count):
    """[D, G]: all of a geometry's rows as one cell. Neither count may be 0."""
    cdef Buffer scratch = Buffer()
    cdef Py_ssize_t truth
    table = np.zeros((detection_count, truth_count))
    cdef double[:, ::1] view = table
    cdef int32_t* truths = <int32_t*>room(scratch, truth_count * (8 + sizeof(Candidate)))
    scratch.size = truth_count * 8
    for truth in range(truth_count):
        truths[truth] = <int32_t>truth
    fill_table(geometry, truths, truth_count, NULL, detection_count, scratch, &view[0, 0])
    return table


def spread_claims(
    const Claim[::1] claims,
    int shift,
    const int32_t[::1] detection_columns,
    const int32_t[::1] truth_columns,
    const double[::1] detection_marks,
    const double[::1] truth_marks,
    double[:, ::1] detection_matches,
    double[:, ::1] truth_matches,
    uint8_t[:, ::1] detection_ignored,
):
    """Writes one area range's claims, whose lanes start at bit `shift`, into [T, columns] tables.

    Each side of a match gets the other's mark. Positions and truth rows have the given columns,
    and marks go by column. A crowd keeps the last detection that claims it.
    """
    cdef uint64_t lanes, all_lanes = ~0ULL >> 64 - detection_matches.shape[0]
    cdef Py_ssize_t index, detection, truth, threshold
    with nogil:
        for index in range(claims.shape[0]):
            detection = detection_columns[claims[index].position]
            truth = truth_columns[claims[index].truth]
            lanes = claims[index].lanes >> shift & all_lanes
            while lanes:
                threshold = lowest_bit(lanes)
                lanes &= lanes - 1
                detection_matches[threshold, detection] = truth_marks[truth]
                truth_matches[threshold, truth] = detection_marks[detection]
                detection_ignored[threshold, detection] = (
                    ~claims[index].hits >> shift + threshold & 1
                )

"""Overlaps and matches as the dense tables that pycocotools' API holds for an image and class."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from .bits cimport lowest_bit
from .buffer cimport Buffer, room
from .claim cimport Claim
from .geometry cimport Candidate, Overlap

import numpy as np


@cython.final
cdef class GivenOverlap(Overlap):
    """Serves a [detections, objects] table. Each object row is a column of it."""

    cdef const double[:, :] table
    cdef const int32_t* gts
    cdef Py_ssize_t count

    def __cinit__(self, table):
        self.table = table

    cdef int open_cell(self, const int32_t* gts, Py_ssize_t count) except -1 nogil:
        self.gts, self.count = gts, count
        return 0

    cdef Py_ssize_t candidates(
        self, int32_t detection, double floor, Candidate* nearby
    ) except -1 nogil:
        cdef Py_ssize_t gt, count = 0
        for gt in range(self.count):
            nearby[count] = Candidate(self.table[detection, self.gts[gt]], gt)
            count += nearby[count].overlap >= floor
        return count


cdef int fill_table(
    Overlap geometry, const int32_t* gts, Py_ssize_t gt_count,
    const int32_t* detections, Py_ssize_t detection_count, Buffer scratch, double* table,
) except -1 nogil:
    """Fills a table of zeros. Without `detections`, they are rows 0, 1 and so on."""
    cdef Candidate* nearby = <Candidate*>room(scratch, gt_count * sizeof(Candidate))
    cdef Py_ssize_t slot, index
    geometry.open_cell(gts, gt_count)
    for slot in range(detection_count):
        for index in range(
            geometry.candidates(detections[slot] if detections else <int32_t>slot, 0, nearby)
        ):
            table[slot * gt_count + nearby[index].gt] = nearby[index].overlap
    return 0


def overlap_tables(
    Overlap geometry,
    const int32_t[::1] gts,
    const int64_t[:, :] gt_spans,
    const int32_t[::1] detections,
    const int64_t[:, :] detection_spans,
):
    """A [D, G] table for each cell. The arguments are those of `Overlap.pairs`."""
    cdef Buffer scratch = Buffer()
    cdef Py_ssize_t cell, gt_count, detection_count
    cdef double[:, ::1] view
    tables = []
    for cell in range(gt_spans.shape[0]):
        gt_count = gt_spans[cell, 1] - gt_spans[cell, 0]
        detection_count = detection_spans[cell, 1] - detection_spans[cell, 0]
        view = table = np.zeros((detection_count, gt_count))
        if gt_count and detection_count:
            fill_table(
                geometry, &gts[gt_spans[cell, 0]], gt_count,
                &detections[detection_spans[cell, 0]], detection_count, scratch, &view[0, 0],
            )
        tables.append(table)
    return tables


def overlap_table(Overlap geometry, Py_ssize_t detection_count, Py_ssize_t gt_count):
    """[D, G]: all of a geometry's rows as one cell. Neither count may be 0."""
    cdef Buffer scratch = Buffer()
    cdef Py_ssize_t gt
    table = np.zeros((detection_count, gt_count))
    cdef double[:, ::1] view = table
    cdef int32_t* gts = <int32_t*>room(scratch, gt_count * (8 + sizeof(Candidate)))
    scratch.size = gt_count * 8
    for gt in range(gt_count):
        gts[gt] = <int32_t>gt
    fill_table(geometry, gts, gt_count, NULL, detection_count, scratch, &view[0, 0])
    return table


def spread_claims(
    const Claim[::1] claims,
    int shift,
    const int32_t[::1] detection_columns,
    const int32_t[::1] gt_columns,
    const double[::1] detection_marks,
    const double[::1] gt_marks,
    double[:, ::1] detection_matches,
    double[:, ::1] gt_matches,
    uint8_t[:, ::1] detection_ignored,
):
    """Writes one area range's claims, whose lanes start at bit `shift`, into [T, columns] tables.

    Each side of a match gets the other's mark. Positions and object rows have the given columns,
    and marks go by column. A crowd keeps the last detection that claims it.
    """
    cdef uint64_t lanes, all_lanes = ~0ULL >> 64 - detection_matches.shape[0]
    cdef Py_ssize_t index, detection, gt, threshold
    with nogil:
        for index in range(claims.shape[0]):
            detection = detection_columns[claims[index].position]
            gt = gt_columns[claims[index].gt]
            lanes = claims[index].lanes >> shift & all_lanes
            while lanes:
                threshold = lowest_bit(lanes)
                lanes &= lanes - 1
                detection_matches[threshold, detection] = gt_marks[gt]
                gt_matches[threshold, gt] = detection_marks[detection]
                detection_ignored[threshold, detection] = (
                    ~claims[index].tps >> shift + threshold & 1
                )

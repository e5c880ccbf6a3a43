from libc.stdint cimport int32_t, uint8_t, uint32_t

from .buffer cimport Buffer
from .geometry cimport Candidate, Overlap
from .rle_columns cimport MaskDecoder
from .rle_runs cimport Run


cdef struct GtState:
    Py_ssize_t first_run  # among those of its cell
    Py_ssize_t end_run
    Run hull
    uint32_t area
    bint is_crowd


cdef class MaskOverlap(Overlap):
    # After `candidates`, `detections.mask` has the runs of a detection that overlaps anything.
    cdef MaskDecoder gts, detections
    cdef const uint8_t[:] gt_crowd
    cdef const double[::1] detection_areas
    cdef const uint32_t[:, ::1] detection_hulls
    cdef Buffer cell, cell_runs

    cdef int open_cell(self, const int32_t* gts, Py_ssize_t count) except -1 nogil
    cdef Py_ssize_t candidates(
        self, int32_t detection, double floor, Candidate* nearby
    ) except -1 nogil

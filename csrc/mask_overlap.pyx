"""The intersection over union of masks, computed on their runs."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from .buffer cimport Buffer, append_copy, room
from .geometry cimport Candidate, Geometry
from .rle_columns cimport MaskDecoder
from .rle_runs cimport Run, Runs, area, hull, runs_in, shared_area, shared_length


cdef struct Truth:
    Py_ssize_t first_run  # among those of the open cell
    Py_ssize_t end_run
    Run hull
    uint32_t area
    bint is_crowd


cdef inline double overlap(int64_t shared, int64_t own_area, const Truth* truth) noexcept nogil:
    if shared <= 0:
        return 0
    return <double>shared / (own_area if truth.is_crowd else own_area + truth.area - shared)


cdef class MaskOverlap(Geometry):
    cdef MaskDecoder truths, detections
    cdef const uint8_t[:] truth_crowd
    cdef const double[::1] detection_areas
    cdef const uint32_t[:, ::1] detection_hulls
    cdef Buffer cell, cell_runs
    cdef Py_ssize_t cell_size

    def __init__(self, truth_masks, truth_crowd, detection_masks, detection_extents):
        self.truths, self.detections = MaskDecoder(truth_masks), MaskDecoder(detection_masks)
        self.truth_crowd = truth_crowd
        self.detection_areas = detection_extents.areas
        self.detection_hulls = detection_extents.hulls
        self.cell, self.cell_runs = Buffer(), Buffer()

    cdef int open_cell(self, const int32_t* truths, Py_ssize_t count) except -1 nogil:
        cdef Truth* cell = <Truth*>room(self.cell, count * sizeof(Truth))
        cdef Py_ssize_t index, first_run = 0, end_run
        cdef Runs mask
        self.cell_size = count
        self.cell_runs.size = 0
        for index in range(count):
            self.truths.decode(truths[index])
            mask = runs_in(self.truths.mask)
            append_copy(self.cell_runs, mask.first, self.truths.mask.size)
            end_run = first_run + (mask.end - mask.first)
            cell[index] = Truth(
                first_run, end_run, hull(mask), area(mask), self.truth_crowd[truths[index]]
            )
            first_run = end_run
        return 0

    cdef Py_ssize_t candidates(
        self, int32_t detection, double floor, Candidate* found
    ) except -1 nogil:
        cdef int64_t shared, own_area = <int64_t>self.detection_areas[detection]
        cdef Run own_hull = Run(
            self.detection_hulls[detection, 0], self.detection_hulls[detection, 1]
        )
        cdef const Run* cell_runs = <Run*>self.cell_runs.data
        cdef const Truth* truth
        cdef Py_ssize_t index, count = 0
        cdef bint is_decoded = False
        for index in range(self.cell_size):
            truth = <Truth*>self.cell.data + index
            # At first an upper bound, which rules out most pairs.
            shared = min(shared_length(own_hull, truth.hull), own_area, <int64_t>truth.area)
            if overlap(shared, own_area, truth) < floor:
                continue
            if shared > 0:
                if not is_decoded:
                    self.detections.decode(detection)
                    is_decoded = True
                shared = shared_area(
                    runs_in(self.detections.mask),
                    Runs(cell_runs + truth.first_run, cell_runs + truth.end_run),
                )
            found[count] = Candidate(overlap(shared, own_area, truth), index)
            count += found[count].overlap >= floor
        return count

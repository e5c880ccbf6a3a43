"""Boundary IoU, on runs. A mask's boundary is what eroding it takes away; its core is the rest."""

from libc.math cimport rint, sqrt
from libc.stdint cimport int32_t, int64_t, uint32_t

from .buffer cimport Buffer, append_copy, room
from .geometry cimport Candidate
from .mask_overlap cimport GtState, MaskOverlap
from .rle_runs cimport Run, Runs, area, runs_in, shared_area


cdef struct Core:
    Py_ssize_t first_run  # among those of its cell, or -1 until it is needed
    Py_ssize_t end_run
    uint32_t area


cdef int erode_columns(Runs mask, int64_t height, int64_t depth, Buffer core) except -1 nogil:
    """Keeps the pixels that have `depth` more above and below them, within their column."""
    cdef const Run* run = mask.first
    cdef int64_t start, stop, end, column_end = 0
    core.size = 0
    while run != mask.end:
        start, stop = run.start, run.stop
        run += 1
        while run != mask.end and run.start <= stop:
            stop = run.stop
            run += 1
        while stop - start > 2 * depth:
            if start >= column_end:
                column_end += height
                if start >= column_end:
                    column_end = start - start % height + height
            end = min(stop, column_end)
            (<Run*>room(core, sizeof(Run)))[0] = Run(start + depth, end - depth)
            core.size += (end - start > 2 * depth) * sizeof(Run)
            start = end
    return 0


cdef int keep_with_neighbour(Buffer core, int64_t offset, Buffer scratch) except -1 nogil:
    """Keeps the pixels that have another `offset` pixels before them."""
    cdef Runs mask = runs_in(core)
    cdef const Run* run = mask.first
    cdef const Run* earlier = mask.first
    cdef Run* first = <Run*>room(scratch, 2 * core.size)
    cdef Run* kept = first
    cdef int64_t start, stop, moved_stop
    cdef bint run_ends
    while run != mask.end and earlier != mask.end:
        moved_stop = earlier.stop + offset
        start, stop = max(<int64_t>run.start, earlier.start + offset), min(run.stop, moved_stop)
        kept[0] = Run(<uint32_t>start, <uint32_t>stop)
        kept += start < stop
        run_ends = run.stop <= moved_stop
        earlier += moved_stop <= run.stop
        run += run_ends
    core.size = 0
    return append_copy(core, first, (kept - first) * sizeof(Run))


cdef int erode(
    Runs mask, int64_t height, int64_t depth, Buffer core, Buffer scratch
) except -1 nogil:
    """By a square of 2 * depth + 1. Each pass doubles the width that a pixel vouches for."""
    cdef int64_t step, width = 1
    cdef Py_ssize_t index
    cdef Run* runs
    erode_columns(mask, height, depth, core)
    if core.size < (2 * depth + 1) * <Py_ssize_t>sizeof(Run):
        core.size = 0
    while core.size and width <= 2 * depth:
        step = min(width, 2 * depth + 1 - width)
        keep_with_neighbour(core, step * height, scratch)
        width += step
    runs = <Run*>core.data
    for index in range(core.size // <Py_ssize_t>sizeof(Run)):
        runs[index].start -= <uint32_t>(depth * height)
        runs[index].stop -= <uint32_t>(depth * height)
    return 0


cdef class BoundaryOverlap(MaskOverlap):
    """The lesser of the masks' IoU and their boundaries'. A crowd has only the former."""

    cdef double ratio
    cdef Buffer cores, core_runs, own_core, spare_core, scratch

    def __init__(self, gt_masks, gt_crowd, detection_masks, detection_extents, double ratio):
        MaskOverlap.__init__(self, gt_masks, gt_crowd, detection_masks, detection_extents)
        self.ratio = ratio
        self.cores, self.core_runs, self.scratch = Buffer(), Buffer(), Buffer()
        self.own_core, self.spare_core = Buffer(), Buffer()

    cdef int open_cell(self, const int32_t* gts, Py_ssize_t count) except -1 nogil:
        cdef Core* cores = <Core*>room(self.cores, count * sizeof(Core))
        cdef Py_ssize_t index
        for index in range(count):
            cores[index].first_run = -1
        self.core_runs.size = 0
        return MaskOverlap.open_cell(self, gts, count)

    cdef Py_ssize_t candidates(
        self, int32_t detection, double floor, Candidate* nearby
    ) except -1 nogil:
        cdef Py_ssize_t index, count = 0
        cdef Py_ssize_t near = MaskOverlap.candidates(self, detection, floor, nearby)
        cdef double height = self.detections.sizes[detection, 0]
        cdef double width = self.detections.sizes[detection, 1]
        cdef int64_t depth = <int64_t>max(1, rint(self.ratio * sqrt(height**2 + width**2)))
        cdef bint is_eroded = False
        cdef Candidate candidate
        for index in range(near):
            candidate = nearby[index]
            if candidate.overlap > 0 and not (<GtState*>self.cell.data)[candidate.gt].is_crowd:
                if not is_eroded:
                    erode(
                        runs_in(self.detections.mask), <int64_t>height, depth, self.own_core,
                        self.scratch,
                    )
                    is_eroded = True
                candidate.overlap = min(
                    candidate.overlap, self.boundary_iou(candidate.gt, <int64_t>height, depth)
                )
            nearby[count] = candidate
            count += candidate.overlap >= floor
        return count

    cdef double boundary_iou(self, Py_ssize_t index, int64_t height, int64_t depth) except -1 nogil:
        cdef const GtState* gt = <GtState*>self.cell.data + index
        cdef Core* core = <Core*>self.cores.data + index
        cdef const Run* runs = <Run*>self.cell_runs.data
        cdef Runs other = Runs(runs + gt.first_run, runs + gt.end_run)
        if core.first_run < 0:
            erode(other, height, depth, self.spare_core, self.scratch)
            core.first_run = self.core_runs.size // sizeof(Run)
            append_copy(self.core_runs, self.spare_core.data, self.spare_core.size)
            core.end_run = self.core_runs.size // sizeof(Run)
            core.area = area(runs_in(self.spare_core))
        runs = <Run*>self.core_runs.data
        cdef Runs other_core = Runs(runs + core.first_run, runs + core.end_run)
        cdef Runs own = runs_in(self.detections.mask), own_core = runs_in(self.own_core)
        cdef int64_t shared = (
            <int64_t>shared_area(own, other) - shared_area(own_core, other)
            - shared_area(own, other_core) + shared_area(own_core, other_core)
        )
        cdef int64_t both = <int64_t>area(own) - area(own_core) + gt.area - core.area
        return <double>shared / (both - shared) if shared > 0 else 0

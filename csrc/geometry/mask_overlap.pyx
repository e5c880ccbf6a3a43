"""The intersection over union of masks, computed on their runs."""

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t

from .bits cimport prefetch
from .buffer cimport Buffer, append, append_copy
from .geometry cimport Candidate, Overlap
from .rle_columns cimport MaskDecoder
from .rle_runs cimport Run, Runs, area, hull, runs_in, shared_area, shared_length


cdef inline int add_gt(Buffer cell, Buffer cell_runs, Runs mask, bint is_crowd) except -1 nogil:
    cdef Py_ssize_t first_run = cell_runs.size // sizeof(Run), count = mask.end - mask.first
    (<GtState*>append(cell, sizeof(GtState)))[0] = GtState(
        first_run, first_run + count, hull(mask), area(mask), is_crowd
    )
    return append_copy(cell_runs, mask.first, count * sizeof(Run))


cdef inline uint32_t area_shared_with(
    Runs mask, const GtState* gt, Buffer cell_runs
) noexcept nogil:
    cdef const Run* runs = <Run*>cell_runs.data
    return shared_area(mask, Runs(runs + gt.first_run, runs + gt.end_run))


cdef inline double overlap(int64_t shared, int64_t own_area, const GtState* gt) noexcept nogil:
    if shared <= 0:
        return 0
    return <double>shared / (own_area if gt.is_crowd else own_area + gt.area - shared)


cdef class MaskOverlap(Overlap):
    def __init__(self, gt_masks, gt_crowd, detection_masks, detection_extents):
        self.gts, self.detections = MaskDecoder(gt_masks), MaskDecoder(detection_masks)
        self.gt_crowd = gt_crowd
        self.detection_areas = detection_extents.areas
        self.detection_hulls = detection_extents.hulls
        self.cell, self.cell_runs = Buffer(), Buffer()

    cdef void expect_gt(self, int32_t row) noexcept nogil:
        self.gts.expect(row)

    cdef void expect_detection(self, int32_t row) noexcept nogil:
        prefetch(&self.detection_areas[row])
        prefetch(&self.detection_hulls[row, 0])
        self.detections.expect(row)

    cdef int open_cell(self, const int32_t* gts, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t index
        self.cell.size = self.cell_runs.size = 0
        for index in range(count):
            self.gts.decode(gts[index])
            add_gt(
                self.cell,
                self.cell_runs,
                runs_in(self.gts.mask),
                self.gt_crowd[gts[index]],
            )
        return 0

    cdef Py_ssize_t candidates(
        self, int32_t detection, double floor, Candidate* nearby
    ) except -1 nogil:
        cdef int64_t shared, own_area = <int64_t>self.detection_areas[detection]
        cdef Run own_hull = Run(
            self.detection_hulls[detection, 0], self.detection_hulls[detection, 1]
        )
        cdef const GtState* gt
        cdef Py_ssize_t index, count = 0
        cdef bint is_decoded = False
        for index in range(self.cell.size // <Py_ssize_t>sizeof(GtState)):
            gt = <GtState*>self.cell.data + index
            # At first an upper bound, which rules out most pairs.
            shared = min(shared_length(own_hull, gt.hull), own_area, <int64_t>gt.area)
            if overlap(shared, own_area, gt) < floor:
                continue
            if shared > 0:
                if not is_decoded:
                    self.detections.decode(detection)
                    is_decoded = True
                shared = area_shared_with(runs_in(self.detections.mask), gt, self.cell_runs)
            nearby[count] = Candidate(overlap(shared, own_area, gt), index)
            count += nearby[count].overlap >= floor
        return count


def fill_overlaps(MaskDecoder masks, const uint8_t* gt_crowd, double[:, ::1] overlaps):
    """Fills the [D, G] table, for masks whose rows are the detections and then the objects."""
    cdef Buffer cell = Buffer(), cell_runs = Buffer()
    cdef Py_ssize_t detection, index, own_area
    cdef const GtState* gt
    with nogil:
        for index in range(overlaps.shape[1]):
            masks.decode(overlaps.shape[0] + index)
            add_gt(cell, cell_runs, runs_in(masks.mask), gt_crowd[index])
        for detection in range(overlaps.shape[0]):
            masks.decode(detection)
            own_area = area(runs_in(masks.mask))
            for index in range(overlaps.shape[1]):
                gt = <GtState*>cell.data + index
                overlaps[detection, index] = overlap(
                    area_shared_with(runs_in(masks.mask), gt, cell_runs), own_area, gt
                )

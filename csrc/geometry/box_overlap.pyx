"""Intersection over union of x, y, width, height boxes."""

cimport cython
from libc.float cimport DBL_MIN
from libc.math cimport fabs
from libc.stdint cimport int32_t, uint8_t, uint64_t
from libc.string cimport memset

from .bits cimport lowest_bit, prefetch
from .buffer cimport Buffer, room
from .geometry cimport Candidate, Overlap

cdef enum:
    BINS = 64
    CROWDED = 16  # from this many objects on, a cell gets an index


cdef struct Box:
    double low[2]
    double high[2]
    double area
    bint crowd


cdef struct Axis:
    # Sets of objects, one bit each: for each bin, those that start in it or before it, and those
    # that end in it or after it. A box can only meet an object that is in both sets on both axes.
    uint64_t* started
    uint64_t* unfinished
    double origin, scale


cdef inline Box to_box(const double* xywh, double margin, bint crowd) noexcept nogil:
    cdef Box box
    cdef double width = xywh[2] + margin, height = xywh[3] + margin
    box.low[0], box.low[1] = xywh[0], xywh[1]
    box.high[0], box.high[1] = xywh[0] + width, xywh[1] + height
    box.area, box.crowd = width * height, crowd
    return box


cdef inline double overlap_of(const Box* detection, const Box* gt) noexcept nogil:
    cdef double width = (
        min(detection.high[0], gt.high[0]) - max(detection.low[0], gt.low[0])
    )
    cdef double height = (
        min(detection.high[1], gt.high[1]) - max(detection.low[1], gt.low[1])
    )
    # No branch: whether two boxes meet cannot be predicted.
    cdef double shared = (width + fabs(width)) * 0.5 * ((height + fabs(height)) * 0.5)
    cdef double whole = detection.area if gt.crowd else detection.area + gt.area - shared
    return shared / (whole if whole > DBL_MIN else DBL_MIN)


cdef inline Box in_float32(Box box) noexcept nogil:
    cdef int along
    for along in range(2):
        box.low[along], box.high[along] = <float>box.low[along], <float>box.high[along]
    box.area = <float>(box.high[0] - box.low[0]) * <float>(box.high[1] - box.low[1])
    return box


cdef inline double overlap_in_float32(const Box* detection, const Box* gt) noexcept nogil:
    """As Ultralytics rounds it."""
    cdef float width = min(detection.high[0], gt.high[0]) - max(detection.low[0], gt.low[0])
    cdef float height = min(detection.high[1], gt.high[1]) - max(detection.low[1], gt.low[1])
    cdef float zero = 0, guard = 1e-7, both = <float>gt.area + <float>detection.area
    cdef float shared = max(width, zero) * max(height, zero)
    return shared / (both - shared + guard) if shared > 0 else 0


cdef inline Py_ssize_t bin_of(const Axis* axis, double coordinate) noexcept nogil:
    cdef double offset = (coordinate - axis.origin) * axis.scale
    offset = offset if offset > 0 else 0
    return <Py_ssize_t>(offset if offset < BINS - 1 else BINS - 1)


@cython.final
cdef class BoxOverlap(Overlap):
    cdef const double[:, ::1] gts, detections
    cdef const uint8_t[::1] crowd
    cdef double margin
    cdef bint float32
    cdef Buffer scratch, index
    cdef Box* boxes
    cdef Py_ssize_t count, words
    cdef Axis axes[2]

    def __cinit__(self, gts, gt_crowd, detections, double margin=0, bint float32=False):
        """`margin` is added to each width and height: 1 if boxes include both end pixels."""
        self.gts, self.crowd, self.detections = gts, gt_crowd, detections
        self.margin, self.float32 = margin, float32
        self.scratch, self.index = Buffer(), Buffer()

    cdef void expect_gt(self, int32_t row) noexcept nogil:
        prefetch(&self.gts[row, 0])

    cdef void expect_detection(self, int32_t row) noexcept nogil:
        prefetch(&self.detections[row, 0])

    cdef int open_cell(self, const int32_t* gts, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t index
        cdef uint64_t* sets
        self.boxes = <Box*>room(self.scratch, count * sizeof(Box))
        self.count, self.words = count, (count + 63) // 64
        for index in range(count):
            self.boxes[index] = to_box(
                &self.gts[gts[index], 0], self.margin, self.crowd[gts[index]]
            )
            if self.float32:
                self.boxes[index] = in_float32(self.boxes[index])
        if count >= CROWDED:
            sets = <uint64_t*>room(self.index, 4 * BINS * self.words * 8)
            memset(sets, 0, 4 * BINS * self.words * 8)
            self.index_axis(0, sets)
            self.index_axis(1, sets + 2 * BINS * self.words)
        return 0

    cdef void index_axis(self, int along, uint64_t* sets) noexcept nogil:
        cdef Axis* axis = &self.axes[along]
        cdef Py_ssize_t index, words = self.words, last = BINS * words - 1
        cdef double low = self.boxes[0].low[along], high = self.boxes[0].high[along]
        cdef uint64_t bit
        for index in range(self.count):
            low = min(low, self.boxes[index].low[along])
            high = max(high, self.boxes[index].high[along])
        axis.started, axis.unfinished = sets, sets + BINS * words
        axis.origin, axis.scale = low, BINS / (high - low) if high - low > 1e-100 else 0
        for index in range(self.count):
            bit = 1ULL << index % 64
            axis.started[bin_of(axis, self.boxes[index].low[along]) * words + index // 64] |= bit
            axis.unfinished[
                bin_of(axis, self.boxes[index].high[along]) * words + index // 64
            ] |= bit
        for index in range(words, last + 1):
            axis.started[index] |= axis.started[index - words]
            axis.unfinished[last - index] |= axis.unfinished[last - index + words]

    cdef inline double overlap(self, const Box* box, Py_ssize_t gt) noexcept nogil:
        if self.float32:
            return overlap_in_float32(box, &self.boxes[gt])
        return overlap_of(box, &self.boxes[gt])

    cdef Py_ssize_t candidates(
        self, int32_t detection, double floor, Candidate* nearby
    ) except -1 nogil:
        cdef Box box = to_box(&self.detections[detection, 0], self.margin, False)
        cdef Py_ssize_t gt, word, count = 0
        cdef const uint64_t* sets[4]
        cdef uint64_t near
        cdef double overlap, best = 0
        cdef Axis* axis
        cdef int along
        if self.float32:
            box = in_float32(box)
        if self.count < CROWDED or floor <= 0:
            for gt in range(self.count):
                nearby[gt].overlap = overlap = self.overlap(&box, gt)
                best = max(best, overlap)
            # Most detections are near nothing.
            for gt in range(self.count if best >= floor else 0):
                overlap = nearby[gt].overlap
                nearby[count].overlap, nearby[count].gt = overlap, gt
                count += overlap >= floor
            return count
        for along in range(2):
            axis = &self.axes[along]
            sets[along] = axis.started + bin_of(axis, box.high[along]) * self.words
            sets[along + 2] = axis.unfinished + bin_of(axis, box.low[along]) * self.words
        for word in range(self.words):
            near = sets[0][word] & sets[1][word] & sets[2][word] & sets[3][word]
            while near:
                gt = word * 64 + lowest_bit(near)
                near &= near - 1
                nearby[count] = Candidate(self.overlap(&box, gt), gt)
                count += nearby[count].overlap >= floor
        return count


def measure_boxes(const double[:, ::1] boxes, double[::1] areas):
    """Fills `areas`, with 0 for a box that has a negative side. Returns how many have one."""
    cdef Py_ssize_t row, inverted = 0
    with nogil:
        for row in range(boxes.shape[0]):
            areas[row] = boxes[row, 2] * boxes[row, 3]
            if boxes[row, 2] < 0 or boxes[row, 3] < 0:
                areas[row] = 0
                inverted += 1
    return inverted

"""Object keypoint similarity."""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport exp, fabs, isnan
from libc.stdint cimport int32_t, int64_t

from .bits cimport prefetch
from .buffer cimport Buffer, room
from .geometry cimport Candidate, Overlap

import numpy as np


cdef double pairwise_sum(const double* values, Py_ssize_t count) noexcept nogil:
    """Adds in NumPy's order: eight running sums over up to 128 values, halves beyond that."""
    cdef double sums[8]
    cdef double total = 0
    cdef Py_ssize_t index, whole = count - count % 8, half = count // 16 * 8
    if count > 128:
        return pairwise_sum(values, half) + pairwise_sum(values + half, count - half)
    if whole:
        for index in range(8):
            sums[index] = values[index]
        for index in range(8, whole):
            sums[index % 8] += values[index]
        total = (
            ((sums[0] + sums[1]) + (sums[2] + sums[3]))
            + ((sums[4] + sums[5]) + (sums[6] + sums[7]))
        )
    for index in range(whole, count):
        total += values[index]
    return total


cdef struct Extent:
    double low[2]
    double high[2]


# A lower bound on 1 - exp(-e) that is cheap and rules out most pairs: its chord up to e = 2.
cdef struct Chord:
    double end  # a squared distance
    double slope


cdef struct Joint:  # a labelled point, or for an object without any, its tripled box
    Extent extent
    Chord chord
    Py_ssize_t index


cdef struct Figure:
    Joint* joints
    Py_ssize_t count
    double scale
    Extent hull
    Chord flattest


cdef inline double squared_distance(const double* point, const Extent* extent) noexcept nogil:
    cdef double dx = point[0] - min(max(point[0], extent.low[0]), extent.high[0])
    cdef double dy = point[1] - min(max(point[1], extent.low[1]), extent.high[1])
    return dx * dx + dy * dy


cdef inline double squared_gap(const Extent* one, const Extent* other) noexcept nogil:
    cdef double dx = max(one.low[0], other.low[0]) - min(one.high[0], other.high[0])
    cdef double dy = max(one.low[1], other.low[1]) - min(one.high[1], other.high[1])
    dx, dy = (dx + fabs(dx)) * 0.5, (dy + fabs(dy)) * 0.5
    return dx * dx + dy * dy


cdef inline void widen(Extent* hull, const double* low, const double* high) noexcept nogil:
    cdef int along
    for along in range(2):
        hull.low[along] = min(hull.low[along], low[along])
        hull.high[along] = max(hull.high[along], high[along])


cdef inline Chord chord_to(double end) noexcept nogil:
    return Chord(end, 0.8646 / end)  # 1 - exp(-2), rounded down


cdef inline double least_loss(double squared, Chord chord) noexcept nogil:
    return min(squared, chord.end) * chord.slope


@cython.final
cdef class KeypointOverlap(Overlap):
    cdef const double[:, ::1] gt_points, detection_points, gt_boxes
    cdef const int64_t[:, ::1] gt_spans, detection_spans
    cdef const double[::1] gt_areas, variances
    cdef Buffer scratch
    cdef Figure* figures  # of the open cell
    cdef Py_ssize_t count
    cdef double* terms

    def __cinit__(self, gts, gt_boxes, gt_areas, detections, sigmas):
        """Each detection has a point for each sigma, and so has each object that has any."""
        self.gt_points, self.gt_spans = gts.points, gts.spans
        self.detection_points, self.detection_spans = detections.points, detections.spans
        self.gt_boxes, self.gt_areas = gt_boxes, gt_areas
        self.variances = np.square(np.asarray(sigmas, np.float64) * 2)
        self.scratch = Buffer()

    cdef void expect_gt(self, int32_t row) noexcept nogil:
        prefetch_pose(self.gt_points, self.gt_spans[row, 0], self.gt_spans[row, 1])

    cdef void expect_detection(self, int32_t row) noexcept nogil:
        prefetch_pose(
            self.detection_points, self.detection_spans[row, 0], self.detection_spans[row, 1]
        )

    cdef int open_cell(self, const int32_t* gts, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t gt, size = self.variances.shape[0]
        cdef Joint* joints = <Joint*>room(
            self.scratch, count * (size * sizeof(Joint) + sizeof(Figure)) + size * 8
        )
        self.figures, self.count = <Figure*>(joints + count * size), count
        self.terms = <double*>(self.figures + count)
        for gt in range(count):
            self.figures[gt] = self.to_figure(gts[gt], joints + gt * size)
        return 0

    cdef Figure to_figure(self, int32_t row, Joint* joints) noexcept nogil:
        cdef Py_ssize_t index, along, count = 0, start = self.gt_spans[row, 0]
        cdef double scale = self.gt_areas[row] + DBL_EPSILON
        cdef Extent* extent
        for index in range(self.gt_spans[row, 1] - start):
            extent, joints[count].index = &joints[count].extent, index
            for along in range(2):
                extent.low[along] = extent.high[along] = self.gt_points[start + index, along]
            count += not isnan(self.gt_points[start + index, 0])
        if count == 0:
            count = self.variances.shape[0]
            for index in range(count):
                extent, joints[index].index = &joints[index].extent, index
                for along in range(2):
                    extent.low[along] = extent.high[along] = self.gt_boxes[row, along]
                    extent.low[along] -= self.gt_boxes[row, along + 2]
                    extent.high[along] += self.gt_boxes[row, along + 2] * 2
        cdef Extent hull = joints[0].extent
        cdef double longest = 0
        for index in range(count):
            joints[index].chord = chord_to(4 * self.variances[joints[index].index] * scale)
            longest = max(longest, joints[index].chord.end)
            widen(&hull, joints[index].extent.low, joints[index].extent.high)
        return Figure(joints, count, scale, hull, chord_to(longest))

    cdef Py_ssize_t candidates(
        self, int32_t detection, double floor, Candidate* nearby
    ) except -1 nogil:
        cdef const double* points = &self.detection_points[self.detection_spans[detection, 0], 0]
        cdef Py_ssize_t gt, index, count = 0
        cdef double similarity
        cdef Extent hull
        hull.low[0] = hull.high[0] = points[0]
        hull.low[1] = hull.high[1] = points[1]
        for index in range(self.variances.shape[0]):
            widen(&hull, points + 2 * index, points + 2 * index)
        for gt in range(self.count):
            if is_within_reach(points, &hull, self.figures + gt, floor):
                similarity = self.similarity(points, self.figures + gt)
                nearby[count] = Candidate(similarity, gt)
                count += similarity >= floor
        return count

    cdef double similarity(self, const double* points, const Figure* figure) noexcept nogil:
        cdef Py_ssize_t index
        cdef const Joint* joint
        for index in range(figure.count):
            joint = figure.joints + index
            self.terms[index] = (
                squared_distance(points + 2 * joint.index, &joint.extent)
                / self.variances[joint.index] / figure.scale / 2
            )
        for index in range(figure.count):
            self.terms[index] = exp(-self.terms[index])
        return pairwise_sum(self.terms, figure.count) / figure.count


cdef inline bint is_within_reach(
    const double* points, const Extent* hull, const Figure* figure, double floor
) noexcept nogil:
    cdef double loss = 0, most = (1 - floor + 1e-9) * figure.count
    cdef Py_ssize_t index
    cdef const Joint* joint
    if least_loss(squared_gap(hull, &figure.hull), figure.flattest) * figure.count > most:
        return False
    for index in range(figure.count):
        joint = figure.joints + index
        loss += least_loss(squared_distance(points + 2 * joint.index, &joint.extent), joint.chord)
    return not loss > most


cdef inline void prefetch_pose(
    const double[:, ::1] points, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    """Its first points, four to a cache line. The processor follows a longer one by itself."""
    cdef Py_ssize_t line
    for line in range(min((stop - start + 3) // 4, 6)):
        prefetch(&points[start + 4 * line, 0])


def measure_poses(const double[:, ::1] points, const int64_t[:, ::1] spans):
    """The x, y, width, height around each pose's labelled points, NaN where there are none."""
    extents = np.full((spans.shape[0], 4), np.nan)
    cdef double[:, ::1] out = extents
    cdef Py_ssize_t row, index
    cdef double x, y, left, right, top, bottom
    with nogil:
        for row in range(spans.shape[0]):
            left, top, right, bottom = 1e308, 1e308, -1e308, -1e308
            for index in range(spans[row, 0], spans[row, 1]):
                x = points[index, 0]
                y = points[index, 1] + (x - x)  # NaN if x is, and so passed over without a branch
                left, right = x if x < left else left, x if x > right else right
                top, bottom = y if y < top else top, y if y > bottom else bottom
            if left <= right:
                out[row, 0], out[row, 2] = left, right - left
            if top <= bottom:
                out[row, 1], out[row, 3] = top, bottom - top
    return extents

"""Object keypoint similarity."""

cimport cython
from libc.float cimport DBL_EPSILON
from libc.math cimport exp, isnan
from libc.stdint cimport int32_t, int64_t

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


cdef struct Joint:  # a labelled point, or for an object without any, its tripled box
    double low[2]
    double high[2]
    double variance
    Py_ssize_t index


@cython.final
cdef class KeypointOverlap(Overlap):
    cdef const double[:, ::1] gt_points, detection_points, gt_boxes
    cdef const int64_t[:, ::1] gt_spans, detection_spans
    cdef const double[::1] gt_areas, variances
    cdef Buffer scratch
    cdef const int32_t* gts
    cdef Py_ssize_t count
    cdef Joint* joints
    cdef Py_ssize_t* joint_starts  # for each object of the open cell
    cdef double* terms

    def __cinit__(self, gts, gt_boxes, gt_areas, detections, sigmas):
        """Each detection has a point for each sigma, and so has each object that has any."""
        self.gt_points, self.gt_spans = gts.points, gts.spans
        self.detection_points, self.detection_spans = detections.points, detections.spans
        self.gt_boxes, self.gt_areas = gt_boxes, gt_areas
        self.variances = np.square(np.asarray(sigmas, np.float64) * 2)
        self.scratch = Buffer()

    cdef int open_cell(self, const int32_t* gts, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t gt, index, start, used = 0, size = self.variances.shape[0]
        cdef Joint joint
        cdef int along
        self.gts, self.count = gts, count
        self.joints = <Joint*>room(
            self.scratch, count * size * sizeof(Joint) + (size + count + 1) * 8
        )
        self.terms = <double*>(self.joints + count * size)
        self.joint_starts = <Py_ssize_t*>(self.terms + size)
        for gt in range(count):
            self.joint_starts[gt] = used
            start = self.gt_spans[gts[gt], 0]
            for index in range(self.gt_spans[gts[gt], 1] - start):
                joint.low[0] = joint.high[0] = self.gt_points[start + index, 0]
                joint.low[1] = joint.high[1] = self.gt_points[start + index, 1]
                joint.variance, joint.index = self.variances[index], index
                self.joints[used] = joint
                used += not isnan(joint.low[0])
            if used > self.joint_starts[gt]:
                continue
            for along in range(2):
                joint.low[along] = joint.high[along] = self.gt_boxes[gts[gt], along]
                joint.low[along] -= self.gt_boxes[gts[gt], along + 2]
                joint.high[along] += self.gt_boxes[gts[gt], along + 2] * 2
            for index in range(size):
                joint.variance, joint.index = self.variances[index], index
                self.joints[used] = joint
                used += 1
        self.joint_starts[count] = used
        return 0

    cdef Py_ssize_t candidates(
        self, int32_t detection, double floor, Candidate* nearby
    ) except -1 nogil:
        cdef const double* points = &self.detection_points[self.detection_spans[detection, 0], 0]
        cdef Py_ssize_t gt, count = 0
        for gt in range(self.count):
            nearby[count] = Candidate(self.similarity(points, gt, floor), gt)
            count += nearby[count].overlap >= floor
        return count

    cdef double similarity(
        self, const double* points, Py_ssize_t gt, double floor
    ) noexcept nogil:
        """The OKS, or 0 if it is plainly below `floor`."""
        cdef Joint* joints = self.joints + self.joint_starts[gt]
        cdef Py_ssize_t index, count = self.joint_starts[gt + 1] - self.joint_starts[gt]
        cdef double scale = self.gt_areas[self.gts[gt]] + DBL_EPSILON
        cdef double dx, dy, spread, bound = 0
        cdef const double* point
        for index in range(count):
            point = points + 2 * joints[index].index
            dx = point[0] - min(max(point[0], joints[index].low[0]), joints[index].high[0])
            dy = point[1] - min(max(point[1], joints[index].low[1]), joints[index].high[1])
            self.terms[index] = dx * dx + dy * dy
            # exp(-e) <= 1 / (1 + e), which is much cheaper and rules out most pairs.
            spread = 2 * joints[index].variance * scale
            bound += spread / (spread + self.terms[index])
        if bound * (1 + 1e-9) < floor * count:
            return 0
        for index in range(count):
            self.terms[index] = exp(-(self.terms[index] / joints[index].variance / scale / 2))
        return pairwise_sum(self.terms, count) / count


def measure_poses(const double[:, ::1] points, const int64_t[:, ::1] spans):
    """The x, y, width, height around each pose's labelled points, NaN where there are none."""
    extents = np.full((spans.shape[0], 4), np.nan)
    cdef double[:, ::1] out = extents
    cdef Py_ssize_t row, index, along
    cdef double low, high
    with nogil:
        for row in range(spans.shape[0]):
            for along in range(2):
                low, high = 1e308, -1e308
                for index in range(spans[row, 0], spans[row, 1]):
                    if not isnan(points[index, 0]):
                        low, high = min(low, points[index, along]), max(high, points[index, along])
                if low <= high:
                    out[row, along], out[row, along + 2] = low, high - low
    return extents

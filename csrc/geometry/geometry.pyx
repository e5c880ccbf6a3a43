"""What the matcher asks of a geometry. An instance holds scratch space and serves one thread."""

from libc.stdint cimport int64_t

from .buffer cimport Buffer, append, room

import numpy as np


cdef struct Pair:
    double overlap
    int32_t detection
    int32_t gt

PAIR = np.dtype([("overlap", np.float64), ("detection", np.int32), ("gt", np.int32)])


cdef class Overlap:
    cdef int open_cell(self, const int32_t* gts, Py_ssize_t count) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef Py_ssize_t candidates(
        self, int32_t detection, double floor, Candidate* nearby
    ) except -1 nogil:
        with gil:
            raise NotImplementedError

    cdef void expect_gt(self, int32_t row) noexcept nogil:
        pass

    cdef void expect_detection(self, int32_t row) noexcept nogil:
        pass

    def pairs(
        self,
        const int32_t[::1] gts,
        const int64_t[:, :] gt_spans,
        const int32_t[::1] detections,
        const int64_t[:, :] detection_spans,
        double floor,
    ):
        """The PAIRs of rows that overlap by at least `floor`, by cell, detection and object.

        Each row of the spans is a cell: where it starts and stops in `gts` or in `detections`.
        """
        cdef Buffer pairs = Buffer(), scratch = Buffer()
        cdef Py_ssize_t cell, first, count, position, index
        cdef Candidate* nearby
        with nogil:
            for cell in range(gt_spans.shape[0]):
                first = gt_spans[cell, 0]
                count = gt_spans[cell, 1] - first
                if count == 0 or detection_spans[cell, 0] == detection_spans[cell, 1]:
                    continue
                nearby = <Candidate*>room(scratch, count * sizeof(Candidate))
                self.open_cell(&gts[first], count)
                for position in range(detection_spans[cell, 0], detection_spans[cell, 1]):
                    for index in range(self.candidates(detections[position], floor, nearby)):
                        (<Pair*>append(pairs, sizeof(Pair)))[0] = Pair(
                            nearby[index].overlap,
                            detections[position],
                            gts[first + nearby[index].gt],
                        )
        return pairs.to_array(PAIR)

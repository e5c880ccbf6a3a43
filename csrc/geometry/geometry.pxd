from libc.stdint cimport int32_t


cdef struct Candidate:
    double overlap
    Py_ssize_t gt  # index within the open cell


cdef class Overlap:
    # Selects the object rows that the next detections are compared with. The pointer stays valid
    # until the next call.
    cdef int open_cell(self, const int32_t* gts, Py_ssize_t count) except -1 nogil

    # Writes the open cell's objects whose overlap with a detection row is at least `floor`, in
    # ascending order, and returns how many there are. `nearby` has room for the whole cell.
    cdef Py_ssize_t candidates(
        self, int32_t detection, double floor, Candidate* nearby
    ) except -1 nogil

    # Hints that a row is coming, so that its memory can be fetched meanwhile.
    cdef void expect_gt(self, int32_t row) noexcept nogil
    cdef void expect_detection(self, int32_t row) noexcept nogil

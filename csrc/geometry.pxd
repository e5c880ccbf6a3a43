from libc.stdint cimport int32_t


cdef struct Candidate:
    double overlap
    Py_ssize_t truth  # index within the open cell


cdef class Geometry:
    # Selects the truth rows that the next detections are compared with. The pointer stays valid
    # until the next call.
    cdef int open_cell(self, const int32_t* truths, Py_ssize_t count) except -1 nogil

    # Writes the open cell's truths whose overlap with a detection row is at least `floor`, in
    # ascending order, and returns how many there are. `found` has room for the whole cell.
    cdef Py_ssize_t candidates(
        self, int32_t detection, double floor, Candidate* found
    ) except -1 nogil

    # Hints that a row is coming, so that its memory can be fetched meanwhile.
    cdef void expect_truth(self, int32_t row) noexcept nogil
    cdef void expect_detection(self, int32_t row) noexcept nogil

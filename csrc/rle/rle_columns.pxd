from libc.stdint cimport int32_t, int64_t, uint8_t

from .buffer cimport Buffer
from .polygon cimport Rasteriser


cdef class MaskDecoder:
    cdef const uint8_t[::1] kinds
    cdef const int32_t[:, :] sizes
    cdef const int64_t[:, :] spans
    cdef const uint8_t[::1] payload
    cdef Rasteriser rasteriser
    cdef Buffer mask
    cdef readonly Py_ssize_t damaged_row  # the first that was met, if `damage` is set
    cdef readonly int damage

    # Hints that a row will be decoded soon.
    cdef void expect(self, Py_ssize_t row) noexcept nogil

    # Replaces `mask` with a row's runs and returns a Problem. A damaged row decodes as empty.
    cdef int decode(self, Py_ssize_t row) except -1 nogil

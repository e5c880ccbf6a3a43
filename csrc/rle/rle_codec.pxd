from libc.stdint cimport uint8_t, uint32_t

from .buffer cimport Buffer
from .rle_runs cimport Runs


cdef enum Problem:
    FINE = 0
    BAD_CHARACTER = 1
    WRONG_TOTAL = 2
    BAD_RUN = 3
    TRUNCATED = 4


# These return a Problem. They fill the empty buffer `mask`, but only if all is fine.
cdef int decode_text(
    const uint8_t* text, Py_ssize_t size, uint32_t pixels, Buffer mask
) except -1 nogil
cdef int decode_lengths(
    const uint8_t* lengths, Py_ssize_t size, uint32_t pixels, Buffer mask
) except -1 nogil

# The shortest string for the mask: empty runs vanish and touching ones join.
cdef int append_text(Runs mask, uint32_t pixels, Buffer text) except -1 nogil
cdef bytes encode_text(Runs mask, uint32_t pixels, Buffer scratch)

from libc.stdint cimport uint8_t

from .buffer cimport Buffer


# Fills the empty buffer `ends` with the runs of one mask, given as its columns end to end.
cdef int find_runs(const uint8_t* pixels, Py_ssize_t size, Buffer ends) except -1 nogil

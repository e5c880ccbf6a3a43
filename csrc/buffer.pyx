"""Growable memory that kernels fill without the GIL."""

from libc.string cimport memcpy

import numpy as np


cdef class Buffer:
    """Bytes owned by a NumPy array, which brings huge pages, MemoryError and a free hand-over."""

    cdef int reserve(self, Py_ssize_t capacity) except -1 nogil:
        if capacity > self.capacity:
            with gil:
                move_to(self, np.empty(capacity, np.uint8))
        return 0

    def to_array(self, dtype):
        """The used bytes, as a view."""
        if self.storage is None:
            return np.empty(0, dtype)
        return self.storage[:self.size].view(dtype)


cdef int move_to(Buffer buffer, storage) except -1:
    cdef unsigned char[::1] view = storage
    if buffer.size:
        memcpy(&view[0], buffer.data, buffer.size)
    buffer.storage = storage
    buffer.data = <char*>&view[0]
    buffer.capacity = view.shape[0]
    return 0

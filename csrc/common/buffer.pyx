"""Growable memory that kernels fill without the GIL."""

from libc.string cimport memcpy

import numpy as np

cdef enum:
    HUGE_PAGE = 2 << 20
    WORTH_A_HUGE_PAGE = 1 << 20


def allocate(Py_ssize_t count, dtype):
    """`np.empty` for a column that will be filled soon.

    Faulting in small pages costs more than most passes over them. NumPy asks for huge pages from
    4 MiB on, and they only back aligned memory. The padding is never touched.
    """
    cdef Py_ssize_t size = count * np.dtype(dtype).itemsize
    if size < WORTH_A_HUGE_PAGE:
        return np.empty(count, dtype)
    padded = np.empty(size + 2 * HUGE_PAGE, np.uint8)
    start = (HUGE_PAGE - padded.ctypes.data % HUGE_PAGE) % HUGE_PAGE
    return padded[start:start + size].view(dtype)


cdef class Buffer:
    """Bytes owned by a NumPy array, which brings huge pages, MemoryError and a free hand-over."""

    cdef int reserve(self, Py_ssize_t capacity) except -1 nogil:
        if capacity > self.capacity:
            with gil:
                move_to(self, allocate(capacity, np.uint8))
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

from libc.string cimport memcpy


cdef class Buffer:
    cdef char* data
    cdef readonly Py_ssize_t size  # in bytes, like capacity
    cdef Py_ssize_t capacity
    cdef object storage

    cdef int reserve(self, Py_ssize_t capacity) except -1 nogil


cdef inline void* room(Buffer buffer, Py_ssize_t size) except NULL nogil:
    """Space for `size` bytes past the end, not yet counted. Earlier pointers may go stale."""
    if buffer.size + size >= buffer.capacity:
        buffer.reserve(max(buffer.size + size + 1, 2 * buffer.capacity, 256))
    return buffer.data + buffer.size


cdef inline void* append(Buffer buffer, Py_ssize_t size) except NULL nogil:
    """Like `room`, and counts the bytes as used."""
    cdef void* start = room(buffer, size)
    buffer.size += size
    return start


cdef inline int append_copy(Buffer buffer, const void* source, Py_ssize_t size) except -1 nogil:
    if size:
        memcpy(append(buffer, size), source, size)
    return 0

from libc.stdint cimport uint8_t

from .buffer cimport Buffer


cdef struct Bitmaps:  # any byte but 0 is foreground
    const uint8_t* pixels
    Py_ssize_t height, width, count
    Py_ssize_t stride  # from one row to the next, or from one mask to the next


# These append a line with each mask's compressed string to `text`. The other buffers are scratch.

# A mask is its columns end to end.
cdef int encode_columns(Bitmaps bitmaps, Buffer ends, Buffer text) except -1 nogil
# A row has all the masks' pixels of its first column, then of its second, and so on.
cdef int encode_rows(Bitmaps bitmaps, Buffer changed, Buffer ends, Buffer text) except -1 nogil

from libc.stdint cimport int32_t, uint8_t

from .buffer cimport Buffer


cdef class Rasteriser:
    cdef Buffer vertices, cursors, part, scratch

    # Like the decoders of rle_codec, returns a Problem and fills the empty buffer `mask`.
    cdef int rasterise(
        self, const uint8_t* parts, Py_ssize_t size, int32_t height, int32_t width, Buffer mask
    ) except -1 nogil

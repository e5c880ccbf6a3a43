from libc.stdint cimport uint8_t, uint64_t


cdef extern from "byte_vectors.h" nogil:
    ctypedef struct Bytes:
        pass

    Bytes load_bytes(const uint8_t* text)
    Bytes repeated(uint8_t byte)
    Bytes either(Bytes a, Bytes b)
    Bytes equal(Bytes a, Bytes b)
    Bytes outside(Bytes bytes, uint8_t first, uint8_t last)
    uint64_t top_bits(Bytes bytes)

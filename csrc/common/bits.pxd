from libc.stdint cimport uint64_t
from libc.string cimport memcpy


cdef extern from "bits.h" nogil:
    # The index of a set bit. The word must not be 0.
    int lowest_bit(uint64_t word)
    int highest_bit(uint64_t word)
    void prefetch(const void* address)


cdef inline uint64_t load_word(const void* address) noexcept nogil:
    """Eight bytes from any address, aligned or not."""
    cdef uint64_t word = 0
    memcpy(&word, address, 8)
    return word

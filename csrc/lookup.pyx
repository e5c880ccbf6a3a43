"""Id keys -> their places in a list."""

from libc.stdint cimport int32_t, int64_t, uint64_t

from .bits cimport highest_bit
from .table cimport first_name, is_name

import numpy as np


cdef class KeyTable:
    """An open-addressing hash table. Once built it is only read, by any number of threads."""

    cdef int64_t[::1] keys
    cdef int32_t[::1] places  # -1 in an empty slot
    cdef int shift

    def __cinit__(self, const int64_t[::1] keys, const int32_t[::1] places):
        cdef Py_ssize_t index, slot
        cdef int bits = highest_bit(keys.shape[0] + 256) + 3
        self.shift = 64 - bits
        self.keys = np.empty(1LL << bits, np.int64)
        self.places = np.full(1LL << bits, -1, np.int32)
        for index in range(keys.shape[0]):
            slot = slot_of(keys[index], &self.keys[0], &self.places[0], self.shift)
            self.keys[slot] = keys[index]
            self.places[slot] = places[index]

    def find(self, const int64_t[::1] keys, const int32_t[::1] name_places, int32_t[::1] places):
        """Fills `places`, with -1 for unknown keys. Names have been looked up by the caller."""
        cdef Py_ssize_t index
        cdef const int64_t* slot_keys = &self.keys[0]
        cdef const int32_t* slot_places = &self.places[0]
        cdef int shift = self.shift
        with nogil:
            for index in range(keys.shape[0]):
                if is_name(keys[index]):
                    places[index] = name_places[keys[index] - first_name()]
                else:
                    places[index] = slot_places[slot_of(keys[index], slot_keys, slot_places, shift)]


cdef inline Py_ssize_t slot_of(
    int64_t key, const int64_t* keys, const int32_t* places, int shift
) noexcept nogil:
    cdef uint64_t slot = <uint64_t>key * 0x9E3779B97F4A7C15ULL >> shift
    while places[slot] >= 0 and keys[slot] != key:
        slot = (slot + 1) & (~0ULL >> shift)
    return slot

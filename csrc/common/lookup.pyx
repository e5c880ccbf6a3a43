"""Id keys -> their indices in a list."""

from libc.stdint cimport int32_t, int64_t, uint64_t

from .bits cimport highest_bit
from .table cimport first_name, is_name

import numpy as np


cdef class KeyTable:
    """An open-addressing hash table. Once built it is only read, by any number of threads."""

    cdef int64_t[::1] keys
    cdef int32_t[::1] indices  # -1 in an empty slot
    cdef int shift

    def __cinit__(self, const int64_t[::1] keys, const int32_t[::1] indices):
        cdef Py_ssize_t index, slot
        cdef int bits = highest_bit(keys.shape[0] + 256) + 3
        self.shift = 64 - bits
        self.keys = np.empty(1LL << bits, np.int64)
        self.indices = np.full(1LL << bits, -1, np.int32)
        for index in range(keys.shape[0]):
            slot = slot_of(keys[index], &self.keys[0], &self.indices[0], self.shift)
            self.keys[slot] = keys[index]
            self.indices[slot] = indices[index]

    def find(self, const int64_t[::1] keys, const int32_t[::1] name_indices, int32_t[::1] indices):
        """Fills `indices`, with -1 for unknown keys. Names have been looked up by the caller."""
        cdef Py_ssize_t index
        cdef const int64_t* slot_keys = &self.keys[0]
        cdef const int32_t* in_slots = &self.indices[0]
        cdef int shift = self.shift
        with nogil:
            for index in range(keys.shape[0]):
                if is_name(keys[index]):
                    indices[index] = name_indices[keys[index] - first_name()]
                else:
                    indices[index] = in_slots[slot_of(keys[index], slot_keys, in_slots, shift)]


cdef inline Py_ssize_t slot_of(
    int64_t key, const int64_t* keys, const int32_t* indices, int shift
) noexcept nogil:
    cdef uint64_t slot = <uint64_t>key * 0x9E3779B97F4A7C15ULL >> shift
    while indices[slot] >= 0 and keys[slot] != key:
        slot = (slot + 1) & (~0ULL >> shift)
    return slot

"""Counts a byte in a text, at the speed of memory."""

from libc.stdint cimport uint8_t

cdef enum:
    STRETCH = 240  # few enough for a one-byte counter, with which the loop is vectorised


def count_byte(const uint8_t[::1] text, uint8_t byte):
    cdef Py_ssize_t start = 0, index, total = 0, size = text.shape[0]
    cdef const uint8_t* data = &text[0] if size else NULL
    cdef uint8_t count
    with nogil:
        while start + STRETCH <= size:
            count = 0
            for index in range(STRETCH):
                count += data[start + index] == byte
            total += count
            start += STRETCH
        for index in range(start, size):
            total += data[index] == byte
    return total

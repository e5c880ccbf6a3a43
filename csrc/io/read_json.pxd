from libc.stdint cimport int64_t, uint64_t


# simdjson's rounding of digits * 10^power, for the readers that do not link it. False if it fails.
cdef bint nearest_double(uint64_t digits, int64_t power, double* number) noexcept nogil

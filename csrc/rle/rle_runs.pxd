from libc.stdint cimport int64_t, uint32_t

from .buffer cimport Buffer


# Foreground pixels [start, stop), numbered down each column in turn. A decoded mask is a list of
# these in ascending order. They never overlap, but they may touch or be empty.
cdef struct Run:
    uint32_t start
    uint32_t stop

# A view of one decoded mask.
cdef struct Runs:
    const Run* first
    const Run* end


cdef inline Runs runs_in(Buffer buffer) noexcept nogil:
    return Runs(<Run*>buffer.data, <Run*>(buffer.data + buffer.size))


cdef inline Run hull(Runs mask) noexcept nogil:
    """A run that covers the whole mask."""
    if mask.first == mask.end:
        return Run(0, 0)
    return Run(mask.first.start, (mask.end - 1).stop)


cdef inline int64_t shared_length(Run one, Run other) noexcept nogil:
    """Negative where the runs lie apart."""
    return <int64_t>min(one.stop, other.stop) - <int64_t>max(one.start, other.start)


cdef uint32_t area(Runs mask) noexcept nogil
cdef uint32_t shared_area(Runs one, Runs other) noexcept nogil
cdef void bounding_box(Runs mask, uint32_t height, double* box) noexcept nogil

# These replace `mask` with the outcome, which they build in `scratch`.
cdef int unite(Buffer mask, Runs other, Buffer scratch) except -1 nogil
cdef int intersect(Buffer mask, Runs other, Buffer scratch) except -1 nogil

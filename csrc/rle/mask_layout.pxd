"""How a mask lies in the payload of `Masks`. Integers there may be unaligned."""

from libc.stdint cimport int32_t


cdef enum MaskKind:
    NO_MASK = 0
    POLYGONS = 1  # for each part: an int32 count of vertices, then int32 x, y on the fine grid
    RUNS = 2  # uint32 run lengths
    TEXT = 3  # the compressed string

cdef enum:
    FINE_SCALE = 5
    MAX_VERTEX = 100_000_000  # keeps differences on the fine grid within int32
    MAX_SIDE = 1_000_000  # of an image or a mask, in pixels


cdef inline int32_t to_fine_grid(double coordinate) noexcept nogil:
    return <int32_t>(<double>FINE_SCALE * coordinate + 0.5)

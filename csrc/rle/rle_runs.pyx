"""Measures and set operations on decoded masks."""

from .buffer cimport append_copy, room


cdef uint32_t area(Runs mask) noexcept nogil:
    cdef uint32_t total = 0
    cdef Py_ssize_t index
    for index in range(mask.end - mask.first):
        total += mask.first[index].stop - mask.first[index].start
    return total


cdef inline const Run* first_past(Runs mask, uint32_t pixel) noexcept nogil:
    """The first run that stops after `pixel`. There must be one."""
    cdef const Run* run = mask.first
    cdef Py_ssize_t half, count = mask.end - mask.first
    while count > 1:
        half = count >> 1
        run += half if run[half - 1].stop <= pixel else 0
        count -= half
    return run


cdef uint32_t shared_area(Runs one, Runs other) noexcept nogil:
    if shared_length(hull(one), hull(other)) <= 0:
        return 0
    if hull(one).stop > hull(other).stop:  # the walk ends with `one`
        one, other = other, one
    cdef const Run* run = first_past(one, other.first.start)
    cdef const Run* rival = first_past(other, one.first.start)
    cdef int64_t total = 0
    # Most columns hold one run of each mask. Stepping past every rival that starts before the run
    # stops, whichever ends first, gives those columns the same branches, which predict well.
    cdef Run behind = Run(0, 0)
    while run != one.end:
        total += max(shared_length(run[0], behind), 0)
        while rival != other.end and rival.start < run.stop:
            behind = rival[0]
            total += max(shared_length(run[0], behind), 0)
            rival += 1
        run += 1
    return <uint32_t>total


cdef void bounding_box(Runs mask, uint32_t height, double* box) noexcept nogil:
    """Writes x, y, width and height; zeros for an empty mask."""
    cdef int64_t first = -1, stop = 0, column_start = 0, top = height, bottom = 0
    cdef Py_ssize_t index
    cdef Run run
    for index in range(mask.end - mask.first):
        run = mask.first[index]
        if run.start == run.stop:
            continue
        if first < 0:
            first = run.start
        stop = run.stop
        column_start += height if run.start - column_start >= height else 0
        if run.start - column_start >= height:
            column_start = run.start - run.start % height
        top = min(top, run.start - column_start)
        bottom = max(bottom, run.stop - column_start)
    if first < 0:
        box[0] = box[1] = box[2] = box[3] = 0
        return
    if bottom > height:  # a run wraps into the next column
        top, bottom = 0, height
    box[0] = first // height
    box[1] = top
    box[2] = (stop - 1) // height + 1 - first // height
    box[3] = bottom - top


cdef inline Run* room_for_both(Buffer scratch, Runs one, Runs other) except NULL nogil:
    return <Run*>room(scratch, (one.end - one.first + (other.end - other.first)) * sizeof(Run))


cdef inline int replace(Buffer mask, const Run* runs, Py_ssize_t count) except -1 nogil:
    mask.size = 0
    return append_copy(mask, runs, count * sizeof(Run))


cdef int unite(Buffer mask, Runs other, Buffer scratch) except -1 nogil:
    cdef Runs one = runs_in(mask)
    cdef Run* united = room_for_both(scratch, one, other)
    cdef Py_ssize_t count = 0
    cdef Run run
    while one.first != one.end or other.first != other.end:
        if other.first == other.end or (
            one.first != one.end and one.first.start <= other.first.start
        ):
            run = one.first[0]
            one.first += 1
        else:
            run = other.first[0]
            other.first += 1
        if count and run.start <= united[count - 1].stop:
            united[count - 1].stop = max(united[count - 1].stop, run.stop)
        else:
            united[count] = run
            count += 1
    return replace(mask, united, count)


cdef int intersect(Buffer mask, Runs other, Buffer scratch) except -1 nogil:
    cdef Runs one = runs_in(mask)
    cdef Run* shared = room_for_both(scratch, one, other)
    cdef Py_ssize_t count = 0
    cdef Run run
    while one.first != one.end and other.first != other.end:
        run = Run(max(one.first.start, other.first.start), min(one.first.stop, other.first.stop))
        shared[count] = run
        count += run.start < run.stop
        one.first += one.first.stop == run.stop
        other.first += other.first.stop == run.stop
    return replace(mask, shared, count)

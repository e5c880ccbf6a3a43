"""Ranked claims -> precision and recall."""

cimport cython
from libc.math cimport ceil
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from .buffer cimport Buffer, append, room
from .claim cimport Claim


cdef struct Rule:  # see APRule
    bint integrates, trapezoid, ramp
    double epsilon


cdef struct Envelope:
    const double* values  # the best precision from each true positive on, and then 0
    Py_ssize_t tps, positives
    double total  # of the values
    double last  # the precision after the last detection


cdef struct Event:  # a claim, as one area range sees it: bit t stands for threshold t
    uint64_t tps
    uint64_t excused  # where the detection would have been a false positive, had it not matched
    int64_t counted_before  # detections ahead of it that are false positives unless excused
    Py_ssize_t position


@cython.final
cdef class Accumulator:
    """Precision and recall of one area range and one max_dets. Serves one thread.

    Precision only falls between true positives, so the envelope needs it at those alone.
    """

    cdef const int64_t[::1] class_starts, claim_starts
    cdef const Claim[::1] claims
    cdef const int32_t[::1] ranks, images
    cdef const uint8_t[::1] counted, kept_images
    cdef const double[::1] scores
    cdef int range_index, thresholds
    cdef int32_t max_dets
    cdef int64_t counted_in_all  # of the class whose events are collected
    cdef Buffer events, prefix, scratch

    def __cinit__(
        self, class_starts, claim_starts, claims, ranks, counted, int range_index, int thresholds,
        int32_t max_dets, scores=None, images=None, kept_images=None,
    ):
        """`ranks`, `counted`, `scores` and `images` go by position in the ranking.

        `counted` marks the ranges in which a detection that matches nothing is a false positive.
        `kept_images` has a 0 for each image to leave out, and needs `images`.
        """
        self.class_starts, self.claim_starts, self.claims = class_starts, claim_starts, claims
        self.ranks, self.counted = ranks, counted
        self.range_index, self.thresholds, self.max_dets = range_index, thresholds, max_dets
        self.scores, self.images, self.kept_images = scores, images, kept_images
        self.events, self.prefix, self.scratch = Buffer(), Buffer(), Buffer()

    def accumulate(
        self,
        const int64_t[::1] classes,
        const int64_t[::1] positives,
        const double[::1] grid,
        ap_rule,
        double[:, :] recall,
        double[:, :] ap=None,
        double[:, :, :] precision=None,
        double[:, :, :] scores=None,
    ):
        """Fills column c of the outputs for classes[c], which has positives[c] > 0 objects.

        `recall` and `ap` are [thresholds, columns]. `precision` and `scores` are [thresholds, grid,
        columns], read at the first recall that reaches the grid.
        """
        cdef bint curves = precision is not None or ap is not None
        cdef Rule rule = to_rule(ap_rule)
        cdef Py_ssize_t column, count, tps, point, top, needed
        cdef int threshold
        cdef Envelope curve
        cdef double* envelope
        cdef int64_t* positions
        cdef int64_t* tps_needed
        with nogil:
            for column in range(classes.shape[0]):
                count = self.collect_events(classes[column], curves)
                envelope = <double*>room(self.scratch, (2 * count + 2 + grid.shape[0]) * 8)
                positions = <int64_t*>(envelope + count + 1)
                tps_needed = positions + count + 1
                for point in range(grid.shape[0] if curves else 0):
                    tps_needed[point] = tps_to_reach(grid[point], positives[column], rule)
                for threshold in range(self.thresholds):
                    tps = self.list_tps(threshold, count, envelope, positions)
                    recall[threshold, column] = tps / <double>positives[column]
                    if not curves:
                        continue
                    curve = make_envelope(envelope, tps, positives[column], rule)
                    if ap is not None:
                        ap[threshold, column] = average_precision(curve, grid, tps_needed, rule)
                    if precision is not None:
                        for point in range(grid.shape[0]):
                            precision[threshold, point, column] = read_envelope(
                                curve, grid[point], tps_needed[point], rule
                            )
                    if scores is None:
                        continue
                    top = self.top_position(classes[column])
                    for point in range(grid.shape[0]):
                        needed = tps_needed[point]
                        if needed > tps or top < 0:
                            scores[threshold, point, column] = 0
                        else:
                            scores[threshold, point, column] = self.scores[
                                positions[needed - 1] if needed else top
                            ]

    cdef inline bint is_kept(self, Py_ssize_t position) noexcept nogil:
        return self.kept_images is None or self.kept_images[self.images[position]] != 0

    cdef inline bint is_counted(self, Py_ssize_t position) noexcept nogil:
        return (self.counted[position] >> self.range_index) & (self.ranks[position] < self.max_dets)

    cdef Py_ssize_t top_position(self, Py_ssize_t group) noexcept nogil:
        cdef Py_ssize_t position
        for position in range(self.class_starts[group], self.class_starts[group + 1]):
            if self.ranks[position] < self.max_dets and self.is_kept(position):
                return position
        return -1

    cdef int64_t* count_detections(self, Py_ssize_t start, Py_ssize_t count) except NULL nogil:
        """How many counted detections come before each of a class's positions and its end."""
        cdef int64_t* before = <int64_t*>room(self.prefix, (count + 1) * 8)
        cdef int64_t total = 0
        cdef Py_ssize_t index
        before[0] = 0
        if self.kept_images is None:
            for index in range(count):
                total += self.is_counted(start + index)
                before[index + 1] = total
        else:
            for index in range(count):
                total += self.is_counted(start + index) & self.is_kept(start + index)
                before[index + 1] = total
        return before

    cdef Py_ssize_t collect_events(self, Py_ssize_t group, bint with_counts) except -1 nogil:
        cdef Py_ssize_t start = self.class_starts[group], stop = self.class_starts[group + 1]
        cdef Py_ssize_t claim, first = self.claim_starts[group], last = self.claim_starts[group + 1]
        cdef int64_t* before = self.count_detections(start, stop - start if with_counts else 0)
        self.counted_in_all = before[stop - start if with_counts else 0]
        self.events.size = 0
        room(self.events, (last - first) * sizeof(Event))
        for claim in range(first, last):
            self.add_event(claim, before[self.claims[claim].position - start] if with_counts else 0)
        return self.events.size // sizeof(Event)

    cdef inline int add_event(self, Py_ssize_t index, int64_t before) except -1 nogil:
        cdef const Claim* claim = &self.claims[index]
        cdef int shift = self.range_index * self.thresholds
        cdef uint64_t lanes = ~0ULL >> 64 - self.thresholds
        cdef Event* event = <Event*>append(self.events, sizeof(Event))
        event.tps = claim.tps >> shift & lanes
        event.excused = (claim.lanes >> shift & lanes) * self.is_counted(claim.position)
        event.counted_before, event.position = before, claim.position
        cdef bint present = ((event.tps | event.excused) != 0) & self.is_kept(claim.position)
        present &= self.ranks[claim.position] < self.max_dets
        self.events.size -= (not present) * sizeof(Event)
        return 0

    cdef Py_ssize_t list_tps(
        self, int threshold, Py_ssize_t count, double* fps, int64_t* positions
    ) noexcept nogil:
        """Each true positive's position and the false positives ahead; and then all of those."""
        cdef const Event* events = <Event*>self.events.data
        cdef Py_ssize_t index, tps = 0
        cdef int64_t excused = 0
        for index in range(count):
            fps[tps] = events[index].counted_before - excused
            positions[tps] = events[index].position
            excused += events[index].excused >> threshold & 1
            tps += events[index].tps >> threshold & 1
        fps[tps] = self.counted_in_all - excused
        return tps


def average_precisions(
    const int64_t[::1] fps,
    const int64_t[::1] starts,
    const int64_t[::1] all_fps,
    const int64_t[::1] positives,
    const double[::1] grid,
    ap_rule,
    double[::1] ap,
):
    """Fills `ap` for rankings that are given as the false positives ahead of each true one.

    Ranking r has those from starts[r] on, and is skipped unless positives[r] > 0.
    """
    cdef Rule rule = to_rule(ap_rule)
    cdef Buffer scratch = Buffer()
    cdef Py_ssize_t ranking, index, tps
    cdef double* values
    cdef int64_t* tps_needed
    with nogil:
        for ranking in range(positives.shape[0]):
            if positives[ranking] <= 0:
                continue
            tps = starts[ranking + 1] - starts[ranking]
            values = <double*>room(scratch, (tps + 1 + grid.shape[0]) * 8)
            tps_needed = <int64_t*>(values + tps + 1)
            for index in range(tps):
                values[index] = fps[starts[ranking] + index]
            values[tps] = all_fps[ranking]
            for index in range(grid.shape[0]):
                tps_needed[index] = tps_to_reach(grid[index], positives[ranking], rule)
            ap[ranking] = average_precision(
                make_envelope(values, tps, positives[ranking], rule), grid, tps_needed, rule
            )


cdef Rule to_rule(rule):
    return Rule(rule.integrates, rule.trapezoid, rule.ramp, rule.epsilon)


cdef Envelope make_envelope(
    double* values, Py_ssize_t tps, Py_ssize_t positives, Rule rule
) noexcept nogil:
    """`values` has the false positives ahead of each true one, and then all. It is overwritten."""
    cdef Py_ssize_t index
    cdef double best = 0, total = 0, tp_count, last = tps / (values[tps] + tps) if tps else 0
    values[tps] = 0
    for index in range(tps - 1, -1, -1):
        tp_count = index + 1
        best = max(best, tp_count / (values[index] + tp_count + rule.epsilon))
        values[index] = best
        total += best
    return Envelope(values, tps, positives, total, last)


cdef inline double read_envelope(
    Envelope curve, double recall, Py_ssize_t needed, Rule rule
) noexcept nogil:
    if rule.ramp and needed > curve.tps and curve.tps < curve.positives:
        return curve.last * (1 - recall) / (1 - curve.tps / <double>curve.positives)
    return curve.values[min(max(needed, 1) - 1, curve.tps)]


cdef inline double average_precision(
    Envelope curve, const double[::1] grid, const int64_t* tps_needed, Rule rule
) noexcept nogil:
    cdef Py_ssize_t point, last = grid.shape[0] - 1
    cdef double value, total = 0
    if rule.integrates:
        return curve.total / curve.positives
    for point in range(last + 1):
        value = read_envelope(curve, grid[point], tps_needed[point], rule)
        total += value / 2 if rule.trapezoid and (point == 0 or point == last) else value
    return total / (last + 1 - rule.trapezoid)


cdef inline int64_t tps_to_reach(double recall, int64_t positives, Rule rule) noexcept nogil:
    """The fewest true positives whose recall, as rounded by the division, is at least `recall`.

    Interpolation takes the last point at a recall, whose precision is that of the recalls beyond.
    """
    cdef int64_t tps = <int64_t>max(0.0, ceil(min(recall, 2.0) * positives) - 1)
    while tps / <double>positives < recall and tps <= positives:
        tps += 1
    return tps + (rule.trapezoid and tps / <double>positives == recall)

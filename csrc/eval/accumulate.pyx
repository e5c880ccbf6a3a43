"""Ranked claims -> precision and recall."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint16_t
from libc.string cimport memset

from .bits cimport prefetch
from .buffer cimport Buffer, room
from .claim cimport Claim
from .tally cimport blocks_for, total_before, total_blocks

import numpy as np

COLUMN = np.dtype([(name, np.int64) for name in ("place", "group", "range", "limit", "positives")])

cpdef enum:
    MAX_THRESHOLDS = 16  # at a time

cdef enum:
    TILE = 16  # columns, which are worked out one by one and written side by side
    ROWS_AHEAD = 12


cdef struct Column:  # one class in one area range, with one max_dets
    int64_t place  # along the outputs' last axis
    int64_t group
    int64_t range  # among those of the lanes
    int64_t limit
    int64_t positives


cdef struct Rule:  # see APRule
    bint integrates, trapezoid, ramp
    double epsilon


cdef struct Envelope:
    const double* values  # the best precision from each true positive on, and then 0
    Py_ssize_t tps, positives
    double total  # of the values
    double last  # the precision after the last detection


cdef struct Events:  # the claims that matter to a column. Bit t stands for threshold t.
    Py_ssize_t count
    uint16_t* tps
    uint16_t* excused  # where the detection would have been a false positive, had it not matched
    int32_t* counted_before  # detections ahead of it that are false positives unless excused
    int32_t* positions
    int32_t counted_in_all


@cython.final
cdef class Accumulator:
    """Precision and recall, from the claims of one pass. Serves one thread at a time.

    Precision only falls between true positives, so the envelope needs it at those alone.
    """

    cdef const int64_t[::1] class_starts, claim_starts
    cdef const Claim[::1] claims
    cdef const int32_t[::1] rows, ranks, images
    cdef const uint8_t[::1] counted, kept_images
    cdef const double[::1] scores, grid
    cdef Rule rule
    cdef double undefined
    cdef int range_lanes, first_threshold, thresholds
    cdef Events events
    cdef Buffer event_space, tally_space, curve_space, tile_space

    def __cinit__(
        self, ranking, lanes, scores, grid, ap_rule, double undefined, images=None, kept_images=None
    ):
        """`kept_images` has a 0 for each image to leave out, and needs each position's `images`."""
        self.class_starts, self.rows, self.ranks = ranking.class_starts, ranking.rows, ranking.ranks
        self.claim_starts, self.claims = lanes.claim_starts, lanes.claims
        self.counted, self.range_lanes = lanes.counted, len(lanes.thresholds)
        self.scores, self.images, self.kept_images = scores, images, kept_images
        self.grid, self.rule, self.undefined = grid, to_rule(ap_rule), undefined
        self.event_space, self.tally_space = Buffer(), Buffer()
        self.curve_space, self.tile_space = Buffer(), Buffer()

    def accumulate(
        self,
        const Column[::1] columns,
        int first_threshold,
        double[:, ::1] recall,
        double[:, ::1] ap,
        double[:, ::1] precision,
        double[:, ::1] scores,
    ):
        """Fills the COLUMNs of the outputs, of which all but `recall` may be None.

        `recall` and `ap` have a row for each threshold, from the lanes' `first_threshold` on.
        `precision` and `scores` have one for each of those and each point of the grid.
        """
        if recall.shape[0] > MAX_THRESHOLDS:
            raise ValueError("too many thresholds at a time")
        self.first_threshold, self.thresholds = first_threshold, recall.shape[0]
        cdef Py_ssize_t index, count, first = 0, size = self.thresholds * self.grid.shape[0]
        cdef Py_ssize_t width = min(columns.shape[0], TILE)
        cdef bint has_ap = ap is not None
        cdef double recalls[MAX_THRESHOLDS]
        cdef double aps[MAX_THRESHOLDS]
        cdef double* tiles = <double*>room(
            self.tile_space, 8 * width * size * ((precision is not None) + (scores is not None))
        )
        cdef double* precision_tile = NULL if precision is None else tiles
        cdef double* score_tile = NULL
        if scores is not None:
            score_tile = tiles + width * size * (precision is not None)
        with nogil:
            while first < columns.shape[0]:
                count = min(columns.shape[0] - first, width)
                for index in range(count):
                    self.work_out(
                        &columns[first + index], recalls, &aps[0] if has_ap else NULL,
                        precision_tile + index * size if precision_tile else NULL,
                        score_tile + index * size if score_tile else NULL,
                    )
                    write_columns(recalls, &columns[first + index], 1, recall)
                    if has_ap:
                        write_columns(aps, &columns[first + index], 1, ap)
                if precision_tile:
                    write_columns(precision_tile, &columns[first], count, precision)
                if score_tile:
                    write_columns(score_tile, &columns[first], count, scores)
                first += count

    cdef int work_out(
        self, const Column* column, double* recall, double* ap, double* precision, double* scores
    ) except -1 nogil:
        """The outputs but `recall` may be NULL."""
        cdef Py_ssize_t point, tps, threshold, points = self.grid.shape[0]
        cdef bint has_curves = ap != NULL or precision != NULL or scores != NULL
        if column.positives == 0:
            fill(recall, self.thresholds, self.undefined)
            fill(ap, self.thresholds, self.undefined)
            fill(precision, self.thresholds * points, self.undefined)
            fill(scores, self.thresholds * points, self.undefined)
            return 0
        self.collect_events(column, has_curves)
        if not has_curves:
            for threshold in range(self.thresholds):
                recall[threshold] = count_tps(self.events, threshold) / <double>column.positives
            return 0
        cdef Py_ssize_t most = self.events.count + 1
        cdef int64_t* tps_needed = <int64_t*>room(self.curve_space, 8 * points + 12 * most)
        cdef double* envelope = <double*>(tps_needed + points)
        cdef int32_t* positions = <int32_t*>(envelope + most)
        cdef Envelope curve
        for point in range(points):
            tps_needed[point] = tps_to_reach(self.grid[point], column.positives, self.rule)
        for threshold in range(self.thresholds):
            tps = list_tps(self.events, threshold, envelope, positions + 1 if scores else NULL)
            recall[threshold] = tps / <double>column.positives
            curve = make_envelope(envelope, tps, column.positives, self.rule)
            if ap:
                ap[threshold] = average_precision(curve, self.grid, tps_needed, self.rule)
            if precision:
                read_grid(curve, self.grid, tps_needed, self.rule, precision + threshold * points)
            if scores:
                positions[0] = self.top_position(column)
                self.read_scores(positions, tps, tps_needed, scores + threshold * points)
        return 0

    cdef void read_scores(
        self, const int32_t* positions, Py_ssize_t tps, const int64_t* tps_needed, double* scores
    ) noexcept nogil:
        """`positions` has that of the best detection or -1, and then each true positive's."""
        cdef Py_ssize_t point
        for point in range(self.grid.shape[0]):
            if tps_needed[point] > tps or positions[0] < 0:
                scores[point] = 0
            else:
                scores[point] = self.scores[self.rows[positions[tps_needed[point]]]]

    cdef inline bint is_kept(self, Py_ssize_t position) noexcept nogil:
        return self.kept_images is None or self.kept_images[self.images[position]] != 0

    cdef int32_t top_position(self, const Column* column) noexcept nogil:
        cdef Py_ssize_t position
        for position in range(self.class_starts[column.group], self.class_starts[column.group + 1]):
            if self.ranks[position] < column.limit and self.is_kept(position):
                return <int32_t>position
        return -1

    cdef void mark_counted(
        self, const Column* column, Py_ssize_t start, Py_ssize_t count, uint8_t* marks
    ) noexcept nogil:
        """A 1 for each of a class's detections that is a false positive unless it is excused."""
        if count == 0:
            return
        cdef const uint8_t* counted = &self.counted[start]
        cdef const int32_t* ranks = &self.ranks[start]
        cdef uint8_t bit = 1 << column.range
        cdef int32_t limit = <int32_t>column.limit
        cdef Py_ssize_t index
        for index in range(count):
            marks[index] = (<uint8_t>(counted[index] & bit) != 0) & (ranks[index] < limit)
        for index in range(0 if self.kept_images is None else count):
            marks[index] &= self.kept_images[self.images[start + index]] != 0

    cdef int collect_events(self, const Column* column, bint with_counts) except -1 nogil:
        cdef Py_ssize_t index, position, start = self.class_starts[column.group]
        cdef Py_ssize_t size = self.class_starts[column.group + 1] - start if with_counts else 0
        cdef int64_t* totals = <int64_t*>room(self.tally_space, 16 * blocks_for(size))
        cdef uint8_t* marks = <uint8_t*>(totals + blocks_for(size))
        memset(marks + (size & ~7), 0, 8)
        self.mark_counted(column, start, size, marks)
        total_blocks(marks, blocks_for(size), totals)

        cdef Py_ssize_t first = self.claim_starts[column.group]
        cdef Py_ssize_t most = self.claim_starts[column.group + 1] - first
        cdef int shift = column.range * self.range_lanes + self.first_threshold
        cdef uint16_t tps, excused = 0, lanes = (1 << self.thresholds) - 1
        cdef Events events
        events.positions = <int32_t*>room(self.event_space, 12 * most)
        events.counted_before = events.positions + most
        events.tps = <uint16_t*>(events.counted_before + most)
        events.excused = events.tps + most
        events.count, events.counted_in_all = 0, <int32_t>total_before(marks, totals, size)
        for index in range(first, first + most):
            position, tps = self.claims[index].position, self.claims[index].tps >> shift & lanes
            tps *= (self.ranks[position] < column.limit) & self.is_kept(position)
            events.tps[events.count] = tps
            if with_counts:
                excused = (self.claims[index].lanes >> shift & lanes) * marks[position - start]
                events.excused[events.count] = excused
                events.positions[events.count] = <int32_t>position
                events.counted_before[events.count] = <int32_t>total_before(
                    marks, totals, position - start
                )
            events.count += (tps | excused) != 0
        self.events = events
        return 0


cdef inline void fill(double* values, Py_ssize_t count, double value) noexcept nogil:
    cdef Py_ssize_t index
    for index in range(count if values else 0):
        values[index] = value


cdef inline void write_columns(
    const double* values, const Column* columns, Py_ssize_t count, double[:, ::1] table
) noexcept nogil:
    """`values` has one column after the other."""
    cdef Py_ssize_t row, index, rows = table.shape[0]
    cdef double* out
    for row in range(rows):
        out = &table[min(row + ROWS_AHEAD, rows - 1), 0]
        for index in range((count + 7) // 8):
            prefetch(out + columns[8 * index].place)
        prefetch(out + columns[count - 1].place)
        out = &table[row, 0]
        for index in range(count):
            out[columns[index].place] = values[index * rows + row]


cdef inline Py_ssize_t count_tps(Events events, int threshold) noexcept nogil:
    cdef Py_ssize_t index
    cdef int32_t tps = 0
    for index in range(events.count):
        tps += events.tps[index] >> threshold & 1
    return tps


cdef inline Py_ssize_t list_tps(
    Events events, int threshold, double* fps, int32_t* positions
) noexcept nogil:
    """The false positives ahead of each true one, and then all of them. `positions` may be NULL."""
    cdef Py_ssize_t index, tps = 0
    cdef int32_t excused = 0
    for index in range(events.count):
        fps[tps] = events.counted_before[index] - excused
        if positions:
            positions[tps] = events.positions[index]
        excused += events.excused[index] >> threshold & 1
        tps += events.tps[index] >> threshold & 1
    fps[tps] = events.counted_in_all - excused
    return tps


def count_positives(
    const uint8_t[::1] regular,
    int range_index,
    const int32_t[::1] rows,
    const int64_t[::1] class_starts,
    const int32_t[::1] images,
    const uint8_t[::1] kept_images,
):
    """How many of each class's object `rows` count in a range. `kept_images` may be None."""
    positives = np.empty(class_starts.shape[0] - 1, np.int64)
    cdef int64_t[::1] out = positives
    cdef Py_ssize_t group, index, total
    with nogil:
        for group in range(out.shape[0]):
            total = 0
            for index in range(class_starts[group], class_starts[group + 1]):
                if kept_images is None or kept_images[images[rows[index]]]:
                    total += regular[rows[index]] >> range_index & 1
            out[group] = total
    return positives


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
    cdef Buffer scratch = Buffer(), grid_space = Buffer()
    cdef Py_ssize_t ranking, index, tps
    cdef double* values
    cdef int64_t* tps_needed = <int64_t*>room(grid_space, grid.shape[0] * 8)
    with nogil:
        for ranking in range(positives.shape[0]):
            if positives[ranking] <= 0:
                continue
            tps = starts[ranking + 1] - starts[ranking]
            values = <double*>room(scratch, (tps + 1) * 8)
            for index in range(tps):
                values[index] = fps[starts[ranking] + index]
            values[tps] = all_fps[ranking]
            if ranking == 0 or positives[ranking] != positives[ranking - 1]:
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


cdef inline void read_grid(
    Envelope curve, const double[::1] grid, const int64_t* tps_needed, Rule rule, double* precision
) noexcept nogil:
    cdef Py_ssize_t point
    for point in range(grid.shape[0]):
        precision[point] = read_envelope(curve, grid[point], tps_needed[point], rule)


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
    cdef int64_t tps = <int64_t>(max(0.0, min(recall, 2.0)) * positives)
    tps += tps / <double>positives < recall
    return tps + (rule.trapezoid and tps / <double>positives == recall)

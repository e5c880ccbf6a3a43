"""Greedy matching, for all thresholds and area ranges at once and for any geometry."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memset
from libc.time cimport CLOCKS_PER_SEC, clock, clock_t

from .buffer cimport Buffer, append, room
from .claim cimport Claim
from .geometry cimport Candidate, Overlap

import numpy as np

CLAIM = np.dtype(
    [("lanes", np.uint64), ("tps", np.uint64), ("position", np.int32), ("gt", np.int32)]
)

cpdef enum:
    MAX_LANES = 64
    MAX_RANGES = 8  # a row's ranges are the bits of a byte

cdef enum:
    WORK_BETWEEN_CLOCKS = 8192
    CHECKPOINTS_PER_SECOND = 10
    LOOK_AHEAD = 24  # detections
    BLOCK = 256


cdef struct GtState:
    uint64_t taken
    uint64_t regular  # lanes in which it is not ignored
    bint reusable


def mark_ranges(const double[::1] areas, const double[:, ::1] ranges, uint8_t[::1] marks):
    """Sets bit r of each row's mark if its area lies in range r, ends included."""
    cdef double sums[BLOCK]  # of the bits: as floats, they are vectorised along with the areas
    cdef Py_ssize_t row, index, count, first = 0
    cdef double low, high, bit
    cdef const double* block
    cdef uint8_t* out
    with nogil:
        while first < areas.shape[0]:
            block, out, count = &areas[first], &marks[first], min(areas.shape[0] - first, BLOCK)
            memset(sums, 0, sizeof(sums))
            for index in range(ranges.shape[0]):
                low, high, bit = ranges[index, 0], ranges[index, 1], 1 << index
                for row in range(count):
                    sums[row] += bit if (low <= block[row]) & (block[row] <= high) else 0
            for row in range(count):
                out[row] = <uint8_t><int32_t>sums[row]
            first += count


def take_marks(const uint8_t[::1] marks, const int32_t[::1] rows, uint8_t[::1] taken):
    """NumPy's `take` would first copy the rows to 64 bits."""
    cdef Py_ssize_t index
    with nogil:
        for index in range(rows.shape[0]):
            taken[index] = marks[rows[index]]


@cython.final
cdef class Matcher:
    """Serves one thread."""

    cdef Overlap geometry
    cdef double thresholds[MAX_LANES]
    cdef int threshold_count
    cdef double floor
    cdef bint best_only, first_wins, has_groups
    cdef uint64_t all_lanes, first_lanes  # first_lanes: the first threshold of each range
    cdef uint64_t lanes_of_ranges[256]
    cdef Buffer claims, scratch
    cdef GtState* gts  # of the open cell
    cdef const int32_t* gt_rows
    cdef Candidate* candidates
    cdef uint64_t* reached  # for each candidate
    cdef object checkpoint
    cdef clock_t last_checkpoint

    def __cinit__(self, Overlap geometry, thresholds, int ranges, rules, checkpoint):
        """`rules` has a protocol's `best_only`, `first_wins` and `crowds`."""
        cdef int index, marks
        if not (0 < ranges <= MAX_RANGES and 0 < ranges * len(thresholds) <= MAX_LANES):
            raise ValueError("too many lanes for one pass")
        self.geometry, self.checkpoint = geometry, checkpoint
        self.best_only, self.first_wins = rules.best_only, rules.first_wins
        self.has_groups = rules.crowds == "groups"
        self.threshold_count = len(thresholds)
        self.floor = 1
        for index in range(self.threshold_count):
            self.thresholds[index] = min(<double>thresholds[index], 1 - 1e-10)
            self.floor = min(self.floor, self.thresholds[index])
        for index in range(ranges):
            self.first_lanes |= 1ULL << index * self.threshold_count
            for marks in range(1 << index):
                self.lanes_of_ranges[marks | 1 << index] = self.lanes_of_ranges[marks] | (
                    ~0ULL >> 64 - self.threshold_count << index * self.threshold_count
                )
        self.all_lanes = self.lanes_of_ranges[(1 << ranges) - 1]
        self.claims, self.scratch = Buffer(), Buffer()

    def match_cells(
        self,
        const int64_t[::1] gt_starts,
        const int64_t[:, ::1] detection_spans,
        const int32_t[::1] gt_rows,
        const uint8_t[::1] gt_ranges,
        const uint8_t[::1] gt_reusable,
        const int32_t[::1] by_cell,
        const int32_t[::1] ranked_rows,
        Py_ssize_t max_dets,
    ):
        """The CLAIMs of consecutive cells. `gt_ranges` marks where each object is regular."""
        cdef Py_ssize_t cell, count, index, start, stop, near_count, work = 0
        cdef Py_ssize_t first, next_cell = 0, expected = 0, done = 0
        cdef int32_t row, position
        with nogil:
            for cell in range(detection_spans.shape[0]):
                start = detection_spans[cell, 0]
                stop = start + min(detection_spans[cell, 1] - start, max_dets)
                if start == stop:
                    continue
                done += stop - start
                while next_cell < detection_spans.shape[0] and expected < done + LOOK_AHEAD:
                    first = detection_spans[next_cell, 0]
                    count = min(detection_spans[next_cell, 1] - first, max_dets)
                    for index in range(first, first + count):
                        self.geometry.expect_detection(ranked_rows[by_cell[index]])
                    for index in range(gt_starts[next_cell], gt_starts[next_cell + (count > 0)]):
                        self.geometry.expect_gt(gt_rows[index])
                    next_cell, expected = next_cell + 1, expected + count
                count = gt_starts[cell + 1] - gt_starts[cell]
                self.open_cell(&gt_rows[gt_starts[cell]], count)
                for index in range(count):
                    row = self.gt_rows[index]
                    self.gts[index] = GtState(
                        0, self.lanes_of_ranges[gt_ranges[row]], gt_reusable[row]
                    )
                for index in range(start, stop):
                    position = by_cell[index]
                    near_count = self.geometry.candidates(
                        ranked_rows[position], self.floor, self.candidates
                    )
                    if near_count:
                        self.match_detection(position, near_count)
                    work += 1 + near_count + count // 16
                    if work > WORK_BETWEEN_CLOCKS:
                        work = 0
                        self.let_interrupts_in()
        return self.claims.to_array(CLAIM)

    cdef int open_cell(self, const int32_t* rows, Py_ssize_t count) except -1 nogil:
        self.gts = <GtState*>room(self.scratch, count * (sizeof(GtState) + sizeof(Candidate) + 8))
        self.candidates = <Candidate*>(self.gts + count)
        self.reached = <uint64_t*>(self.candidates + count)
        self.gt_rows = rows
        return self.geometry.open_cell(rows, count)

    cdef int match_detection(self, int32_t position, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t index, kept = 0
        cdef uint64_t open_lanes = self.all_lanes, reachable = 0, lanes
        cdef Candidate candidate
        if self.has_groups:
            return self.match_with_groups(position, count)
        if self.best_only:
            for index in range(1, count):
                if self.candidates[index].overlap > self.candidates[0].overlap:
                    self.candidates[0] = self.candidates[index]
            count = 1
        elif self.first_wins:
            for index in range(count // 2):
                candidate = self.candidates[index]
                self.candidates[index] = self.candidates[count - 1 - index]
                self.candidates[count - 1 - index] = candidate
        for index in range(count):
            candidate = self.candidates[index]
            if self.gts[candidate.gt].taken != self.all_lanes:
                lanes = self.lanes_reached(candidate.overlap) & ~self.gts[candidate.gt].taken
                self.candidates[kept], self.reached[kept] = candidate, lanes
                kept += lanes != 0
                reachable |= lanes
        open_lanes &= reachable
        while open_lanes and self.claim_best_gt(position, kept, &open_lanes, True):
            pass
        while open_lanes and self.claim_best_gt(position, kept, &open_lanes, False):
            pass
        return 0

    cdef int match_with_groups(self, int32_t position, Py_ssize_t count) except -1 nogil:
        """Its best single object if that is free, or else its best group, which counts once."""
        cdef Candidate best[2]
        cdef Py_ssize_t index
        cdef uint64_t lanes, open_lanes = self.all_lanes
        cdef GtState* gt
        best[0] = best[1] = Candidate(-1, 0)
        for index in range(count):
            gt = &self.gts[self.candidates[index].gt]
            if self.candidates[index].overlap > best[gt.reusable].overlap:
                best[gt.reusable] = self.candidates[index]
        for index in range(2):
            gt = &self.gts[best[index].gt]
            lanes = self.lanes_reached(best[index].overlap) & open_lanes
            if not gt.reusable:
                lanes &= ~gt.taken
            if lanes:
                (<Claim*>append(self.claims, sizeof(Claim)))[0] = Claim(
                    lanes, lanes & gt.regular & ~gt.taken, position, self.gt_rows[best[index].gt]
                )
                gt.taken |= lanes
                open_lanes &= ~lanes
        return 0

    cdef inline uint64_t lanes_reached(self, double overlap) noexcept nogil:
        cdef uint64_t reached = 0
        cdef int index
        for index in range(self.threshold_count):
            reached |= <uint64_t>(overlap >= self.thresholds[index]) << index
        return reached * self.first_lanes

    cdef inline int claim_best_gt(
        self, int32_t position, Py_ssize_t count, uint64_t* open_lanes, bint regular_only
    ) except -1 nogil:
        """Takes the best candidate that can still fill an open lane; the last one wins a tie."""
        cdef Py_ssize_t index, best = -1
        cdef uint64_t lanes, best_lanes = 0
        for index in range(count):
            lanes = self.reached[index] & open_lanes[0]
            # With one candidate there is no rival, so its ignored lanes need not wait.
            if regular_only and count > 1:
                lanes &= self.gts[self.candidates[index].gt].regular
            if lanes and (
                best < 0 or self.candidates[index].overlap >= self.candidates[best].overlap
            ):
                best, best_lanes = index, lanes
        if best < 0:
            return 0
        index = self.candidates[best].gt
        open_lanes[0] &= ~best_lanes
        if not self.gts[index].reusable:
            self.gts[index].taken |= best_lanes
        (<Claim*>append(self.claims, sizeof(Claim)))[0] = Claim(
            best_lanes, best_lanes & self.gts[index].regular, position, self.gt_rows[index]
        )
        return 1

    cdef int let_interrupts_in(self) except -1 nogil:
        if clock() - self.last_checkpoint > CLOCKS_PER_SEC // CHECKPOINTS_PER_SECOND:
            self.last_checkpoint = clock()
            with gil:
                self.checkpoint()
        return 0

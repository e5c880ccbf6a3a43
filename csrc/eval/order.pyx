"""Stable orderings: rows by group, each class's detections by score, and claims by position."""

cimport cython
from libc.stdint cimport INT32_MAX, UINT64_MAX, int32_t, int64_t, uint8_t, uint64_t

from .bits cimport load_word, prefetch
from .buffer cimport Buffer, append, room
from .claim cimport Claim
from .radix_sort cimport Item, sort_items, space_to_sort
from .tally cimport blocks_for, total_before, total_blocks

import numpy as np

from detval.utils import parallel

from .buffer import allocate

cdef enum:
    LOOK_AHEAD = 24
    LONG_RUN = 8
    STRETCH = 4096  # rows, for which room is made at a time
    SAMPLE = 1024  # scores, from which a class's bands are chosen
    LIGHT_ROWS = 4  # so many are counted in the time that the usual kernel takes for one


def group_rows(
    const int32_t[:] groups, Py_ssize_t count, const int32_t[::1] rows=None, int threads=1
):
    """Counting sort of `rows` (default: all) by groups[row], without those of a negative group.

    Returns the ordered rows and where each of the `count` groups starts among them.
    """
    cdef Py_ssize_t total = groups.shape[0] if rows is None else rows.shape[0]
    # Each part has its own counters, which must not outweigh its rows.
    parts = min(parallel.threads_for(total // LIGHT_ROWS, threads), total // (count + 1) + 1)
    dealer = Dealer(groups, count, rows, parts)
    parallel.run(dealer.count, range(parts), parts)
    starts = dealer.find_starts()
    parallel.run(dealer.deal, range(parts), parts)
    return np.asarray(dealer.ordered)[:starts[count]], starts


@cython.final
cdef class Dealer:
    """Counts the rows of each part, and then puts them in their places."""

    cdef const int32_t[:] groups
    cdef const int32_t[::1] rows
    cdef int32_t[:, ::1] next_free  # for each part and group, with a gap that spares shared lines
    cdef int32_t[::1] ordered
    cdef Py_ssize_t total, group_count

    def __cinit__(self, groups, Py_ssize_t count, rows, Py_ssize_t parts):
        self.groups, self.rows, self.group_count = groups, rows, count
        self.total = self.groups.shape[0] if self.rows is None else self.rows.shape[0]
        self.next_free = np.zeros((parts, count + 32), np.int32)
        self.ordered = allocate(self.total + 1, np.int32)

    def count(self, Py_ssize_t part):
        with nogil:
            self.walk(part, NULL)

    def find_starts(self):
        starts = np.empty(self.group_count + 1, np.int64)
        cdef int64_t[::1] out = starts
        cdef Py_ssize_t group, part
        cdef int32_t size, total = 0
        for group in range(self.group_count):
            out[group] = total
            for part in range(self.next_free.shape[0]):
                size, self.next_free[part, group] = self.next_free[part, group], total
                total += size
        out[self.group_count] = total
        return starts

    def deal(self, Py_ssize_t part):
        with nogil:
            self.walk(part, &self.ordered[0])

    cdef inline void walk(self, Py_ssize_t part, int32_t* out) noexcept nogil:
        """Moves each group's counter past its rows, and puts them in `out` unless that is NULL."""
        cdef Py_ssize_t parts = self.next_free.shape[0]
        cdef Py_ssize_t start = self.total * part // parts, end = self.total * (part + 1) // parts
        if start == end:
            return
        cdef Grouping given = Grouping(<const char*>&self.groups[0], self.groups.strides[0], NULL)
        if self.rows is not None:
            given.rows = &self.rows[0]
        cdef int32_t* next_free = &self.next_free[part, 0]
        cdef Py_ssize_t stop, index
        cdef int32_t group, slot
        if not has_long_runs(given, start, end):
            for index in range(start, end):
                if (group := group_at(given, index)) >= 0:
                    slot = next_free[group]
                    next_free[group] = slot + 1
                    if out:
                        out[slot] = row_at(given, index)
            return
        while start < end:
            group, stop = group_at(given, start), start + 1
            while stop < end and group_at(given, stop) == group:
                stop += 1
            if group >= 0:
                slot = next_free[group]
                next_free[group] = slot + <int32_t>(stop - start)
                for index in range(start, stop if out else start):
                    out[slot + index - start] = row_at(given, index)
            start = stop


cdef struct Grouping:
    const char* groups
    Py_ssize_t stride
    const int32_t* rows  # NULL for all


cdef inline int32_t row_at(Grouping given, Py_ssize_t index) noexcept nogil:
    return given.rows[index] if given.rows else <int32_t>index


cdef inline int32_t group_at(Grouping given, Py_ssize_t index) noexcept nogil:
    return (<const int32_t*>(given.groups + row_at(given, index) * given.stride))[0]


cdef bint has_long_runs(Grouping given, Py_ssize_t start, Py_ssize_t end) noexcept nogil:
    cdef Py_ssize_t index, changes = 0, count = min(end - start, STRETCH)
    for index in range(start + 1, start + count):
        changes += group_at(given, index) != group_at(given, index - 1)
    return changes * LONG_RUN < count


cdef inline uint64_t descending_key(double score) noexcept nogil:
    score += 0.0  # -0.0 ties with 0.0
    cdef uint64_t bits = load_word(&score)
    return bits if bits >> 63 else bits ^ 0x7FFFFFFFFFFFFFFFULL


cdef struct Cell:
    int32_t image
    int32_t start  # in `by_cell`
    int32_t next_rank


cdef struct Band:  # of keys, with both ends. It is empty if they are the wrong way round.
    uint64_t low, high


@cython.final
cdef class Ranker:
    """Fills a `Ranking`'s columns, from rows by class and image. Serves one thread at a time."""

    cdef const int64_t[::1] class_starts, class_cells
    cdef const double[::1] scores
    cdef const int32_t[::1] grouped, images, cell_images
    cdef int32_t[::1] rows, ranks, by_cell
    cdef int64_t[:, ::1] cell_spans
    cdef Buffer items, cells

    def __cinit__(
        self, grouped, class_starts, scores, images, class_cells, cell_images, rows, ranks, by_cell,
        cell_spans,
    ):
        """`rows` may be `grouped` itself, unless a class is ranked in bands."""
        self.grouped, self.class_starts = grouped, class_starts
        self.scores, self.images = scores, images
        self.class_cells, self.cell_images = class_cells, cell_images
        self.rows, self.ranks, self.by_cell, self.cell_spans = rows, ranks, by_cell, cell_spans
        self.items, self.cells = Buffer(), Buffer()

    def rank(self, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t band, Py_ssize_t bands):
        """Ranks these classes' detections in one of so many bands of score.

        Returns the rows that share their score with another of their cell.
        """
        cdef Buffer tied = Buffer()
        cdef Py_ssize_t group, start, end, count, position
        cdef Band keys = Band(0, UINT64_MAX)
        with nogil:
            for group in range(first, stop):
                start, end = self.class_starts[group], self.class_starts[group + 1]
                if bands > 1:
                    self.choose_band(start, end, band, bands, &keys)
                position = start + self.collect(start, end, keys, (end - start) // bands)
                if band == 0:
                    self.find_spans(group)
                count = self.items.size // sizeof(Item)
                space = room(self.items, space_to_sort(count))
                sort_items(<Item*>self.items.data, count, space)
                self.place(position, count, tied)
        return tied.to_array(np.int32)

    cdef int choose_band(
        self, Py_ssize_t start, Py_ssize_t end, Py_ssize_t band, Py_ssize_t bands, Band* keys
    ) except -1 nogil:
        """Every thread draws the same sample, so the bands fit together."""
        self.items.size = 0
        cdef Item* sample = <Item*>room(self.items, SAMPLE * sizeof(Item) + space_to_sort(SAMPLE))
        cdef Py_ssize_t index
        cdef int32_t row
        for index in range(SAMPLE):
            row = self.grouped[start + index * 2654435761LL % (end - start)]
            sample[index] = Item(descending_key(self.scores[row]), row, 0)
        sort_items(sample, SAMPLE, sample + <Py_ssize_t>SAMPLE)
        keys.low, keys.high = 0, UINT64_MAX
        if band > 0:
            keys.low = min(sample[SAMPLE * band // bands].key, UINT64_MAX - 1) + 1
        if band + 1 < bands:
            keys.high = min(sample[SAMPLE * (band + 1) // bands].key, UINT64_MAX - 1)
        return 0

    cdef Py_ssize_t collect(
        self, Py_ssize_t start, Py_ssize_t end, Band keys, Py_ssize_t expected
    ) except -1 nogil:
        """Lists the band's items and all the cells. Returns how many detections are ahead of it."""
        cdef Py_ssize_t index, first = start, count = 0, ahead = 0, cell = -1
        cdef const int32_t* rows = &self.grouped[0] if start < end else NULL
        cdef const double* scores = &self.scores[0] if start < end else NULL
        cdef const int32_t* images = &self.images[0] if start < end else NULL
        cdef int32_t row, image, last_image = -1, cell_start = 0, ahead_in_cell = 0, goes_on
        cdef uint64_t key
        self.items.size = self.cells.size = 0
        room(self.items, expected * sizeof(Item) + space_to_sort(expected + expected // 2))
        while first < end:
            room(self.items, STRETCH * sizeof(Item))
            room(self.cells, STRETCH * sizeof(Cell))
            items, cells = <Item*>self.items.data, <Cell*>self.cells.data
            for index in range(first, min(first + STRETCH, end)):
                row = rows[min(index + LOOK_AHEAD, end - 1)]
                prefetch(scores + row)
                prefetch(images + row)
                row = rows[index]
                key, image = descending_key(scores[row]), images[row]
                # No branches: where a cell or the band ends cannot be predicted.
                goes_on, last_image = -<int32_t>(image == last_image), image
                cell += 1 + goes_on
                cell_start = max(cell_start, <int32_t>index & ~goes_on)
                ahead_in_cell = (ahead_in_cell & goes_on) + (key < keys.low)
                ahead += key < keys.low
                cells[cell].image, cells[cell].start = image, cell_start
                cells[cell].next_rank = ahead_in_cell
                items[count].key, items[count].row, items[count].cell = key, row, <int32_t>cell
                count += (keys.low <= key) & (key <= keys.high)
            self.items.size, self.cells.size = count * sizeof(Item), (cell + 1) * sizeof(Cell)
            first += STRETCH
        (<Cell*>append(self.cells, sizeof(Cell)))[0] = Cell(INT32_MAX, <int32_t>end, 0)
        return ahead

    cdef void find_spans(self, Py_ssize_t group) noexcept nogil:
        """For each of the class's cells that have objects, its part of `by_cell`."""
        cdef const Cell* cell = <Cell*>self.cells.data
        cdef Py_ssize_t index
        for index in range(self.class_cells[group], self.class_cells[group + 1]):
            while cell.image < self.cell_images[index]:
                cell += 1
            self.cell_spans[index, 0] = cell.start
            self.cell_spans[index, 1] = cell[cell.image == self.cell_images[index]].start

    cdef int place(self, Py_ssize_t position, Py_ssize_t count, Buffer tied) except -1 nogil:
        if count == 0:
            return 0
        cdef const Item* items = <Item*>self.items.data
        cdef Cell* cells = <Cell*>self.cells.data
        cdef int32_t* rows = &self.rows[position]
        cdef int32_t* ranks = &self.ranks[position]
        cdef int32_t* by_cell = &self.by_cell[0]
        cdef Py_ssize_t index, last_tied = -1
        cdef Item item, before = Item(0, 0, -1)
        cdef int32_t rank
        for index in range(count):
            item = items[index]
            rank = cells[item.cell].next_rank
            cells[item.cell].next_rank = rank + 1
            by_cell[cells[item.cell].start + rank] = <int32_t>(position + index)
            rows[index], ranks[index] = item.row, rank
            if (before.key ^ item.key) | <uint64_t>(before.cell ^ item.cell) == 0:
                if last_tied != index - 1:
                    (<int32_t*>append(tied, 4))[0] = before.row
                (<int32_t*>append(tied, 4))[0] = item.row
                last_tied = index
            before = item
        return 0


@cython.final
cdef class ClaimSorter:
    """Puts claims in order of position. A detection's claims come together, in one piece.

    Any number of threads `count` the pieces, one calls `start`, and then any number `place` them.
    """

    cdef uint8_t[::1] counts  # a detection has at most one claim for each lane
    cdef int64_t[::1] totals

    def __cinit__(self, Py_ssize_t positions):
        self.counts = np.zeros(8 * blocks_for(positions), np.uint8)
        self.totals = np.empty(blocks_for(positions), np.int64)

    def count(self, const Claim[::1] claims):
        cdef Py_ssize_t index
        with nogil:
            for index in range(claims.shape[0]):
                self.counts[claims[index].position] += 1

    def start(self, const int64_t[::1] positions):
        """How many claims come before each of these positions."""
        starts = np.empty(positions.shape[0], np.int64)
        cdef int64_t[::1] out = starts
        cdef Py_ssize_t index
        total_blocks(&self.counts[0], self.totals.shape[0], &self.totals[0])
        for index in range(positions.shape[0]):
            out[index] = total_before(&self.counts[0], &self.totals[0], positions[index])
        return starts

    def place(self, const Claim[::1] claims, Claim[::1] ordered):
        cdef Py_ssize_t index, position, last = -1, earlier = 0
        with nogil:
            for index in range(claims.shape[0]):
                position = claims[index].position
                earlier, last = (earlier + 1) * (position == last), position
                ordered[total_before(&self.counts[0], &self.totals[0], position) + earlier] = (
                    claims[index]
                )

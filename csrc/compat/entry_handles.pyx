"""`evalImgs` as handles, which stand for dicts that are built only when one is looked into."""

cimport cython
from cpython.object cimport Py_EQ, PyObject_RichCompareBool
from libc.stdint cimport int64_t

from functools import partial

cdef extern from *:
    """
    #define FORGET_ITEMS(type) (((PyTypeObject*)(type))->tp_as_sequence->sq_item = NULL)
    """
    void FORGET_ITEMS(object kind)

OBJECTS, DETECTIONS = 1, 2
cdef enum:
    BOTH = 3


@cython.final
cdef class Grid:
    """Which cells of an evaluation have objects or detections: a byte for each class and image.

    A slot is an index into the class x area range x image list of the entries.
    """

    cdef readonly object run
    cdef readonly bytearray occupied
    cdef readonly Py_ssize_t range_count, image_count

    def __init__(self, run, bytearray occupied, Py_ssize_t range_count, Py_ssize_t image_count):
        self.run, self.occupied = run, occupied
        self.range_count, self.image_count = range_count, image_count

    def __reduce__(self):
        return Grid, (self.run, self.occupied, self.range_count, self.image_count)

    def mark(self, unsigned char side, bytes images, bytes classes, dict image_at, dict class_at):
        """By two columns of int64 ids. Returns each row's cell, or -1."""
        cdef const int64_t* image_ids = <const int64_t*><const char*>images
        cdef const int64_t* class_ids = <const int64_t*><const char*>classes
        cdef Py_ssize_t row, cell
        cells = []
        for row in range(len(images) // 8):
            image, class_, cell = image_at.get(image_ids[row]), class_at.get(class_ids[row]), -1
            if image is not None and class_ is not None:
                cell = <Py_ssize_t>class_ * self.image_count + <Py_ssize_t>image
                self.occupied[cell] |= side
            cells.append(cell)
        return cells

    def entries(self):
        cdef Py_ssize_t cell, area_range, slot, count = self.image_count
        cdef list entries = [None] * (len(self.occupied) * self.range_count)
        cdef const unsigned char* occupied = self.occupied
        for cell in range(len(self.occupied)):
            if occupied[cell]:
                for area_range in range(self.range_count):
                    slot = (cell // count * self.range_count + area_range) * count + cell % count
                    entries[slot] = entry_at(self, slot)
        return entries


cpdef Entry entry_at(Grid grid, Py_ssize_t slot):
    cdef Entry entry = Entry.__new__(Entry)
    entry.grid, entry.slot = grid, slot
    return entry


def method_of(name, Entry entry):
    return getattr(entry.fields(), name)


@cython.final
@cython.no_gc
cdef class Entry:
    """Behaves as its dict in every way, and takes 32 bytes."""

    cdef Grid grid
    cdef Py_ssize_t slot

    cdef fields(self):
        return self.grid.run.entry(self.slot)

    @property
    def __class__(self):
        return dict

    # Not by __getattr__, which would slow down NumPy's look for its array protocols in each.
    get, keys, values, items, copy, update, setdefault, pop, popitem, clear = [
        property(partial(method_of, name))
        for name in "get keys values items copy update setdefault pop popitem clear".split()
    ]

    def __getitem__(self, key):
        return self.fields()[key]

    def __setitem__(self, key, value):
        self.fields()[key] = value

    def __delitem__(self, key):
        del self.fields()[key]

    def __iter__(self):
        return iter(self.fields())

    def __len__(self):
        return len(self.fields())

    def __bool__(self):
        return True

    def __contains__(self, key):
        return key in self.fields()

    def __eq__(self, other):
        return other is not None and self.fields() == plain(other)

    def __or__(self, other):
        return self.fields() | plain(other)

    def __ror__(self, other):
        return other | self.fields()

    def __repr__(self):
        return repr(self.fields())

    def __reduce_ex__(self, protocol):
        if self.grid.run.is_portable:
            return entry_at, (self.grid, self.slot)
        return dict, (self.fields(),)


# Or NumPy would take an entry for a sequence, and make an array of its keys.
FORGET_ITEMS(Entry)


cpdef plain(entry):
    return (<Entry>entry).fields() if type(entry) is Entry else entry


def find_columns(list entries, Py_ssize_t class_count, Py_ssize_t range_count):
    """Each image's grid and its index there, if that is all that a list was rearranged by.

    An image without entries has None. For any other list, the answer is None.
    """
    cdef Py_ssize_t row, image, count = len(entries) // (class_count * range_count)
    cdef list grids = [None] * count, indices = [0] * count
    cdef Grid grid
    cdef Py_ssize_t own
    for row in range(class_count * range_count):
        for image in range(count):
            entry = entries[row * count + image]
            if entry is not None and type(entry) is not Entry:
                return None
            if entry is not None and grids[image] is None:
                grid = grids[image] = (<Entry>entry).grid
                indices[image] = (<Entry>entry).slot % grid.image_count
                if grid.range_count != range_count:
                    return None
                if len(grid.occupied) != class_count * grid.image_count:
                    return None
    for row in range(class_count * range_count):
        for image in range(count):
            if grids[image] is None:
                continue
            entry, grid, own = entries[row * count + image], grids[image], indices[image]
            if entry is None:
                if grid.occupied[row // range_count * grid.image_count + own]:
                    return None
            elif (<Entry>entry).grid is not grid:
                return None
            elif (<Entry>entry).slot != row * grid.image_count + own:
                return None
    return [None if one is None else (one, at) for one, at in zip(grids, indices)]


@cython.final
cdef class Steps:
    """Answers `computeIoU` and `evaluateImg` for a batch, which clients call for every cell.

    An answer of False means that something was changed, so the dicts have to be worked through.
    """

    cdef Grid grid
    cdef dict state, image_at, class_at, overlaps
    cdef list ranges
    cdef object limit, thresholds

    def __init__(self, Grid grid, dict state, dict image_at, dict class_at, list ranges):
        """`state` has the evaluator's attributes."""
        self.grid, self.state, self.image_at, self.class_at = grid, state, image_at, class_at
        self.ranges, self.overlaps = ranges, {}
        self.limit, self.thresholds = max(state["params"].maxDets), state["params"].iouThrs

    cdef Py_ssize_t find(self, image_id, class_id) except -2:
        if "_gts" in self.state or "_dts" in self.state:
            return -1
        image, class_ = self.image_at.get(image_id), self.class_at.get(class_id)
        if image is None or class_ is None:
            return -1
        return <Py_ssize_t>class_ * self.grid.image_count + <Py_ssize_t>image

    def overlaps_of(self, image_id, class_id, compute):
        """`compute` takes a cell that has both objects and detections."""
        cdef Py_ssize_t cell = self.find(image_id, class_id)
        if cell < 0:
            return False
        if self.grid.occupied[cell] != BOTH:
            return []
        table = compute(cell)
        self.overlaps[cell] = table, table.tobytes()
        return table

    def entry(self, image_id, class_id, bounds, limit):
        cdef Py_ssize_t area_range, cell = self.find(image_id, class_id)
        cdef Py_ssize_t count = self.grid.image_count
        if cell < 0:
            return False
        if not self.grid.occupied[cell]:
            return None
        if limit != self.limit or self.state["params"].iouThrs is not self.thresholds:
            return False
        if self.grid.occupied[cell] == BOTH and "ious" in self.state:
            table, content = self.overlaps.get(cell, (False, None))
            if self.state["ious"].get((image_id, class_id)) is not table:
                return False
            if table.tobytes() != content:
                return False
        for area_range in range(len(self.ranges) if type(bounds) is list else 0):
            if PyObject_RichCompareBool(bounds, self.ranges[area_range], Py_EQ):
                area_range += cell // count * self.grid.range_count
                return entry_at(self.grid, area_range * count + cell % count)
        return False

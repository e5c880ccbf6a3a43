"""Python dicts -> columns. Every lenient reading and every complaint about a value is here."""

cimport cython
from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_AS_DOUBLE, PyFloat_CheckExact
from cpython.list cimport PyList_GET_ITEM
from cpython.long cimport PyLong_AsLongLongAndOverflow, PyLong_CheckExact
from cpython.object cimport PyObject
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs, isfinite
from libc.stdint cimport int32_t, int64_t, uint32_t

from .bits cimport prefetch
from .buffer cimport Buffer, append_copy
from .mask_layout cimport MAX_VERTEX, NO_MASK, POLYGONS, RUNS, TEXT, to_fine_grid
from .table cimport (
    AREA, BBOX, BROKEN, CATEGORY_ID, COUNTS_NO_POINTS, COUNTS_POINTS, DETECTIONS, FILE_NAME,
    HAS_BOX, HAS_MASK, HEIGHT, ID, IMAGE_ID, IMAGES, KEYPOINTS, NEG_CATEGORY_IDS,
    NOT_EXHAUSTIVE_CATEGORY_IDS, NUM_KEYPOINTS, POLY, SCORE, SEGMENTATION, UNUSED, WIDTH, Field,
    Record, Table, add_listing, add_point, finish_record, flag_of, is_mask_size, lacking,
    plain_limit, set_box, start_record, to_side,
)

import operator
from collections.abc import Mapping

import numpy as np

from .table import FIELDS, MASK_LIMITS, REQUIRED


cdef extern from "inlining.h":
    pass

cdef extern from "Python.h":
    Py_ssize_t PyDict_GET_SIZE(object mapping)

cdef enum:
    REMEMBERED_KEYS = 32
    LOOK_AHEAD = 12

cdef object NUMPY_FLOAT = np.floating
cdef tuple BOOLEANS = (bool, np.bool_)
cdef tuple NO_IDS = (*BOOLEANS, list, tuple, dict, bytes)
FLAG_WORDS = {"true": 1, "false": 0, "": 0}
MISSING = "is missing"
NOT_FINITE = "must be finite, with no NaN or infinity"
NOT_A_BOX = "must be four numbers"
NOT_CORNERS = "must be four corners, which are eight numbers"
NOT_ROTATED = "must be five numbers: the centre, the size and the angle"


class BadValue(Exception):
    """Its message completes the sentence "<field> <value> ..."."""


cdef inline double to_number(value) except? -1:
    cdef double number
    if PyFloat_CheckExact(value):
        number = PyFloat_AS_DOUBLE(value)
    else:
        number = convert_number(value)
    if not isfinite(number):
        raise BadValue(NOT_FINITE)
    return number


cdef double convert_number(value) except? -1:
    try:
        if PyLong_CheckExact(value) or isinstance(value, NUMPY_FLOAT):
            return value
        if not (isinstance(value, BOOLEANS) or isinstance(value, str) and "_" in value):
            return float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        pass
    raise BadValue("must be numeric, with a point for decimals")


cdef inline list to_list(value):
    return <list>value if type(value) is list else convert_list(value)


cdef list convert_list(value):
    if isinstance(value, (list, tuple)):
        return list(value)
    if hasattr(value, "tolist") and type(items := value.tolist()) is list:
        return <list>items
    raise BadValue("must be a list")


cdef inline bint is_nested(list items) except -1:
    """Whether the first item is itself a list or an array."""
    if not items or PyFloat_CheckExact(items[0]) or PyLong_CheckExact(items[0]):
        return False
    return isinstance(items[0], (list, tuple)) or getattr(items[0], "ndim", 0) > 0


cdef list flatten(list items, Py_ssize_t width, str problem):
    """[[x, y], ...] as [x, y, ...]. A flat list is returned as it is."""
    if not is_nested(items):
        return items
    groups = [to_list(group) for group in items]
    for group in groups:
        if len(group) != width:
            raise BadValue(problem)
    return [item for group in groups for item in group]


cpdef object to_id(value):
    """The plain int or str that an id stands for."""
    if isinstance(value, str):
        return str.__str__(value)
    if value is None or isinstance(value, NO_IDS):
        raise BadValue("must be an integer or a string")
    try:
        return int(operator.index(value))
    except TypeError:
        number = to_number(value)
    if number != int(number):
        raise BadValue("must be a whole number or a string")
    # Past its mantissa a float stands for several integers.
    mantissa_bits = {2: 11, 4: 24}.get(getattr(getattr(value, "dtype", None), "itemsize", 8), 53)
    if fabs(number) >= 2.0 ** mantissa_bits:
        raise BadValue("is too large for a float to hold exactly; write it as an integer")
    return int(number)


cdef inline int64_t to_key(Table table, value) except? -1:
    cdef int overflow = 0
    cdef int64_t key
    if not (PyLong_CheckExact(value) or type(value) is str):
        value = to_id(value)
    if PyLong_CheckExact(value):
        key = PyLong_AsLongLongAndOverflow(value, &overflow)
        if not overflow and -plain_limit() < key < plain_limit():
            return key
    return table.key_of_name(value)


cdef bint to_flag(value) except -1:
    if isinstance(value, str):
        value = FLAG_WORDS.get(value.strip().lower(), value)
    elif hasattr(value, "tolist"):
        value = value.tolist()
    number = value if isinstance(value, int) else to_number(value)
    if number != 0 and number != 1:
        raise BadValue("must be 0 or 1")
    return number == 1


cdef int read_box(value, Field field, Record* record) except -1:
    cdef list items = to_list(value)
    cdef double numbers[8]
    cdef Py_ssize_t index
    if field == POLY:
        items = flatten(items, 2, NOT_CORNERS)
    cdef Py_ssize_t count = len(items)
    if count in (4 * (field == BBOX), 8 if field == POLY else 5, 0):
        for index in range(count):
            numbers[index] = number_at(items, index)
        return set_box(record, field, numbers, <int>count)
    raise BadValue(NOT_A_BOX if field == BBOX else NOT_CORNERS if field == POLY else NOT_ROTATED)


@cython.boundscheck(True)
cdef inline object item_at(list items, Py_ssize_t index):
    """Checked, since converting an earlier item may have run code that changed the list."""
    return items[index]


cdef inline double number_at(list items, Py_ssize_t index) except? -1:
    return to_number(item_at(items, index))


cdef int read_polygons(Table table, list parts, Record* record) except -1:
    cdef list numbers
    cdef int32_t stored
    cdef double coordinate
    if not is_nested(parts):
        if parts and isinstance(parts[0], Mapping):
            raise BadValue("is a list of RLEs; merge them into one")
        parts = [parts]
    elif len(parts[0]) == 2 and all([len(to_list(part)) == 2 for part in parts]):
        parts = [parts]  # one outline of [x, y] pairs
    for part in parts:
        numbers = flatten(to_list(part), 2, "must hold x, y pairs")
        if len(numbers) % 2:
            raise BadValue("has an outline with an odd number of coordinates")
        if not numbers:
            continue
        record.mask_kind = POLYGONS
        stored = <int32_t>(len(numbers) // 2)
        append_copy(table.payload, &stored, 4)
        for index in range(2 * stored):
            coordinate = number_at(numbers, index)
            if fabs(coordinate) > MAX_VERTEX:
                raise BadValue(f"has a vertex beyond the limit of {MAX_VERTEX:,} pixels")
            stored = to_fine_grid(coordinate)
            append_copy(table.payload, &stored, 4)
    return 0


cdef int read_rle(Table table, rle, Record* record) except -1:
    cdef double height, width, run
    cdef uint32_t stored
    try:
        sides, counts = rle["size"], rle["counts"]
    except KeyError:
        raise BadValue("must have 'size' and 'counts'") from None
    cdef list size = to_list(sides)
    if len(size) != 2:
        raise BadValue("must have a size of [height, width]")
    height, width = to_number(size[0]), number_at(size, 1)
    if not is_mask_size(height, width):
        raise BadValue(f"must have sides that are {MASK_LIMITS}")
    record.size[0], record.size[1] = <int32_t>height, <int32_t>width
    if isinstance(counts, str):
        counts = counts.encode("utf-8", "replace")
    if isinstance(counts, (bytes, bytearray)):
        record.mask_kind = TEXT
        return append_copy(table.payload, <const char*>counts, len(counts))
    record.mask_kind = RUNS
    for count in to_list(counts):
        run = to_number(count)
        if not (0 <= run < 4294967296.0 and run == <uint32_t>run):
            raise BadValue("has counts that are not run lengths")
        stored = <uint32_t>run
        append_copy(table.payload, &stored, 4)
    return 0


cdef int read_mask(Table table, value, Record* record) except -1:
    if isinstance(value, (str, dict, list)) and not value:
        return 0
    record.flags |= HAS_MASK
    if not table.with_masks:
        return 0
    if type(value) is dict or type(value) is not list and isinstance(value, Mapping):
        return read_rle(table, value, record)
    if getattr(value, "ndim", 0) == 2 and value.dtype in (bool, np.uint8):
        raise BadValue("is a bitmap; encode it with detval.mask.encode")
    if isinstance(value, str):
        raise BadValue("must be polygons or an RLE with 'size' and 'counts'")
    return read_polygons(table, to_list(value), record)


cdef int read_points(Table table, value, Record* record) except -1:
    problem = "must be x, y, visibility triples"
    cdef list numbers = flatten(to_list(value), 3, problem)
    cdef Py_ssize_t at
    if len(numbers) % 3:
        raise BadValue(problem)
    for at in range(0, len(numbers), 3):
        if table.kind == DETECTIONS or is_labelled(item_at(numbers, at + 2)):
            add_point(table, number_at(numbers, at), number_at(numbers, at + 1), True)
        else:
            add_point(table, 0, 0, False)
    if table.kind == DETECTIONS and numbers and not any(map(is_confident, numbers[2::3])):
        record.flags |= COUNTS_NO_POINTS
    return 0


def is_confident(value):
    """A detection's third values may be anything."""
    try:
        return is_labelled(value)
    except BadValue:
        return True


cdef bint is_labelled(visibility) except -1:
    return visibility if isinstance(visibility, BOOLEANS) else to_number(visibility) > 0


cdef inline int read_field(Table table, Field field, value, Record* record) except -1:
    if field == IMAGE_ID:
        record.image = to_key(table, value)
    elif field == CATEGORY_ID:
        record.category = to_key(table, value)
    elif field == BBOX or field >= POLY:
        read_box(value, field, record)
    elif field == SCORE or field == AREA:
        record.value = to_number(value)
    elif field == ID:
        record.id = to_key(table, value)
    elif field == SEGMENTATION:
        read_mask(table, value, record)
    elif field == KEYPOINTS:
        read_points(table, value, record)
    elif field == NUM_KEYPOINTS:
        record.flags |= COUNTS_POINTS if to_number(value) != 0 else COUNTS_NO_POINTS
    elif field == HEIGHT or field == WIDTH:
        record.size[field == WIDTH] = to_side(to_number(value))
    elif field == FILE_NAME and table.kind == DETECTIONS:
        record.id = table.key_of_name(str(value))
    elif field == FILE_NAME:
        name = str(value).encode("utf-8", "backslashreplace")
        append_copy(table.payload, <const char*>name, len(name))
    elif field == NEG_CATEGORY_IDS or field == NOT_EXHAUSTIVE_CATEGORY_IDS:
        for category in to_list(value):
            add_listing(table, to_key(table, category), flag_of(field))
        record.flags |= flag_of(field)
    elif to_flag(value):
        record.flags |= flag_of(field)
    return 0


@cython.final
cdef class RecordReader:
    cdef Table table
    cdef dict faults
    # Records mostly repeat the same key objects in the same order, which saves looking them up.
    cdef PyObject* last_keys[REMEMBERED_KEYS]
    cdef Field last_fields[REMEMBERED_KEYS]  # UNUSED if the table has no use for it
    cdef list held_keys

    def __cinit__(self, Table table):
        self.table = table
        self.faults = {}
        self.held_keys = [None] * REMEMBERED_KEYS

    cdef inline Field field_of(self, PyObject* key, size_t slot) except? UNUSED:
        cdef Field field
        slot %= REMEMBERED_KEYS
        if self.last_keys[slot] != key:
            self.held_keys[slot] = <object>key
            field = FIELDS.get(<object>key, UNUSED)
            self.last_keys[slot] = key
            self.last_fields[slot] = field if self.table.fields >> field & 1 else UNUSED
        return self.last_fields[slot]

    cdef note(self, name, problem, value):
        self.faults.setdefault((name, problem), [self.table.rows, value, 0])[2] += 1

    cdef inline int read(self, Table table, item) except -1:
        cdef Record record
        start_record(table, &record)
        if type(item) is dict:
            with cython.critical_section(item):  # PyDict_Next only lends its references
                self.read_fields(table, item, &record)
        elif isinstance(item, Mapping):
            self.read_fields(table, dict(item), &record)
        else:
            self.note("record", "must be an object with named fields", item)
            record.flags |= BROKEN
        return finish_record(table, &record)

    cdef inline int read_fields(self, Table table, item, Record* record) except -1:
        cdef Py_ssize_t cursor = 0, unread = PyDict_GET_SIZE(item)
        cdef PyObject* key
        cdef PyObject* value
        cdef unsigned int seen = 0, absent
        cdef Field field = UNUSED
        held = None
        # Entering a `try` costs as much as a field, so it is entered again only after a fault.
        while True:
            try:
                while unread and PyDict_Next(item, &cursor, &key, &value):
                    held = <object>value
                    unread -= 1
                    field = self.field_of(key, cursor)
                    if field != UNUSED and held is not None:
                        seen |= 1 << field
                        read_field(table, field, held, record)
                break
            except BadValue as problem:
                if self.table.kind == DETECTIONS and str(problem) == NOT_FINITE:
                    self.keep_as_infinite(field, held, record)
                else:
                    self.discard(field, record)
                self.note(self.held_keys[cursor % REMEMBERED_KEYS], str(problem), held)
        if absent := lacking(table, record, seen):
            record.flags |= BROKEN
            for name in REQUIRED[self.table.kind]:
                if absent >> FIELDS[name] & 1:
                    self.note(name, MISSING, item)
        return 0

    cdef void discard(self, Field field, Record* record) noexcept:
        """Takes back what was read of a bad field."""
        if self.table.required >> field & 1:
            record.flags |= BROKEN
        elif field == SEGMENTATION:
            record.mask_kind = NO_MASK
            self.table.payload.size = record.payload_start
        elif field == KEYPOINTS:
            self.table.points.size = record.points_start

    cdef keep_as_infinite(self, Field field, value, Record* record):
        """Training code scores such a detection, as a false positive."""
        if field == SCORE:
            record.value = INFINITY
        elif field == BBOX or field >= POLY:
            record.box[0] = record.box[1] = record.box[2] = record.box[3] = INFINITY
            record.flags |= HAS_BOX
        elif field == KEYPOINTS:
            self.discard(field, record)
            for _ in range(len(flatten(to_list(value), 3, "")) // 3):
                add_point(self.table, INFINITY, INFINITY, True)
        else:
            self.discard(field, record)


def read_records(Table table, list records):
    """Adds the records to the table and returns its faults.

    These are {(field, problem): [first row, its value, count]}. A bad field is left unset.
    """
    cdef RecordReader reader = RecordReader(table)
    cdef Py_ssize_t row, rows = len(records)
    if table.kind != IMAGES:
        for column in (table.images, table.categories, table.values):
            (<Buffer>column).reserve(8 * rows + 1)
        table.boxes.reserve(32 * rows + 1)
        table.flags.reserve(2 * rows + 1)
    for row in range(rows):
        if row + LOOK_AHEAD < len(records):
            prefetch(PyList_GET_ITEM(records, row + LOOK_AHEAD))
        if row % 4096 == 0:
            PyErr_CheckSignals()
        reader.read(table, item_at(records, row))
    return reader.faults


def read_masks(list segmentations):
    """(kinds, sizes, spans, payload) of the masks, and a (row, problem) for each bad one."""
    cdef Table table = Table(DETECTIONS, with_masks=True)
    cdef Record record
    faults = []
    for segmentation in segmentations:
        start_record(table, &record)
        try:
            read_mask(table, segmentation, &record)
        except BadValue as problem:
            faults.append((table.rows, str(problem)))
            record.mask_kind = NO_MASK
        finish_record(table, &record)
    return table.masks(), faults

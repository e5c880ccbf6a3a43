"""The work behind `detval.mask`, from Python objects to Python objects.

A call on one small mask takes about a microsecond, so the scratch space is reused, not allocated.
`name` is what errors call an argument, which is one RLE or a list of them.
"""

cimport cython
from cpython.buffer cimport (
    PyBUF_STRIDES, PyBUF_WRITABLE, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_GetBuffer,
)
from libc.math cimport isfinite
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memchr

from .buffer cimport Buffer, room
from .mask_layout cimport POLYGONS, RUNS, TEXT
from .read_objects cimport read_box, read_mask
from .rle_bitmap cimport Bitmaps, encode_columns, encode_rows
from .rle_codec cimport encode_text
from .rle_columns cimport MaskDecoder
from .rle_runs cimport Runs, area, bounding_box, intersect, runs_in, unite
from .table cimport BBOX, DETECTIONS, HAS_BOX, Record, Table, is_mask_size, start_record

import threading
from collections.abc import Iterable, Mapping
from numbers import Real
from types import SimpleNamespace

import numpy as np

from detval.errors import InputError

from .mask_overlap import fill_overlaps
from .read_objects import BadValue
from .rle_codec import PROBLEMS
from .table import MASK_LIMITS

cdef enum:
    KEPT_BYTES = 1 << 20  # a batch that has grown past this is not reused

cdef object empty = np.empty, zeros = np.zeros, ndarray = np.ndarray
cdef object UINT8 = np.dtype(np.uint8), UINT32 = np.dtype(np.uint32), FLOAT64 = np.dtype(float)
cdef object own = threading.local()  # each thread's `spare` batch, while no call is using it


cdef inline bint is_one(given) except -1:
    return type(given) is dict or type(given) is not list and isinstance(given, Mapping)


cpdef list to_list(given, name, expected):
    if type(given) is list:
        return <list>given
    items = given.tolist() if hasattr(given, "tolist") else given
    if isinstance(items, (str, bytes, Mapping)) or not isinstance(items, Iterable):
        raise InputError(f"{name} must be {expected}, not {type(given).__name__}")
    return list(items)


cpdef (int32_t, int32_t) to_size(height, width) except *:
    try:
        if (
            (type(height) is int or isinstance(height, Real))
            and (type(width) is int or isinstance(width, Real))
            and is_mask_size(height, width)
        ):
            return <int32_t><double>height, <int32_t><double>width
    except OverflowError:
        pass
    raise InputError(f"height and width must be {MASK_LIMITS}, not {height!r} and {width!r}")


cdef void* data_of(array) except? NULL:
    """The memory of a new, contiguous array."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef void* data = view.buf
    PyBuffer_Release(&view)
    return data


@cython.final
cdef class Batch:
    """The masks of one call's arguments, in order, and the names that errors give them."""

    cdef Table table  # of which only the payload is used
    cdef MaskDecoder decoder
    cdef Buffer merged, scratch
    cdef uint8_t[::1] kinds
    cdef int32_t[:, :] sizes
    cdef int64_t[:, :] spans
    cdef Py_ssize_t count
    cdef list arguments  # first row, name, whether it is one mask

    def __cinit__(self):
        self.table = Table(DETECTIONS, with_masks=True)
        self.merged, self.scratch = Buffer(), Buffer()
        room(self.table.payload, 1)
        self.allocate(64)

    cdef allocate(self, Py_ssize_t rows):
        columns = SimpleNamespace(
            kinds=empty(rows, np.uint8),
            sizes=empty((rows, 2), np.int32),
            spans=empty((rows, 2), np.int64),
            payload=self.table.payload.storage,
        )
        self.kinds, self.sizes, self.spans = columns.kinds, columns.sizes, columns.spans
        self.decoder = MaskDecoder(columns)

    cdef name_of(self, Py_ssize_t row):
        for first, name, alone in reversed(self.arguments):
            if first <= row:
                return name if alone else f"{name}[{row - first}]"

    cdef int add(self, tuple segmentations, name, bint alone) except -1:
        cdef Buffer payload = self.table.payload
        cdef Record record
        self.arguments.append((self.count, name, alone))
        for segmentation in segmentations:
            start_record(self.table, &record)
            try:
                read_mask(self.table, segmentation, &record)
            except BadValue as problem:
                raise InputError(f"{self.name_of(self.count)} {problem}") from None
            self.kinds[self.count] = record.mask_kind
            self.sizes[self.count, 0], self.sizes[self.count, 1] = record.size[0], record.size[1]
            self.spans[self.count, 0] = record.payload_start
            self.spans[self.count, 1] = payload.size
            self.count += 1
        if <char*>&self.decoder.payload[0] != payload.data:
            self.decoder.payload = payload.storage
        return 0

    cdef int require_rles(self) except -1:
        cdef Py_ssize_t row
        for row in range(self.count):
            if self.kinds[row] != RUNS and self.kinds[row] != TEXT:
                raise InputError(
                    f"{self.name_of(row)} must be an RLE with 'size' and 'counts'; "
                    "encode and from_polygons make one"
                )
        return 0

    cdef list size_of(self, Py_ssize_t row):
        return [self.sizes[row, 0], self.sizes[row, 1]]

    cdef int require_one_size(self) except -1:
        cdef Py_ssize_t row
        for row in range(self.count):
            if self.sizes[row, 0] != self.sizes[0, 0] or self.sizes[row, 1] != self.sizes[0, 1]:
                raise InputError(
                    f"{self.name_of(row)} has size {self.size_of(row)}, but {self.name_of(0)} has "
                    f"size {self.size_of(0)}; these masks must have one size"
                )
        return 0

    cdef Runs runs_of(self, Py_ssize_t row) except * nogil:
        self.decoder.decode(row)
        return runs_in(self.decoder.mask)

    cdef dict to_rle(self, Runs mask, Py_ssize_t row):
        cdef uint32_t pixels = <uint32_t>self.sizes[row, 0] * <uint32_t>self.sizes[row, 1]
        return {"size": self.size_of(row), "counts": encode_text(mask, pixels, self.scratch)}

    cdef int finish(self) except -1:
        """Damage only shows in decoding, so this comes after the work."""
        if self.decoder.damage:
            problem = PROBLEMS[self.decoder.damage]
            raise InputError(f"{self.name_of(self.decoder.damaged_row)} {problem}")
        cdef Py_ssize_t held = self.merged.capacity + self.scratch.capacity + self.count * 32
        if held + self.table.payload.capacity < KEPT_BYTES:
            own.spare = self
        return 0


cdef Batch open_batch(Py_ssize_t rows):
    cdef Batch batch = getattr(own, "spare", None) or Batch()
    own.spare = None
    batch.count = batch.table.payload.size = batch.merged.size = batch.scratch.size = 0
    batch.arguments = []
    if rows > batch.kinds.shape[0]:
        batch.allocate(2 * rows)
    return batch


cdef inline tuple to_rles(given, name):
    """A tuple, which reading its items cannot change."""
    return (given,) if is_one(given) else tuple(to_list(given, name, "an RLE or a list of RLEs"))


cdef Batch read_rles(given, name):
    cdef tuple rles = to_rles(given, name)
    cdef Batch batch = open_batch(len(rles))
    batch.add(rles, name, is_one(given))
    batch.require_rles()
    return batch


def areas(given, name):
    cdef Batch batch = read_rles(given, name)
    cdef Py_ssize_t row
    result = empty(batch.count, UINT32)
    cdef uint32_t* values = <uint32_t*>data_of(result)
    for row in range(batch.count):
        values[row] = area(batch.runs_of(row))
    batch.finish()
    return result[0] if is_one(given) else result


def bounding_boxes(given, name):
    cdef Batch batch = read_rles(given, name)
    cdef Py_ssize_t row
    result = empty(4) if is_one(given) else empty((batch.count, 4))
    cdef double* boxes = <double*>data_of(result)
    for row in range(batch.count):
        bounding_box(batch.runs_of(row), batch.sizes[row, 0], boxes + 4 * row)
    batch.finish()
    return result


def rles_of(bitmap):
    """The RLE of [H, W] booleans or integers, or the list of RLEs of [H, W, N]."""
    try:
        pixels = bitmap if type(bitmap) is ndarray else np.asarray(bitmap)
    except ValueError:
        raise InputError("bitmap must be an array, with rows of one length") from None
    cdef tuple shape = pixels.shape
    if len(shape) not in (2, 3):
        raise InputError(f"bitmap must have shape [H, W] or [H, W, N], not {list(shape)}")
    if pixels.dtype is not UINT8 and pixels.dtype.kind not in "biu":
        raise InputError(
            f"bitmap must hold booleans or integers, not {pixels.dtype}; "
            "threshold it first, as in `bitmap > 0.5`"
        )
    to_size(shape[0], shape[1])
    rles = [{"size": [shape[0], shape[1]], "counts": text} for text in encode(pixels)]
    return rles[0] if len(shape) == 2 else rles


cpdef list encode(pixels):
    """The strings of an [H, W] or [H, W, N] array of a valid size. All but zeros are foreground."""
    cdef Batch batch = open_batch(0)
    append_lines(pixels if pixels.itemsize == 1 else pixels != 0, batch)
    cdef Buffer lines = batch.scratch
    cdef char* start = lines.data
    cdef char* stop
    texts = []
    while start != lines.data + lines.size:
        stop = <char*>memchr(start, b"\n", lines.data + lines.size - start)
        texts.append(start[:stop - start])
        start = stop + 1
    batch.finish()
    return texts


cdef int append_lines(pixels, Batch batch) except -1:
    """Copies a mask only if neither its rows nor its columns are contiguous."""
    cdef Py_buffer view
    PyObject_GetBuffer(pixels, &view, PyBUF_STRIDES)
    cdef Py_ssize_t down = view.strides[0], across = view.strides[1]
    cdef Bitmaps masks = Bitmaps(<uint8_t*>view.buf, view.shape[0], view.shape[1], 1, 1)
    if view.ndim == 3:
        masks.count, masks.stride = view.shape[2], view.strides[2]
    try:
        with nogil:
            if masks.count == 0 or (down == 1 and across == masks.height):
                return encode_columns(masks, batch.merged, batch.scratch)
            if across == masks.count and (masks.stride == 1 or masks.count == 1):
                masks.stride = down
                return encode_rows(masks, batch.table.payload, batch.merged, batch.scratch)
    finally:
        PyBuffer_Release(&view)
    if pixels.ndim == 2:
        return append_lines(pixels.copy("F" if abs(down) < abs(across) else "C"), batch)
    for mask in range(masks.count):
        append_lines(pixels[:, :, mask], batch)
    return 0


def bitmaps(given, name):
    cdef Batch batch = read_rles(given, name)
    cdef Py_ssize_t count = batch.count
    batch.require_one_size()
    height, width = batch.size_of(0) if count else (0, 0)
    pixels = zeros((count, width * height), UINT8)
    batch.decoder.paint(pixels)
    batch.finish()
    return pixels.reshape((width, height) if is_one(given) else (count, width, height)).T


def merged(given, name, bint keep_only_shared):
    cdef Batch batch = read_rles(given, name)
    cdef Py_ssize_t row
    if not batch.count:
        raise InputError(f"{name} is empty; merging needs at least one mask")
    batch.require_one_size()
    for row in range(batch.count):
        if keep_only_shared and row:
            intersect(batch.merged, batch.runs_of(row), batch.scratch)
        else:
            unite(batch.merged, batch.runs_of(row), batch.scratch)
    rle = batch.to_rle(runs_in(batch.merged), 0)
    batch.finish()
    return rle


cpdef bytes crowd_flags(iscrowd, Py_ssize_t count):
    if iscrowd is None:
        return bytes(count)
    flags = to_list(iscrowd, "iscrowd", "a list with a 0 or 1 for each truth")
    if len(flags) != count or flags.count(0) + flags.count(1) != count:
        raise InputError(f"iscrowd must hold a 0 or 1 for each of the {count} truths")
    return bytes([1 if flag else 0 for flag in flags])


def overlaps(detections, truths, iscrowd):
    cdef tuple dt_rles = to_rles(detections, "detections"), gt_rles = to_rles(truths, "truths")
    cdef Batch batch = open_batch(len(dt_rles) + len(gt_rles))
    batch.add(dt_rles, "detections", is_one(detections))
    batch.add(gt_rles, "truths", is_one(truths))
    batch.require_rles()
    batch.require_one_size()
    result = empty((len(dt_rles), len(gt_rles)))
    fill_overlaps(batch.decoder, crowd_flags(iscrowd, len(gt_rles)), result)
    batch.finish()
    return result


def compress(list segmentations, name, bint alone, height, width, bint outlines_only):
    """A compressed RLE for each segmentation. Polygons are drawn at this size."""
    cdef tuple items = tuple(segmentations)
    cdef Batch batch = open_batch(len(items))
    cdef Py_ssize_t row
    batch.add(items, name, alone)
    rles = []
    for row in range(batch.count):
        if batch.kinds[row] <= POLYGONS:
            batch.sizes[row, 0], batch.sizes[row, 1] = to_size(height, width)
        elif outlines_only:
            raise InputError(f"{batch.name_of(row)} is an RLE already, not an outline")
        rles.append(batch.to_rle(batch.runs_of(row), row))
    batch.finish()
    return rles


cdef bint are_plain_boxes(array) except -1:
    cdef Py_buffer view
    cdef Py_ssize_t index
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef bint fine = (
        view.ndim == 2 and view.shape[1] == 4 and PyBuffer_IsContiguous(&view, b"C")
        and <size_t>view.buf % sizeof(double) == 0
    )
    for index in range(4 * view.shape[0] if fine else 0):
        fine &= isfinite((<double*>view.buf)[index]) != 0
    PyBuffer_Release(&view)
    return fine


def to_boxes(given, name):
    """float64 [N, 4], from a list or an array of finite boxes."""
    if type(given) is ndarray and given.dtype is FLOAT64 and are_plain_boxes(given):
        return given
    cdef tuple boxes = tuple(to_list(given, name, "a list of boxes"))
    cdef Py_ssize_t row, side
    cdef Record record
    result = empty((len(boxes), 4))
    cdef double* numbers = <double*>data_of(result)
    for row in range(len(boxes)):
        record.flags = 0
        try:
            read_box(boxes[row], BBOX, &record)
            if not record.flags & HAS_BOX:
                raise BadValue("must be four numbers")
        except BadValue as problem:
            raise InputError(f"{name}[{row}] is a box, so it {problem}") from None
        for side in range(4):
            numbers[4 * row + side] = record.box[side]
    return result

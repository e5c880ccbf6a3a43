"""Many small arrays or tensors -> one array: a field of a batch's dicts, or of all batches."""

cimport cython
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.object cimport PyObject
from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport fabs, fabsf
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy

from .bits cimport prefetch

import numpy as np

from .buffer import allocate


# The buffer protocol takes longer than copying an image's boxes, and leaves a record on each array.
cdef extern from *:
    """
    /* The start of NumPy's PyArrayObject, which is part of its stable binary interface. */
    typedef struct {
        PyObject_HEAD
        char *data;
        int ndim;
        Py_ssize_t *shape, *strides;
        PyObject *base, *dtype;
        int flags;
    } ArrayHead;
    enum { C_CONTIGUOUS = 1 };
    """
    ctypedef struct ArrayHead:
        char* data
        int ndim
        Py_ssize_t* shape
        PyObject* dtype
        int flags

    enum:
        C_CONTIGUOUS

cdef object ARRAY = np.ndarray, EMPTY = np.empty, CONTIGUOUS = np.ascontiguousarray
cdef object FLOAT32 = np.dtype(np.float32), FLOAT64 = np.dtype(np.float64)
cdef object INT64 = np.dtype(np.int64)


cdef struct Piece:  # contiguous numbers that an array or a tensor owns
    const char* data
    Py_ssize_t rows, size, itemsize


cdef inline void expect(value) noexcept:
    """A batch's many small arrays are rarely in the cache."""
    if type(value) is ARRAY:
        prefetch((<ArrayHead*>value).shape)
        prefetch((<ArrayHead*>value).data)


cdef bint are_finite(const Piece* piece) noexcept:
    cdef Py_ssize_t index
    cdef int faulty = 0
    if piece.itemsize == 4:
        for index in range(piece.size):
            faulty |= not fabsf((<const float*>piece.data)[index]) <= FLT_MAX
    else:
        for index in range(piece.size):
            faulty |= not fabs((<const double*>piece.data)[index]) <= DBL_MAX
    return not faulty


cdef bint are_below(const Piece* piece, int64_t limit) noexcept:
    """Whether all lie from 0 up to `limit`, which is a power of two."""
    cdef Py_ssize_t index
    cdef int64_t bits = 0
    for index in range(piece.size):
        bits |= (<const int64_t*>piece.data)[index]
    return 0 <= bits < limit


@cython.final
cdef class Column:
    cdef Py_ssize_t width, count
    cdef int64_t limit
    cdef Piece* pieces
    cdef list owners

    def __cinit__(self, Py_ssize_t width, int64_t limit, Py_ssize_t count):
        self.width, self.limit, self.count, self.owners = width, limit, count, []
        self.pieces = <Piece*>PyMem_Malloc(count * sizeof(Piece))
        if self.pieces == NULL:
            raise MemoryError

    def __dealloc__(self):
        PyMem_Free(self.pieces)

    cdef bint point_at(self, Piece* piece, owner, uintptr_t address) except -1:
        piece.data, piece.size = <const char*>address, piece.rows * max(self.width, 1)
        self.owners.append(owner)
        return address % piece.itemsize == 0 and (address != 0 or piece.size == 0)

    cdef Py_ssize_t itemsize_of(self, dtype) except -1:
        """0 for a type that is not the field's. Comparing is slow, but pickles bring their own."""
        if self.limit:
            return 8 if dtype is INT64 or dtype == INT64 else 0
        if dtype is FLOAT32 or dtype is FLOAT64:
            return 4 if dtype is FLOAT32 else 8
        return 4 if dtype == FLOAT32 else 8 if dtype == FLOAT64 else 0

    cdef bint find_in_array(self, array, Piece* piece) except -1:
        if type(array) is not ARRAY:
            return False
        cdef const ArrayHead* head = <ArrayHead*>array
        piece.itemsize = self.itemsize_of(<object>head.dtype)
        if not piece.itemsize:
            return False
        if not (head.ndim == 2 and head.shape[1] == self.width if self.width else head.ndim == 1):
            return False
        piece.rows = head.shape[0]
        return head.flags & C_CONTIGUOUS and self.point_at(piece, array, <uintptr_t>head.data)

    cdef bint find_in_tensor(self, tensor, tuple types, Piece* piece) except -1:
        """Asking for the address takes a third of the time of `tensor.numpy()`."""
        dtype = tensor.dtype
        if not (dtype is types[3] if self.limit else dtype is types[1] or dtype is types[2]):
            return False
        try:
            if not (tensor.is_cpu and tensor.is_contiguous()) or tensor.is_neg():
                return self.find_in_array(tensor.numpy(force=True), piece)
            shape, address = tensor.shape, tensor.data_ptr()
        except (TypeError, RuntimeError):  # it has no plain storage
            return False
        if not (len(shape) == 2 and shape[1] == self.width if self.width else len(shape) == 1):
            return False
        piece.rows, piece.itemsize = shape[0], 4 if dtype is types[1] else 8
        return self.point_at(piece, tensor, address)

    cdef bint is_ordinary(self, const Piece* piece) noexcept:
        return are_below(piece, self.limit) if self.limit else are_finite(piece)

    cdef object join(self):
        cdef Py_ssize_t rows = 0, itemsize = 8 if self.limit else 4
        cdef Piece piece
        for piece in self.pieces[:self.count]:
            rows += piece.rows
            itemsize = max(itemsize, piece.itemsize if piece.rows else 0)
        dtype = INT64 if self.limit else FLOAT32 if itemsize == 4 else FLOAT64
        joined = EMPTY((rows, self.width), dtype) if self.width else EMPTY(rows, dtype)
        copy_pieces(self.pieces, self.count, (<ArrayHead*>joined).data, itemsize)
        return joined


cdef void copy_pieces(
    const Piece* pieces, Py_ssize_t count, char* end, Py_ssize_t itemsize
) noexcept nogil:
    """End to end. Numbers that are narrower than `itemsize` are float32."""
    cdef Py_ssize_t index
    cdef Piece piece
    for piece in pieces[:count]:
        if piece.itemsize < itemsize:
            for index in range(piece.size):
                (<double*>end)[index] = (<const float*>piece.data)[index]
        elif piece.size:
            memcpy(end, piece.data, piece.size * itemsize)
        end += piece.size * itemsize


def concatenate_into(arrays, joined):
    """`np.concatenate` of int64 or floats, which lets go of the GIL once and not for each array."""
    cdef Column column = Column(0, 0, len(arrays))
    cdef Py_ssize_t index, total = 0, itemsize = joined.itemsize
    dtype = joined.dtype
    for index in range(column.count):
        array = arrays[index]
        is_widened = dtype == FLOAT64 and array.dtype == FLOAT32
        array = CONTIGUOUS(array, FLOAT32 if is_widened else dtype)
        if <uintptr_t>(<ArrayHead*>array).data % <uintptr_t>array.itemsize:
            array = array.copy()
        column.pieces[index] = Piece(NULL, array.size, 0, array.itemsize)
        column.point_at(column.pieces + index, array, <uintptr_t>(<ArrayHead*>array).data)
        total += column.pieces[index].size
    if not (type(joined) is ARRAY and joined.flags.c_contiguous and joined.size == total):
        raise ValueError("the arrays do not fill their place")
    with nogil:
        copy_pieces(column.pieces, column.count, (<ArrayHead*>joined).data, itemsize)


def stack(list records, field, list counts, tuple torch_types, conform):
    """A copy of each record's `field.key`, end to end.

    Ordinary arrays and tensors are taken as they are: finite floats or, if `field.limit` is set,
    integers below it, with `field.width` columns and as many rows as `counts` says. A count of
    None is filled in. For the rest, `conform(field, index)` returns a fitting array or raises.
    `torch_types` is torch's Tensor, float32, float64 and int64, or four times None.
    """
    cdef Column column = Column(field.width, field.limit, len(counts))
    cdef Py_ssize_t index
    cdef Piece* piece
    cdef bint is_usable
    key = field.key
    cdef list values = [(<dict?>records[index]).get(key) for index in range(column.count)]
    for value in values:
        expect(value)
    for index in range(column.count):
        value, piece = values[index], column.pieces + index
        if type(value) is torch_types[0]:
            is_usable = column.find_in_tensor(value, torch_types, piece)
        else:
            is_usable = column.find_in_array(value, piece)
        is_usable = is_usable and (counts[index] is None or piece.rows == <Py_ssize_t>counts[index])
        if not (is_usable and column.is_ordinary(piece)):
            if not column.find_in_array(conform(field, index), piece):
                raise TypeError("conform must return a contiguous array of the field's kind")
        counts[index] = piece.rows
    return column.join()


def repeat_keys(const int64_t[::1] keys, list counts):
    """`np.repeat`, into memory from `allocate`."""
    repeated = allocate(sum(counts), np.int64)
    cdef int64_t[::1] out = repeated
    cdef Py_ssize_t index, row, count, start = 0
    for index in range(min(len(counts), keys.shape[0])):
        count = counts[index]
        for row in range(start, start + count):
            out[row] = keys[index]
        start += count
    return repeated

"""One field of a batch of dicts, each with a small array or tensor -> one array."""

cimport cython
from cpython.buffer cimport (
    PyBUF_STRIDES, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_GetBuffer,
)
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.float cimport DBL_MAX, FLT_MAX
from libc.math cimport fabs, fabsf
from libc.stdint cimport int64_t, uintptr_t
from libc.string cimport memcpy

import numpy as np

cdef object ARRAY = np.ndarray, EMPTY = np.empty
cdef object FLOAT32 = np.dtype(np.float32), FLOAT64 = np.dtype(np.float64)
cdef object INT64 = np.dtype(np.int64)
cdef tuple FLOATS = (FLOAT32, FLOAT64), INTEGERS = (INT64,)


cdef struct Piece:  # contiguous numbers that an array or a tensor owns
    const char* data
    Py_ssize_t rows, size, itemsize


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

    def __cinit__(self, field, Py_ssize_t count):
        self.width, self.limit, self.count, self.owners = field.width, field.limit, count, []
        self.pieces = <Piece*>PyMem_Malloc(count * sizeof(Piece))
        if self.pieces == NULL:
            raise MemoryError

    def __dealloc__(self):
        PyMem_Free(self.pieces)

    cdef bint point_at(self, Piece* piece, owner, uintptr_t address) except -1:
        piece.data, piece.size = <const char*>address, piece.rows * max(self.width, 1)
        self.owners.append(owner)
        return address % piece.itemsize == 0 and (address != 0 or piece.size == 0)

    cdef bint find_in_array(self, array, Piece* piece) except -1:
        cdef Py_buffer view
        cdef uintptr_t address
        cdef bint fits
        if type(array) is not ARRAY:
            return False
        if array.dtype not in (INTEGERS if self.limit else FLOATS):
            return False
        PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
        fits = view.ndim == 2 and view.shape[1] == self.width if self.width else view.ndim == 1
        fits = fits and PyBuffer_IsContiguous(&view, b"C")
        piece.rows, piece.itemsize = view.shape[0] if fits else 0, view.itemsize
        address = <uintptr_t>view.buf
        PyBuffer_Release(&view)
        return fits and self.point_at(piece, array, address)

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
        cdef Py_buffer view
        cdef Py_ssize_t index, rows = 0, itemsize = 8 if self.limit else 4
        cdef Piece piece
        cdef char* end
        for piece in self.pieces[:self.count]:
            rows += piece.rows
            itemsize = max(itemsize, piece.itemsize if piece.rows else 0)
        dtype = INT64 if self.limit else FLOAT32 if itemsize == 4 else FLOAT64
        joined = EMPTY((rows, self.width), dtype) if self.width else EMPTY(rows, dtype)
        PyObject_GetBuffer(joined, &view, PyBUF_STRIDES)
        end = <char*>view.buf
        for piece in self.pieces[:self.count]:
            if piece.itemsize < itemsize:
                for index in range(piece.size):
                    (<double*>end)[index] = (<const float*>piece.data)[index]
            elif piece.size:
                memcpy(end, piece.data, piece.size * itemsize)
            end += piece.size * itemsize
        PyBuffer_Release(&view)
        return joined


def stack(list records, field, list counts, tuple torch_types, conform):
    """A copy of each record's `field.key`, end to end.

    Ordinary arrays and tensors are taken as they are: finite floats or, if `field.limit` is set,
    integers below it, with `field.width` columns and as many rows as `counts` says. A count of
    None is filled in. For the rest, `conform(field, index)` returns a fitting array or raises.
    `torch_types` is torch's Tensor, float32, float64 and int64, or four times None.
    """
    cdef Column column = Column(field, len(counts))
    cdef Py_ssize_t index
    cdef Piece* piece
    cdef bint is_usable
    key = field.key
    for index in range(column.count):
        value, piece = (<dict?>records[index]).get(key), column.pieces + index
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

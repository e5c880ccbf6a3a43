"""CSV -> its cells, without an object for each. The dialect is that of Python's csv module."""

from libc.stdint cimport int64_t, uint8_t

from .buffer cimport Buffer, append

import numpy as np


cdef struct Row:
    int64_t first, count  # of its cells
    int64_t filled  # how many there are up to the last that is not empty
    int64_t line  # on which it ends

ROW = np.dtype([(name, np.int64) for name in ("first", "count", "filled", "line")])


cdef inline bint ends_line(const uint8_t* at) noexcept nogil:
    return at[0] == c"\n" or at[0] == c"\r" and at[1] != c"\n"


def split_cells(bytes content, uint8_t delimiter):
    """The cells' text with a NUL after each, where each starts and the last stops, and the ROWs.

    `content` has no NUL. Spaces before a cell are dropped, and so are rows of empty cells.
    """
    cdef const uint8_t* at = content
    text = np.empty(len(content) + 1, np.uint8)
    cdef uint8_t[::1] out = text
    cdef Buffer starts = Buffer(), rows = Buffer()
    cdef Row row = Row(0, 0, 0, 1)
    cdef int64_t start, size = 0
    with nogil:
        while True:
            start = (<int64_t*>append(starts, 8))[0] = size
            while at[0] == c" ":
                at += 1
            if at[0] == c'"':
                at += 1
                while at[0] and (at[0] != c'"' or at[1] == c'"'):
                    row.line += ends_line(at) and at[1] != 0
                    out[size], size, at = at[0], size + 1, at + 1 + (at[0] == c'"')
                at += at[0] != 0
            while at[0] and at[0] != delimiter and at[0] != c"\n" and at[0] != c"\r":
                out[size], size, at = at[0], size + 1, at + 1
            row.count += 1
            row.filled = row.count if size > start else row.filled
            out[size], size = 0, size + 1
            if at[0] != delimiter:
                if row.filled:
                    (<Row*>append(rows, sizeof(Row)))[0] = row
                row = Row(row.first + row.count, 0, 0, row.line + 1)
            if at[0] == 0:
                break
            at += 1 + (at[0] == c"\r" and at[1] == c"\n")
        (<int64_t*>append(starts, 8))[0] = size
    return text, starts.to_array(np.int64), rows.to_array(ROW)

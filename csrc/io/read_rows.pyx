"""Lines of numbers and words with white space between them -> one array."""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

from .buffer cimport Buffer, append, room
from .read_json cimport nearest_double

import numpy as np

cdef enum:
    MAX_DIGITS = 19  # that 64 bits hold
    MAX_EXPONENT = 10_000

# A word is stored as a NaN: these bits plus its number.
cdef int64_t WORD = 0x7FF8000000000000LL
FIRST_WORD = WORD


cdef struct Word:
    Py_ssize_t field, start, length
    bint is_numeric  # but out of the quick conversion's reach


cdef inline bint is_digit(uint8_t symbol) noexcept nogil:
    return <uint8_t>(symbol - c"0") < 10


cdef inline const uint8_t* scan_number(
    const uint8_t* at, double* number, bint* is_converted
) noexcept nogil:
    """The end of the number that starts here, or NULL."""
    cdef bint is_negative = at[0] == c"-"
    cdef uint64_t digits = 0
    cdef int64_t power = 0, exponent = 0, sign
    at += is_negative or at[0] == c"+"
    cdef const uint8_t* first = at
    while is_digit(at[0]):
        digits = digits * 10 + (at[0] - c"0")
        at += 1
    cdef Py_ssize_t count = at - first
    if at[0] == c".":
        at += 1
        while is_digit(at[0]):
            digits, power = digits * 10 + (at[0] - c"0"), power - 1
            at += 1
        count -= power
    if count == 0:
        return NULL
    if at[0] | 32 == c"e":
        sign = -1 if at[1] == c"-" else 1
        at += 1 + (at[1] == c"-" or at[1] == c"+")
        if not is_digit(at[0]):
            return NULL
        while is_digit(at[0]):
            exponent = min(exponent * 10 + (at[0] - c"0"), MAX_EXPONENT)
            at += 1
        power += sign * exponent
    while count > MAX_DIGITS and (first[0] == c"0" or first[0] == c"."):
        count, first = count - (first[0] == c"0"), first + 1
    is_converted[0] = (
        count <= MAX_DIGITS and exponent < MAX_EXPONENT and nearest_double(digits, power, number)
    )
    if is_negative:
        number[0] = -number[0]
    return at


@cython.final
cdef class RowReader:
    cdef Buffer values, counts, lines, words
    cdef bint starts_with_word

    def __cinit__(self, bint starts_with_word):
        self.values, self.counts, self.lines, self.words = Buffer(), Buffer(), Buffer(), Buffer()
        self.starts_with_word = starts_with_word

    cdef int read_file(self, const uint8_t* text, Py_ssize_t start, Py_ssize_t end) except -1 nogil:
        """The file's last byte is a line feed."""
        cdef const uint8_t* at = text + start
        cdef int32_t line = 1, count = 0
        while at < text + end:
            if at[0] > c" ":
                at = self.read_field(text, at, self.starts_with_word and count == 0)
                count += 1
            if at[0] == c"\n" or at[0] == c"\r" and at[1] != c"\n":
                if count:
                    (<int32_t*>append(self.counts, 4))[0] = count
                    (<int32_t*>append(self.lines, 4))[0] = line
                line, count = line + 1, 0
            at += 1
        return 0

    cdef inline const uint8_t* read_field(
        self, const uint8_t* text, const uint8_t* start, bint is_word
    ) except NULL nogil:
        cdef double* value = <double*>append(self.values, 8)
        cdef bint is_converted = False
        value[0] = 0
        cdef const uint8_t* end = NULL
        if not is_word:
            end = scan_number(start, value, &is_converted)
        cdef bint is_numeric = end != NULL and end[0] <= c" "
        if is_numeric and is_converted:
            return end
        end = start
        while end[0] > c" ":
            end += 1
        (<Word*>append(self.words, sizeof(Word)))[0] = Word(
            self.values.size // 8 - 1, start - text, end - start, is_numeric
        )
        return end

    cdef settle_words(self, const char* text, number_word):
        cdef Word* words = <Word*>self.words.data
        cdef double* values = <double*>self.values.data
        cdef Py_ssize_t index
        cdef Word word, last = Word(0, 0, 0, False)
        cdef int64_t bits = 0
        for index in range(self.words.size // <Py_ssize_t>sizeof(Word)):
            word = words[index]
            if word.is_numeric:
                values[word.field] = float(text[word.start:word.start + word.length])
                continue
            if word.length != last.length or memcmp(
                text + word.start, text + last.start, word.length
            ):
                bits = WORD + <int64_t>number_word(text[word.start:word.start + word.length])
                last = word
            memcpy(&values[word.field], &bits, 8)


def read_rows(list contents, bint starts_with_word, number_word):
    """All fields; for each row, how many it has and its line; and how many rows each file has.

    Blank lines are no rows. `number_word` gives a word's bytes their number.
    """
    cdef RowReader reader = RowReader(starts_with_word)
    cdef bytes joined = b"\n".join([*contents, b""])
    cdef const uint8_t* text = joined
    cdef int64_t[::1] starts = np.cumsum([0, *[len(one) + 1 for one in contents]], dtype=np.int64)
    ends = np.empty(len(contents), np.int64)
    cdef int64_t[::1] rows = ends
    cdef Py_ssize_t index
    room(reader.values, len(joined) + len(joined) // 8)  # a field seldom has under six digits
    with nogil:
        for index in range(rows.shape[0]):
            reader.read_file(text, starts[index], starts[index + 1])
            rows[index] = reader.counts.size // 4
    reader.settle_words(joined, number_word)
    return (
        reader.values.to_array(np.float64), reader.counts.to_array(np.int32),
        reader.lines.to_array(np.int32), np.diff(ends, prepend=0),
    )

"""A cursor over JSON text. It knows JSON's grammar and nothing of COCO.

Each function moves past any white space and one value, and returns whether that went well. Skipped
values are checked too, so that nothing passes here that `json.loads` would refuse.
"""

from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcmp, memcpy

from .bits cimport highest_bit, lowest_bit
from .byte_vectors cimport Bytes, either, equal, load_bytes, outside, repeated, top_bits
from .decimals cimport Decimal, convert_decimal, find_decimal, non_digits_at, unlikely


cdef extern from "simdjson_binding.h" nogil:
    bint is_utf8(const uint8_t* text, size_t length)
    uint8_t* unescape(const uint8_t* text, uint8_t* output)
    bint parse_any_number(const uint8_t* text, double* number)
    bint round_decimal(uint64_t digits, int64_t power, double* number)
    char* write_number(char* output, double number)

cdef enum:
    PADDING = 128  # how far a read or a write may go past what it is after
    MAX_DEPTH = 200  # within one value


cdef struct Cursor:
    const uint8_t* text  # followed by PADDING zeros, at which everything stops
    size_t at, length
    const uint8_t* non_digits  # a bit for each byte of the text
    uint8_t* scratch  # as long as the text
    bint is_verbatim  # until something is read that the columns cannot give back, such as an int


cdef inline const uint8_t* here(Cursor* cursor) noexcept nogil:
    return cursor.text + cursor.at


cdef inline uint64_t places_of(Bytes sixteen, uint8_t symbol) noexcept nogil:
    return top_bits(equal(sixteen, repeated(symbol)))


cdef inline uint8_t peek(Cursor* cursor) noexcept nogil:
    """Moves past any white space, and returns the byte after it."""
    while unlikely(here(cursor)[0] <= c" ") and here(cursor)[0] in b" \n\r\t":
        cursor.at += 1 + lowest_bit(~places_of(load_bytes(here(cursor) + 1), c" "))
    return here(cursor)[0]


cdef inline bint take(Cursor* cursor, uint8_t symbol) noexcept nogil:
    if here(cursor)[0] != symbol and peek(cursor) != symbol:
        return False
    cursor.at += 1
    return True


cdef inline bint take_separator(Cursor* cursor, uint8_t symbol) noexcept nogil:
    """A comma or a colon, and the space that many writers put after it."""
    cdef uint8_t[2] spaced = [symbol, c" "]
    if memcmp(here(cursor), spaced, 2) == 0:
        cursor.at += 2
        return True
    return take(cursor, symbol)


cdef inline bint take_comma(Cursor* cursor) noexcept nogil:
    return take_separator(cursor, c",")


cdef inline bint take_word(Cursor* cursor, const char* word, size_t length) noexcept nogil:
    """Whatever follows is left to the caller, who expects punctuation."""
    if peek(cursor) != word[0] or memcmp(here(cursor), word, length):
        return False
    cursor.at += length
    return True


cdef inline bint take_decimal(Cursor* cursor, double* number) noexcept nogil:
    """Stays put unless `find_decimal` knows the number. With `number` NULL it is only checked."""
    cdef Decimal decimal
    if unlikely(
        not find_decimal(here(cursor), non_digits_at(cursor.non_digits, cursor.at), &decimal)
        or number and not convert_decimal(here(cursor), decimal, number)
    ):
        return False
    if not decimal.has_point:
        cursor.is_verbatim = False
    cursor.at += decimal.length
    return True


cdef inline bint take_other_number(Cursor* cursor, double* number) noexcept nogil:
    cdef bint is_float = False
    cdef double parsed = 0
    if not parse_any_number(here(cursor), &parsed):
        return False
    while here(cursor)[0] in b"0123456789+-.eE":
        is_float |= here(cursor)[0] in b".eE"
        cursor.at += 1
    cursor.is_verbatim &= is_float
    if number:
        number[0] = parsed
    return True


cdef inline bint take_number(Cursor* cursor, double* number) noexcept nogil:
    """A finite number. With `number` NULL it is only checked."""
    while not take_decimal(cursor, number):
        if here(cursor)[0] > c" ":
            return take_other_number(cursor, number)
        if peek(cursor) <= c" ":
            return False
    return True


cdef inline uint64_t string_stops(Bytes sixteen) noexcept nogil:
    """Quotes, backslashes, control characters and whatever is not ASCII."""
    return top_bits(either(
        either(equal(sixteen, repeated(c'"')), equal(sixteen, repeated(c"\\"))),
        outside(sixteen, c" ", 127),
    ))


cdef inline size_t escape_length(const uint8_t* text) noexcept nogil:
    """Of what starts with this backslash, or 0 if that is no escape."""
    cdef size_t index
    if text[1] != c"u":
        return 2 if text[1] in b'"\\/bfnrt' else 0
    for index in range(2, 6):
        if text[index] not in b"0123456789abcdefABCDEF":
            return 0
    return 6


cdef inline Py_ssize_t take_string_into(Cursor* cursor, uint8_t* output) noexcept nogil:
    """Unescapes a string and returns its length, or -1. With `output` NULL it is only checked."""
    cdef size_t step, length = 0
    cdef uint64_t stops
    cdef bint is_copied = True
    cdef const uint8_t* text
    if not take(cursor, c'"'):
        return -1
    cdef const uint8_t* first = here(cursor)
    while True:
        text = here(cursor)
        stops = string_stops(load_bytes(text)) | string_stops(load_bytes(text + 16)) << 16
        if output:
            memcpy(output + length, text, 32)
        if not stops:
            cursor.at, length = cursor.at + 32, length + 32
            continue
        step = lowest_bit(stops)
        cursor.at, length, text = cursor.at + step, length + step, text + step
        if text[0] == c'"':
            break
        if text[0] == c"\\":
            step = escape_length(text)
            # A backslash is a digit of compressed masks. It has been copied once already.
            length, is_copied = length + 1, is_copied and text[1] == c"\\"
        else:
            step = 0
            while text[step] > 127:
                step += 1
            if not is_utf8(text, step):
                return -1
            is_copied = False
        if step == 0:
            return -1
        cursor.at += step
    cursor.at += 1
    if is_copied or not output:
        return length
    text = unescape(first, output)
    return text - output if text else -1


cdef inline Py_ssize_t take_string(Cursor* cursor) noexcept nogil:
    return take_string_into(cursor, cursor.scratch)


cdef inline bint skip_string(Cursor* cursor) noexcept nogil:
    return take_string_into(cursor, NULL) >= 0


cdef inline uint64_t places_in_48(const uint8_t* text, uint8_t symbol) noexcept nogil:
    return (
        places_of(load_bytes(text), symbol) | places_of(load_bytes(text + 16), symbol) << 16
        | places_of(load_bytes(text + 32), symbol) << 32
    )


cdef inline void skip_decimals(Cursor* cursor) noexcept nogil:
    """Moves past those next items of a list that are plain decimals with a comma after them.

    Outlines are most of a ground-truth file. Here each byte is a bit, and adding a bit at the start
    of a run carries it to the run's end, for all the numbers in view at once.
    """
    cdef uint64_t digits, commas, points, spaces, starts, fractions, ends, faults
    while True:
        digits = ~non_digits_at(cursor.non_digits, cursor.at)
        commas, points = places_in_48(here(cursor), c","), places_in_48(here(cursor), c".")
        spaces = places_in_48(here(cursor), c" ")
        if spaces:
            spaces |= places_in_48(here(cursor), c"\n")
        starts = (spaces + (commas << 1 | 1)) & ~spaces
        ends = (digits + starts) & ~digits
        fractions = (ends & points) << 1
        ends = ends & ~points | (digits + fractions) & ~digits
        faults = (
            (starts | fractions) & ~digits | ends & ~commas
            | starts & places_in_48(here(cursor), c"0") & digits >> 1
        )
        if faults << 16 or not commas:
            break
        cursor.at += highest_bit(commas) + 1
    if commas := commas & (faults - 1) & ~faults:  # those before the first fault
        cursor.at += highest_bit(commas) + 1


cdef inline bint skip_scalar(Cursor* cursor) noexcept nogil:
    if here(cursor)[0] == c'"':
        return skip_string(cursor)
    return (
        take_number(cursor, NULL)
        or take_word(cursor, b"null", 4)
        or take_word(cursor, b"true", 4)
        or take_word(cursor, b"false", 5)
        or take_word(cursor, b"NaN", 3)
        or take_word(cursor, b"Infinity", 8)
        or take_word(cursor, b"-Infinity", 9)
    )


cdef inline bint skip_value(Cursor* cursor) noexcept nogil:
    cdef uint8_t closers[MAX_DEPTH]
    cdef int depth = 0
    cdef bint is_opened
    while True:
        is_opened = peek(cursor) in b"[{"
        if is_opened:
            if depth == MAX_DEPTH:
                return False
            closers[depth] = here(cursor)[0] + 2
            cursor.at += 1
            is_opened = not take(cursor, closers[depth])
            depth += is_opened
        elif not skip_scalar(cursor):
            return False
        while not is_opened and depth and not take_comma(cursor):
            depth -= 1
            if not take(cursor, closers[depth]):
                return False
        if depth == 0:
            return True
        if closers[depth - 1] == c"}":
            if not (skip_string(cursor) and take_separator(cursor, c":")):
                return False
        elif c"0" <= peek(cursor) <= c"9":
            skip_decimals(cursor)

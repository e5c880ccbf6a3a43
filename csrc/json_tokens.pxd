"""A cursor over simdjson's tokens. It knows JSON's grammar and nothing of COCO.

Each function moves past one value and returns whether that went well. Skipped values are checked
too, so that nothing passes here that `json.loads` would refuse.
"""

from libc.stdint cimport int64_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memchr, memcmp

from .bits cimport load_word, lowest_bit


cdef extern from "simdjson_binding.h" nogil:
    enum:
        PADDING "simdjson::SIMDJSON_PADDING"
        UNCLOSED_STRING "simdjson::UNCLOSED_STRING"

    cppclass Tokenizer:
        bint reserve(size_t length)
        int tokenize(const uint8_t* text, size_t length)
        const uint32_t* tokens()
        size_t count()
        uint8_t* unescape(const uint8_t* text, uint8_t* output)

    bint parse_any_number(const uint8_t* text, double* number)
    bint round_decimal(uint64_t digits, int64_t power, double* number)


cdef extern from * nogil:
    """
    static const uint64_t POWERS_OF_TEN[] = {
        1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    """
    const uint64_t* POWERS_OF_TEN

cdef enum:
    MAX_DEPTH = 200
    MAX_EXACT_DIGITS = 19  # that a uint64 holds


cdef struct Cursor:
    const uint8_t* text  # followed by PADDING zeros
    const uint32_t* token
    Tokenizer* tokenizer
    uint8_t* scratch  # as long as the text


cdef inline const uint8_t* here(Cursor* cursor) noexcept nogil:
    return cursor.text + cursor.token[0]


cdef inline bint take(Cursor* cursor, uint8_t symbol) noexcept nogil:
    if here(cursor)[0] != symbol:
        return False
    cursor.token += 1
    return True


cdef inline bint finish_scalar(Cursor* cursor, const uint8_t* end) noexcept nogil:
    """Moves on if only white space lies between `end` and the next token."""
    if end != cursor.text + cursor.token[1] and end[0] not in b" \n\r\t":
        return False
    cursor.token += 1
    return True


cdef inline bint take_word(Cursor* cursor, const char* word, size_t length) noexcept nogil:
    return memcmp(here(cursor), word, length) == 0 and finish_scalar(cursor, here(cursor) + length)


cdef inline int leading_digits(uint64_t word) noexcept nogil:
    """How many of the eight bytes are digits before the first that is not."""
    word ^= 0x3030303030303030ULL
    cdef uint64_t others = ((word + 0x7676767676767676ULL) | word) & 0x8080808080808080ULL
    return (lowest_bit(others >> 1 | 1ULL << 63) + 1) >> 3


cdef inline uint64_t value_of_digits(uint64_t word, int count) noexcept nogil:
    """The number that the word's first `count` bytes spell, summed in pairs, fours and eights."""
    word = word << (32 - 4 * count) << (32 - 4 * count)
    word = (word & 0x0F0F0F0F0F0F0F0FULL) * (10 << 8 | 1) >> 8
    word = (word & 0x00FF00FF00FF00FFULL) * (100 << 16 | 1) >> 16
    return (word & 0x0000FFFF0000FFFFULL) * (10000ULL << 32 | 1) >> 32


cdef inline const uint8_t* scan_digits(const uint8_t* text, uint64_t* digits) noexcept nogil:
    """Appends a run of digits to `digits`, which may wrap around, and returns its end."""
    cdef uint64_t word
    cdef int count
    while True:
        word = load_word(text)
        count = leading_digits(word)
        if count < 8:
            digits[0] = digits[0] * POWERS_OF_TEN[count] + value_of_digits(word, count)
            return text + count
        digits[0] = digits[0] * POWERS_OF_TEN[8] + value_of_digits(word, 8)
        text += 8


cdef inline bint take_decimal(Cursor* cursor, uint64_t* digits, int64_t* power) noexcept nogil:
    """The magnitude of a number with no exponent and few enough digits. Otherwise stays put.

    Reading eight digits at a time spares the mispredicted branch that ends simdjson's digit loops.
    """
    cdef const uint8_t* start = here(cursor) + (here(cursor)[0] == c"-")
    cdef const uint8_t* point
    cdef const uint8_t* end
    cdef bint from_zero = start[0] == c"0"
    digits[0] = power[0] = 0
    end = point = scan_digits(start, digits)
    if (point == start) | (from_zero & (point - start > 1)):
        return False
    if point[0] == c".":
        end = scan_digits(point + 1, digits)
        power[0] = point + 1 - end
        if power[0] == 0:
            return False
    return point - start - from_zero - power[0] <= MAX_EXACT_DIGITS and finish_scalar(cursor, end)


cdef inline bint take_other_number(Cursor* cursor, double* number) noexcept nogil:
    if not parse_any_number(here(cursor), number):
        return False
    cursor.token += 1
    return True


cdef inline bint take_number(Cursor* cursor, double* number) noexcept nogil:
    """A finite number."""
    cdef uint64_t digits = 0
    cdef int64_t power = 0
    cdef bint negative = here(cursor)[0] == c"-"
    if take_decimal(cursor, &digits, &power):
        if round_decimal(digits, power, number):
            number[0] *= 1 - 2 * negative
            return True
        cursor.token -= 1
    return take_other_number(cursor, number)


cdef inline bint has_escape(Cursor* cursor) noexcept nogil:
    return memchr(here(cursor), c"\\", cursor.token[1] - cursor.token[0]) != NULL


cdef inline Py_ssize_t take_string(Cursor* cursor) noexcept nogil:
    """Unescapes a string into the scratch space. Returns its length, or -1."""
    if here(cursor)[0] != c'"':
        return -1
    cdef uint8_t* end = cursor.tokenizer.unescape(here(cursor) + 1, cursor.scratch)
    if end == NULL:
        return -1
    cursor.token += 1
    return end - cursor.scratch


cdef inline bint skip_string(Cursor* cursor) noexcept nogil:
    if here(cursor)[0] != c'"':
        return False
    return take_string(cursor) >= 0 if has_escape(cursor) else take(cursor, c'"')


cdef inline bint skip_scalar(Cursor* cursor) noexcept nogil:
    cdef double unused = 0
    return (
        skip_string(cursor)
        or take_word(cursor, b"null", 4)
        or take_word(cursor, b"true", 4)
        or take_word(cursor, b"false", 5)
        or take_other_number(cursor, &unused)
        or take_word(cursor, b"NaN", 3)
        or take_word(cursor, b"Infinity", 8)
        or take_word(cursor, b"-Infinity", 9)
    )


cdef inline bint skip_value(Cursor* cursor, int depth) noexcept nogil:
    cdef uint64_t digits = 0
    cdef int64_t power = 0
    cdef Cursor local
    if depth > MAX_DEPTH:
        return False
    if take(cursor, c"["):
        if take(cursor, c"]"):
            return True
        while True:
            # Outlines are most of a ground-truth file. A local cursor stays in registers.
            local = cursor[0]
            while take_decimal(&local, &digits, &power):
                if not take(&local, c","):
                    cursor.token = local.token
                    return take(cursor, c"]")
            cursor.token = local.token
            if not skip_value(cursor, depth + 1):
                return False
            if not take(cursor, c","):
                return take(cursor, c"]")
    if take(cursor, c"{"):
        if take(cursor, c"}"):
            return True
        while skip_string(cursor) and take(cursor, c":") and skip_value(cursor, depth + 1):
            if not take(cursor, c","):
                return take(cursor, c"}")
        return False
    return take_decimal(cursor, &digits, &power) or skip_scalar(cursor)

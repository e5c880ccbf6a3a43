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
    char* write_number(char* output, double number)
    bint likely "simdjson_likely" (bint condition)
    bint unlikely "simdjson_unlikely" (bint condition)


cdef extern from * nogil:
    """
    static const int64_t POWERS_OF_TEN[] = {
        1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    static const uint64_t MASK_WORDS[6] = {~0ULL, ~0ULL, ~0ULL, 0, 0, 0};
    #define BYTE_MASKS ((const uint8_t *)MASK_WORDS)
    """
    const uint8_t* BYTE_MASKS
    const int64_t* POWERS_OF_TEN

cdef enum:
    MAX_DEPTH = 200  # within one value


cdef struct Cursor:
    const uint8_t* text  # followed by PADDING zeros
    const uint32_t* token
    Tokenizer* tokenizer
    uint8_t* scratch  # as long as the text
    bint is_verbatim  # until something is read that the columns cannot give back, such as an int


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


cdef inline uint64_t digits_at(const uint8_t* text) noexcept nogil:
    """Eight bytes, in which each digit has become its value."""
    return load_word(text) ^ 0x3030303030303030ULL


cdef inline uint64_t non_digits(uint64_t word) noexcept nogil:
    """The top bit of the first byte that is above 9, and perhaps of later ones."""
    return ((word + 0x7676767676767676ULL) | word) & 0x8080808080808080ULL


cdef inline int leading_digits(uint64_t word) noexcept nogil:
    """How many digits the word starts with, up to 7."""
    return lowest_bit(non_digits(word) | 1ULL << 63) >> 3


cdef inline uint64_t first_bytes(Py_ssize_t count) noexcept nogil:
    """A mask of so many bytes, for a count from -16 to 24."""
    return load_word(BYTE_MASKS + 24 - count)


cdef inline uint64_t value_of_digits(uint64_t word) noexcept nogil:
    """The number that eight digits spell, summed in pairs, fours and eights."""
    word = word * (10 << 8 | 1) >> 8
    word = (word & 0x00FF00FF00FF00FFULL) * (100 << 16 | 1) >> 16
    return (word & 0x0000FFFF0000FFFFULL) * (10000ULL << 32 | 1) >> 32


cdef inline Py_ssize_t token_length(Cursor* cursor) noexcept nogil:
    cdef Py_ssize_t length = cursor.token[1] - cursor.token[0]
    while length and here(cursor)[length - 1] <= c" " and here(cursor)[length - 1] in b" \n\r\t":
        length -= 1
    return length


cdef inline bint parse_decimal(
    const uint8_t* text, Py_ssize_t length, double* number, bint* has_point
) noexcept nogil:
    """A number as models and labelling tools write them: no sign or exponent, up to 24 digits.

    With `number` NULL it is only checked. As the length is known, the digits convert eight at a
    time, and without the mispredicted branch that ends a loop.
    """
    cdef uint64_t head = digits_at(text), middle, tail
    cdef Py_ssize_t whole = leading_digits(head), count = length - 1, tail_count
    if unlikely(whole == 0 or (text[0] == c"0") & (whole > 1)):  # no digit, or a leading zero
        return False
    if text[whole] == c"." and count > whole:
        head ^= (head ^ digits_at(text + 1)) & ~first_bytes(whole)
    elif length == whole:
        count, has_point[0] = length, False
    else:
        return False
    if count <= 8:
        head <<= 64 - 8 * count
        if unlikely(non_digits(head) != 0):
            return False
        if number:
            # Both operands are exact, so the quotient is correctly rounded.
            number[0] = <int64_t>value_of_digits(head) / <double>POWERS_OF_TEN[count - whole]
        return True
    # Zeros pad the digits to 19, which sends them all down the same branch of the rounding.
    if unlikely(count > 24):
        return False
    middle = digits_at(text + 9) & first_bytes(count - 8)
    tail = digits_at(text + 17) & first_bytes(count - 16)
    if unlikely(non_digits(head) | non_digits(middle) | non_digits(tail) != 0):
        return False
    if not number:
        return True
    head = value_of_digits(head) * 100_000_000 + value_of_digits(middle)
    if likely(count <= 19):
        tail = (tail & 0xFF) * 100 + (tail >> 8 & 0xFF) * 10 + (tail >> 16)
        return round_decimal(head * 1000 + tail, whole - 19, number)
    tail_count = count - 16
    return head < <uint64_t>POWERS_OF_TEN[11 - tail_count] * 100_000_000 and round_decimal(
        head * POWERS_OF_TEN[tail_count] + value_of_digits(tail << 64 - 8 * tail_count),
        whole - count,
        number,
    )


cdef inline bint take_decimal(Cursor* cursor, double* number) noexcept nogil:
    """Stays put unless the number is one for `parse_decimal`, with no white space after it."""
    cdef Py_ssize_t length = cursor.token[1] - cursor.token[0]
    if likely(parse_decimal(here(cursor), length, number, &cursor.is_verbatim)):
        cursor.token += 1
        return True
    return False


cdef inline bint take_other_number(Cursor* cursor, double* number) noexcept nogil:
    if not parse_any_number(here(cursor), number):
        return False
    cursor.is_verbatim &= holds(cursor, c".") or holds(cursor, c"e")
    cursor.token += 1
    return True


cdef inline bint take_number(Cursor* cursor, double* number) noexcept nogil:
    """A finite number."""
    return take_decimal(cursor, number) or take_other_number(cursor, number)


cdef inline bint holds(Cursor* cursor, uint8_t symbol) noexcept nogil:
    return memchr(here(cursor), symbol, cursor.token[1] - cursor.token[0]) != NULL


cdef inline bint has_escape(Cursor* cursor) noexcept nogil:
    return holds(cursor, c"\\")


cdef inline Py_ssize_t take_string(Cursor* cursor) noexcept nogil:
    return take_string_into(cursor, cursor.scratch)


cdef inline Py_ssize_t take_string_into(Cursor* cursor, uint8_t* output) noexcept nogil:
    """Unescapes a string, which takes room for its token and PADDING. Returns its length, or -1."""
    if here(cursor)[0] != c'"':
        return -1
    cdef uint8_t* end = cursor.tokenizer.unescape(here(cursor) + 1, output)
    if end == NULL:
        return -1
    cursor.token += 1
    return end - output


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


cdef inline bint skip_value(Cursor* cursor) noexcept nogil:
    cdef uint8_t closers[MAX_DEPTH]
    cdef int depth = 0
    while True:
        if take_decimal(cursor, NULL):
            pass
        elif here(cursor)[0] == c"[" or here(cursor)[0] == c"{":
            if depth == MAX_DEPTH:
                return False
            closers[depth] = here(cursor)[0] + 2
            cursor.token += 1
            if not take(cursor, closers[depth]):
                depth += 1
                if closers[depth - 1] == c"]" or skip_string(cursor) and take(cursor, c":"):
                    continue
                return False
        elif not skip_scalar(cursor):
            return False
        while depth and not take(cursor, c","):
            depth -= 1
            if not take(cursor, closers[depth]):
                return False
        if depth == 0:
            return True
        if closers[depth - 1] == c"]":
            # Outlines are most of a ground-truth file.
            while cursor.text[cursor.token[1]] == c"," and take_decimal(cursor, NULL):
                cursor.token += 1
        elif not (skip_string(cursor) and take(cursor, c":")):
            return False

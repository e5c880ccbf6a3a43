"""Numbers as models and labelling tools write them: digits and a point, with no sign or exponent.

They are found and converted without a loop over their digits, whose end would be mispredicted.
"""

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t

from .bits cimport load_word, lowest_bit
from .byte_vectors cimport load_bytes, outside, top_bits


cdef extern from "digits.h" nogil:
    # Both tables go by the number of digits before the point.
    struct Scale:
        double divisor  # of the first eight digits
        double coarse, fine  # 1 / divisor, as its first 26 bits and the rest
        double second, third  # the units of the next eight digits, and of the eight after them

    const Scale* SCALES
    const uint8_t* FIRST_DIGITS  # how many, from 9 down, may come first

    uint32_t value_of_digits(uint64_t word)
    void digit_groups(const uint8_t* text, size_t whole, size_t length, int count, double* groups)

cdef extern from "simdjson_binding.h" nogil:
    bint likely "simdjson_likely" (bint condition)
    bint unlikely "simdjson_unlikely" (bint condition)

cdef enum:
    MAX_LENGTH = 25  # 24 digits and the point


cdef struct Decimal:
    size_t length, whole  # in bytes: of it all, and up to any point
    bint has_point


cdef inline void mark_non_digits(const uint8_t* text, size_t length, uint16_t* bits) noexcept nogil:
    """A bit for each byte, up to the next multiple of 64."""
    cdef size_t _line, part
    for _line in range((length + 63) // 64):
        for part in range(4):
            bits[part] = <uint16_t>top_bits(outside(load_bytes(text + 16 * part), c"0", c"9"))
        text, bits = text + 64, bits + 4


cdef inline uint64_t non_digits_at(const uint8_t* bits, size_t at) noexcept nogil:
    """The bits of at least 57 bytes."""
    return load_word(bits + at // 8) >> at % 8


cdef inline bint starts_well(const uint8_t* text, size_t whole) noexcept nogil:
    """Whether the digits before the point are one to eight, with no needless zero."""
    return <uint8_t>(c"9" - text[0]) < FIRST_DIGITS[whole]


cdef inline bint find_decimal(
    const uint8_t* text, uint64_t non_digits, Decimal* decimal
) noexcept nogil:
    cdef uint64_t later = non_digits & (non_digits - 1)
    if unlikely(later & ((2 << MAX_LENGTH) - 1) == 0):
        return False
    decimal.whole = decimal.length = lowest_bit(non_digits)
    if unlikely(not starts_well(text, decimal.whole)):
        return False
    decimal.has_point = text[decimal.whole] == c"."
    if likely(decimal.has_point):
        decimal.length = lowest_bit(later)
        if unlikely(decimal.length == decimal.whole + 1):
            return False
    return likely(text[decimal.length] | 32 != c"e")


cdef inline bint convert_decimal(
    const uint8_t* text, Decimal decimal, double* number
) noexcept nogil:
    """To the nearest double. False for the few that lie almost halfway between two."""
    cdef const Scale* scale = &SCALES[decimal.whole]
    cdef double groups[3]
    if decimal.length <= 9:
        digit_groups(text, decimal.whole, decimal.length, 1, groups)
        # Both operands are exact, so the quotient is correctly rounded.
        number[0] = groups[0] / scale.divisor
        return True
    digit_groups(text, decimal.whole, decimal.length, 3, groups)
    # `most` is exact. `rest` has no negative term, so it is off by under 6 parts in 2^53. If both
    # ends of a wider interval round to the same double, then so does the true value.
    cdef double most = groups[0] * scale.coarse
    cdef double rest = groups[0] * scale.fine + groups[1] * scale.second + groups[2] * scale.third
    number[0] = most + rest * 0.999999999999999
    return number[0] >= most + rest * 1.000000000000001

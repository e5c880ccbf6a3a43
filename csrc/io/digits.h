/* The vector steps and the tables of decimals.pxd. */
#pragma once
#include "byte_vectors.h"

#define SCALE(ten, bits)                                       \
    {ten, (double)((1LL << bits) / ten) / (1LL << bits),       \
     (double)((1LL << bits) % ten) / ten / (1LL << bits), 1e-8 / ten, 1e-16 / ten}
static const struct Scale {
    double divisor, coarse, fine, second, third;
} SCALES[9] = {{}, SCALE(10000000, 49), SCALE(1000000, 45), SCALE(100000, 42), SCALE(10000, 39),
               SCALE(1000, 35), SCALE(100, 32), SCALE(10, 29), SCALE(1, 0)};

static const uint8_t FIRST_DIGITS[32] = {0, 10, 9, 9, 9, 9, 9, 9, 9};

/* From BYTE_MASKS + 32 - count on, `count` bytes are set and at least 24 are not. */
alignas(64) static const uint64_t MASK_WORDS[8] = {~0ULL, ~0ULL, ~0ULL, ~0ULL, 0, 0, 0, 0};
#define BYTE_MASKS ((const uint8_t *)MASK_WORDS)

/* The number that a word of eight digits spells, summed in pairs, fours and eights. */
static inline uint32_t value_of_digits(uint64_t word) {
    word = (word & 0x0F0F0F0F0F0F0F0FULL) * (10 << 8 | 1) >> 8;
    word = (word & 0x00FF00FF00FF00FFULL) * (100 << 16 | 1) >> 16;
    return (uint32_t)((word & 0x0000FFFF0000FFFFULL) * (10000ULL << 32 | 1) >> 32);
}

/* The first `count` groups of eight digits of a decimal, with zeros after its last digit. It is
 * `length` bytes long, and has up to eight `whole` digits before any point. `count` is 1 or 3. */
static inline void digit_groups(const uint8_t *text, size_t whole, size_t length, int count,
                                double *groups) {
    const uint8_t *is_whole = BYTE_MASKS + 32 - whole, *is_inside = BYTE_MASKS + 33 - length;
#ifdef DETVAL_SSE2
    const auto to_fours = [](Bytes digits) {
        Bytes tens = _mm_set1_epi16(10 << 8 | 1);
#ifdef __GNUC__
        __asm__("" : "+x"(tens));  // or GCC spells the multiplication out in four instructions
#endif
        digits = _mm_mullo_epi16(_mm_and_si128(digits, repeated(15)), tens);
        return _mm_madd_epi16(_mm_srli_epi16(digits, 8), _mm_set1_epi32(1 << 16 | 100));
    };
    Bytes head = _mm_and_si128(load_bytes(text + 1), load_bytes(is_inside));
    head = to_fours(_mm_xor_si128(
        head, _mm_and_si128(_mm_xor_si128(head, load_bytes(text)), load_bytes(is_whole))));
    Bytes tail = head;
    if (count > 1) tail = to_fours(_mm_and_si128(load_bytes(text + 17), load_bytes(is_inside + 16)));
    Bytes eights = _mm_madd_epi16(_mm_packs_epi32(head, tail), _mm_set1_epi32(1 << 16 | 10000));
    _mm_storeu_pd(groups, _mm_cvtepi32_pd(eights));
    _mm_store_sd(groups + 2, _mm_cvtepi32_pd(_mm_shuffle_epi32(eights, 2)));
#else
    const auto word_at = [](const uint8_t *bytes) {
        uint64_t word;
        memcpy(&word, bytes, 8);
        return word;
    };
    for (int group = 0; group < count; group++) {
        uint64_t digits = word_at(text + 8 * group + 1) & word_at(is_inside + 8 * group);
        if (group == 0) digits ^= (digits ^ word_at(text)) & word_at(is_whole);
        groups[group] = value_of_digits(digits);
    }
#endif
}

/* Sixteen bytes at a time: with SSE2, with NEON, or in two words. All give the same results.
 * Both instruction sets are part of their architectures, so nothing is chosen at run time. */
#pragma once
#include <stdint.h>
#include <string.h>

#if !defined(DETVAL_PORTABLE) && (defined(__SSE2__) || defined(_M_X64))
#define DETVAL_SSE2
#include <emmintrin.h>

typedef __m128i Bytes;

static inline Bytes load_bytes(const uint8_t *text) { return _mm_loadu_si128((const Bytes *)text); }
static inline Bytes repeated(uint8_t byte) { return _mm_set1_epi8((char)byte); }
static inline Bytes either(Bytes a, Bytes b) { return _mm_or_si128(a, b); }
/* A comparison sets the top bit of each byte for which it holds. `top_bits` gathers those. */
static inline Bytes equal(Bytes a, Bytes b) { return _mm_cmpeq_epi8(a, b); }
/* The bounds are ASCII's, and `first` is above 0. */
static inline Bytes outside(Bytes bytes, uint8_t first, uint8_t last) {
    return _mm_cmpgt_epi8(repeated(127 - (last - first)), _mm_add_epi8(bytes, repeated(127 - last)));
}
static inline uint64_t top_bits(Bytes bytes) { return (uint32_t)_mm_movemask_epi8(bytes); }

#elif !defined(DETVAL_PORTABLE) && (defined(__aarch64__) || defined(_M_ARM64))
#include <arm_neon.h>

typedef uint8x16_t Bytes;

static inline Bytes load_bytes(const uint8_t *text) { return vld1q_u8(text); }
static inline Bytes repeated(uint8_t byte) { return vdupq_n_u8(byte); }
static inline Bytes either(Bytes a, Bytes b) { return vorrq_u8(a, b); }
static inline Bytes equal(Bytes a, Bytes b) { return vceqq_u8(a, b); }
static inline Bytes outside(Bytes bytes, uint8_t first, uint8_t last) {
    return vcgtq_u8(vsubq_u8(bytes, repeated(first)), repeated(last - first));
}
static inline uint64_t top_bits(Bytes bytes) {
    Bytes bits = vandq_u8(bytes, vreinterpretq_u8_u64(vdupq_n_u64(0x8040201008040201ULL)));
    bits = vpaddq_u8(bits, bits);
    bits = vpaddq_u8(bits, bits);
    return vgetq_lane_u16(vreinterpretq_u16_u8(vpaddq_u8(bits, bits)), 0);
}

#else
typedef struct {
    uint64_t low, high;
} Bytes;

#define EACH_BYTE 0x0101010101010101ULL
#define SEVEN_BITS (127 * EACH_BYTE)

static inline Bytes halves(uint64_t low, uint64_t high) {
    Bytes bytes = {low, high};
    return bytes;
}
static inline Bytes load_bytes(const uint8_t *text) {
    Bytes bytes;
    memcpy(&bytes, text, 16);
    return bytes;
}
static inline Bytes repeated(uint8_t byte) { return halves(byte * EACH_BYTE, byte * EACH_BYTE); }
static inline Bytes either(Bytes a, Bytes b) { return halves(a.low | b.low, a.high | b.high); }
static inline uint64_t above(uint64_t word, uint8_t last) {
    return ((word & SEVEN_BITS) + (127 - last) * EACH_BYTE) | word;
}
static inline Bytes equal(Bytes a, Bytes b) {
    return halves(~above(a.low ^ b.low, 0), ~above(a.high ^ b.high, 0));
}
static inline Bytes outside(Bytes bytes, uint8_t first, uint8_t last) {
    return halves(above(bytes.low, last) | ~above(bytes.low, first - 1),
                  above(bytes.high, last) | ~above(bytes.high, first - 1));
}
static inline uint64_t top_bits(Bytes bytes) {
    const uint64_t gather = 0x0002040810204081ULL;
    return (bytes.low & ~SEVEN_BITS) * gather >> 56 | (bytes.high & ~SEVEN_BITS) * gather >> 56 << 8;
}
#endif

#ifdef __cplusplus  // the rest serves the JSON reader alone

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

#endif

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

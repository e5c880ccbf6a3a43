/* Tests on 64 pixels at a time, at any address. Any byte but 0 is foreground. */
#pragma once
#include <stdint.h>
#include <string.h>

#if (defined(__SSE2__) || defined(_M_X64)) && !defined(DETVAL_PORTABLE)
#include <emmintrin.h>

static inline __m128i load_pixels(const uint8_t *pixels) {
    return _mm_loadu_si128((const __m128i *)pixels);
}

static inline uint64_t background_bits(__m128i pixels) {
    return (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(pixels, _mm_setzero_si128()));
}

static inline uint64_t foreground_bits(const uint8_t *pixels) {
    uint64_t bits = 0;
    for (int at = 0; at < 64; at += 16) bits |= background_bits(load_pixels(pixels + at)) << at;
    return ~bits;
}

static inline int are_blank(const uint8_t *pixels, int words) {
    __m128i any = _mm_setzero_si128();
    for (const uint8_t *at = pixels; at < pixels + 64 * words; at += 64) {
        __m128i low = _mm_or_si128(load_pixels(at), load_pixels(at + 16));
        __m128i high = _mm_or_si128(load_pixels(at + 32), load_pixels(at + 48));
        any = _mm_or_si128(any, _mm_or_si128(low, high));
    }
    return background_bits(any) == 0xFFFF;
}

#else

static inline uint64_t load_pixels(const uint8_t *pixels) {
    uint64_t word;
    memcpy(&word, pixels, 8);
    return word;
}

static inline uint64_t foreground_bits(const uint8_t *pixels) {
    const uint64_t low_bits = 0x7F7F7F7F7F7F7F7FULL;
    uint64_t bits = 0;
    for (int at = 0; at < 64; at += 8) {
        uint64_t word = load_pixels(pixels + at);
        uint64_t top_bits = (((word & low_bits) + low_bits) | word) & ~low_bits;
        bits |= top_bits * 0x0002040810204081ULL >> 56 << at; /* gathers them in the top byte */
    }
    return bits;
}

static inline int are_blank(const uint8_t *pixels, int words) {
    uint64_t any = 0;
    for (int at = 0; at < 64 * words; at += 8) any |= load_pixels(pixels + at);
    return any == 0;
}

#endif

/* Bit operations that each compiler spells in its own way. */
#pragma once
#include <stdint.h>

#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "detval reads several bytes at a time and needs a little-endian machine"
#endif

#ifdef _MSC_VER
#include <intrin.h>
static inline int lowest_bit(uint64_t word) {
    unsigned long index;
    _BitScanForward64(&index, word);
    return (int)index;
}
static inline int highest_bit(uint64_t word) {
    unsigned long index;
    _BitScanReverse64(&index, word);
    return (int)index;
}
#ifdef _M_X64
static inline void prefetch(const void *address) {
    _mm_prefetch((const char *)address, _MM_HINT_T0);
}
#else
static inline void prefetch(const void *address) { (void)address; }
#endif
#else
static inline int lowest_bit(uint64_t word) { return __builtin_ctzll(word); }
static inline int highest_bit(uint64_t word) { return 63 - __builtin_clzll(word); }
static inline void prefetch(const void *address) { __builtin_prefetch(address); }
#endif

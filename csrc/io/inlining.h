/* Makes `cdef inline` binding. A reader is a tree of small functions, and keeps its state in
 * registers only as one piece. */
#pragma once
#undef CYTHON_INLINE
#ifdef _MSC_VER
#define CYTHON_INLINE __forceinline
#else
#define CYTHON_INLINE inline __attribute__((always_inline))
#endif

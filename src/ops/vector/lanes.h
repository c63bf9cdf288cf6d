/* Vectors of LANES floats or integers, in the compiler's portable vector types. */
#pragma once

#include "ops/kernels.h"

typedef float floats __attribute__((vector_size(LANES * 4)));
typedef int32_t ints __attribute__((vector_size(LANES * 4)));
typedef uint32_t words __attribute__((vector_size(LANES * 4))); /* their sums may wrap */
typedef uint16_t halves __attribute__((vector_size(LANES * 4)));

/* Tile sizes and activations are constants only once inlined. */
#define INLINE static inline __attribute__((always_inline))
#ifdef KEEP_LOOPS
#define UNROLLED_FOR(...) for (__VA_ARGS__)
#else
#define UNROLLED_FOR(...) _Pragma("GCC unroll 16") for (__VA_ARGS__)
#endif

/* Loops over powers of two count the exponent, since GCC does not unroll one that doubles. */
enum { LANE_BITS = LANES == 16 ? 4 : LANES == 8 ? 3 : 2 };

INLINE floats splat(float x)
{
    return x - (floats){0};
}

INLINE floats load(const void *from)
{
    floats v;

    memcpy(&v, from, sizeof v);
    return v;
}

INLINE void store(void *to, floats v)
{
    memcpy(to, &v, sizeof v);
}

/* The end of a row goes through the same arithmetic as the rest, in a partly filled vector. */
INLINE floats load_some(const float *from, size_t count, float filler)
{
    if (__builtin_expect(count >= LANES, 1))
        return load(from);

    float padded[LANES];
    store(padded, splat(filler));
    memcpy(padded, from, count * sizeof *from);
    return load(padded);
}

INLINE void store_some(float *to, floats v, size_t count)
{
    if (__builtin_expect(count >= LANES, 1)) {
        store(to, v);
    } else {
        float padded[LANES];

        store(padded, v);
        memcpy(to, padded, count * sizeof *to);
    }
}

/* `mask` is the result of a comparison. */
INLINE floats choose(ints mask, floats yes, floats no)
{
    return (floats)((mask & (ints)yes) | (~mask & (ints)no));
}

INLINE floats magnitude(floats x)
{
    return (floats)((ints)x & INT32_MAX);
}

INLINE ints lane_numbers(void)
{
    static const int32_t numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};

    return (ints)load(numbers);
}

/* What vector/table.h needs, in 512-bit registers, except the dot products. */
#pragma once

#ifdef CROSSED_INT16
/* 18 sums, 6 vectors of weights, 2 activations and their 2 sums, in 32 registers. */
enum { LANES = 16, TILE_ROWS = 6, TILE_VECTORS = 3 };
#else
/* 24 sums and 4 vectors of weights. */
enum { LANES = 16, TILE_ROWS = 6, TILE_VECTORS = 4 };
#endif

#include "ops/x86/square.h"

INLINE floats fused(floats a, floats b, floats c)
{
    return _mm512_fmadd_ps(a, b, c);
}

INLINE floats larger(floats a, floats b)
{
    return _mm512_max_ps(a, b);
}

INLINE floats square_root(floats x)
{
    return _mm512_sqrt_ps(x);
}

INLINE ints nearest(floats x)
{
    return (ints)_mm512_cvtps_epi32(x);
}

INLINE floats pick(floats v, ints indices)
{
    return _mm512_permutexvar_ps((__m512i)indices, v);
}

INLINE floats exchange(floats v, int distance)
{
    return pick(v, lane_numbers() ^ distance);
}

INLINE void store_int16(int16_t *to, ints v)
{
    _mm256_storeu_si256((__m256i *)to, _mm512_cvtepi32_epi16((__m512i)v));
}

INLINE void store_int8(int8_t *to, ints v)
{
    _mm_storeu_si128((__m128i *)to, _mm512_cvtepi32_epi8((__m512i)v));
}

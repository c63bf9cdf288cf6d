/* What vector/table.h needs, in 256-bit registers, except the dot products. */
#pragma once

/* 12 sums, 2 vectors of weights, an activation and a product fill the 16 registers. */
enum { LANES = 8, TILE_ROWS = 6, TILE_VECTORS = 2 };

#include "ops/x86/square.h"

INLINE floats fused(floats a, floats b, floats c)
{
    return _mm256_fmadd_ps(a, b, c);
}

INLINE floats larger(floats a, floats b)
{
    return _mm256_max_ps(a, b);
}

INLINE floats square_root(floats x)
{
    return _mm256_sqrt_ps(x);
}

INLINE ints nearest(floats x)
{
    return (ints)_mm256_cvtps_epi32(x);
}

INLINE floats pick(floats v, ints indices)
{
    return _mm256_permutevar8x32_ps(v, (__m256i)indices);
}

INLINE floats exchange(floats v, int distance)
{
    if (distance == 4)
        return _mm256_permute2f128_ps(v, v, 1);
    return distance == 2 ? _mm256_permute_ps(v, 0x4e) : _mm256_permute_ps(v, 0xb1);
}

INLINE __m128i pack_int16(ints v)
{
    return _mm_packs_epi32(_mm256_castsi256_si128((__m256i)v),
                           _mm256_extracti128_si256((__m256i)v, 1));
}

INLINE void store_int16(int16_t *to, ints v)
{
    _mm_storeu_si128((__m128i *)to, pack_int16(v));
}

INLINE void store_int8(int8_t *to, ints v)
{
    __m128i shorts = pack_int16(v & 0xff);

    _mm_storel_epi64((__m128i *)to, _mm_packus_epi16(shorts, shorts));
}

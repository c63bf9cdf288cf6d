/* Stands in for the compiler's header, so that the kernels for instruction sets that this CPU may
 * lack run on AVX2. Each instruction is written out as Intel's manual defines it. */
#pragma once

#include_next <immintrin.h>

#include <math.h>
#include <stdint.h>

#define EMULATION static __attribute__((noinline, unused))
#define IN_REGISTER(vector) (void)(vector) /* none is wide enough */

typedef int32_t int32x16 __attribute__((vector_size(64)));
typedef uint32_t uint32x16 __attribute__((vector_size(64)));
typedef int16_t int16x32 __attribute__((vector_size(64)));
typedef int8_t int8x64 __attribute__((vector_size(64)));
typedef uint8_t uint8x64 __attribute__((vector_size(64)));
typedef int16_t int16x16 __attribute__((vector_size(32)));
typedef int8_t int8x16 __attribute__((vector_size(16)));

union split {
    __m512i whole;
    __m256i half[2];
};

EMULATION __m512 emulate_fmadd(__m512 a, __m512 b, __m512 c)
{
    for (int i = 0; i < 16; i++)
        c[i] = fmaf(a[i], b[i], c[i]);
    return c;
}

EMULATION __m512 emulate_max(__m512 a, __m512 b)
{
    for (int i = 0; i < 16; i++)
        b[i] = a[i] > b[i] ? a[i] : b[i];
    return b;
}

EMULATION __m512 emulate_sqrt(__m512 x)
{
    for (int i = 0; i < 16; i++)
        x[i] = sqrtf(x[i]);
    return x;
}

EMULATION __m512i emulate_cvtps(__m512 x)
{
    int32x16 y;

    for (int i = 0; i < 16; i++)
        y[i] = _mm_cvtss_si32(_mm_set_ss(x[i]));
    return (__m512i)y;
}

EMULATION __m512 emulate_permutexvar(__m512i indices, __m512 x)
{
    __m512 y;

    for (int i = 0; i < 16; i++)
        y[i] = x[((int32x16)indices)[i] & 15];
    return y;
}

EMULATION __m512i emulate_dpwssd(__m512i sum, __m512i a, __m512i b)
{
    uint32x16 y = (uint32x16)sum;

    for (int i = 0; i < 32; i++)
        y[i / 2] += (uint32_t)(((int16x32)a)[i] * ((int16x32)b)[i]);
    return (__m512i)y;
}

EMULATION __m512i emulate_dpbusd(__m512i sum, __m512i a, __m512i b)
{
    uint32x16 y = (uint32x16)sum;

    for (int i = 0; i < 64; i++)
        y[i / 4] += (uint32_t)(((uint8x64)a)[i] * ((int8x64)b)[i]);
    return (__m512i)y;
}

EMULATION __m512i emulate_maddubs(__m512i a, __m512i b)
{
    union split x = {a}, w = {b};

    for (int i = 0; i < 2; i++)
        x.half[i] = _mm256_maddubs_epi16(x.half[i], w.half[i]);
    return x.whole;
}

#define WIDEN(x) ((union split){.half = {(x)}}.whole)
#define ON_LOW_HALF(dot, sum, a, b) ((union split){dot(WIDEN(sum), WIDEN(a), WIDEN(b))}.half[0])

#define _mm512_fmadd_ps emulate_fmadd
#define _mm512_max_ps emulate_max
#define _mm512_sqrt_ps emulate_sqrt
#define _mm512_cvtps_epi32 emulate_cvtps
#define _mm512_permutexvar_ps emulate_permutexvar
#define _mm512_cvtepi32_epi16(x) ((__m256i) __builtin_convertvector((int32x16)(x), int16x16))
#define _mm512_cvtepi32_epi8(x) ((__m128i) __builtin_convertvector((int32x16)(x), int8x16))
#define _mm512_set1_epi16(x) ((__m512i)((x) + (int16x32){0}))
#define _mm512_madd_epi16(a, b) emulate_dpwssd((__m512i){0}, a, b)
#define _mm512_maddubs_epi16 emulate_maddubs
#define _mm512_dpwssd_epi32 emulate_dpwssd
#define _mm512_dpbusd_epi32 emulate_dpbusd
#define _mm256_dpwssd_avx_epi32(sum, a, b) ON_LOW_HALF(emulate_dpwssd, sum, a, b)
#define _mm256_dpbusd_avx_epi32(sum, a, b) ON_LOW_HALF(emulate_dpbusd, sum, a, b)

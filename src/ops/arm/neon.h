/* What vector/table.h needs, in NEON registers, except dot_int8(). */
#pragma once

/* 18 sums, 3 vectors of weights and the products of a dot, in 32 registers. */
enum { LANES = 4, TILE_ROWS = 6, TILE_VECTORS = 3, SQUARE = 4 };

#define INT8_FORM INT8_SIGNED

#include "ops/vector/lanes.h"

#include <arm_neon.h>

INLINE floats fused(floats a, floats b, floats c)
{
    return (floats)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
}

INLINE floats larger(floats a, floats b)
{
    return (floats)vmaxq_f32((float32x4_t)a, (float32x4_t)b);
}

INLINE floats square_root(floats x)
{
    return (floats)vsqrtq_f32((float32x4_t)x);
}

INLINE ints nearest(floats x)
{
    return (ints)vcvtnq_s32_f32((float32x4_t)x);
}

INLINE floats pick(floats v, ints indices)
{
    words bytes = (words)indices * 0x04040404 + 0x03020100;

    return (floats)vqtbl1q_u8((uint8x16_t)v, (uint8x16_t)bytes);
}

INLINE floats exchange(floats v, int distance)
{
    float32x4_t x = (float32x4_t)v;

    return (floats)(distance == 2 ? vextq_f32(x, x, 2) : vrev64q_f32(x));
}

INLINE void store_int16(int16_t *to, ints v)
{
    vst1_s16(to, vmovn_s32((int32x4_t)v));
}

INLINE void store_int8(int8_t *to, ints v)
{
    int16x4_t shorts = vmovn_s32((int32x4_t)v);
    int8x8_t bytes = vmovn_s16(vcombine_s16(shorts, shorts));

    memcpy(to, &bytes, LANES);
}

INLINE void transpose_square(float *to, size_t to_stride, const float *from, size_t from_stride)
{
    float32x4x2_t even =
        vzipq_f32((float32x4_t)load(from), (float32x4_t)load(from + 2 * from_stride));
    float32x4x2_t odd =
        vzipq_f32((float32x4_t)load(from + from_stride), (float32x4_t)load(from + 3 * from_stride));

    UNROLLED_FOR (size_t half = 0; half < 2; half++) {
        float32x4x2_t columns = vzipq_f32(even.val[half], odd.val[half]);

        store(to + 2 * half * to_stride, (floats)columns.val[0]);
        store(to + (2 * half + 1) * to_stride, (floats)columns.val[1]);
    }
}

INLINE words dot_int16(words sum, words x, words w)
{
    int16x8_t a = (int16x8_t)x, b = (int16x8_t)w;

    return sum +
           (words)vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b));
}

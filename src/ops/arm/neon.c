#include "ops/arm/neon.h"

/* Values are at most 127 in size, so two products fit in 16 bits. */
INLINE words dot_int8(words sum, words x, words w)
{
    int8x16_t a = (int8x16_t)x, b = (int8x16_t)w;
    int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b));

    return (words)vpadalq_s16((int32x4_t)sum, pairs);
}

#include "ops/vector/table.h"

const struct kernels kernels_neon = {VECTOR_KERNELS, .name = "neon"};

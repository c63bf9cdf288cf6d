#include "ops/arm/neon.h"

INLINE words dot_int8(words sum, words x, words w)
{
    return (words)vdotq_s32((int32x4_t)sum, (int8x16_t)x, (int8x16_t)w);
}

#include "ops/vector/table.h"

const struct kernels kernels_neon_dot = {VECTOR_KERNELS, .name = "neon-dot"};

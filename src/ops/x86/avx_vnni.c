#include "ops/x86/ymm.h"

INLINE words dot_int16(words sum, words x, words w)
{
    return (words)_mm256_dpwssd_avx_epi32((__m256i)sum, (__m256i)x, (__m256i)w);
}

#define INT8_FORM INT8_LONG_SUMS

INLINE words dot_int8(words sum, words x, words w)
{
    return (words)_mm256_dpbusd_avx_epi32((__m256i)sum, (__m256i)w, (__m256i)x);
}

#include "ops/vector/table.h"

const struct kernels kernels_avx_vnni = {VECTOR_KERNELS, .name = "avx-vnni",
                                         .int16_is_faster = true};

#include "ops/x86/ymm.h"

INLINE words dot_int16(words sum, words x, words w)
{
    return sum + (words)_mm256_madd_epi16((__m256i)x, (__m256i)w);
}

INLINE words dot_int8(words sum, words x, words w)
{
    __m256i pairs = _mm256_maddubs_epi16((__m256i)x, (__m256i)w);

    return sum + (words)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
}

#include "ops/vector/table.h"

const struct kernels kernels_avx2 = {
    VECTOR_KERNELS,
    .name = "avx2",
    .int16_is_faster = true,
    .int8_offset = 128,
    .int8_pairs_narrow = true,
};

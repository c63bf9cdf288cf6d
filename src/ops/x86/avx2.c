#include "ops/x86/ymm.h"

INLINE words dot_int16(words sum, words x, words w)
{
    return sum + (words)_mm256_madd_epi16((__m256i)x, (__m256i)w);
}

#define INT8_FORM INT8_SHORT_SUMS
#define SHORT_INT8_SUMS

INLINE words dot_int8(words sums, words x, words w)
{
    return (words)((halves)sums + (halves)_mm256_maddubs_epi16((__m256i)w, (__m256i)x));
}

INLINE words widen(words sums)
{
    return (words)_mm256_madd_epi16((__m256i)sums, _mm256_set1_epi16(1));
}

#include "ops/vector/table.h"

const struct kernels kernels_avx2 = {VECTOR_KERNELS, .name = "avx2", .int16_is_faster = true};

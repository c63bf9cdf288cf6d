#include "ops/x86/zmm.h"

INLINE words dot_int16(words sum, words x, words w)
{
    return sum + (words)_mm512_madd_epi16((__m512i)x, (__m512i)w);
}

#define INT8_FORM INT8_SHORT_SUMS
#define SHORT_INT8_SUMS

INLINE words dot_int8(words sums, words x, words w)
{
    return (words)((halves)sums + (halves)_mm512_maddubs_epi16((__m512i)w, (__m512i)x));
}

INLINE words widen(words sums)
{
    return (words)_mm512_madd_epi16((__m512i)sums, _mm512_set1_epi16(1));
}

#include "ops/vector/table.h"

const struct kernels kernels_avx512 = {VECTOR_KERNELS, .name = "avx512", .int16_is_faster = true};

#include "ops/x86/zmm.h"

INLINE words dot_int16(words sum, words x, words w)
{
    return sum + (words)_mm512_madd_epi16((__m512i)x, (__m512i)w);
}

INLINE words dot_int8(words sum, words x, words w)
{
    __m512i pairs = _mm512_maddubs_epi16((__m512i)x, (__m512i)w);

    return sum + (words)_mm512_madd_epi16(pairs, _mm512_set1_epi16(1));
}

#include "ops/vector/table.h"

const struct kernels kernels_avx512 = {
    VECTOR_KERNELS,     .name = "avx512",          .int16_is_faster = true,
    .int8_offset = 128, .int8_pairs_narrow = true,
};

/* All that vector/table.h needs, with AVX-512 VNNI. */
#pragma once

#include "ops/x86/zmm.h"

INLINE words dot_int16(words sum, words x, words w)
{
    return (words)_mm512_dpwssd_epi32((__m512i)sum, (__m512i)x, (__m512i)w);
}

#define INT8_FORM INT8_LONG_SUMS

INLINE words dot_int8(words sum, words x, words w)
{
    return (words)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)w, (__m512i)x);
}

/* An 8 x 8 transpose, for every x86 level. */
#pragma once

#include "ops/vector/lanes.h"

#include <immintrin.h>

enum { SQUARE = 8 };

INLINE void transpose_square(float *to, size_t to_stride, const float *from, size_t from_stride)
{
    UNROLLED_FOR (size_t half = 0; half < 8; half += 4) {
        __m256 rows[4]; /* four words of rows r and r + 4 */

        UNROLLED_FOR (size_t r = 0; r < 4; r++)
            rows[r] = _mm256_set_m128(_mm_loadu_ps(from + (r + 4) * from_stride + half),
                                      _mm_loadu_ps(from + r * from_stride + half));

        __m256 a = _mm256_unpacklo_ps(rows[0], rows[1]), b = _mm256_unpacklo_ps(rows[2], rows[3]);
        __m256 c = _mm256_unpackhi_ps(rows[0], rows[1]), d = _mm256_unpackhi_ps(rows[2], rows[3]);

        _mm256_storeu_ps(to + (half + 0) * to_stride, _mm256_shuffle_ps(a, b, 0x44));
        _mm256_storeu_ps(to + (half + 1) * to_stride, _mm256_shuffle_ps(a, b, 0xee));
        _mm256_storeu_ps(to + (half + 2) * to_stride, _mm256_shuffle_ps(c, d, 0x44));
        _mm256_storeu_ps(to + (half + 3) * to_stride, _mm256_shuffle_ps(c, d, 0xee));
    }
}

/* The int8 tile for INT8_SHORT_SUMS. dot_int8() then adds to 16-bit sums, and widen(sums) adds the
 * two halves of each word. */
#pragma once

#include "ops/vector/tile.h"

/* Without it, compilers reorder the sums, and spill. */
#ifndef IN_REGISTER
#define IN_REGISTER(vector) __asm__ volatile("" : "+v"(vector))
#endif

/* The registers hold one run's short sums, and `out` the totals. */
INLINE void sum_tile_short(tile out, const struct product *p, size_t row, struct ahead ahead,
                           size_t rows)
{
    const float *x = (const float *)p->x + row * p->x_stride, *w = p->panel;
    const float *end = x + p->words, *starts = end;
    size_t stride = p->x_stride;
    words sums[TILE_ROWS][TILE_VECTORS];

    FOR_EACH_SUM (rows, TILE_VECTORS)
        out[r][v] = splat(0);
    for (; x < end; starts++) {
        FOR_EACH_SUM (rows, TILE_VECTORS)
            sums[r][v] = (words)broadcast_word(starts + r * stride);
        UNROLLED_FOR (size_t i = 0; i < RUN_WORDS;
                      i++, x++, w += PANEL_WIDTH, ahead.next += ahead.step) {
            __builtin_prefetch(ahead.next, 0, 2);
            FOR_EACH_SUM (rows, TILE_VECTORS) {
                sums[r][v] = dot_int8(sums[r][v], (words)broadcast_word(x + r * stride),
                                      (words)load(w + v * LANES));
                IN_REGISTER(sums[r][v]);
            }
        }
        FOR_EACH_SUM (rows, TILE_VECTORS)
            out[r][v] = (floats)((words)out[r][v] + widen(sums[r][v]));
    }
}

/* The int16 tile by Winograd's identity (1968), which trades a multiplication for two additions:
 *
 *     x0 w0 + x1 w1 = (x0 + w1)(x1 + w0) - x0 x1 - w0 w1
 *
 * The last two terms are summed once for each row, when it is narrowed, into its starting sum.
 * Integers wrap, so the result is exact. Every third row is multiplied the plain way, which keeps
 * both kinds of pipe full. */
#pragma once

#include "ops/vector/tile.h"

static uint32_t cross_sum(const int16_t *x, size_t n)
{
    const float *from = (const float *)x;
    words sums = {0};
    uint32_t sum = 0;

    for (size_t i = 0; i < n / 2; i += LANES) {
        floats v = load_some(from + i, n / 2 - i, 0);

        sums = dot_int16(sums, (words)v, (words)exchange(v, 1));
    }
    for (size_t lane = 0; lane < LANES; lane += 2)
        sum += sums[lane];
    return sum;
}

INLINE bool is_crossed(size_t row)
{
    return row % 3 != 2;
}

INLINE words add_two_words(words sum, const float *x, const words w[2], bool crossed)
{
    words x0 = (words)broadcast_word(x), x1 = (words)broadcast_word(x + 1);

    if (!crossed)
        return dot_int16(dot_int16(sum, x0, w[0]), x1, w[1]);
    return dot_int16(sum, (words)((halves)x0 + (halves)w[1]), (words)((halves)x1 + (halves)w[0]));
}

INLINE void sum_tile_crossed(tile out, const struct product *p, size_t row, struct ahead ahead,
                             size_t rows)
{
    size_t stride = p->x_stride;
    const float *x = (const float *)p->x + row * stride, *end = x + p->words;
    const float *w = p->panel, *starts = w + p->words * PANEL_WIDTH;
    words sums[TILE_ROWS][TILE_VECTORS], weights[TILE_VECTORS][2];

    FOR_EACH_SUM (rows, TILE_VECTORS)
        sums[r][v] = !is_crossed(r) ? (words){0}
                                    : (words)broadcast_word(end + r * stride) +
                                          (words)load(starts + v * LANES);
    for (; x < end; x += 2, w += 2 * PANEL_WIDTH, ahead.next += 2 * ahead.step) {
        __builtin_prefetch(ahead.next, 0, 2);
        FOR_EACH_SUM (2, TILE_VECTORS)
            weights[v][r] = (words)load(w + r * PANEL_WIDTH + v * LANES);
        FOR_EACH_SUM (rows, TILE_VECTORS)
            sums[r][v] = add_two_words(sums[r][v], x + r * stride, weights[v], is_crossed(r));
    }
    FOR_EACH_SUM (rows, TILE_VECTORS)
        out[r][v] = (floats)sums[r][v];
}

/* A tile of TILE_ROWS x TILE_VECTORS sums in registers, and one step of its product. */
#pragma once

#include "ops/vector/lanes.h"

enum { PANEL_WIDTH = TILE_VECTORS * LANES, CACHE_LINE = 64 };

/* The CPU does not foresee reads of a few columns in each row of a wide mat. */
enum { ROWS_AHEAD = 24 };

_Static_assert(TILE_ROWS == 6 && TILE_VECTORS <= 4, "the switches in products.h list the sizes");

INLINE floats multiply_add(floats sum, floats x, floats w, enum precision precision)
{
    if (precision == PRECISION_INT8)
        return (floats)dot_int8((words)sum, (words)x, (words)w);
    return fused(x, w, sum);
}

INLINE floats broadcast_word(const void *from)
{
    uint32_t word;

    memcpy(&word, from, sizeof word);
    return (floats)(word + (words){0});
}

/* The part of the next panel that one tile fetches while it computes. */
struct ahead {
    const char *next;
    size_t step;
};

typedef floats tile[TILE_ROWS][TILE_VECTORS];

#define FOR_EACH_SUM(rows, vectors)              \
    UNROLLED_FOR (size_t r = 0; r < (rows); r++) \
        UNROLLED_FOR (size_t v = 0; v < (vectors); v++)

/* sums += one word of each row of x, times one word of each row of the panel. */
INLINE void add_word(tile sums, const float *x, size_t stride, const float *w, size_t rows,
                     enum precision precision)
{
    floats weights[TILE_VECTORS];

    UNROLLED_FOR (size_t v = 0; v < TILE_VECTORS; v++)
        weights[v] = load(w + v * LANES);
    FOR_EACH_SUM (rows, TILE_VECTORS)
        sums[r][v] =
            multiply_add(sums[r][v], broadcast_word(x + r * stride), weights[v], precision);
}

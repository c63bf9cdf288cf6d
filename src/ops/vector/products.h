/* Matrix products, a tile of TILE_ROWS x TILE_VECTORS registers at a time. Each sum is taken in
 * the same order whatever the tile's size, so a row's result does not depend on its place. */
#pragma once

#include "base/numbers.h"
#include "ops/vector/functions.h"
#include "ops/vector/tile.h"

#ifdef SHORT_INT8_SUMS
#include "ops/vector/short_sums.h"
#endif
#ifdef CROSSED_INT16
#include "ops/vector/crossed.h"
#endif

/* Apart from the other precisions, because GCC spills integer sums that are typed as floats. */
INLINE void sum_tile_int16(tile out, const struct product *p, size_t row, struct ahead ahead,
                           size_t rows)
{
#ifdef CROSSED_INT16
    sum_tile_crossed(out, p, row, ahead, rows);
#else
    const float *x = (const float *)p->x + row * p->x_stride, *w = p->panel;
    size_t stride = p->x_stride;
    words sums[TILE_ROWS][TILE_VECTORS];

    FOR_EACH_SUM (rows, TILE_VECTORS)
        sums[r][v] = (words){0};
    for (const float *end = x + p->words; x < end;
         x++, w += PANEL_WIDTH, ahead.next += ahead.step) {
        __builtin_prefetch(ahead.next, 0, 2);
        FOR_EACH_SUM (rows, TILE_VECTORS)
            sums[r][v] = dot_int16(sums[r][v], (words)broadcast_word(x + r * stride),
                                   (words)load(w + v * LANES));
    }
    FOR_EACH_SUM (rows, TILE_VECTORS)
        out[r][v] = (floats)sums[r][v];
#endif
}

/* Each run is a product of its own. */
INLINE void sum_int16_runs(tile out, const struct product *p, size_t row, struct ahead ahead,
                           size_t rows)
{
    struct product run = *p;
    tile sums;

    FOR_EACH_SUM (rows, TILE_VECTORS)
        out[r][v] = splat(0);
    for (size_t first = 0; first < p->words; first += INT16_RUN_WORDS + 1) {
        run.x = (const float *)p->x + first;
        run.panel = (const float *)p->panel + first * PANEL_WIDTH;
        run.words = min_size(INT16_RUN_WORDS, p->words - first);
        sum_tile_int16(sums, &run, row, (struct ahead){ahead.next + first * ahead.step, ahead.step},
                       rows);
        FOR_EACH_SUM (rows, TILE_VECTORS)
            out[r][v] = (floats)((words)out[r][v] + (words)((ints)sums[r][v] >> INT16_RUN_SHIFT));
    }
}

INLINE void sum_tile(tile out, const struct product *p, size_t row, struct ahead ahead, size_t rows,
                     enum precision precision)
{
    const float *x = (const float *)p->x + row * p->x_stride, *w = p->panel;
    const float *end = x + p->words;
    const enum int8_form form = INT8_FORM;
    bool has_start = precision == PRECISION_INT8 && form == INT8_LONG_SUMS;
    size_t stride = p->x_stride;
    tile sums;

    if (precision == PRECISION_INT16) {
        if (p->in_runs)
            sum_int16_runs(out, p, row, ahead, rows);
        else
            sum_tile_int16(out, p, row, ahead, rows);
        return;
    }
#ifdef SHORT_INT8_SUMS
    if (precision == PRECISION_INT8) {
        sum_tile_short(out, p, row, ahead, rows);
        return;
    }
#endif
    FOR_EACH_SUM (rows, TILE_VECTORS)
        sums[r][v] = has_start ? broadcast_word(end + r * stride) : splat(0);
    for (; x < end; x++, w += PANEL_WIDTH, ahead.next += ahead.step) {
        __builtin_prefetch(ahead.next, 0, 2);
        add_word(sums, x, stride, w, rows, precision);
    }
    FOR_EACH_SUM (rows, TILE_VECTORS)
        out[r][v] = sums[r][v];
}

/* Scales, bias, activation and residual, while the sums are still in the nearest cache. */
INLINE void finish_columns(tile sums, struct product p, size_t row, size_t rows)
{
    for (size_t c = 0; c < p.y.cols; c += LANES) {
        size_t left = p.y.cols - c, from = p.skipped + c;
        floats steps = load_some(panel_steps(p.panel, p.words, PANEL_WIDTH) + from, left, 0);
        floats bias = p.bias ? load_some(p.bias + c, left, 0) : splat(0);

        for (size_t r = 0; r < rows; r++) {
            float *y = mat_row(p.y, row + r) + c;
            floats value = load_some((const float *)sums[r] + from, left, 0);

            if (p.x_steps)
                value = __builtin_convertvector((ints)value, floats) * (steps * p.x_steps[row + r]);
            value = activate(value + bias, p.f);
            if (p.update == UPDATE_ADD)
                value += load_some(y, left, 0);
            if (p.update == UPDATE_MULTIPLY)
                value *= load_some(y, left, 0);
            store_some(y, value, left);
        }
    }
}

INLINE void finish_whole_tile(tile sums, struct product p, size_t row, size_t rows,
                              enum activation f)
{
    p.y.cols = PANEL_WIDTH;
    p.skipped = 0;
    p.f = f;
    finish_columns(sums, p, row, rows);
}

/* The usual cases are given as constants, so that their loops have no branches. */
static void finish_tile(tile sums, const struct product *p, size_t row, size_t rows)
{
    if (p->y.cols < PANEL_WIDTH)
        finish_columns(sums, *p, row, rows);
    else if (p->f == ACT_NONE)
        finish_whole_tile(sums, *p, row, rows, ACT_NONE);
    else if (p->f == ACT_GELU)
        finish_whole_tile(sums, *p, row, rows, ACT_GELU);
    else
        finish_whole_tile(sums, *p, row, rows, p->f);
}

/* Another core often had these lines last. */
INLINE void claim_outputs(const struct product *p, size_t row, size_t rows)
{
    for (size_t r = row; r < row + rows; r++)
        for (size_t c = 0; c < p->y.cols; c += CACHE_LINE / sizeof(float))
            __builtin_prefetch(mat_row(p->y, r) + c, 1);
}

INLINE void multiply(const struct product *p, enum precision precision)
{
    size_t tiles = divide_up(p->y.rows, TILE_ROWS);
    size_t step = p->next_panel ? divide_up(PANEL_WIDTH * 4, tiles) : 0;
    struct ahead ahead = {p->next_panel ? p->next_panel : p->panel, min_size(step, CACHE_LINE)};

    for (size_t row = 0; row < p->y.rows; row += TILE_ROWS) {
        size_t rows = min_size(TILE_ROWS, p->y.rows - row);
        tile sums;

        claim_outputs(p, row, rows);
        /* clang-format off */
        switch (rows) {
        case 1: sum_tile(sums, p, row, ahead, 1, precision); break;
        case 2: sum_tile(sums, p, row, ahead, 2, precision); break;
        case 3: sum_tile(sums, p, row, ahead, 3, precision); break;
        case 4: sum_tile(sums, p, row, ahead, 4, precision); break;
        case 5: sum_tile(sums, p, row, ahead, 5, precision); break;
        default: sum_tile(sums, p, row, ahead, 6, precision);
        }
        /* clang-format on */
        finish_tile(sums, p, row, rows);
        ahead.next += ahead.step * p->words;
    }
}

static void multiply_f32(const struct product *p)
{
    multiply(p, PRECISION_F32);
}

static void multiply_int16(const struct product *p)
{
    multiply(p, PRECISION_INT16);
}

static void multiply_int8(const struct product *p)
{
    multiply(p, PRECISION_INT8);
}

static void transpose(void *out, size_t out_stride, const void *in, size_t in_stride, size_t rows,
                      size_t cols)
{
    size_t whole_rows = rows - rows % SQUARE, whole_cols = cols - cols % SQUARE;
    const float *from = in;
    float *to = out;

    for (size_t c = 0; c < whole_cols; c += SQUARE)
        for (size_t r = 0; r < whole_rows; r += SQUARE)
            transpose_square(to + c * out_stride + r, out_stride, from + r * in_stride + c,
                             in_stride);
    for (size_t r = 0; r < rows; r++)
        for (size_t c = r < whole_rows ? whole_cols : 0; c < cols; c++)
            memcpy(to + c * out_stride + r, from + r * in_stride + c, sizeof *to);
}

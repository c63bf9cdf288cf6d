/* The kernels of attention, whose mats have a query in each lane. */
#pragma once

#include "base/numbers.h"
#include "ops/vector/functions.h"
#include "ops/vector/tile.h"

INLINE void weighted_floats(const struct weighted_sum *b, size_t row, size_t rows, size_t vectors)
{
    const float *a = b->a + row * b->a_stride, *column = b->b.data;
    size_t stride = b->a_stride;
    struct mat y = b->y;
    tile sums;

    FOR_EACH_SUM (rows, vectors)
        sums[r][v] = b->accumulate ? load(mat_row(y, row + r) + v * LANES) : splat(0);
    for (size_t i = b->b.rows; i > 0; i--, a += b->a_step, column += b->b.stride)
        FOR_EACH_SUM (rows, vectors)
            sums[r][v] = fused(splat(a[r * stride]), load(column + v * LANES), sums[r][v]);
    FOR_EACH_SUM (rows, vectors)
        store(mat_row(y, row + r) + v * LANES, sums[r][v]);
}

/* Apart from the above, because GCC spills integer sums that are typed as floats. */
INLINE void weighted_words(const struct weighted_sum *b, size_t row, size_t rows, size_t vectors)
{
    const float *a = b->a + row * b->a_stride, *column = b->b.data;
    const float *row_steps = b->a_steps + row, *column_steps = b->b_steps;
    size_t stride = b->a_stride;
    struct mat y = b->y;
    words sums[TILE_ROWS][TILE_VECTORS];

    FOR_EACH_SUM (rows, vectors)
        sums[r][v] = (words){0};
    for (size_t i = b->b.rows; i > 0; i--, a += b->a_step, column += b->b.stride)
        FOR_EACH_SUM (rows, vectors)
            sums[r][v] = dot_int16(sums[r][v], (words)broadcast_word(a + r * stride),
                                   (words)load(column + v * LANES));
    FOR_EACH_SUM (rows, vectors)
        store(mat_row(y, row + r) + v * LANES, __builtin_convertvector((ints)sums[r][v], floats) *
                                                   load(column_steps + v * LANES) * row_steps[r]);
}

INLINE void weighted_tile(const struct weighted_sum *b, size_t row, size_t rows, size_t vectors,
                          enum precision precision)
{
    if (precision == PRECISION_F32)
        weighted_floats(b, row, rows, vectors);
    else
        weighted_words(b, row, rows, vectors);
}

INLINE void weighted_rows(const struct weighted_sum *b, size_t vectors, enum precision precision)
{
    size_t row = 0;

    for (; row + TILE_ROWS <= b->y.rows; row += TILE_ROWS)
        weighted_tile(b, row, TILE_ROWS, vectors, precision);
    if (row + 4 <= b->y.rows) {
        weighted_tile(b, row, 4, vectors, precision);
        row += 4;
    }
    if (row + 2 <= b->y.rows) {
        weighted_tile(b, row, 2, vectors, precision);
        row += 2;
    }
    if (row < b->y.rows)
        weighted_tile(b, row, 1, vectors, precision);
}

static void weighted_sum(const struct weighted_sum *b)
{
    UNROLLED_FOR (size_t vectors = 1; vectors <= TILE_VECTORS; vectors++) {
        if (b->y.cols == vectors * LANES && b->a_steps)
            weighted_rows(b, vectors, PRECISION_INT16);
        else if (b->y.cols == vectors * LANES)
            weighted_rows(b, vectors, PRECISION_F32);
    }
}

/* The product of two rows of this length fits in 32 bits, and each value in 16. */
static const float FACTOR_NORM = 32000;

/* Gives the scales for these sums of squares. A NaN stays in the steps, and so stays visible. */
INLINE floats scales_for(floats squares, floats *steps)
{
    *steps = square_root(squares) * (1 / FACTOR_NORM);
    return choose(squares > 1e-30f, 1 / *steps, splat(0));
}

/* A vector's worth of rows at a time, so that they share one root and one division. */
static void rows_to_int16(struct mat y, float *steps, struct mat x)
{
    for (size_t first = 0; first < x.rows; first += LANES) {
        size_t rows = min_size(LANES, x.rows - first);
        floats squares = {0}, row_steps;
        float scales[LANES];

        for (size_t r = 0; r < rows; r++) {
            floats sums = {0};

            for (size_t c = 0; c < x.cols; c += LANES) {
                floats v = load_some(mat_row(x, first + r) + c, x.cols - c, 0);

                __builtin_prefetch(mat_row(x, min_size(first + r + ROWS_AHEAD, x.rows - 1)) + c);
                sums = fused(v, v, sums);
            }
            squares = choose(lane_numbers() == (int32_t)r, splat(lane_sum(sums)), squares);
        }
        store(scales, scales_for(squares, &row_steps));
        store(steps + first, row_steps);
        for (size_t r = 0; r < rows; r++)
            for (size_t c = 0; c < x.cols; c += LANES)
                store_int16(
                    (int16_t *)mat_row(y, first + r) + c,
                    nearest(load_some(mat_row(x, first + r) + c, x.cols - c, 0) * scales[r]));
    }
}

INLINE floats column_squares(struct mat x, size_t c)
{
    floats sums[2] = {0};

    for (size_t r = 0; r < x.rows; r++) {
        floats v = load_some(mat_row(x, r) + c, x.cols - c, 0), sum = fused(v, v, sums[0]);

        sums[0] = sums[1]; /* two in turn, as a sum waits for the one before */
        sums[1] = sum;
    }
    return sums[0] + sums[1];
}

static void columns_to_pairs(struct mat y, float *steps, struct mat x, const float *squares)
{
    for (size_t c = 0; c < x.cols; c += LANES) {
        size_t left = x.cols - c, r = 0;
        floats column_steps;
        floats scales =
            scales_for(squares ? load(squares + c) : column_squares(x, c), &column_steps);

        store(steps + c, column_steps);
        for (; r + 2 <= x.rows; r += 2)
            store(mat_row(y, r / 2) + c,
                  (floats)paired(load_some(mat_row(x, r) + c, left, 0) * scales,
                                 load_some(mat_row(x, r + 1) + c, left, 0) * scales));
        if (r < x.rows)
            store(mat_row(y, r / 2) + c,
                  (floats)paired(load_some(mat_row(x, r) + c, left, 0) * scales, splat(0)));
    }
}

/* Lane i comes from row buckets[i % 4]. */
INLINE floats short_diagonal(const float *column, size_t stride, const int32_t *buckets)
{
    floats v = load(column + (size_t)buckets[0] * stride);

    UNROLLED_FOR (int32_t i = 1; i < 4; i++)
        v = choose((lane_numbers() & 3) == i, load(column + (size_t)buckets[i] * stride), v);
    return v;
}

/* A key's terms from by_query lie on a diagonal, which is put together four lanes at a time. The
 * key four rows on needs the same pieces, four lanes along, and one new one. */
static void add_by_bucket(struct mat x, struct mat by_query, struct mat by_key,
                          const int32_t *buckets)
{
    enum { PIECES = LANES / 4 };

    for (size_t c = 0; c < x.cols; c += LANES)
        for (size_t first = 0; first < min_size(4, x.rows); first++) {
            const float *column = by_query.data + c;
            floats pieces[PIECES];

            UNROLLED_FOR (size_t i = 1; i < PIECES; i++)
                pieces[i - 1] =
                    short_diagonal(column, by_query.stride, buckets + c - first + 4 * i);
            for (size_t r = first; r < x.rows; r += 4) {
                const int32_t *at = buckets + c - r;
                floats diagonal = short_diagonal(column, by_query.stride, at);
                floats key_terms = pick(load(mat_row(by_key, r) + at[0]), (ints)load(at) - at[0]);
                floats moved = diagonal;

                UNROLLED_FOR (size_t i = 1; i < PIECES; i++) {
                    floats piece = pieces[i - 1];

                    diagonal = choose(lane_numbers() / 4 == (int32_t)i, piece, diagonal);
                    pieces[i - 1] = moved;
                    moved = piece;
                }
                store(mat_row(x, r) + c, load(mat_row(x, r) + c) + (diagonal + key_terms));
            }
        }
}

static void hide_rows(struct mat x, const int32_t *first, const int32_t *end)
{
    for (size_t c = 0; c < x.cols; c += LANES) {
        ints firsts = (ints)load(first + c), ends = (ints)load(end + c);

        for (int32_t r = 0; r < first[c + LANES - 1]; r++) {
            float *at = mat_row(x, (size_t)r) + c;

            store(at, choose(r < firsts, splat(-INFINITY), load(at)));
        }
        for (int32_t r = end[c]; r < (int32_t)x.rows; r++) {
            float *at = mat_row(x, (size_t)r) + c;

            store(at, choose(r >= ends, splat(-INFINITY), load(at)));
        }
    }
}

static void exp_columns(struct mat x, float scale, float *totals)
{
    for (size_t c = 0; c < x.cols; c += LANES) {
        floats top = splat(-INFINITY), total = {0};

        for (size_t r = 0; r < x.rows; r++)
            top = larger(top, load(mat_row(x, r) + c));
        for (size_t r = 0; r < x.rows; r++) {
            floats e = exp_negative((load(mat_row(x, r) + c) - top) * scale);

            store(mat_row(x, r) + c, e);
            total += e;
        }
        store(totals + c, total);
    }
}

static void divide_columns(struct mat y, const float *totals)
{
    for (size_t c = 0; c < y.cols; c += LANES) {
        floats inverse = 1 / load(totals + c);

        for (size_t r = 0; r < y.rows; r++)
            store(mat_row(y, r) + c, load(mat_row(y, r) + c) * inverse);
    }
}

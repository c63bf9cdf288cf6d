/* The kernels that only training needs. */
#pragma once

#include "base/numbers.h"
#include "ops/vector/narrowing.h"
#include "ops/vector/rows.h"
#include "ops/vector/tile.h"

static void copy_columns(float *panel, struct mat x, struct extent *extents)
{
    floats peaks[TILE_VECTORS] = {0}, squares[TILE_VECTORS] = {0};

    for (size_t r = 0; r < x.rows; r++, panel += PANEL_WIDTH) {
        const float *row = mat_row(x, r), *ahead = mat_row(x, min_size(r + ROWS_AHEAD, x.rows - 1));

        UNROLLED_FOR (size_t c = 0; c < PANEL_WIDTH; c += CACHE_LINE / sizeof(float))
            __builtin_prefetch(ahead + min_size(c, x.cols - 1), 0, 2);
        UNROLLED_FOR (size_t v = 0; v < TILE_VECTORS; v++) {
            size_t c = v * LANES;
            floats value = c < x.cols ? load_some(row + c, x.cols - c, 0) : splat(0);

            store(panel + c, value);
            take_in(&peaks[v], &squares[v], value);
        }
    }
    UNROLLED_FOR (size_t v = 0; v < TILE_VECTORS; v++)
        UNROLLED_FOR (size_t lane = 0; lane < LANES; lane++)
            extents[v * LANES + lane] = (struct extent){peaks[v][lane], squares[v][lane]};
}

INLINE words pair_rows(const float *row, floats scale)
{
    return paired(load(row) * scale, load(row + PANEL_WIDTH) * scale);
}

static void columns_to_int16(void *panel, size_t rows, const float *scales)
{
    const float *from = panel;
    float *to = panel;
    words crossed[TILE_VECTORS] = {0};

    for (size_t r = 0; r < rows; r += 4, from += 4 * PANEL_WIDTH, to += 2 * PANEL_WIDTH)
        UNROLLED_FOR (size_t v = 0; v < TILE_VECTORS; v++) {
            floats scale = load(scales + v * LANES);
            words even = pair_rows(from + v * LANES, scale);
            words odd = pair_rows(from + 2 * PANEL_WIDTH + v * LANES, scale);

            store(to + v * LANES, (floats)even);
            store(to + PANEL_WIDTH + v * LANES, (floats)odd);
#ifdef CROSSED_INT16
            crossed[v] = dot_int16(crossed[v], even, odd);
#endif
        }
    UNROLLED_FOR (size_t v = 0; v < TILE_VECTORS; v++)
        store(to + v * LANES, (floats)-crossed[v]);
}

static void activate_row(float *y, const float *x, size_t n, enum activation f)
{
    for (size_t i = 0; i < n; i += LANES)
        store_some(y + i, activate(load_some(x + i, n - i, 0), f), n - i);
}

INLINE void activate_backward_as(float *d, float *x, size_t n, enum activation f)
{
    for (size_t i = 0; i < n; i += LANES) {
        floats v = load_some(x + i, n - i, 0);
        floats value = activate(v, f), gradient = load_some(d + i, n - i, 0) * slope(v, f);

        store_some(x + i, value, n - i);
        store_some(d + i, gradient, n - i);
    }
}

/* Once it knows the activation, the compiler shares the work of its value and its slope. */
static void activate_backward(float *d, float *x, size_t n, enum activation f)
{
    if (f == ACT_GELU)
        activate_backward_as(d, x, n, ACT_GELU);
    else
        activate_backward_as(d, x, n, f);
}

static void normalize_backward(float *d, float *x, size_t n, const struct norm *w)
{
    const float *gain = w->gain;
    float mean = sum_around(x, n, 0, false) / (float)n;
    float scale = 1 / sqrtf(sum_around(x, n, mean, true) / (float)n + w->epsilon);
    floats sums = {0}, products = {0};

    for (size_t i = 0; i < n; i += LANES) {
        floats gained = load_some(d + i, n - i, 0) * load_some(gain + i, n - i, 0);

        sums += gained;
        products = fused(gained, (load_some(x + i, n - i, 0) - mean) * scale, products);
    }

    float shift = lane_sum(sums) / (float)n, stretch = lane_sum(products) / (float)n;
    for (size_t i = 0; i < n; i += LANES) {
        floats dy = load_some(d + i, n - i, 0), unit = (load_some(x + i, n - i, 0) - mean) * scale;

        store_some(d + i, (dy * load_some(gain + i, n - i, 0) - shift - unit * stretch) * scale,
                   n - i);
        store_some(x + i, dy * unit, n - i);
    }
}

static void softmax_backward(struct mat d, struct mat weights, float scale)
{
    for (size_t c = 0; c < d.cols; c += LANES) {
        floats mean = {0};

        for (size_t r = 0; r < d.rows; r++)
            mean = fused(load(mat_row(weights, r) + c), load(mat_row(d, r) + c), mean);
        for (size_t r = 0; r < d.rows; r++)
            store(mat_row(d, r) + c,
                  (load(mat_row(d, r) + c) - mean) * load(mat_row(weights, r) + c) * scale);
    }
}

static void dropout(float *y, const float *x, size_t n, float rate, uint32_t key)
{
    uint32_t least_kept = (uint32_t)(rate * 0x1p32);
    float scale = 1 / (1 - rate);

    for (size_t i = 0; i < n; i += LANES) {
        words hash = ((words)lane_numbers() + (uint32_t)i) * DROPOUT_MIXERS[0] ^ key;

        hash = (hash ^ hash >> 16) * DROPOUT_MIXERS[1];
        hash = (hash ^ hash >> 13) * DROPOUT_MIXERS[2];
        store_some(y + i, choose(hash >= least_kept, load_some(x + i, n - i, 0) * scale, splat(0)),
                   n - i);
    }
}

static void adamw(const struct trained_tensor *tensor, const struct adamw_factors *factors)
{
    const struct trained_tensor t = *tensor;
    const struct adamw_factors f = *factors;

    for (size_t i = 0; i < t.count; i += LANES) {
        size_t left = t.count - i;
        floats g = load_some(t.gradient + i, left, 0) * f.clip;
        floats mean = load_some(t.mean + i, left, 0) * f.beta1 + g * (1 - f.beta1);
        floats variance = load_some(t.variance + i, left, 0) * f.beta2 + g * g * (1 - f.beta2);
        floats change = mean * f.rate / (square_root(variance) * f.root_scale + f.epsilon);

        store_some(t.values + i, load_some(t.values + i, left, 0) * f.shrink - change, left);
        store_some(t.gradient + i, splat(0), left);
        store_some(t.mean + i, mean, left);
        store_some(t.variance + i, variance, left);
    }
}

/* Norms, gates and rotations. */
#pragma once

#include "ops/vector/functions.h"

INLINE floats add_term(floats sum, floats v, bool squared)
{
    return squared ? fused(v, v, sum) : sum + v;
}

/* The sum of (x - centre), or of its square. */
INLINE float sum_around(const float *x, size_t n, float centre, bool squared)
{
    floats sums[4] = {0};
    size_t i = 0;

    for (; i + 4 * LANES <= n; i += 4 * LANES)
        UNROLLED_FOR (size_t j = 0; j < 4; j++)
            sums[j] = add_term(sums[j], load(x + i + j * LANES) - centre, squared);
    for (; i < n; i += LANES)
        sums[0] = add_term(sums[0], load_some(x + i, n - i, centre) - centre, squared);
    return lane_sum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

static void normalize_row(float *y, const float *x, size_t n, const struct norm *w)
{
    const float *gain = w->gain, *bias = w->bias;
    float mean = w->rms ? 0 : sum_around(x, n, 0, false) / (float)n;
    float scale = 1 / sqrtf(sum_around(x, n, mean, true) / (float)n + w->epsilon);

    for (size_t i = 0; i < n; i += LANES) {
        floats v = (load_some(x + i, n - i, 0) - mean) * scale * load_some(gain + i, n - i, 0);

        store_some(y + i, bias ? v + load_some(bias + i, n - i, 0) : v, n - i);
    }
}

static void gate_row(float *y, const float *a, const float *b, size_t n, enum activation f)
{
    for (size_t i = 0; i < n; i += LANES)
        store_some(y + i, activate(load_some(a + i, n - i, 0), f) * load_some(b + i, n - i, 0),
                   n - i);
}

static void add_row(float *y, const float *x, size_t n)
{
    for (size_t i = 0; i < n; i += LANES)
        store_some(y + i, load_some(y + i, n - i, 0) + load_some(x + i, n - i, 0), n - i);
}

static void rotate_head(float *x, const float *angles, size_t pairs)
{
    for (size_t i = 0; i < pairs; i += LANES) {
        size_t left = pairs - i;
        floats a = load_some(x + i, left, 0), b = load_some(x + pairs + i, left, 0);
        floats cosine = load_some(angles + i, left, 0),
               sine = load_some(angles + pairs + i, left, 0);

        store_some(x + i, a * cosine - b * sine, left);
        store_some(x + pairs + i, b * cosine + a * sine, left);
    }
}

static float log_sum_exp_row(const float *x, size_t n)
{
    floats tops = splat(-INFINITY), totals = {0};

    for (size_t i = 0; i < n; i += LANES)
        tops = larger(tops, load_some(x + i, n - i, -INFINITY));

    float top = lane_max(tops);
    for (size_t i = 0; i < n; i += LANES)
        totals += exp_negative(load_some(x + i, n - i, -INFINITY) - top);
    return top + logf(lane_sum(totals));
}

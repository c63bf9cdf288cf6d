/* What the hybrid decoders have in place of attention: a convolution, and the delta rule. */
#pragma once

#include "ops/vector/functions.h"

static void convolve(float *y, const float *const *x, struct mat taps, const float *bias,
                     enum activation f)
{
    for (size_t i = 0; i < taps.cols; i += LANES) {
        size_t left = taps.cols - i;
        floats sum = bias ? load_some(bias + i, left, 0) : splat(0);

        for (size_t t = 0; t < taps.rows; t++)
            if (x[t])
                sum = fused(load_some(mat_row(taps, t) + i, left, 0), load_some(x[t] + i, left, 0),
                            sum);
        store_some(y + i, activate(sum, f), left);
    }
}

static void delta_step(const struct delta_step *step)
{
    const struct delta_step s = *step; /* or each store to the state would reload it */
    floats recalled[DELTA_VECTORS] = {0}, change[DELTA_VECTORS], y[DELTA_VECTORS] = {0};

    for (size_t i = 0; i < s.key_size; i++)
        UNROLLED_FOR (size_t j = 0; j < DELTA_VECTORS; j++)
            recalled[j] =
                fused(splat(s.k[i]), load(s.state + (i * DELTA_VECTORS + j) * LANES), recalled[j]);
    UNROLLED_FOR (size_t j = 0; j < DELTA_VECTORS; j++) {
        floats v =
            j * LANES < s.values ? load_some(s.v + j * LANES, s.values - j * LANES, 0) : splat(0);

        change[j] = (v - recalled[j] * s.decay) * s.rate;
    }
    for (size_t i = 0; i < s.key_size; i++) {
        floats k = splat(s.k[i]), q = splat(s.q[i]);

        UNROLLED_FOR (size_t j = 0; j < DELTA_VECTORS; j++) {
            float *at = s.state + (i * DELTA_VECTORS + j) * LANES;
            floats updated = fused(k, change[j], load(at) * s.decay);

            store(at, updated);
            y[j] = fused(q, updated, y[j]);
        }
    }
    UNROLLED_FOR (size_t j = 0; j < DELTA_VECTORS; j++)
        if (j * LANES < s.values)
            store_some(s.y + j * LANES, y[j], s.values - j * LANES);
}

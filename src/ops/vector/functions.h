/* exp and the activations, to within a few units in the last place of an f32. */
#pragma once

#include "ops/vector/lanes.h"

#include <math.h>

INLINE float lane_sum(floats v)
{
    UNROLLED_FOR (int bit = LANE_BITS - 1; bit >= 0; bit--)
        v += exchange(v, 1 << bit);
    return v[0];
}

INLINE float lane_max(floats v)
{
    UNROLLED_FOR (int bit = 0; bit < LANE_BITS; bit++)
        v = larger(v, exchange(v, 1 << bit));
    return v[0];
}

/* For x <= 0. Below -60 it is exactly 0, so that a hidden key adds nothing and no product of the
 * result is a slow denormal. exp(x) = 2^n exp(r), with |r| <= ln(2) / 2. */
INLINE floats exp_negative(floats x)
{
    const floats rounder = splat(0x1.8p23f); /* adding it leaves an integer in the low bits */
    floats shifted = fused(x, splat((float)M_LOG2E), rounder), n = shifted - rounder;
    floats r = fused(n, splat(2.12194440e-4f), fused(n, splat(-0.693359375f), x));
    floats series = splat(1.0f / 720);

    series = fused(series, r, splat(1.0f / 120));
    series = fused(series, r, splat(1.0f / 24));
    series = fused(series, r, splat(1.0f / 6));
    series = fused(series, r, splat(0.5f));
    series = fused(series, r, splat(1));
    series = fused(series, r, splat(1));

    floats power = (floats)(((words)shifted + 127) << 23);
    return (floats)((ints)(series * power) & ~(x < -60));
}

INLINE floats sigmoid(floats x)
{
    floats e = exp_negative(-magnitude(x));

    return choose(x < 0, e, splat(1)) / (1 + e);
}

/* x times the normal distribution function, whose tail is Abramowitz and Stegun's 26.2.17. */
INLINE floats gelu(floats x)
{
    floats t = 1 / fused(magnitude(x), splat(0.2316419f), splat(1));
    floats series = splat(1.330274429f * 0.3989422804f);

    series = fused(series, t, splat(-1.821255978f * 0.3989422804f));
    series = fused(series, t, splat(1.781477937f * 0.3989422804f));
    series = fused(series, t, splat(-0.356563782f * 0.3989422804f));
    series = fused(series, t, splat(0.319381530f * 0.3989422804f));

    floats tail = series * t * exp_negative(x * x * -0.5f);
    return fused(-magnitude(x), tail, larger(x, splat(0)));
}

INLINE floats activate(floats x, enum activation f)
{
    switch (f) {
    case ACT_RELU:
        return choose(x < 0, splat(0), x);
    case ACT_GELU:
        return gelu(x);
    case ACT_GELU_TANH: /* (1 + tanh(u)) / 2 = sigmoid(2u) */
        return x *
               sigmoid(x * fused(x * x, splat(0.044715f * 1.5957691216f), splat(1.5957691216f)));
    case ACT_SILU:
        return x * sigmoid(x);
    case ACT_SIGMOID:
        return sigmoid(x);
    default:
        return x;
    }
}

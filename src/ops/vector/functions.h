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

/* Each word holds two rounded values. */
INLINE words paired(floats low, floats high)
{
    return ((words)nearest(low) & 0xffff) | (words)nearest(high) << 16;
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

/* The normal distribution's share beyond |x|, by Abramowitz and Stegun's 26.2.17. */
INLINE floats normal_tail(floats x)
{
    floats t = 1 / fused(magnitude(x), splat(0.2316419f), splat(1));
    floats series = splat(1.330274429f * 0.3989422804f);

    series = fused(series, t, splat(-1.821255978f * 0.3989422804f));
    series = fused(series, t, splat(1.781477937f * 0.3989422804f));
    series = fused(series, t, splat(-0.356563782f * 0.3989422804f));
    series = fused(series, t, splat(0.319381530f * 0.3989422804f));
    return series * t * exp_negative(x * x * -0.5f);
}

/* x times the normal distribution function. */
INLINE floats gelu(floats x)
{
    return fused(-magnitude(x), normal_tail(x), larger(x, splat(0)));
}

/* GELU's approximation is x (1 + tanh(u)) / 2 = x sigmoid(2u), with 2u = x (LINEAR + CUBIC x^2). */
static const float GELU_LINEAR = 1.5957691216f, GELU_CUBIC = 0.044715f * 1.5957691216f;

INLINE floats gelu_tanh_share(floats x)
{
    return sigmoid(x * fused(x * x, splat(GELU_CUBIC), splat(GELU_LINEAR)));
}

INLINE floats activate(floats x, enum activation f)
{
    switch (f) {
    case ACT_RELU:
        return choose(x < 0, splat(0), x);
    case ACT_GELU:
        return gelu(x);
    case ACT_GELU_TANH:
        return x * gelu_tanh_share(x);
    case ACT_SILU:
        return x * sigmoid(x);
    case ACT_SIGMOID:
        return sigmoid(x);
    default:
        return x;
    }
}

/* The derivative of activate(). */
INLINE floats slope(floats x, enum activation f)
{
    floats s;

    switch (f) {
    case ACT_RELU:
        return choose(x > 0, splat(1), splat(0));
    case ACT_GELU:
        s = normal_tail(x);
        return fused(x * 0.3989422804f, exp_negative(x * x * -0.5f), choose(x < 0, s, 1 - s));
    case ACT_GELU_TANH:
        s = gelu_tanh_share(x);
        return s + s * (1 - s) * x * (GELU_LINEAR + 3 * GELU_CUBIC * x * x);
    case ACT_SILU:
        s = sigmoid(x);
        return s + s * (1 - s) * x;
    case ACT_SIGMOID:
        s = sigmoid(x);
        return s * (1 - s);
    default:
        return splat(1);
    }
}

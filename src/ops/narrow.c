#include "ops/narrow.h"

#include "base/numbers.h"

#include <math.h>

enum { MIN_ROTATION = 32, LINE_WORDS = 16 };

/* Two rows of at most this length have a product below 2^31 (Cauchy-Schwarz), and so has every
 * partial sum. What is left up to sqrt(2^31) = 46,340 covers the rounding of 460,000 values. */
static const float INT16_NORM = 46000;

size_t narrowed_words(enum precision precision, size_t inputs)
{
    switch (precision) {
    case PRECISION_INT16:
        return divide_up(inputs, 2);
    case PRECISION_INT8:
        return round_up(inputs, MIN_ROTATION) / 4;
    default:
        return inputs;
    }
}

size_t narrowed_stride(enum precision precision, size_t inputs)
{
    size_t words = narrowed_words(precision, round_up(inputs, MIN_ROTATION));

    return (divide_up(words, LINE_WORDS) | 1) * LINE_WORDS; /* odd, as in pass.c */
}

static float scale_for(float step)
{
    return step > 1e-30f ? 1 / step : 0;
}

/* Gives the larger, or NaN if `a` is, so that a damaged row stays visible. */
static float larger_step(float a, float b)
{
    return b > a ? b : a;
}

static struct narrowed narrow_int16(const struct kernels *k, int16_t *out, const float *x, size_t n)
{
    struct extent extent = k->measure(x, n);
    float step = larger_step(sqrtf(extent.squares) / INT16_NORM, extent.peak / INT16_MAX);

    k->to_int16(out, x, n, scale_for(step));
    if (n % 2 != 0)
        out[n] = 0;
    return (struct narrowed){step, 0};
}

/* An orthogonal map, times the square root of what it gives, that spreads an outlier over the
 * row. Applied to both sides, it leaves their product as it was. */
static float spread(const struct engine *engine, float *y, const float *x, size_t n)
{
    size_t block = 128;

    while (n % block != 0)
        block /= 2;
    for (size_t i = 0; i < n; i += block)
        engine->kernels->hadamard(y + i, x + i, engine->signs[0] + i % MAX_ROTATION, block);
    return (float)block;
}

static struct narrowed narrow_int8(const struct engine *engine, enum side side, int8_t *out,
                                   const float *x, size_t inputs, float *spare)
{
    const struct kernels *k = engine->kernels;
    size_t n = round_up(inputs, MIN_ROTATION);

    if (n > inputs) {
        x = memmove(spare, x, inputs * sizeof *x);
        memset(spare + inputs, 0, (n - inputs) * sizeof *spare);
    }

    float gain = spread(engine, spare, x, n);
    struct extent extent = k->measure(spare, n);
    float step = isnan(extent.squares) ? NAN : extent.peak / INT8_MAX;

    if (side == SIDE_ACTIVATIONS) {
        k->to_int8(out, spare, n, scale_for(step), k->int8_offset);
        return (struct narrowed){step, 0};
    }
    /* Rounded, a pair sums to at most 128, and 255 * 128 fits in 16 bits. */
    if (k->int8_pairs_narrow)
        step = larger_step(step, k->pair_peak(spare, n) / 127.9f);

    uint32_t sum = (uint32_t)k->to_int8(out, spare, n, scale_for(step), 0);
    return (struct narrowed){step / gain, (int32_t)(sum * (uint32_t)-k->int8_offset)};
}

struct narrowed narrow(const struct engine *engine, enum precision precision, enum side side,
                       void *out, const float *x, size_t inputs, float *spare)
{
    switch (precision) {
    case PRECISION_INT16:
        return narrow_int16(engine->kernels, out, x, inputs);
    case PRECISION_INT8:
        return narrow_int8(engine, side, out, x, inputs, spare);
    default:
        memcpy(out, x, inputs * sizeof *x);
        return (struct narrowed){1, 0};
    }
}

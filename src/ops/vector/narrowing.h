/* From f32 rows to the integers that products take. */
#pragma once

#include "ops/vector/functions.h"

static struct extent measure(const float *x, size_t n)
{
    floats peak[2] = {0}, squares[2] = {0}; /* two of each, as a sum waits for the one before */

    for (size_t i = 0; i < n;)
        UNROLLED_FOR (size_t j = 0; j < 2; j++, i += LANES) {
            floats v = i < n ? load_some(x + i, n - i, 0) : splat(0);

            peak[j] = larger(peak[j], magnitude(v));
            squares[j] = fused(v, v, squares[j]);
        }
    return (struct extent){lane_max(larger(peak[0], peak[1])), lane_sum(squares[0] + squares[1])};
}

static struct extent measure_runs(const float *x, size_t n)
{
    floats peak = {0}, most = {0};

    for (const float *run = x; run < x + n; run += RUN_WORDS * 4) {
        floats squares = {0};

        UNROLLED_FOR (size_t i = 0; i < RUN_WORDS * 4; i += LANES) {
            floats v = load(run + i);

            peak = larger(peak, magnitude(v + exchange(v, 1)));
            squares = fused(v, v, squares);
        }
        UNROLLED_FOR (int distance = 4; distance < LANES; distance *= 2)
            squares += exchange(squares, distance);
        most = larger(most, squares + exchange(squares, 1));
    }
    return (struct extent){lane_max(peak), lane_max(most)};
}

static void to_int16(int16_t *y, const float *x, size_t n, float scale)
{
    size_t i = 0;

    for (; i + LANES <= n; i += LANES)
        store_int16(y + i, nearest(load(x + i) * scale));
    for (; i < n; i++)
        y[i] = (int16_t)lrintf(x[i] * scale);
}

static int32_t to_int8(int8_t *y, const float *x, size_t n, float scale, int offset)
{
    words sums = {0};
    uint32_t sum = 0;
    size_t i = 0;

    for (; i + LANES <= n; i += LANES) {
        words value = (words)nearest(load(x + i) * scale);

        sums += value;
        store_int8(y + i, (ints)(value + (uint32_t)offset));
    }
    for (; i < n; i++) {
        uint32_t value = (uint32_t)lrintf(x[i] * scale);

        sum += value;
        y[i] = (int8_t)(value + (uint32_t)offset);
    }
    for (size_t lane = 0; lane < LANES; lane++)
        sum += sums[lane];
    return (int32_t)sum;
}

/* The transform of `count` vectors that lie `distance` floats apart, in registers. */
INLINE void butterflies(float *y, size_t distance, size_t count)
{
    floats v[8];

    UNROLLED_FOR (size_t i = 0; i < count; i++)
        v[i] = load(y + i * distance);
    UNROLLED_FOR (size_t half = 1; half < count; half *= 2)
        UNROLLED_FOR (size_t i = 0; i < count; i++)
            if (!(i & half)) {
                floats a = v[i], b = v[i + half];

                v[i] = a + b;
                v[i + half] = a - b;
            }
    UNROLLED_FOR (size_t i = 0; i < count; i++)
        store(y + i * distance, v[i]);
}

INLINE void hadamard_stages(float *y, size_t n, size_t distance, size_t count)
{
    for (size_t first = 0; first < n; first += distance * count)
        for (size_t i = first; i < first + distance; i += LANES)
            butterflies(y + i, distance, count);
}

static void hadamard(float *y, const float *x, const float *scales, const float *shifts, size_t n)
{
    size_t distance = LANES;

    for (size_t i = 0; i < n; i += LANES) {
        floats v = load(x + i) * load(scales + i);

        if (shifts)
            v += load(shifts + i);
        UNROLLED_FOR (int half = 1; half < LANES; half *= 2) {
            floats sign = choose((lane_numbers() & half) != 0, splat(-1), splat(1));

            v = fused(v, sign, exchange(v, half));
        }
        store(y + i, v);
    }
    for (; distance * 8 <= n; distance *= 8)
        hadamard_stages(y, n, distance, 8);
    if (distance * 4 == n)
        hadamard_stages(y, n, distance, 4);
    else if (distance * 2 == n)
        hadamard_stages(y, n, distance, 2);
}

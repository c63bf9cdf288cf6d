/* From f32 rows to the integers that products take. */
#pragma once

#include "ops/vector/functions.h"

INLINE void take_in(floats *peak, floats *squares, floats v)
{
    *peak = larger(*peak, magnitude(v));
    *squares = fused(v, v, *squares);
}

static struct extent measure(const float *x, size_t n)
{
    floats peak[2] = {0}, squares[2] = {0}; /* two of each, as a sum waits for the one before */
    size_t i = 0;

    for (; i + 2 * LANES <= n; i += 2 * LANES)
        UNROLLED_FOR (size_t j = 0; j < 2; j++)
            take_in(&peak[j], &squares[j], load(x + i + j * LANES));
    for (; i < n; i += LANES)
        take_in(&peak[0], &squares[0], load_some(x + i, n - i, 0));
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
        UNROLLED_FOR (int bit = 2; bit < LANE_BITS; bit++)
            squares += exchange(squares, 1 << bit);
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

/* The transform across 2, 4 or 8 vectors, in registers. */
INLINE void butterflies(floats *v, size_t count)
{
    UNROLLED_FOR (size_t bit = 0; bit < 3; bit++)
        UNROLLED_FOR (size_t i = 0; i < count; i++) {
            size_t partner = i ^ (size_t)1 << bit;

            if (i < partner && partner < count) {
                floats a = v[i], b = v[partner];

                v[i] = a + b;
                v[partner] = a - b;
            }
        }
}

/* The transform of each run of `count` vectors. They go in step, since each alone is one long
 * chain of slow instructions. */
INLINE void first_stages(float *y, const float *x, const float *scales, const float *shifts,
                         size_t n, size_t count)
{
    for (size_t first = 0; first < n; first += count * LANES) {
        floats v[8];

        UNROLLED_FOR (size_t i = 0; i < count; i++) {
            v[i] = load(x + first + i * LANES) * load(scales + first + i * LANES);
            if (shifts)
                v[i] += load(shifts + first + i * LANES);
        }
        UNROLLED_FOR (int bit = 0; bit < LANE_BITS; bit++) {
            floats sign = choose((lane_numbers() & 1 << bit) != 0, splat(-1), splat(1));

            UNROLLED_FOR (size_t i = 0; i < count; i++)
                v[i] = fused(v[i], sign, exchange(v[i], 1 << bit));
        }
        butterflies(v, count);
        UNROLLED_FOR (size_t i = 0; i < count; i++)
            store(y + first + i * LANES, v[i]);
    }
}

/* Joins each `count` transforms of `length` floats into one. */
INLINE void later_stages(float *y, size_t n, size_t length, size_t count)
{
    for (size_t first = 0; first < n; first += length * count)
        for (float *at = y + first; at < y + first + length; at += LANES) {
            floats v[8];

            UNROLLED_FOR (size_t i = 0; i < count; i++)
                v[i] = load(at + i * length);
            butterflies(v, count);
            UNROLLED_FOR (size_t i = 0; i < count; i++)
                store(at + i * length, v[i]);
        }
}

static void hadamard(float *y, const float *x, const float *scales, const float *shifts, size_t n)
{
    size_t length = n >= 8 * LANES ? 8 * LANES : 2 * LANES;

    if (length == 8 * LANES)
        first_stages(y, x, scales, shifts, n, 8);
    else
        first_stages(y, x, scales, shifts, n, 2);
    for (; length * 8 <= n; length *= 8)
        later_stages(y, n, length, 8);
    if (length * 4 == n)
        later_stages(y, n, length, 4);
    else if (length * 2 == n)
        later_stages(y, n, length, 2);
}

/* Arithmetic on sizes, and on short vectors. */
#pragma once

#include <stddef.h>

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t divide_up(size_t count, size_t step)
{
    return (count + step - 1) / step;
}

static inline size_t round_up(size_t count, size_t step)
{
    return divide_up(count, step) * step;
}

/* Four sums, as each waits for the one before. */
static inline double dot(const float *a, const float *b, size_t count)
{
    double sums[4] = {0};
    size_t i = 0;

    for (; i + 4 <= count; i += 4)
        for (size_t j = 0; j < 4; j++)
            sums[j] += (double)a[i + j] * b[i + j];
    for (; i < count; i++)
        sums[0] += (double)a[i] * b[i];
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

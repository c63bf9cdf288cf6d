/* Arithmetic on sizes. */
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

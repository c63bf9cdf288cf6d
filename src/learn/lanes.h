/* Four floats at once, in the vector registers that every 64-bit CPU has. */
#pragma once

#include <stddef.h>

enum { LANES = 4 };

/* May be read from or written to any float array. */
typedef float lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(4), may_alias));

static inline float lanes_sum(lanes v)
{
    return (v[0] + v[1]) + (v[2] + v[3]);
}

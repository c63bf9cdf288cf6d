/* L-BFGS (Nocedal and Wright, Numerical Optimization, algorithm 7.4) with a backtracking search. */
#pragma once

#include "base/error.h"

struct objective {
    size_t size; /* a multiple of LANES */
    double (*evaluate)(void *context, const float *x, float *gradient);
    void *context;
    double tolerance; /* it stops when a step promises to gain less than this */
};

/* Moves x downhill from where it is. Fails only for want of memory. */
bool minimise(const struct objective *objective, float *x, struct error *err);

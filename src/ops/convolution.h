/* A causal convolution of each column by itself. */
#pragma once

#include "ops/pass.h"

enum { CONVOLUTION_MAX_TAPS = 64 };

struct convolution {
    struct mat taps;   /* [taps, width]; the last one weighs the token itself */
    const float *bias; /* [width], or NULL */
    enum activation f; /* of the result */
};

/* A span's first tokens reach back into its ancestors. y and x must not overlap. */
void ops_convolve(struct pass *p, struct mat y, struct mat x, const struct batch *batch,
                  const struct convolution *w);

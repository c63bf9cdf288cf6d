/* AdamW (Loshchilov and Hutter 2019) with gradient clipping, as torch has them. */
#pragma once

#include "ops/engine.h"

#include <stdint.h>

/* A tensor that is trained. All four arrays hold `count` floats; all but the values start as 0. */
struct trained_tensor {
    const char *name;
    size_t rank, shape[2]; /* a linear's weight is [outputs, inputs] */
    size_t count;
    float *values, *gradient;
    float *mean, *variance; /* the running means of the gradient and of its square */
    float rate_scale;       /* multiplies the learning rate: 1 for the usual */
    bool decays;            /* takes weight decay */
};

struct trained_tensors {
    struct trained_tensor *items;
    size_t count;
};

struct adamw {
    uint64_t step; /* 1 for the first */
    float rate;
    float beta1, beta2, epsilon; /* torch's are 0.9, 0.999 and 1e-8 */
    float weight_decay;
    float max_norm; /* a longer gradient is scaled down to this length; 0: never */
};

/* One step for all the groups, such as a body and its heads, whose gradients are clipped as one
 * vector and then zeroed. Gives that vector's length before clipping. If that is not finite, it
 * changes nothing. The result does not depend on the number of threads. */
double adamw_step(struct engine *engine, const struct adamw *settings,
                  const struct trained_tensors *groups, size_t group_count);

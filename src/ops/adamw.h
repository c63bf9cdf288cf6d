/* AdamW (Loshchilov and Hutter 2019) with gradient clipping, as torch has them. */
#pragma once

#include "ops/engine.h"
#include "ops/trained_tensor.h"

#include <stdint.h>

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

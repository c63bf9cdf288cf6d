/* How a row of f32 becomes a run of words in each precision. Both sides of a product go the same
 * way, and a row is scaled by itself alone. */
#pragma once

#include "ops/internal.h"

enum side { SIDE_ACTIVATIONS, SIDE_WEIGHTS };

size_t narrowed_words(enum precision precision, size_t inputs);

/* Words from one narrowed row to the next. */
size_t narrowed_stride(enum precision precision, size_t inputs);

struct narrowed {
    float step;    /* what one unit is worth */
    int32_t start; /* of a weight row's sums: it takes out the activations' offset */
};

/* `spare` has room for narrowed_stride(PRECISION_F32, inputs) floats, and may be x. */
struct narrowed narrow(const struct engine *engine, enum precision precision, enum side side,
                       void *out, const float *x, size_t inputs, float *spare);

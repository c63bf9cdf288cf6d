#pragma once

#include <stdbool.h>
#include <stddef.h>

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

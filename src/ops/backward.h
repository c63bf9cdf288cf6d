/* The operations that training adds to those of ops.h, in a pass whose limits say `training`. A
 * name that begins with d is the loss's gradient by what follows. Every sum is taken in one order,
 * whatever the number of threads. */
#pragma once

#include "ops/pass.h"

struct matmul {
    struct mat a, b;
    bool transpose_a;
    bool accumulate;
    enum precision precision; /* f32 or int16 */
};

/* y = a b, or a' b, or y += that. b has at most `widest_input` rows, and y overlaps neither. */
void ops_matmul(struct pass *p, struct mat y, struct matmul m);

/* sums += each row of x. */
void ops_sum_rows(struct pass *p, float *sums, struct mat x);

/* y = x */
void ops_copy(struct pass *p, struct mat y, struct mat x);
void ops_zero(struct mat y);

/* The reverse of ops_gather(): y[rows[i]] += x[i], and its other rows are 0. */
void ops_scatter(struct pass *p, struct mat y, struct mat x, const uint32_t *rows);

/* y = x / (1 - rate), but 0 in a share `rate` of the places, which the seed chooses. y may be x.
 * With the same seed it is its own backward pass. */
void ops_dropout(struct pass *p, struct mat y, struct mat x, float rate, uint64_t seed);

/* y = f(x) */
void ops_activate(struct pass *p, struct mat y, struct mat x, enum activation f);

/* Turns d from the gradient by f(x) into that by x, and x into f(x), which thus need not be kept.
 */
void ops_activate_backward(struct pass *p, struct mat d, struct mat x, enum activation f);

/* Turns d from the gradient by a LayerNorm's output into that by its input x, which it spoils, and
 * adds to d_gain and, if the norm has a bias, to d_bias. */
void ops_normalize_backward(struct pass *p, struct mat d, struct mat x, const struct norm *w,
                            float *d_gain, float *d_bias);

struct attention_gradients {
    struct mat y;       /* given */
    struct mat q, k, v; /* written */
};

/* For spans without parents, and heads that share no keys. It computes the weights again, so that
 * none are kept. With DeBERTa's terms, it adds to the relative's d_keys and d_queries. */
void ops_attend_backward(struct pass *p, const struct attention_gradients *d,
                         const struct batch *batch, const struct attention *a);

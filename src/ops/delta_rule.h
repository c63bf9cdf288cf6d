/* The gated delta rule (Yang, Kautz and Hatamizadeh 2024). In place of attention's keys and values,
 * each head keeps a matrix S, [key_size, value_size], which every token updates:
 *
 *     S = decay S;    S += rate k (v - S' k)';    y = S' q
 */
#pragma once

#include "ops/pass.h"

struct delta_rule {
    struct mat q, k; /* [tokens, key_heads * key_size]; fewer heads than v's are shared */
    struct mat v;    /* [tokens, heads * value_size] */
    size_t key_size; /* at most the pass's delta_key_size */
    bool tiled;      /* key heads serve the heads in turn, 0 1 0 1; else in runs, 0 0 1 1 */

    /* rate = sigmoid(b), and decay = exp(log_decay * softplus(a + a_bias)) */
    struct mat b, a;                 /* [tokens, heads] */
    const float *log_decay, *a_bias; /* [heads] */
};

/* A span starts from the state that its parent ends in. y has v's shape and overlaps no input. */
void ops_delta_rule(struct pass *p, struct mat y, const struct batch *batch,
                    const struct delta_rule *d);

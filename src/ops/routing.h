/* The operations around a layer's experts: rows choose some, are grouped by them, and get their
 * outputs back. */
#pragma once

#include "ops/ops.h"

struct route {
    uint32_t index; /* of an expert, or of a row */
    float weight;
};

struct routing {
    size_t chosen;
    bool renormalised; /* the weights are a softmax over the chosen experts, not over all */

    /* Room that ops_route() fills: */
    struct route *by_row;    /* [rows, chosen]: their experts */
    struct route *by_expert; /* [rows * chosen]: each expert's rows, ascending */
    uint32_t *starts;        /* [experts + 2]: where each expert's begin, and the last's end */
};

/* Each row chooses the experts with its largest logits; of equal ones, the first. */
void ops_route(struct pass *p, const struct routing *r, struct mat logits);

/* y[i] = x[routes[i].index] */
void ops_gather_routed(struct pass *p, struct mat y, struct mat x, const struct route *routes);

/* y[routes[i].index] += routes[i].weight * x[i]. The indices are distinct. */
void ops_add_routed(struct pass *p, struct mat y, struct mat x, const struct route *routes);

/* gpt-oss's gate: a = a * sigmoid(gain * a) * (b + 1), with a held below `limit` and b within it.
 * b is overwritten. */
void ops_gate_clamped(struct pass *p, struct mat a, struct mat b, float gain, float limit);

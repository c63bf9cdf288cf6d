/* One layer's experts, each a gated feed-forward block, as linears over the cache's bytes. */
#pragma once

#include "weights/loader.h"

struct expert_names {
    const char *weight;
    const char *exponents; /* of MXFP4 blocks in safetensors; else NULL */
    const char *bias;      /* or NULL */
};

struct expert_format {
    /* If each expert has tensors of its own, what precedes its number and a dot in their names.
     * With NULL, a tensor's first dimension is the expert. */
    const char *list;
    struct expert_names gate, up, down; /* without `up`, the gate's tensor holds both */
    bool alternating;                   /* and then row by row, not in halves */
    bool transposed;
};

/* Where the rows of one of an expert's matrices lie. */
struct expert_rows {
    enum tensor_type type;
    size_t piece;
    bool has_exponents; /* in the next piece */
    size_t first, step; /* row r is stored as row first + r * step */
    size_t value_step;  /* 1, or a stored row's length if it is transposed */
};

struct expert_layer {
    size_t count, width, wide;
    size_t chosen; /* by each token */

    struct expert_cache *cache;
    size_t first; /* in the cache */
    enum precision precision;
    struct expert_rows gate, up, down;
    const float *up_biases, *down_biases; /* [count, 2 * wide] and [count, width]; or NULL */
};

/* The caller sets the sizes. Layers are loaded in the order in which they run. */
void expert_layer_load(struct expert_layer *layer, struct loader *l,
                       const struct expert_format *format);

/* Must not move while it is in use. */
struct open_expert {
    struct linear up; /* with its gate stacked above it */
    struct linear down;
    const struct expert_layer *layer;
    const uint8_t *pieces[EXPERT_PIECES];
};

/* As expert_cache_take(), for the layer's own numbering. */
bool expert_layer_take(struct open_expert *out, const struct expert_layer *layer, size_t expert);

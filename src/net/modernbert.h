/* ModernBERT (Warner et al. 2024): a pre-norm encoder with rotary positions and a gated
 * feed-forward block, most of whose layers attend to a local window. */
#pragma once

#include "net/encoder.h"

enum modernbert_reach { MODERNBERT_GLOBAL, MODERNBERT_LOCAL, MODERNBERT_REACHES };

struct modernbert {
    struct encoder_shape shape;
    enum activation activation;
    size_t window;                                /* a local layer sees distances below this */
    const float *frequencies[MODERNBERT_REACHES]; /* [head_size / 2] */
    struct row_source embeddings;
    struct norm embedding_norm, final_norm;
    struct modernbert_layer *layers;
};

/* Lists the tensors under "encoder.", and raises the limits to hold a pass. */
bool modernbert_load(struct modernbert *net, struct fields *config, struct loader *l,
                     struct pass_limits *limits);

/* The final states are in the result's x. */
struct activations modernbert_forward(struct pass *p, const struct modernbert *net,
                                      const struct batch *batch, enum output_rows output);

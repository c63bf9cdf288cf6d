/* DeBERTa-v2 and v3 (He et al. 2021): a post-norm encoder whose attention also scores each token
 * against the bucket of its distance from the other:
 *
 *     score(i, j) = (q[i] k[j] + q[i] K[r] + k[j] Q[r]) / sqrt(3 * head_size),  r = bucket(i - j)
 */
#pragma once

#include "net/post_norm.h"

struct deberta {
    struct encoder_shape shape;
    struct row_source embeddings;
    struct norm embedding_norm;
    struct post_norm_layer *layers;

    size_t reach;            /* the distance from which the buckets stay the same */
    const uint16_t *buckets; /* [2 * reach + 1] */
    struct mat distances;    /* [buckets, width]: an embedding for each */
    struct norm distance_norm;
    float *projections; /* [layers, buckets, 2 * width]: Q and K, which no input changes */
};

/* Lists the tensors under "encoder.", and raises the limits to hold a pass. */
bool deberta_load(struct deberta *net, struct fields *config, struct loader *l,
                  struct pass_limits *limits);

/* Computes the projections, once the weights are prepared, in passes of `pass_rows`. */
void deberta_warm(struct pass *p, const struct deberta *net, size_t pass_rows);

/* The final states are in the result's x. */
struct activations deberta_forward(struct pass *p, const struct deberta *net,
                                   const struct batch *batch, enum output_rows output);

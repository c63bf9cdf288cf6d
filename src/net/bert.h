/* BERT (Devlin et al. 2019) and XLM-RoBERTa: post-norm encoders with learned positions. */
#pragma once

#include "net/post_norm.h"

struct bert {
    struct encoder_shape shape;
    size_t first_position; /* RoBERTa's positions start after its padding id */
    struct row_source words, positions;
    struct mat token_type; /* [1, width]: every token is of the first type */
    struct norm embedding_norm;
    struct post_norm_layer *layers;
};

bool bert_recognises(const json_t *config);

/* Lists the tensors, and raises the limits to hold a pass. */
bool bert_load(struct bert *net, struct fields *config, struct loader *l,
               struct pass_limits *limits);

/* The most tokens in a sequence. */
static inline size_t bert_longest(const struct bert *net)
{
    return net->shape.positions - net->first_position;
}

/* The final states. */
struct mat bert_forward(struct pass *p, const struct bert *net, const struct batch *batch,
                        enum output_rows output);

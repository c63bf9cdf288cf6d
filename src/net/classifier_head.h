/* The head of transformers' ForSequenceClassification models. From a sequence's first state, or the
 * mean of them all:
 *
 *     logits = W2 LN(f(W1 pooled))
 *
 * where only ModernBERT has the norm. */
#pragma once

#include "net/encoder.h"

struct classifier_head {
    bool pools_mean;
    struct linear hidden;       /* [width, width] */
    enum activation activation; /* ACT_NONE stands for tanh */
    struct norm norm;           /* or zeroed */
    struct linear logits;       /* [labels, width] */
    struct parameters parameters;
};

/* Raises the limits to hold a pass. */
bool classifier_head_load(struct classifier_head *head, const struct encoder *body, size_t labels,
                          struct fields *config, struct pass_limits *limits);

/* What it needs of the body. Each sequence must mark its first token, and no other. */
static inline enum output_rows classifier_head_rows(const struct classifier_head *head)
{
    return head->pools_mean ? ALL_ROWS : MARKED_ROWS;
}

struct classified {
    struct mat pooled; /* [spans, width] */
    struct mat logits; /* [spans, labels] */
};

/* Leaves a->x and a->qkv as they are. */
struct classified classifier_head_forward(struct pass *p, const struct classifier_head *head,
                                          const struct activations *a, const struct batch *batch);

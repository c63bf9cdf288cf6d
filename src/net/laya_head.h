/* Laya's decision head: pre-norm layers without positions over an encoder's states, then a logit
 * for each option's marker. It follows DecisionModel in the laya package, less the act head. */
#pragma once

#include "net/scorer.h"

enum { LAYA_QUESTION_TYPES = 3 };

struct laya_head {
    size_t layer_count, head_size;
    struct mat type_embeddings; /* [LAYA_QUESTION_TYPES, width], to be added before the head */
    struct laya_head_layer *layers;
    struct norm scorer_norm;
    struct scorer scorer;
    struct parameters parameters;
};

/* `config` is rl_agent_config.json. Raises the limits to hold a pass. */
bool laya_head_load(struct laya_head *head, struct fields *config, size_t width, struct loader *l,
                    struct pass_limits *limits);

/* Goes on from the encoder's activations, and gives a column with a logit for each mark. */
struct mat laya_head_forward(struct pass *p, const struct laya_head *head, struct activations a,
                             const struct batch *batch);

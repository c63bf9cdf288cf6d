/* A mixture of experts in place of a feed-forward block: Qwen3-MoE's and gpt-oss's. A pass's tokens
 * are grouped by expert, so each expert's weights are needed once, and in a known order. */
#pragma once

#include "ops/routing.h"
#include "weights/expert_layer.h"

enum { MAX_EXPERTS = 1024, MAX_EXPERT_WIDE = 1 << 16 };

struct experts_config {
    size_t count;  /* in a layer; 0 if the model has none */
    size_t chosen; /* by each token */
    size_t wide;
    bool renormalised; /* as in struct routing */
    bool is_gpt_oss;   /* with biases, ops_gate_clamped() and its own layouts */
    float gate_gain, gate_limit;
};

/* All but the sizes. */
#define EXPERTS_OF_GPT_OSS \
    ((struct experts_config){.renormalised = true, .is_gpt_oss = true, 1.702f, 7})

struct experts_block {
    struct linear router;
    struct expert_layer layer;
};

/* From the layer that is the loader's scope, in whichever layout it has. */
void experts_load(struct experts_block *w, struct loader *l, const struct experts_config *c,
                  size_t width, bool from_gguf);

/* Adds what experts_begin() takes. */
void experts_add_limits(struct pass_limits *limits, const struct experts_config *c);

struct experts_work {
    const struct experts_config *c;
    enum activation activation;
    struct mat logits;
    struct routing routing;
    struct mat rows, wide;
};

/* At the start of a pass, so that reading begins at once. The caller lends two mats with a row for
 * each token: one as wide as the model, and one twice as wide as an expert, or wider. */
struct experts_work experts_begin(struct pass *p, const struct experts_config *c,
                                  enum activation activation, struct expert_cache *cache,
                                  struct mat rows, struct mat wide);

/* x += the weighted outputs of the experts that each row of `input` chooses. After a failed read,
 * which loader_check_intact() reports, it adds nothing. */
void experts_add(struct pass *p, struct mat x, struct mat input, const struct experts_block *w,
                 const struct experts_work *s);

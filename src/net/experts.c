#include "net/experts.h"

static const struct expert_format GGUF = {
    .gate = {"ffn_gate_exps.weight"},
    .up = {"ffn_up_exps.weight"},
    .down = {"ffn_down_exps.weight"},
};
static const struct expert_format GGUF_FUSED = {
    .gate = {"ffn_gate_up_exps.weight"},
    .down = {"ffn_down_exps.weight"},
};
static const struct expert_format QWEN = {
    .list = "mlp.experts.",
    .gate = {"gate_proj.weight"},
    .up = {"up_proj.weight"},
    .down = {"down_proj.weight"},
};
static const struct expert_format QWEN_FUSED = {
    .gate = {"mlp.experts.gate_up_proj"},
    .down = {"mlp.experts.down_proj"},
};
static const struct expert_format GPT_OSS_GGUF = {
    .gate = {"ffn_gate_exps.weight", .bias = "ffn_gate_exps.bias"},
    .up = {"ffn_up_exps.weight", .bias = "ffn_up_exps.bias"},
    .down = {"ffn_down_exps.weight", .bias = "ffn_down_exps.bias"},
};
static const struct expert_format GPT_OSS_MXFP4 = {
    .gate = {"mlp.experts.gate_up_proj_blocks", "mlp.experts.gate_up_proj_scales",
             "mlp.experts.gate_up_proj_bias"},
    .down = {"mlp.experts.down_proj_blocks", "mlp.experts.down_proj_scales",
             "mlp.experts.down_proj_bias"},
    .alternating = true,
};
static const struct expert_format GPT_OSS_PLAIN = {
    .gate = {"mlp.experts.gate_up_proj", .bias = "mlp.experts.gate_up_proj_bias"},
    .down = {"mlp.experts.down_proj", .bias = "mlp.experts.down_proj_bias"},
    .alternating = true,
    .transposed = true,
};

static const struct expert_format *find_format(const struct loader *l,
                                               const struct experts_config *c, bool from_gguf)
{
    if (c->is_gpt_oss && from_gguf)
        return &GPT_OSS_GGUF;
    if (c->is_gpt_oss)
        return loader_find(l, GPT_OSS_PLAIN.gate.weight) ? &GPT_OSS_PLAIN : &GPT_OSS_MXFP4;
    if (from_gguf)
        return loader_find(l, GGUF_FUSED.gate.weight) ? &GGUF_FUSED : &GGUF;
    return loader_find(l, QWEN_FUSED.gate.weight) ? &QWEN_FUSED : &QWEN;
}

void experts_load(struct experts_block *w, struct loader *l, const struct experts_config *c,
                  size_t width, bool from_gguf)
{
    struct linear_part router = {
        .weight = from_gguf       ? "ffn_gate_inp.weight"
                  : c->is_gpt_oss ? "mlp.router.weight"
                                  : "mlp.gate.weight",
        .outputs = c->count,
    };

    if (c->is_gpt_oss)
        router.bias = from_gguf ? "ffn_gate_inp.bias" : "mlp.router.bias";
    /* Exact, since a small error there can choose another expert. */
    loader_linear(l, &w->router,
                  &(struct linear_spec){.inputs = width, .parts = {router}, .exact = true});
    w->layer = (struct expert_layer){c->count, width, c->wide, c->chosen};
    expert_layer_load(&w->layer, l, find_format(l, c, from_gguf));
}

void experts_add_limits(struct pass_limits *limits, const struct experts_config *c)
{
    limits->floats_per_token += c->count + 2 * c->chosen * sizeof(struct route) / sizeof(float);
    limits->other_floats += c->count + 2;
    limits->cpu_only = "experts";
}

struct experts_work experts_begin(struct pass *p, const struct experts_config *c,
                                  enum activation activation, struct expert_cache *cache,
                                  struct mat rows, struct mat wide)
{
    struct experts_work s = {c, activation, .routing = {c->chosen, c->renormalised}, rows, wide};
    size_t tokens = rows.rows;

    expert_cache_begin_pass(cache);
    s.logits = pass_mat(p, tokens, c->count);
    s.routing.by_row = pass_alloc(p, tokens * c->chosen, sizeof(struct route));
    s.routing.by_expert = pass_alloc(p, tokens * c->chosen, sizeof(struct route));
    s.routing.starts = pass_alloc(p, c->count + 2, sizeof(uint32_t));
    return s;
}

static void run_expert(struct pass *p, struct mat rows, const struct open_expert *w,
                       const struct experts_work *s)
{
    size_t wide = s->c->wide;
    struct mat both = mat_cols(mat_rows(s->wide, 0, rows.rows), 0, 2 * wide);
    struct mat gate = mat_cols(both, 0, wide), up = mat_cols(both, wide, wide);

    ops_linear(p, both, rows, &w->up);
    if (s->c->is_gpt_oss)
        ops_gate_clamped(p, gate, up, s->c->gate_gain, s->c->gate_limit);
    else
        ops_gate(p, gate, gate, up, s->activation);
    ops_linear(p, rows, gate, &w->down);
}

/* A row's sum is in the order of its experts, whatever else is in the pass or in memory. */
void experts_add(struct pass *p, struct mat x, struct mat input, const struct experts_block *w,
                 const struct experts_work *s)
{
    const struct expert_layer *layer = &w->layer;
    const uint32_t *starts = s->routing.starts;
    struct mat logits = mat_rows(s->logits, 0, input.rows);
    struct open_expert expert;

    ops_linear(p, logits, input, &w->router);
    ops_route(p, &s->routing, logits);
    for (size_t e = 0; e < layer->count; e++)
        if (starts[e] == starts[e + 1])
            expert_cache_skip(layer->cache, layer->first + e);
    for (size_t e = 0; e < layer->count; e++) {
        const struct route *routes = s->routing.by_expert + starts[e];
        struct mat rows = mat_cols(mat_rows(s->rows, 0, starts[e + 1] - starts[e]), 0, x.cols);

        if (rows.rows == 0 || !expert_layer_take(&expert, layer, e))
            continue;
        ops_gather_routed(p, rows, input, routes);
        run_expert(p, rows, &expert, s);
        expert_cache_give_back(layer->cache, layer->first + e);
        ops_add_routed(p, x, rows, routes);
    }
}

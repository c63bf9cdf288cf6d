#include "net/decoder_names.h"

#include <stdio.h>

/* The first name that is there counts. */
static const struct {
    const char *gguf, *hub[9];
} names[] = {
    [ROLE_EMBEDDINGS] = {"token_embd", {"embed_tokens", "wte", "embed_in", "word_embeddings"}},
    [ROLE_POSITIONS] = {"position_embd", {"wpe", "embed_positions"}},
    [ROLE_FINAL_NORM] = {"output_norm",
                         {"norm", "embedding_norm", "ln_f", "final_layer_norm", "final_layernorm"}},
    [ROLE_LFM2_FINAL_NORM] = {"token_embd_norm", {"embedding_norm"}},
    [ROLE_OUTPUT] = {"output", {"lm_head", "language_model.lm_head", "embed_out"}},

    [ROLE_MIXER_NORM] = {"attn_norm",
                         {"input_layernorm", "operator_norm", "ln_1", "self_attn_layer_norm"}},
    [ROLE_FALCON_MIXER_NORM] = {"attn_norm_2", {"ln_attn"}},
    [ROLE_POST_MIXER_NORM] = {"post_attention_norm",
                              {"post_attention_layernorm", "post_operator_norm"}},
    [ROLE_QKV] = {"attn_qkv",
                  {"attn.c_attn", "self_attn.qkv_proj", "attention.query_key_value",
                   "self_attention.query_key_value"}},
    [ROLE_QUERY] = {"attn_q", {"self_attn.q_proj", "attn.q_proj"}},
    [ROLE_KEY] = {"attn_k", {"self_attn.k_proj", "attn.k_proj"}},
    [ROLE_VALUE] = {"attn_v", {"self_attn.v_proj", "attn.v_proj"}},
    [ROLE_HEAD_GATES] = {"attn_gate", {"self_attn.gate_proj", "self_attn.g_proj"}},
    [ROLE_QUERY_NORM] = {"attn_q_norm", {"self_attn.q_norm", "self_attn.q_layernorm"}},
    [ROLE_KEY_NORM] = {"attn_k_norm", {"self_attn.k_norm", "self_attn.k_layernorm"}},
    [ROLE_ATTENTION_OUT] = {"attn_output",
                            {"self_attn.o_proj", "self_attn.out_proj", "self_attn.dense",
                             "attn.c_proj", "attn.out_proj", "attention.dense",
                             "self_attention.dense"}},
    [ROLE_CONVOLUTION_IN] = {"shortconv.in_proj", {"conv.in_proj"}},
    [ROLE_CONVOLUTION] = {"shortconv.conv", {"conv.conv"}},
    [ROLE_CONVOLUTION_OUT] = {"shortconv.out_proj", {"conv.out_proj"}},
    [ROLE_DELTA_QKV] = {"attn_qkv", {"linear_attn.in_proj_qkv"}},
    [ROLE_DELTA_GATES] = {"attn_gate", {"linear_attn.in_proj_z"}},
    [ROLE_DELTA_B] = {"ssm_beta", {"linear_attn.in_proj_b"}},
    [ROLE_DELTA_A] = {"ssm_alpha", {"linear_attn.in_proj_a"}},
    [ROLE_DELTA_CONVOLUTION] = {"ssm_conv1d", {"linear_attn.conv1d"}},
    [ROLE_DELTA_NORM] = {"ssm_norm", {"linear_attn.norm"}},
    [ROLE_DELTA_OUT] = {"ssm_out", {"linear_attn.out_proj"}},

    [ROLE_FEED_NORM] = {"ffn_norm",
                        {"post_attention_layernorm", "ffn_norm", "ln_2", "final_layer_norm"}},
    [ROLE_GEMMA_FEED_NORM] = {"ffn_norm", {"pre_feedforward_layernorm"}},
    [ROLE_FALCON_FEED_NORM] = {"attn_norm", {"ln_mlp"}},
    [ROLE_POST_FEED_NORM] = {"post_ffw_norm", {"post_feedforward_layernorm", "post_ffn_norm"}},
    [ROLE_GATE] = {"ffn_gate", {"mlp.gate_proj", "feed_forward.w1"}},
    [ROLE_UP] = {"ffn_up",
                 {"mlp.up_proj", "mlp.gate_up_proj", "feed_forward.w3", "mlp.c_fc", "mlp.fc_in",
                  "mlp.fc1", "fc1", "mlp.dense_h_to_4h"}},
    [ROLE_DOWN] = {"ffn_down",
                   {"mlp.down_proj", "feed_forward.w2", "mlp.c_proj", "mlp.fc_out", "mlp.fc2",
                    "fc2", "mlp.dense_4h_to_h"}},
};

static struct module module_named(const struct module_finder *s, const char *name)
{
    struct module m = {.name = name};

    snprintf(m.weight, sizeof m.weight, "%s.weight", name);
    snprintf(m.bias, sizeof m.bias, "%s.bias", name);
    m.tensor = loader_find(s->l, m.weight);
    m.has_bias = loader_find(s->l, m.bias);
    return m;
}

struct module decoder_find(const struct module_finder *s, enum role role)
{
    if (s->c->from_gguf)
        return module_named(s, names[role].gguf);
    for (const char *const *name = names[role].hub; *name; name++)
        if (module_named(s, *name).tensor)
            return module_named(s, *name);
    return module_named(s, names[role].hub[0]);
}

struct module_finder decoder_finder(struct loader *l, const struct decoder_config *c)
{
    static const char *const prefixes[] = {
        "model.",
        "model.language_model.",
        "language_model.model.",
        "language_model.",
        "transformer.",
        "gpt_neox.",
        "model.decoder.",
        "decoder.",
    };
    bool short_list =
        c->architecture == GPT2 || c->architecture == GPT_J || c->architecture == FALCON;
    struct module_finder s = {l, c, "", c->from_gguf ? "blk" : short_list ? "h" : "layers"};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        loader_scope(l, "%s", prefixes[i]);
        if (decoder_find(&s, ROLE_EMBEDDINGS).tensor)
            s.prefix = prefixes[i];
    }
    return s;
}

void decoder_enter_layer(struct module_finder *s, size_t layer)
{
    s->layer = layer;
    loader_scope(s->l, "%s%s.%zu.", s->prefix, s->layers, layer);
}

/* The image half, which Ollama keeps in the same file; a spare layer; a family's own head. */
static bool may_go_unused(const struct decoder_config *c, struct str name)
{
    char layer[32];

    for (size_t i = c->depth; i < c->depth + c->spare_layers; i++) {
        snprintf(layer, sizeof layer, "blk.%zu.", i);
        if (str_starts_with(name, str_of(layer)))
            return true;
    }
    return str_starts_with(name, STR("v.")) || str_starts_with(name, STR("mm.")) ||
           (c->headless && !str_starts_with(name, STR("blk.")));
}

bool decoder_check_all_loaded(const struct decoder_config *c, const struct checkpoint *checkpoint,
                              struct error *err)
{
    const struct tensor *t;

    for (size_t i = 0; (t = checkpoint_tensor(checkpoint, i)); i++)
        if (!t->loaded && !may_go_unused(c, str_of(t->name)))
            return fail(err, ERR_MODEL, "%s: what the tensor %.120s does is not implemented",
                        checkpoint_path(checkpoint), t->name);
    return true;
}

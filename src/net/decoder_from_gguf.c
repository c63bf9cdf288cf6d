/* Reads a GGUF's metadata as llama.cpp does, with what it assumes of each architecture. */
#include "net/decoder_config.h"

#include "base/numbers.h"
#include "ops/convolution.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>

struct metadata {
    struct fields *f;
    const struct gguf *gguf;
    const char *architecture;
    char key[96];
    const char *names_read[64];
    size_t read_count;
};

/* "llama." + name, valid until the next call. The key then counts as understood. */
static const char *key(struct metadata *m, const char *name)
{
    assert(m->read_count < COUNT_OF(m->names_read));
    m->names_read[m->read_count++] = name;
    snprintf(m->key, sizeof m->key, "%s.%s", m->architecture, name);
    return m->key;
}

/* An array with a value for each layer, or NULL if the key has none. */
static const struct gguf_array *per_layer(const struct decoder_config *c, struct metadata *m,
                                          const char *name)
{
    const struct gguf_array *array = gguf_array(m->gguf, key(m, name));

    if (!array || (array->count == c->depth && !array->strings))
        return array;
    field_reject(m->f, m->key, "must have a number for each of the %zu layers", c->depth);
    return NULL;
}

static void expect(struct metadata *m, const char *name, double implemented)
{
    const json_t *value = field_get(m->f, key(m, name));

    if (value && json_number_value(value) != implemented)
        field_reject(m->f, m->key, "is %g, but only %g is implemented", json_number_value(value),
                     implemented);
}

/* A hybrid lists the key heads by layer, with none for a convolution. */
static void read_key_heads(struct decoder_config *c, struct metadata *m)
{
    const struct gguf_array *counts = per_layer(c, m, "attention.head_count_kv");
    bool seen = false;

    c->kv_heads = field_size_or(m->f, m->key, 1, 256, c->heads);
    for (size_t i = 0; counts && i < c->depth; i++) {
        double count = gguf_number(counts, i);

        if (count == 0 && c->architecture != QWEN3_5) {
            c->mixers[i] = MIXER_CONVOLUTION;
        } else if (count >= 1 && count <= 256 && (!seen || count == (double)c->kv_heads)) {
            c->kv_heads = (size_t)count;
            seen = true;
        } else {
            field_reject(m->f, m->key, "must be the same, from 1 to 256, in all attention layers");
        }
    }
}

static void read_sizes(struct decoder_config *c, struct metadata *m)
{
    struct fields *f = m->f;
    const char *epsilon =
        c->has.layer_norms ? "attention.layer_norm_epsilon" : "attention.layer_norm_rms_epsilon";

    c->width = field_size(f, key(m, "embedding_length"), 1, DECODER_MAX_WIDTH);
    c->depth = field_size(f, key(m, "block_count"), 1, DECODER_MAX_DEPTH);
    c->context = field_size(f, key(m, "context_length"), 1, 1 << 24);
    c->heads = field_size(f, key(m, "attention.head_count"), 1, 256);
    c->head_size =
        field_size_or(f, key(m, "attention.key_length"), 2, DECODER_MAX_HEAD, c->width / c->heads);
    c->taps = field_size_or(f, key(m, "shortconv.l_cache"), 1, CONVOLUTION_MAX_TAPS, 3);
    c->epsilon = (float)(c->architecture == GEMMA3 ? field_number_or(f, key(m, epsilon), 0, 1, 1e-6)
                                                   : field_number(f, key(m, epsilon), 0, 1));
    read_key_heads(c, m);
    decoder_config_derive(c, f, key(m, "attention.head_count"));
}

static void read_delta_layers(struct decoder_config *c, struct metadata *m)
{
    struct fields *f = m->f;
    struct delta_shape *d = &c->delta;
    size_t interval = field_size_or(f, key(m, "full_attention_interval"), 1, 256, 4);
    const struct gguf_array *listed = per_layer(c, m, "attention.recurrent_layers");

    for (size_t i = 0; i < c->depth; i++)
        if (listed ? gguf_number(listed, i) != 0 : (i + 1) % interval != 0)
            c->mixers[i] = MIXER_DELTA_RULE;
    c->taps = field_size(f, key(m, "ssm.conv_kernel"), 1, CONVOLUTION_MAX_TAPS);
    d->key_size = d->value_size = field_size(f, key(m, "ssm.state_size"), 1, DECODER_MAX_HEAD);
    d->key_heads = field_size(f, key(m, "ssm.group_count"), 1, 256);
    d->heads = field_size(f, key(m, "ssm.time_step_rank"), 1, 256);
    decoder_config_check_delta(c, f, m->key);
    expect(m, "ssm.inner_size", (double)delta_values(*d));
    key(m, "rope.dimension_sections"); /* for an image's axes; a text's all agree */
    c->spare_layers = field_size_or(f, key(m, "nextn_predict_layers"), 0, c->depth - 1, 0);
    c->depth -= c->spare_layers;
}

static void read_experts(struct decoder_config *c, struct metadata *m)
{
    struct experts_config *e = &c->experts;

    *e = c->architecture == GPT_OSS ? EXPERTS_OF_GPT_OSS
                                    : (struct experts_config){.renormalised = true};
    e->count = field_size(m->f, key(m, "expert_count"), 1, MAX_EXPERTS);
    e->chosen = field_size(m->f, key(m, "expert_used_count"), 1, e->count);
    e->wide = field_size(m->f, key(m, "expert_feed_forward_length"), 1, MAX_EXPERT_WIDE);
    for (size_t i = 0; i < c->depth; i++)
        c->routed[i] = true;
}

static void read_window(struct decoder_config *c, struct metadata *m)
{
    size_t window = field_size_or(m->f, key(m, "attention.sliding_window"), 0, 1 << 24, 0);
    const struct gguf_array *pattern = per_layer(c, m, "attention.sliding_window_pattern");
    size_t usual = c->architecture == GEMMA3 ? 6 : c->architecture == GPT_OSS ? 2 : 0;
    size_t period = field_size_or(m->f, m->key, 1, 256, usual);

    if (window == 0)
        return;
    if (!pattern && !period) { /* it does not say which layers: within the window, all agree */
        c->context = min_size(c->context, window);
        return;
    }
    c->window = window;
    for (size_t i = 0; i < c->depth; i++) {
        bool windowed = pattern ? gguf_number(pattern, i) != 0 : (i + 1) % period != 0;

        if (windowed && c->mixers[i] == MIXER_FULL_ATTENTION)
            c->mixers[i] = MIXER_WINDOW_ATTENTION;
    }
}

static void read_yarn(const struct decoder_config *c, struct metadata *m,
                      struct decoder_rotation *r, struct stretch s)
{
    struct fields *f = m->f;

    s.few_turns = field_number_or(f, key(m, "rope.scaling.yarn_beta_slow"), 1e-6, 1e6, 1);
    s.many_turns = field_number_or(f, key(m, "rope.scaling.yarn_beta_fast"), 1e-6, 1e6, 32);
    decoder_rotation_yarn(r, s, c->architecture != GPT_OSS); /* no key holds its "truncate" */
    r->gain = (float)field_number_or(f, key(m, "rope.scaling.yarn_attn_factor"), 1e-3, 100,
                                     decoder_rotation_yarn_gain(s.factor, 1));
    expect(m, "rope.scaling.yarn_ext_factor", 1);
    expect(m, "rope.scaling.yarn_log_multiplier", 0);
}

static void read_rotary(struct decoder_config *c, struct metadata *m)
{
    enum { NONE, LINEAR, YARN, LONGROPE };
    static const char *const scalings[] = {"none", "linear", "yarn", "longrope", NULL};
    struct fields *f = m->f;
    struct decoder_rotation *r = &c->rotations[MIXER_FULL_ATTENTION];
    int scaling = field_choice_or(f, key(m, "rope.scaling.type"), scalings, LINEAR);
    size_t turned = field_size_or(f, key(m, "rope.dimension_count"), 0, 1 << 24, c->head_size);
    size_t pairs = decoder_config_pairs(c, f, m->key, turned);
    size_t first_context =
        field_size_or(f, key(m, "rope.scaling.original_context_length"), 1, 1 << 24, c->context);
    /* Ollama's Gemma 3 files spell the bases otherwise or not at all, and leave out the scaling
     * that the models with a long context have. */
    bool from_ollama = c->architecture == GEMMA3 && !field_get(f, key(m, "rope.freq_base"));
    double slowdown = field_number_or(f, key(m, "rope.scaling.factor"), 0, 1e6,
                                      from_ollama && c->context >= 131072 ? 8 : 0);
    double base =
        field_number_or(f, key(m, "rope.global.freq_base"), 1, 1e12, from_ollama ? 1e6 : 1e4);
    double window_base = field_number_or(f, key(m, "rope.local.freq_base"), 1, 1e12, 1e4);

    base = field_number_or(f, key(m, "rope.freq_base"), 1, 1e12, base);
    window_base = field_number_or(f, key(m, "rope.freq_base_swa"), 1, 1e12, window_base);
    slowdown = slowdown > 0 ? slowdown : 1;
    *r = decoder_rotation_of(pairs, base, scaling == LINEAR ? slowdown : 1);
    if (scaling == YARN)
        read_yarn(c, m, r, (struct stretch){slowdown, (double)first_context});
    r->gain *= (float)field_number_or(f, key(m, "rope.scaling.attn_factor"), 1e-3, 100, 1);
    if (c->architecture == PHI3) /* as in decoder_rotation_from_json.c */
        c->context = min_size(c->context, first_context);
    c->rotations[MIXER_WINDOW_ATTENTION] =
        c->architecture == GPT_OSS ? *r : decoder_rotation_of(pairs, window_base, 1);

    const struct gguf_array *rotating =
        c->architecture == SMOLLM3 ? per_layer(c, m, "attention.rope_pattern") : NULL;

    for (size_t i = 0; rotating && i < c->depth; i++)
        c->unrotated[i] = gguf_number(rotating, i) == 0;
}

static void refuse_switches(const struct decoder_config *c, struct metadata *m)
{
    static const char *const head_sizes[] = {
        "attention.value_length",
        "attention.key_length_swa",
        "attention.value_length_swa",
        "rope.dimension_count_swa",
    };

    for (size_t i = 0; i < COUNT_OF(head_sizes); i++)
        expect(m, head_sizes[i], (double)c->head_size);
    expect(m, "rope.scale_linear", 1);
    expect(m, "rope.freq_scale", 1);
    if (field_size_or(m->f, key(m, "pooling_type"), 0, 16, 0) > 0)
        field_reject(m->f, m->key, "marks an embedding model or a reranker, not a chat model");
    if (!field_bool_or(m->f, key(m, "attention.causal"), true) && !c->headless)
        field_reject(m->f, m->key, "must be true");
}

static bool is_understood(const struct metadata *m, const char *name)
{
    /* The tensors show these, or they bear only on another kind of norm, on images or on a scaling
     * that is not chosen. */
    static const char *const idle[] = {
        "feed_forward_length",
        "vocab_size",
        "tensor_data_layout",
        "attention.layer_norm_",
        "vision.",
        "mm.",
        "rope.scaling.finetuned",
        "rope.scaling.yarn_",
    };

    for (size_t i = 0; i < COUNT_OF(idle); i++)
        if (str_starts_with(str_of(name), str_of(idle[i])))
            return true;
    for (size_t i = 0; i < m->read_count; i++)
        if (strcmp(name, m->names_read[i]) == 0)
            return true;
    return false;
}

/* llama.cpp gains keys all the time, so one that we did not read is refused, unless it is 0. */
static void refuse_unread_keys(struct metadata *m, const json_t *keys, bool have_values)
{
    size_t length = strlen(m->architecture);
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)keys, name, value) {
        bool own = strncmp(name, m->architecture, length) == 0 && name[length] == '.';
        bool rotates_weights = str_starts_with(str_of(name), STR("prism."));
        bool is_zero = have_values && json_is_number(value) && json_number_value(value) == 0;

        if (!is_zero && (rotates_weights || (own && !is_understood(m, name + length + 1))))
            field_reject(m->f, name, "is not implemented");
    }
}

bool decoder_config_from_gguf(struct decoder_config *c, const struct gguf *gguf, const char *path,
                              struct error *err)
{
    struct fields f = fields_of(gguf_metadata(gguf), path, ERR_MODEL, err);
    struct metadata m = {&f, gguf, .architecture = field_string(&f, "general.architecture")};

    c->from_gguf = true;
    decoder_config_choose(c, &f, "general.architecture");
    read_sizes(c, &m);
    if (c->architecture == QWEN3_5)
        read_delta_layers(c, &m);
    if (c->architecture == QWEN3_MOE || c->architecture == GPT_OSS)
        read_experts(c, &m);
    if (c->architecture == GPT_NEOX)
        c->has.parallel_blocks = field_bool_or(&f, key(&m, "use_parallel_residual"), true);
    if (c->architecture == STABLELM) /* converters have set it in error; the tensors tell */
        key(&m, "use_parallel_residual");
    read_window(c, &m);
    read_rotary(c, &m);
    refuse_switches(c, &m);
    c->logit_cap = (float)field_number_or(&f, key(&m, "final_logit_softcapping"), 0, 1e6, 0);
    refuse_unread_keys(&m, gguf_metadata(gguf), true);
    refuse_unread_keys(&m, gguf_array_keys(gguf), false);
    if (c->architecture == GEMMA3 && c->depth == 62) /* the 27B model's; no key holds it */
        c->attention_scale = sqrtf((float)c->heads / (float)c->width);
    c->begin_token = -1;
    if (field_get(&f, "tokenizer.ggml.bos_token_id"))
        c->begin_token = (int32_t)field_size(&f, "tokenizer.ggml.bos_token_id", 0, INT32_MAX);
    return f.ok;
}

/* Reads config.json as transformers' configuration classes do, in their old spellings too. */
#include "net/decoder_config.h"

#include "ops/convolution.h"

#include <math.h>

enum window_use { NO_WINDOW, WINDOW, WINDOW_IF_USED /* "use_sliding_window" */ };

/* How each class differs from Llama's. The numbers are what a config may leave out. */
static const struct dialect {
    const char *epsilon_key, *activation_key;
    double epsilon;
    size_t heads, kv_heads, head_size, context, window, taps;
    enum window_use window_use;
    bool short_keys;        /* n_embd, n_layer, n_head and n_positions */
    bool lists_layers;      /* it reads "layer_types" */
    enum mixer other_mixer; /* a hybrid's */
} dialects[DECODER_ARCHITECTURES] = {
    /* clang-format off */
    [MISTRAL]  = {.window_use = WINDOW, .window = 4096},
    [SMOLLM3]  = {.window_use = WINDOW_IF_USED, .lists_layers = true},
    [QWEN2]    = {.window_use = WINDOW_IF_USED, .window = 4096, .lists_layers = true},
    [QWEN3]    = {.window_use = WINDOW_IF_USED, .window = 4096, .lists_layers = true,
                  .head_size = 128},
    [QWEN3_MOE] = {.kv_heads = 4, .context = 32768,
                   .window_use = WINDOW_IF_USED, .window = 4096},
    [QWEN3_5]  = {.kv_heads = 4, .head_size = 256, .context = 32768,
                  .lists_layers = true, .other_mixer = MIXER_DELTA_RULE, .taps = 4},
    [GEMMA3]   = {.activation_key = "hidden_activation",
                  .heads = 8, .kv_heads = 4, .head_size = 256, .context = 131072,
                  .window_use = WINDOW, .window = 4096, .lists_layers = true},
    [GPT2]     = {.epsilon_key = "layer_norm_epsilon", .epsilon = 1e-5, .short_keys = true,
                  .activation_key = "activation_function", .context = 1024},
    [GPT_NEOX] = {.epsilon_key = "layer_norm_eps", .epsilon = 1e-5},
    [GPT_J]    = {.epsilon_key = "layer_norm_epsilon", .epsilon = 1e-5, .short_keys = true,
                  .activation_key = "activation_function"},
    [GPT_OSS]  = {.epsilon = 1e-5, .kv_heads = 8, .head_size = 64, .context = 131072,
                  .window_use = WINDOW, .window = 128, .lists_layers = true},
    [OPT]      = {.epsilon = 1e-5, .activation_key = "activation_function"},
    [FALCON]   = {.epsilon_key = "layer_norm_epsilon", .epsilon = 1e-5,
                  .activation_key = "activation"},
    [PHI]      = {.epsilon_key = "layer_norm_eps", .epsilon = 1e-5},
    [PHI3]     = {.epsilon = 1e-5, .context = 4096, .window_use = WINDOW},
    [STABLELM] = {.epsilon_key = "layer_norm_eps", .epsilon = 1e-5, .kv_heads = 32,
                  .context = 4096},
    [LFM2]     = {.epsilon_key = "norm_eps", .epsilon = 1e-5,
                  .lists_layers = true, .other_mixer = MIXER_CONVOLUTION, .taps = 3},
    [LFM3]     = {.epsilon_key = "norm_eps", .epsilon = 1e-5, .head_size = 128,
                  .window_use = WINDOW, .window = 256,
                  .lists_layers = true, .other_mixer = MIXER_CONVOLUTION, .taps = 7},
    /* clang-format on */
};

/* A dialect's own value, if it has one. */
#define OR(own, llamas) ((own) ? (own) : (llamas))

static struct str model_type(const json_t *config)
{
    return json_str(json_object_get(config, "model_type"));
}

static struct str class_name(const json_t *config)
{
    return json_str(json_array_get(json_object_get(config, "architectures"), 0));
}

/* The config of the text half, for a model that also sees. */
static const json_t *text_half(const json_t *config)
{
    static const char *const seeing[] = {"gemma3", "lfm2_vl", "lfm3_vl", "qwen3_5"};

    for (size_t i = 0; i < COUNT_OF(seeing); i++)
        if (str_is(model_type(config), seeing[i]))
            return json_object_get(config, "text_config");
    return config;
}

bool decoder_recognises(const json_t *config)
{
    return decoder_config_knows(model_type(config)) || text_half(config) != config ||
           str_ends_with(class_name(config), STR("ForCausalLM"));
}

static void refuse_if_set(struct fields *f, const char *key)
{
    if (field_get(f, key) && !json_is_false(field_get(f, key)))
        field_reject(f, key, "is not implemented");
}

static void require_true(struct fields *f, const char *key)
{
    if (!field_bool_or(f, key, true))
        field_reject(f, key, "must be true");
}

static void require_generator(struct fields *f)
{
    struct str name = class_name(f->object);

    if (name.length > 0 && !str_ends_with(name, STR("ForCausalLM")) &&
        !str_ends_with(name, STR("LMHeadModel")) &&
        !str_ends_with(name, STR("ForConditionalGeneration")))
        field_reject(f, "architectures", "names %.*s, which does not generate text",
                     STR_BRIEF(name));
}

static bool is_mxfp4(const json_t *quantization)
{
    return str_is(json_str(json_object_get(quantization, "quant_method")), "mxfp4");
}

static void refuse_switches(const struct decoder_config *c, struct fields *f)
{
    static const char *const never[] = {
        "_remove_final_layer_norm",        "add_cross_attention", "alibi",
        "attn_logit_softcapping",          "per_layer_config",    "rope_interleaved",
        "scale_attn_by_inverse_layer_idx",
    };
    static const char *const always[] = {"attn_output_gate", "do_layer_norm_before",
                                         "layer_norm_elementwise_affine"};

    for (size_t i = 0; i < COUNT_OF(never); i++)
        refuse_if_set(f, never[i]);
    for (size_t i = 0; i < COUNT_OF(always); i++)
        require_true(f, always[i]);
    if (c->architecture != QWEN3_MOE && c->architecture != GPT_OSS)
        refuse_if_set(f, "num_local_experts");
    if (c->architecture != GPT_OSS || !is_mxfp4(field_get(f, "quantization_config")))
        refuse_if_set(f, "quantization_config");
    if (!c->headless) {
        refuse_if_set(f, "use_bidirectional_attention");
        require_true(f, "is_causal");
    }
}

static void read_activation(struct decoder_config *c, struct fields *f, const char *key)
{
    static const char *const names[] = {
        "silu", "gelu_new", "gelu_pytorch_tanh", "gelu_fast", "gelu", "relu", NULL};
    static const enum activation kinds[] = {ACT_SILU,      ACT_GELU_TANH, ACT_GELU_TANH,
                                            ACT_GELU_TANH, ACT_GELU,      ACT_RELU};
    int index = field_choice_or(f, key, names, -1);

    if (index >= 0)
        c->activation = kinds[index];
}

static size_t read_key_heads(const struct decoder_config *c, struct fields *f, size_t usual)
{
    if (c->architecture != FALCON)
        return field_size_or(f, "num_key_value_heads", 1, 256, usual);
    if (field_bool_or(f, "new_decoder_architecture", false))
        return field_size_or(f, "num_kv_heads", 1, 256, usual);
    return field_bool_or(f, "multi_query", true) ? 1 : c->heads;
}

static void read_sizes(struct decoder_config *c, struct fields *f, const struct dialect *d)
{
    const char *heads_key = d->short_keys ? "n_head" : "num_attention_heads";

    c->width = field_size(f, d->short_keys ? "n_embd" : "hidden_size", 1, DECODER_MAX_WIDTH);
    c->depth = field_size(f, d->short_keys ? "n_layer" : "num_hidden_layers", 1, DECODER_MAX_DEPTH);
    c->context = field_size_or(f, d->short_keys ? "n_positions" : "max_position_embeddings", 1,
                               1 << 24, OR(d->context, 2048));
    c->heads =
        d->heads ? field_size_or(f, heads_key, 1, 256, d->heads) : field_size(f, heads_key, 1, 256);
    c->kv_heads = read_key_heads(c, f, OR(d->kv_heads, c->heads));
    c->head_size =
        field_size_or(f, "head_dim", 2, DECODER_MAX_HEAD, OR(d->head_size, c->width / c->heads));
    c->epsilon =
        (float)field_number_or(f, OR(d->epsilon_key, "rms_norm_eps"), 0, 1, OR(d->epsilon, 1e-6));
    decoder_config_derive(c, f, heads_key);
    if (d->other_mixer == MIXER_CONVOLUTION)
        c->taps = field_size_or(f, "conv_L_cache", 1, CONVOLUTION_MAX_TAPS, d->taps);
    else
        read_activation(c, f, OR(d->activation_key, "hidden_act"));
}

static void read_delta_sizes(struct decoder_config *c, struct fields *f, const struct dialect *d)
{
    c->taps = field_size_or(f, "linear_conv_kernel_dim", 1, CONVOLUTION_MAX_TAPS, d->taps);
    c->delta.heads = field_size_or(f, "linear_num_value_heads", 1, 256, 32);
    c->delta.key_heads = field_size_or(f, "linear_num_key_heads", 1, 256, 16);
    c->delta.key_size = field_size_or(f, "linear_key_head_dim", 1, DECODER_MAX_HEAD, 128);
    c->delta.value_size = field_size_or(f, "linear_value_head_dim", 1, DECODER_MAX_HEAD, 128);
    decoder_config_check_delta(c, f, "linear_num_value_heads");
}

static size_t read_window(struct fields *f, const struct dialect *d)
{
    if (d->window_use == NO_WINDOW ||
        (d->window_use == WINDOW_IF_USED && !field_bool_or(f, "use_sliding_window", false)))
        return 0;
    if (!json_object_get(f->object, "sliding_window")) /* whereas null turns it off */
        return d->window;
    return field_size_or(f, "sliding_window", 1, 1 << 24, 0);
}

static bool lists(const json_t *array, size_t number)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_integer_value(json_array_get(array, i)) == (json_int_t)number)
            return true;
    return false;
}

static enum mixer implied_mixer(const struct decoder_config *c, struct fields *f, size_t layer)
{
    const json_t *attending = field_array(f, "full_attn_idxs");
    enum mixer full = MIXER_FULL_ATTENTION, window = c->window ? MIXER_WINDOW_ATTENTION : full;

    switch (c->architecture) {
    case SMOLLM3:
        return c->unrotated[layer] ? window : full;
    case QWEN2:
    case QWEN3:
        return layer >= field_size_or(f, "max_window_layers", 0, 1024, 28) ? window : full;
    case QWEN3_5:
        return (layer + 1) % field_size_or(f, "full_attention_interval", 1, 256, 4)
                   ? MIXER_DELTA_RULE
                   : full;
    case GEMMA3:
        return (layer + 1) % field_size_or(f, "sliding_window_pattern", 1, 256, 6) ? window : full;
    case GPT_OSS:
        return layer % 2 ? full : window;
    case LFM2:
        return attending && !lists(attending, layer) ? MIXER_CONVOLUTION : full;
    case LFM3:
        return layer % 2 || layer == 0 ? MIXER_CONVOLUTION : layer % 4 ? full : window;
    default:
        return window;
    }
}

static enum mixer listed_mixer(struct fields *f, const struct dialect *d, struct str name,
                               size_t layer)
{
    static const char *const names[] = {
        [MIXER_FULL_ATTENTION] = "full_attention",
        [MIXER_WINDOW_ATTENTION] = "sliding_attention",
        [MIXER_CONVOLUTION] = "conv",
        [MIXER_DELTA_RULE] = "linear_attention",
    };

    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (str_is(name, names[i]) && (i < ATTENTION_KINDS || i == d->other_mixer))
            return (enum mixer)i;
    field_reject(f, "layer_types", "gives layer %zu the type \"%.*s\", which is not implemented",
                 layer, STR_BRIEF(name));
    return MIXER_FULL_ATTENTION;
}

static void read_layers(struct decoder_config *c, struct fields *f, const struct dialect *d)
{
    const json_t *list = d->lists_layers ? field_array(f, "layer_types") : NULL;
    const json_t *rotating = field_array(f, "no_rope_layers"); /* despite its name */
    size_t interval = field_size_or(f, "no_rope_layer_interval", 1, 1024, 4);

    for (size_t i = 0; i < c->depth; i++) {
        if (c->architecture == SMOLLM3)
            c->unrotated[i] = rotating ? !json_integer_value(json_array_get(rotating, i))
                                       : (i + 1) % interval == 0;
        c->mixers[i] = list ? listed_mixer(f, d, json_str(json_array_get(list, i)), i)
                            : implied_mixer(c, f, i);
    }
}

static void read_falcon_blocks(struct decoder_config *c, struct fields *f)
{
    bool newer = field_bool_or(f, "new_decoder_architecture", false);

    if (newer)
        require_true(f, "parallel_attn");
    c->has.parallel_blocks = field_bool_or(f, "parallel_attn", true);
    c->has.shared_norm = c->has.parallel_blocks &&
                         field_size_or(f, "num_ln_in_parallel_attn", 1, 2, newer ? 2 : 1) == 1;
}

static void read_experts(struct decoder_config *c, struct fields *f)
{
    struct experts_config *e = &c->experts;
    bool is_qwen = c->architecture == QWEN3_MOE;
    const char *count_key = field_get(f, "num_local_experts") ? "num_local_experts" : "num_experts";
    const json_t *dense = is_qwen ? field_array(f, "mlp_only_layers") : NULL;
    size_t step = is_qwen ? field_size_or(f, "decoder_sparse_step", 1, DECODER_MAX_DEPTH, 1) : 1;

    *e = is_qwen ? (struct experts_config){0} : EXPERTS_OF_GPT_OSS;
    e->count = field_size(f, count_key, 1, MAX_EXPERTS);
    e->chosen = field_size(f, "num_experts_per_tok", 1, e->count);
    e->wide =
        field_size(f, is_qwen ? "moe_intermediate_size" : "intermediate_size", 1, MAX_EXPERT_WIDE);
    if (is_qwen) {
        e->renormalised = field_bool_or(f, "norm_topk_prob", false);
    } else {
        e->gate_gain = (float)field_number_or(f, "swiglu_alpha", 1e-3, 1e3, e->gate_gain);
        e->gate_limit = (float)field_number_or(f, "swiglu_limit", 0, 1e6, e->gate_limit);
    }
    for (size_t i = 0; i < c->depth; i++)
        c->routed[i] = !lists(dense, i) && (i + 1) % step == 0;
}

/* The keys that only one class has. */
static void read_own_keys(struct decoder_config *c, struct fields *f, const struct dialect *d)
{
    switch (c->architecture) {
    case QWEN3_MOE:
    case GPT_OSS:
        read_experts(c, f);
        break;
    case QWEN3_5:
        read_delta_sizes(c, f, d);
        break;
    case GEMMA3:
        c->attention_scale =
            (float)(1 / sqrt(field_number_or(f, "query_pre_attn_scalar", 1, 1e6, 256)));
        c->logit_cap = (float)field_number_or(f, "final_logit_softcapping", 1e-3, 1e6, 0);
        break;
    case GPT2:
        if (!field_bool_or(f, "scale_attn_weights", true))
            c->attention_scale = 1;
        break;
    case GPT_NEOX:
        c->has.parallel_blocks = field_bool_or(f, "use_parallel_residual", true);
        break;
    case OPT:
        if (field_size_or(f, "word_embed_proj_dim", 1, DECODER_MAX_WIDTH, c->width) != c->width)
            field_reject(f, "word_embed_proj_dim", "must equal \"hidden_size\"");
        break;
    case FALCON:
        read_falcon_blocks(c, f);
        break;
    case PHI:
        c->has.head_norms = field_bool_or(f, "qk_layernorm", false);
        break;
    case STABLELM:
        refuse_if_set(f, "qk_layernorm"); /* with gains for each head */
        c->has.parallel_blocks = field_bool_or(f, "use_parallel_residual", false);
        c->has.shared_norm = c->has.parallel_blocks;
        break;
    case LFM3:
        c->epsilon = (float)field_number_or(f, "rms_norm_eps", 0, 1, c->epsilon);
        c->has.post_norms = field_bool_or(f, "use_sandwich_norm", true);
        c->has.head_gates = field_bool_or(f, "use_attention_gate", true);
        break;
    default:
        break;
    }
}

bool decoder_config_from_json(struct decoder_config *c, const json_t *config, struct error *err)
{
    struct fields whole = fields_of(config, "config.json", ERR_MODEL, err);
    const json_t *text = text_half(config);
    const char *where = text == config ? "config.json" : "config.json's text_config";
    struct fields f = fields_of(text, where, ERR_MODEL, err);

    decoder_config_choose(c, &f, "model_type");
    if (!f.ok)
        return false;
    if (!c->headless)
        require_generator(&whole);
    refuse_switches(c, &whole);
    f.ok = whole.ok;
    refuse_switches(c, &f);

    const struct dialect *d = &dialects[c->architecture];

    read_sizes(c, &f, d);
    c->window = read_window(&f, d);
    read_layers(c, &f, d);
    decoder_rotations_from_json(c, &f);
    read_own_keys(c, &f, d);
    c->untied = !field_bool_or(&f, "tie_word_embeddings", true);
    c->begin_token = -1;
    if (field_get(&f, "bos_token_id"))
        c->begin_token = (int32_t)field_size(&f, "bos_token_id", 0, INT32_MAX);
    return f.ok;
}

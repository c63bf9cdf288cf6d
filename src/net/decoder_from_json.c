/* Reads config.json as transformers' configuration classes do, in their old spellings too. */
#include "net/decoder_config.h"

#include <math.h>

static const char *const model_types[] = {
    [LLAMA] = "llama",     [MISTRAL] = "mistral",
    [SMOLLM3] = "smollm3", [QWEN2] = "qwen2",
    [QWEN3] = "qwen3",     [GEMMA3] = "gemma3_text",
    [GPT2] = "gpt2",       [LFM2] = "lfm2",
    [LFM3] = "lfm3",       NULL,
};

static const char *const layer_types[] = {
    [MIXER_FULL_ATTENTION] = "full_attention",
    [MIXER_WINDOW_ATTENTION] = "sliding_attention",
    [MIXER_CONVOLUTION] = "conv",
    NULL,
};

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
    struct str type = model_type(config);
    bool sees = str_is(type, "gemma3") || str_is(type, "lfm2_vl") || str_is(type, "lfm3_vl");

    return sees ? json_object_get(config, "text_config") : config;
}

bool decoder_recognises(const json_t *config)
{
    for (const char *const *type = model_types; *type; type++)
        if (str_is(model_type(config), *type))
            return true;
    return text_half(config) != config || str_ends_with(class_name(config), STR("ForCausalLM"));
}

static void refuse_other_heads(struct fields *f)
{
    struct str name = class_name(f->object);

    if (name.length > 0 && !str_ends_with(name, STR("ForCausalLM")) &&
        !str_ends_with(name, STR("LMHeadModel")) &&
        !str_ends_with(name, STR("ForConditionalGeneration")))
        field_reject(f, "architectures", "names %.*s, which does not generate text",
                     STR_BRIEF(name));
}

static void refuse_switches(struct fields *f)
{
    static const char *const switches[] = {
        "add_cross_attention", "attn_logit_softcapping",          "quantization_config",
        "rope_interleaved",    "scale_attn_by_inverse_layer_idx", "use_bidirectional_attention",
        "per_layer_config",
    };

    for (size_t i = 0; i < COUNT_OF(switches); i++)
        if (field_get(f, switches[i]) && !json_is_false(field_get(f, switches[i])))
            field_reject(f, switches[i], "is not implemented");
    if (!field_bool_or(f, "is_causal", true))
        field_reject(f, "is_causal", "must be true");
}

static void read_activation(struct decoder_config *c, struct fields *f, const char *key)
{
    static const char *const names[] = {"silu", "gelu_new", "gelu_pytorch_tanh",
                                        "gelu", "relu",     NULL};
    static const enum activation kinds[] = {ACT_SILU, ACT_GELU_TANH, ACT_GELU_TANH, ACT_GELU,
                                            ACT_RELU};
    int index = field_choice_or(f, key, names, -1);

    if (index >= 0)
        c->activation = kinds[index];
}

static void read_gpt2(struct decoder_config *c, struct fields *f)
{
    c->width = field_size(f, "n_embd", 1, DECODER_MAX_WIDTH);
    c->depth = field_size(f, "n_layer", 1, DECODER_MAX_DEPTH);
    c->heads = c->kv_heads = field_size(f, "n_head", 1, 256);
    c->head_size = c->width / c->heads;
    c->context = field_size_or(f, "n_positions", 1, 1 << 24, 1024);
    c->epsilon = (float)field_number_or(f, "layer_norm_epsilon", 0, 1, 1e-5);
    decoder_config_derive(c, f, "n_head");
    read_activation(c, f, "activation_function");
    if (!field_bool_or(f, "scale_attn_weights", true))
        c->attention_scale = 1;
}

/* Published Gemma 3 configs leave out whatever equals their class's default. */
static void read_sizes(struct decoder_config *c, struct fields *f)
{
    bool gemma = c->architecture == GEMMA3,
         lfm = c->architecture == LFM2 || c->architecture == LFM3;
    size_t usual_head = gemma ? 256 : c->architecture == QWEN3 || c->architecture == LFM3 ? 128 : 0;

    c->width = field_size(f, "hidden_size", 1, DECODER_MAX_WIDTH);
    c->depth = field_size(f, "num_hidden_layers", 1, DECODER_MAX_DEPTH);
    c->heads = gemma ? field_size_or(f, "num_attention_heads", 1, 256, 8)
                     : field_size(f, "num_attention_heads", 1, 256);
    c->kv_heads = field_size_or(f, "num_key_value_heads", 1, 256, gemma ? 4 : c->heads);
    c->head_size = field_size_or(f, "head_dim", 2, DECODER_MAX_HEAD,
                                 usual_head ? usual_head : c->width / c->heads);
    c->context = field_size_or(f, "max_position_embeddings", 1, 1 << 24, gemma ? 131072 : 2048);
    c->epsilon = (float)(lfm ? field_number_or(f, "norm_eps", 0, 1, 1e-5) : 1e-6);
    if (c->architecture != LFM2)
        c->epsilon = (float)field_number_or(f, "rms_norm_eps", 0, 1, c->epsilon);
    decoder_config_derive(c, f, "num_attention_heads");
    if (!lfm)
        read_activation(c, f, gemma ? "hidden_activation" : "hidden_act");
}

static void read_window(struct decoder_config *c, struct fields *f)
{
    bool optional =
        c->architecture == QWEN2 || c->architecture == QWEN3 || c->architecture == SMOLLM3;
    bool unset = !json_object_get(f->object, "sliding_window"); /* whereas null turns it off */

    if (c->architecture == LLAMA || c->architecture == LFM2 ||
        (optional && !field_bool_or(f, "use_sliding_window", false)))
        return;
    c->window = field_size_or(f, "sliding_window", 1, 1 << 24, 0);
    if (unset && c->architecture != SMOLLM3)
        c->window = c->architecture == LFM3 ? 256 : 4096;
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
    bool windowed = true; /* with no window set, it is full attention */

    if (c->architecture == LFM2 && attending && !lists(attending, layer))
        return MIXER_CONVOLUTION;
    if (c->architecture == LFM3 && (layer % 2 != 0 || layer == 0))
        return MIXER_CONVOLUTION;
    if (c->architecture == LFM3)
        windowed = layer % 4 == 0;
    else if (c->architecture == GEMMA3)
        windowed = (layer + 1) % field_size_or(f, "sliding_window_pattern", 1, 256, 6) != 0;
    else if (c->architecture == QWEN2 || c->architecture == QWEN3)
        windowed = layer >= field_size_or(f, "max_window_layers", 0, 1024, 28);
    else if (c->architecture == SMOLLM3)
        windowed = c->unrotated[layer];
    return windowed && c->window ? MIXER_WINDOW_ATTENTION : MIXER_FULL_ATTENTION;
}

static enum mixer listed_mixer(struct fields *f, const json_t *list, size_t layer)
{
    struct str name = json_str(json_array_get(list, layer));

    for (size_t i = 0; layer_types[i]; i++)
        if (str_is(name, layer_types[i]))
            return (enum mixer)i;
    field_reject(f, "layer_types", "gives layer %zu the type \"%.*s\", which is not implemented",
                 layer, STR_BRIEF(name));
    return MIXER_FULL_ATTENTION;
}

static void read_layers(struct decoder_config *c, struct fields *f)
{
    bool uniform = c->architecture == LLAMA || c->architecture == MISTRAL;
    const json_t *list = uniform ? NULL : field_array(f, "layer_types");
    const json_t *rotating = field_array(f, "no_rope_layers"); /* despite its name */
    size_t interval = field_size_or(f, "no_rope_layer_interval", 1, 1024, 4);

    for (size_t i = 0; i < c->depth; i++) {
        if (c->architecture == SMOLLM3)
            c->unrotated[i] = rotating ? !json_integer_value(json_array_get(rotating, i))
                                       : (i + 1) % interval == 0;
        c->mixers[i] = list ? listed_mixer(f, list, i) : implied_mixer(c, f, i);
    }
}

/* Llama 3 slows only the pairs that turn few times within its first context length. */
static void slow_long_waves(float *frequencies, size_t pairs, struct fields *rope)
{
    double slowdown = field_number(rope, "factor", 1, 1e6);
    double low = field_number(rope, "low_freq_factor", 0, 1e6);
    double high = field_number(rope, "high_freq_factor", low + 1e-6, 1e7);
    double context = field_number(rope, "original_max_position_embeddings", 1, 1e9);

    for (size_t i = 0; i < pairs; i++) {
        double turns = context * frequencies[i] / (2 * M_PI);
        double kept = fmin(fmax((turns - low) / (high - low), 0), 1);

        frequencies[i] *= (float)(kept + (1 - kept) / slowdown);
    }
}

static const json_t *rope_parameters(const struct decoder_config *c, struct fields *f,
                                     enum mixer kind)
{
    const json_t *all = field_object(f, "rope_parameters"), *old = field_object(f, "rope_scaling");
    const json_t *own = json_object_get(all, layer_types[kind]);

    if (old && (c->architecture != GEMMA3 || kind == MIXER_FULL_ATTENTION))
        return old;
    if (!all && c->architecture == LFM3)
        field_reject(f, "rope_parameters", "is missing");
    return own ? own : all;
}

static double rope_base(const struct decoder_config *c, struct fields *f, enum mixer kind)
{
    bool long_waves =
        c->architecture == GEMMA3 || c->architecture == LFM2 || c->architecture == LFM3;
    double usual = c->architecture == SMOLLM3 ? 2e6 : long_waves ? 1e6 : 1e4;

    if (c->architecture == GEMMA3 && kind == MIXER_WINDOW_ATTENTION)
        return field_number_or(f, "rope_local_base_freq", 1, 1e12, 1e4);
    return field_number_or(f, "rope_theta", 1, 1e12, usual);
}

static void read_rotary(struct decoder_config *c, struct fields *f, enum mixer kind)
{
    enum { PLAIN, LINEAR, LLAMA3, PROPORTIONAL };
    static const char *const types[] = {"default", "linear", "llama3", "proportional", NULL};
    const json_t *parameters = rope_parameters(c, f, kind);
    double base = rope_base(c, f, kind);
    double share = field_number_or(f, "partial_rotary_factor", 0, 1, 1);
    size_t pairs = c->head_size / 2;

    if (!f->ok)
        return;

    struct fields rope = fields_of(parameters, "config.json's rotation", ERR_MODEL, f->err);
    int type = field_choice_or(&rope, "rope_type", types, field_choice_or(&rope, "type", types, 0));
    bool slowed = type == LINEAR || type == PROPORTIONAL;

    base = field_number_or(&rope, "rope_theta", 1, 1e12, base);
    share = field_number_or(&rope, "partial_rotary_factor", 0, 1, share);
    decoder_config_rotate(c, kind, base, slowed ? field_number_or(&rope, "factor", 1, 1e6, 1) : 1);
    if (type == LLAMA3)
        slow_long_waves(c->frequencies[kind], pairs, &rope);
    if (share != 1 && type != PROPORTIONAL)
        field_reject(&rope, "partial_rotary_factor", "is implemented only as \"proportional\"");
    for (size_t i = (size_t)(share * (double)pairs); i < pairs; i++)
        c->frequencies[kind][i] = 0;
    f->ok = rope.ok;
}

static void read_rotary_model(struct decoder_config *c, struct fields *f)
{
    read_sizes(c, f);
    read_window(c, f);
    read_layers(c, f);
    read_rotary(c, f, MIXER_FULL_ATTENTION);
    read_rotary(c, f, MIXER_WINDOW_ATTENTION);
    c->taps = field_size_or(f, "conv_L_cache", 1, 64, c->architecture == LFM3 ? 7 : 3);
    if (c->architecture == GEMMA3) {
        c->attention_scale =
            (float)(1 / sqrt(field_number_or(f, "query_pre_attn_scalar", 1, 1e6, 256)));
        c->logit_cap = (float)field_number_or(f, "final_logit_softcapping", 1e-3, 1e6, 0);
    }
    if (c->architecture == LFM3) {
        c->post_norms = field_bool_or(f, "use_sandwich_norm", true);
        c->head_gates = field_bool_or(f, "use_attention_gate", true);
    }
}

bool decoder_config_from_json(struct decoder_config *c, const json_t *config, struct error *err)
{
    struct fields whole = fields_of(config, "config.json", ERR_MODEL, err);
    const json_t *text = text_half(config);
    const char *where = text == config ? "config.json" : "config.json's text_config";
    struct fields f = fields_of(text, where, ERR_MODEL, err);

    field_string(&f, "model_type");
    c->architecture =
        (enum decoder_architecture)field_choice_or(&f, "model_type", model_types, LLAMA);
    if (!f.ok)
        return false;
    refuse_other_heads(&whole);
    refuse_switches(&whole);
    f.ok = whole.ok;
    refuse_switches(&f);
    if (c->architecture == GPT2)
        read_gpt2(c, &f);
    else
        read_rotary_model(c, &f);
    c->untied = !field_bool_or(&f, "tie_word_embeddings", true);
    c->begin_token = -1;
    if (field_get(&f, "bos_token_id"))
        c->begin_token = (int32_t)field_size(&f, "bos_token_id", 0, INT32_MAX);
    return f.ok;
}

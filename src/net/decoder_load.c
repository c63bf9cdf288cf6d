/* Finds a decoder's weights, under whichever names its architecture and file format use. */
#include "net/decoder.h"

#include <stdio.h>

/* What one module is called. A bias is loaded wherever there is one. */
struct role {
    const char *gguf;
    const char *hub[4]; /* the first that is there */
};

static const struct role EMBEDDINGS = {"token_embd", {"embed_tokens", "wte"}};
static const struct role POSITIONS = {"position_embd", {"wpe"}};
static const struct role FINAL_NORM = {"output_norm", {"norm", "embedding_norm", "ln_f"}};
static const struct role LFM2_FINAL_NORM = {"token_embd_norm", {"embedding_norm"}};
static const struct role OUTPUT = {"output", {"lm_head", "language_model.lm_head"}};

static const struct role MIXER_NORM = {"attn_norm", {"input_layernorm", "operator_norm", "ln_1"}};
static const struct role QKV = {"attn_qkv", {"attn.c_attn"}};
static const struct role QUERY = {"attn_q", {"self_attn.q_proj"}};
static const struct role KEY = {"attn_k", {"self_attn.k_proj"}};
static const struct role VALUE = {"attn_v", {"self_attn.v_proj"}};
static const struct role HEAD_GATES = {"attn_gate", {"self_attn.gate_proj", "self_attn.g_proj"}};
static const struct role QUERY_NORM = {"attn_q_norm",
                                       {"self_attn.q_norm", "self_attn.q_layernorm"}};
static const struct role KEY_NORM = {"attn_k_norm", {"self_attn.k_norm", "self_attn.k_layernorm"}};
static const struct role ATTENTION_OUT = {
    "attn_output", {"self_attn.o_proj", "self_attn.out_proj", "attn.c_proj"}};
static const struct role CONVOLUTION_IN = {"shortconv.in_proj", {"conv.in_proj"}};
static const struct role CONVOLUTION = {"shortconv.conv", {"conv.conv"}};
static const struct role CONVOLUTION_OUT = {"shortconv.out_proj", {"conv.out_proj"}};
static const struct role POST_MIXER_NORM = {"post_attention_norm",
                                            {"post_attention_layernorm", "post_operator_norm"}};

static const struct role FEED_NORM = {"ffn_norm", {"post_attention_layernorm", "ffn_norm", "ln_2"}};
static const struct role GEMMA_FEED_NORM = {"ffn_norm", {"pre_feedforward_layernorm"}};
static const struct role GATE = {"ffn_gate", {"mlp.gate_proj", "feed_forward.w1"}};
static const struct role UP = {"ffn_up", {"mlp.up_proj", "feed_forward.w3", "mlp.c_fc"}};
static const struct role DOWN = {"ffn_down", {"mlp.down_proj", "feed_forward.w2", "mlp.c_proj"}};
static const struct role POST_FEED_NORM = {"post_ffw_norm",
                                           {"post_feedforward_layernorm", "post_ffn_norm"}};

struct module_finder {
    struct loader *l;
    const struct decoder_config *c;
    const char *prefix; /* of all but the output matrix */
};

struct module {
    const char *name;
    char weight[64], bias[64];
    const struct tensor *tensor; /* its weight, or NULL */
    bool has_bias;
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

static struct module find(const struct module_finder *s, const struct role *role)
{
    if (s->c->from_gguf)
        return module_named(s, role->gguf);
    for (const char *const *name = role->hub; *name; name++)
        if (module_named(s, *name).tensor)
            return module_named(s, *name);
    return module_named(s, role->hub[0]);
}

static void enter_layer(const struct module_finder *s, size_t layer)
{
    const char *list = s->c->from_gguf ? "blk" : s->c->architecture == GPT2 ? "h" : "layers";

    loader_scope(s->l, "%s%s.%zu.", s->prefix, list, layer);
}

static void read_norm(const struct module_finder *s, struct norm *w, const struct role *role,
                      size_t width)
{
    struct norm_spec spec = {
        .epsilon = s->c->epsilon,
        .bias = s->c->architecture == GPT2,
        .rms = s->c->architecture != GPT2,
        .gain_offset = s->c->architecture == GEMMA3 && !s->c->from_gguf ? 1 : 0,
    };

    loader_norm(s->l, w, find(s, role).name, width, spec);
}

struct part {
    const struct role *role; /* NULL ends the list */
    size_t outputs;
};

static void read_linear(const struct module_finder *s, struct linear *w, size_t inputs,
                        const struct part parts[4])
{
    bool paired = s->c->from_gguf && (s->c->architecture == LLAMA || s->c->architecture == SMOLLM3);
    struct module modules[4];
    struct linear_spec spec = {
        .inputs = inputs,
        .transposed = s->c->architecture == GPT2 && !s->c->from_gguf,
    };

    for (size_t i = 0; i < COUNT_OF(modules) && parts[i].role; i++) {
        bool rotated = parts[i].role == &QUERY || parts[i].role == &KEY;

        modules[i] = find(s, parts[i].role);
        spec.parts[i] = (struct linear_part){
            .weight = modules[i].weight,
            .bias = modules[i].has_bias ? modules[i].bias : NULL,
            .outputs = parts[i].outputs,
            .paired_head = paired && rotated ? s->c->head_size : 0,
        };
    }
    loader_linear(s->l, w, &spec);
}

static void read_dense(const struct module_finder *s, struct linear *w, const struct role *role,
                       size_t outputs, size_t inputs)
{
    read_linear(s, w, inputs, (struct part[4]){{role, outputs}});
}

static void read_attention(const struct module_finder *s, struct decoder_layer *w)
{
    const struct decoder_config *c = s->c;
    size_t queries = c->heads * c->head_size, keys = c->kv_heads * c->head_size;
    struct part parts[] = {
        {&QUERY, queries},
        {&KEY, keys},
        {&VALUE, keys},
        {c->head_gates ? &HEAD_GATES : NULL, c->heads},
    };

    if (c->architecture == GPT2)
        read_dense(s, &w->in, &QKV, queries + 2 * keys, c->width);
    else
        read_linear(s, &w->in, c->width, parts);
    if (c->head_norms) {
        read_norm(s, &w->query_norm, &QUERY_NORM, c->head_size);
        read_norm(s, &w->key_norm, &KEY_NORM, c->head_size);
    }
    read_dense(s, &w->out, &ATTENTION_OUT, c->width, queries);
}

static void read_convolution(const struct module_finder *s, struct decoder_layer *w)
{
    size_t width = s->c->width, taps = s->c->taps;
    struct module m = find(s, &CONVOLUTION);
    const float *by_channel = loader_floats(s->l, m.weight, width * taps);
    float *by_tap = loader_alloc(s->l, width * taps, sizeof *by_tap);

    for (size_t i = 0; by_channel && by_tap && i < width * taps; i++)
        by_tap[i % taps * width + i / taps] = by_channel[i];
    w->convolution.taps = mat_of(by_tap, taps, width);
    w->convolution.bias = m.has_bias ? loader_floats(s->l, m.bias, width) : NULL;
    read_dense(s, &w->in, &CONVOLUTION_IN, 3 * width, width);
    read_dense(s, &w->out, &CONVOLUTION_OUT, width, width);
}

static void read_layer(const struct module_finder *s, struct decoder *net, size_t layer)
{
    const struct decoder_config *c = s->c;
    struct decoder_layer *w = &net->layers[layer];

    enter_layer(s, layer);
    read_norm(s, &w->mixer_norm, &MIXER_NORM, c->width);
    if (c->mixers[layer] == MIXER_CONVOLUTION)
        read_convolution(s, w);
    else
        read_attention(s, w);

    read_norm(s, &w->feed_norm, c->architecture == GEMMA3 ? &GEMMA_FEED_NORM : &FEED_NORM,
              c->width);
    if (c->architecture == GPT2)
        read_dense(s, &w->up, &UP, net->wide, c->width);
    else
        read_linear(s, &w->up, c->width, (struct part[4]){{&GATE, net->wide}, {&UP, net->wide}});
    read_dense(s, &w->down, &DOWN, c->width, net->wide);

    if (c->post_norms) {
        read_norm(s, &w->post_mixer_norm, &POST_MIXER_NORM, c->width);
        read_norm(s, &w->post_feed_norm, &POST_FEED_NORM, c->width);
    }
}

static void find_prefix(struct module_finder *s)
{
    static const char *const prefixes[] = {"model.", "model.language_model.",
                                           "language_model.model.", "transformer."};

    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        loader_scope(s->l, "%s", prefixes[i]);
        if (find(s, &EMBEDDINGS).tensor)
            s->prefix = prefixes[i];
    }
}

/* Configs leave out or recompute some sizes, so these come from a matrix whose other side is the
 * width. If the matrix is missing or misshapen, loading it will say so. */
static size_t other_side(const struct module_finder *s, const struct role *role, size_t most)
{
    const struct tensor *tensor = find(s, role).tensor;
    size_t size = tensor ? tensor->count / s->c->width : 0;

    return size < 1 ? 1 : size > most ? most : size;
}

/* A GGUF holds any scaling of the rotation that is not linear as a divisor for each pair. */
static void divide_frequencies(struct loader *l, struct decoder_config *c)
{
    size_t pairs = c->head_size / 2;
    const float *divisors = loader_floats(l, "rope_freqs.weight", pairs);

    for (size_t i = 0; divisors && i < pairs; i++)
        c->frequencies[MIXER_FULL_ATTENTION][i] /= divisors[i];
}

/* A few channels of GPT-2's last state are in the hundreds, too much for int16 to keep a logit. */
static void read_output(const struct module_finder *s, struct decoder *net, const char *weight)
{
    loader_linear(s->l, &net->output,
                  &(struct linear_spec){.inputs = s->c->width,
                                        .parts = {{.weight = weight, .outputs = net->vocabulary}},
                                        .exact = s->c->architecture == GPT2});
}

static void read_ends(const struct module_finder *s, struct decoder *net)
{
    const struct decoder_config *c = s->c;

    loader_scope(s->l, "%s", "");

    bool own_output = c->untied || find(s, &OUTPUT).tensor;

    if (own_output)
        read_output(s, net, find(s, &OUTPUT).weight);
    loader_scope(s->l, "%s", s->prefix);

    struct module embeddings = find(s, &EMBEDDINGS), positions = find(s, &POSITIONS);

    loader_table(s->l, &net->embeddings, embeddings.weight, net->vocabulary, c->width);
    if (!own_output)
        read_output(s, net, embeddings.weight);
    if (c->architecture == GPT2)
        loader_table(s->l, &net->positions, positions.weight, c->context, c->width);
    read_norm(s, &net->final_norm, c->architecture == LFM2 ? &LFM2_FINAL_NORM : &FINAL_NORM,
              c->width);
}

/* In a GGUF a tensor is a switch: llama.cpp applies a head, a scale or a bias if it is there. Only
 * the image half, which Ollama keeps in the same file, may go unused. */
static bool check_all_loaded(const struct checkpoint *checkpoint, struct error *err)
{
    const struct tensor *t;

    for (size_t i = 0; (t = checkpoint_tensor(checkpoint, i)); i++)
        if (!t->loaded && !str_starts_with(str_of(t->name), STR("v.")) &&
            !str_starts_with(str_of(t->name), STR("mm.")))
            return fail(err, ERR_MODEL, "%s: what the tensor %.120s does is not implemented",
                        checkpoint_path(checkpoint), t->name);
    return true;
}

bool decoder_load(struct decoder *net, const struct checkpoint *checkpoint, const json_t *config,
                  struct loader *l, struct error *err)
{
    const struct gguf *gguf = checkpoint_gguf(checkpoint);
    struct decoder_config *c = &net->config;
    struct module_finder s = {.l = l, .c = c, .prefix = ""};

    if (gguf ? !decoder_config_from_gguf(c, gguf, checkpoint_path(checkpoint), err)
             : !decoder_config_from_json(c, config, err))
        return false;

    find_prefix(&s);
    enter_layer(&s, 0);
    net->wide = other_side(&s, &DOWN, 1 << 16);
    if (gguf && c->architecture == LFM3) /* no key says whether it has them */
        c->post_norms = find(&s, &POST_MIXER_NORM).tensor;
    loader_scope(l, "%s", s.prefix);
    net->vocabulary = other_side(&s, &EMBEDDINGS, 1 << 20);
    if (gguf && loader_find(l, "rope_freqs.weight"))
        divide_frequencies(l, c);
    read_ends(&s, net);

    net->layers = loader_alloc(l, c->depth, sizeof *net->layers);
    for (size_t i = 0; net->layers && i < c->depth; i++)
        read_layer(&s, net, i);
    return loader_check(l, err) && (!gguf || check_all_loaded(checkpoint, err));
}

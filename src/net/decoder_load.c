/* Loads a decoder's weights, and brings each way of storing them to the one that decoder.c reads.
 */
#include "net/decoder.h"
#include "net/decoder_names.h"

#include <math.h>
#include <stdio.h>

enum { HUB = 1, GGUF = 2 };

/* The file formats in which each architecture stores something otherwise than a Llama's folder. */
static const struct storage {
    unsigned stacked_qkv;    /* one matrix */
    unsigned grouped_qkv;    /* in which each key head and value head follow their queries */
    unsigned stacked_gate;   /* one matrix, with the gate above */
    unsigned paired;         /* the rows that are turned together lie side by side */
    unsigned transposed;     /* matrices are [inputs, outputs] */
    unsigned gains_less_one; /* a norm multiplies by 1 + its weight */
    enum role feed_norm;
} storages[DECODER_ARCHITECTURES] = {
    [LLAMA] = {.paired = GGUF},
    [SMOLLM3] = {.paired = GGUF},
    [QWEN3_5] = {.gains_less_one = HUB, .feed_norm = ROLE_POST_MIXER_NORM},
    [GEMMA3] = {.gains_less_one = HUB, .feed_norm = ROLE_GEMMA_FEED_NORM},
    [GPT2] = {.stacked_qkv = HUB | GGUF, .transposed = HUB},
    [GPT_NEOX] = {.stacked_qkv = HUB | GGUF, .grouped_qkv = HUB},
    [GPT_J] = {.paired = HUB | GGUF},
    [GPT_OSS] = {.feed_norm = ROLE_POST_MIXER_NORM},
    [FALCON] = {.stacked_qkv = HUB | GGUF, .grouped_qkv = HUB},
    [PHI3] = {.stacked_qkv = HUB | GGUF, .stacked_gate = HUB | GGUF},
};

#define STORED(c, way) ((storages[(c)->architecture].way & ((c)->from_gguf ? GGUF : HUB)) != 0)

/* The functions below give the row at which each row of a matrix is stored. */
typedef size_t stored_row(const struct decoder_config *c, size_t row);

static size_t paired_row(const struct decoder_config *c, size_t row)
{
    size_t within = row % c->head_size, pairs = c->rotations[MIXER_FULL_ATTENTION].pairs;

    return within < 2 * pairs ? row - within + within % pairs * 2 + within / pairs : row;
}

static size_t grouped_row(const struct decoder_config *c, size_t row)
{
    size_t head = row / c->head_size, sharing = c->heads / c->kv_heads;
    size_t group = head < c->heads ? head / sharing : (head - c->heads) % c->kv_heads;
    size_t place = head < c->heads ? head % sharing : sharing + (head - c->heads) / c->kv_heads;

    return (group * (sharing + 2) + place) * c->head_size + row % c->head_size;
}

/* All the gates come before the queries, but each head's are stored after its query. */
static size_t gated_row(const struct decoder_config *c, size_t row)
{
    size_t head = row / c->head_size;

    return (head % c->heads * 2 + (head < c->heads)) * c->head_size + row % c->head_size;
}

struct part {
    enum role role; /* ROLE_NONE ends the list */
    size_t outputs;
    stored_row *order; /* or NULL */
};

static const uint32_t *list_rows(const struct module_finder *s, struct part part)
{
    uint32_t *rows = part.order ? loader_alloc(s->l, part.outputs, sizeof *rows) : NULL;

    for (size_t i = 0; rows && i < part.outputs; i++)
        rows[i] = (uint32_t)part.order(s->c, i);
    return rows;
}

/* In int8 throughout, a decoder moves a score's probabilities by 0.03 on average, where 0.02 is
 * promised. Each product errs by about 1%, and no one token or layer is to blame. These matter
 * least for their size. */
static bool drifts_little(const struct module_finder *s, enum role role)
{
    return (role == ROLE_GATE || role == ROLE_UP) && s->layer < s->c->depth / 2;
}

/* A bias is loaded wherever there is one. */
static void read_linear(const struct module_finder *s, struct linear *w, size_t inputs,
                        const struct part parts[4])
{
    struct module modules[4];
    struct linear_spec spec = {
        .inputs = inputs,
        .transposed = STORED(s->c, transposed),
        .drifts = !drifts_little(s, parts[0].role),
    };

    for (size_t i = 0; i < COUNT_OF(modules) && parts[i].role; i++) {
        modules[i] = decoder_find(s, parts[i].role);
        spec.parts[i] = (struct linear_part){
            .weight = modules[i].weight,
            .bias = modules[i].has_bias ? modules[i].bias : NULL,
            .outputs = parts[i].outputs,
            .row_order = list_rows(s, parts[i]),
        };
    }
    loader_linear(s->l, w, &spec);
}

static void read_dense(const struct module_finder *s, struct linear *w, enum role role,
                       size_t outputs, size_t inputs)
{
    read_linear(s, w, inputs, (struct part[4]){{role, outputs}});
}

static void read_norm(const struct module_finder *s, struct norm *w, enum role role, size_t width)
{
    struct norm_spec spec = {
        .epsilon = s->c->epsilon,
        .bias = s->c->has.layer_norms,
        .rms = !s->c->has.layer_norms,
        .gain_offset = STORED(s->c, gains_less_one) && role != ROLE_DELTA_NORM ? 1 : 0,
    };

    loader_norm(s->l, w, decoder_find(s, role).name, width, spec);
}

static void read_attention(const struct module_finder *s, struct decoder_layer *w)
{
    const struct decoder_config *c = s->c;
    size_t queries = c->heads * c->head_size, keys = c->kv_heads * c->head_size;
    stored_row *turned = STORED(c, paired) ? paired_row : NULL;
    struct part stacked[4] = {
        {ROLE_QKV, queries + 2 * keys, STORED(c, grouped_qkv) ? grouped_row : NULL},
    };
    struct part separate[4] = {
        {ROLE_QUERY, queries, turned},
        {ROLE_KEY, keys, turned},
        {ROLE_VALUE, keys},
        {c->has.head_gates ? ROLE_HEAD_GATES : ROLE_NONE, c->heads},
    };
    /* Phi's GGUFs come in both ways. */
    bool is_stacked =
        STORED(c, stacked_qkv) || (c->architecture == PHI && decoder_find(s, ROLE_QKV).tensor);

    if (c->has.value_gates)
        separate[0] = (struct part){ROLE_QUERY, 2 * queries, gated_row};
    read_linear(s, &w->in, c->width, is_stacked ? stacked : separate);
    if (c->has.head_norms) {
        read_norm(s, &w->query_norm, ROLE_QUERY_NORM, c->head_size);
        read_norm(s, &w->key_norm, ROLE_KEY_NORM, c->head_size);
    }
    if (c->has.sinks)
        w->sinks =
            loader_floats(s->l, c->from_gguf ? "attn_sinks.weight" : "self_attn.sinks", c->heads);
    read_dense(s, &w->out, ROLE_ATTENTION_OUT, c->width, queries);
}

static struct convolution read_taps(const struct module_finder *s, enum role role, size_t width,
                                    enum activation f)
{
    size_t taps = s->c->taps;
    struct module m = decoder_find(s, role);
    const float *by_channel = loader_floats(s->l, m.weight, width * taps);
    float *by_tap = loader_alloc(s->l, width * taps, sizeof *by_tap);

    for (size_t i = 0; by_channel && by_tap && i < width * taps; i++)
        by_tap[i % taps * width + i / taps] = by_channel[i];
    return (struct convolution){mat_of(by_tap, taps, width),
                                m.has_bias ? loader_floats(s->l, m.bias, width) : NULL, f};
}

static void read_convolution(const struct module_finder *s, struct decoder_layer *w)
{
    size_t width = s->c->width;

    w->convolution = read_taps(s, ROLE_CONVOLUTION, width, ACT_NONE);
    read_dense(s, &w->in, ROLE_CONVOLUTION_IN, 3 * width, width);
    read_dense(s, &w->out, ROLE_CONVOLUTION_OUT, width, width);
}

/* x length / sqrt(sum(x^2) + 1e-6), as an RMSNorm. */
static struct norm norm_to_length(struct loader *l, size_t size, float length)
{
    float *gain = loader_alloc(l, size, sizeof *gain);

    for (size_t i = 0; gain && i < size; i++)
        gain[i] = length / sqrtf((float)size);
    return (struct norm){gain, .epsilon = 1e-6f / (float)size, .rms = true};
}

static void read_delta_rule(const struct module_finder *s, struct decoder_layer *w)
{
    const struct decoder_config *c = s->c;
    struct delta_shape d = c->delta;
    struct part parts[] = {
        {ROLE_DELTA_QKV, delta_qkv(d)},
        {ROLE_DELTA_GATES, delta_values(d)},
        {ROLE_DELTA_B, d.heads},
        {ROLE_DELTA_A, d.heads},
    };
    float *log_decay = loader_floats(s->l, c->from_gguf ? "ssm_a" : "linear_attn.A_log", d.heads);

    for (size_t i = 0; log_decay && !c->from_gguf && i < d.heads; i++)
        log_decay[i] = -expf(log_decay[i]);
    w->log_decay = log_decay;
    w->a_bias = loader_floats(s->l, c->from_gguf ? "ssm_dt.bias" : "linear_attn.dt_bias", d.heads);
    read_linear(s, &w->in, c->width, parts);
    w->convolution = read_taps(s, ROLE_DELTA_CONVOLUTION, delta_qkv(d), c->activation);
    w->query_norm = norm_to_length(s->l, d.key_size, 1 / sqrtf((float)d.key_size));
    w->key_norm = norm_to_length(s->l, d.key_size, 1);
    read_norm(s, &w->value_norm, ROLE_DELTA_NORM, d.value_size);
    read_dense(s, &w->out, ROLE_DELTA_OUT, c->width, delta_values(d));
}

static void read_feed_forward(const struct module_finder *s, struct decoder_layer *w, size_t wide)
{
    const struct decoder_config *c = s->c;

    if (c->has.plain_feed_forward || STORED(c, stacked_gate))
        read_dense(s, &w->up, ROLE_UP, c->has.plain_feed_forward ? wide : 2 * wide, c->width);
    else
        read_linear(s, &w->up, c->width, (struct part[4]){{ROLE_GATE, wide}, {ROLE_UP, wide}});
    read_dense(s, &w->down, ROLE_DOWN, c->width, wide);
}

static void read_layer_norms(const struct module_finder *s, struct decoder_layer *w)
{
    const struct decoder_config *c = s->c;
    enum role mixer = ROLE_MIXER_NORM, feed = storages[c->architecture].feed_norm;

    if (c->architecture == FALCON && c->has.parallel_blocks && !c->has.shared_norm) {
        mixer = ROLE_FALCON_MIXER_NORM;
        feed = ROLE_FALCON_FEED_NORM;
    }
    read_norm(s, &w->mixer_norm, mixer, c->width);
    if (c->has.shared_norm)
        w->feed_norm = w->mixer_norm;
    else
        read_norm(s, &w->feed_norm, feed ? feed : ROLE_FEED_NORM, c->width);
    if (c->has.post_norms) {
        read_norm(s, &w->post_mixer_norm, ROLE_POST_MIXER_NORM, c->width);
        read_norm(s, &w->post_feed_norm, ROLE_POST_FEED_NORM, c->width);
    }
}

static void read_layer(struct module_finder *s, struct decoder *net, size_t layer)
{
    struct decoder_layer *w = &net->layers[layer];

    decoder_enter_layer(s, layer);
    read_layer_norms(s, w);
    if (s->c->mixers[layer] == MIXER_CONVOLUTION)
        read_convolution(s, w);
    else if (s->c->mixers[layer] == MIXER_DELTA_RULE)
        read_delta_rule(s, w);
    else
        read_attention(s, w);
    if (s->c->routed[layer])
        experts_load(&w->experts, s->l, &s->c->experts, s->c->width, s->c->from_gguf);
    else
        read_feed_forward(s, w, net->wide);
}

/* Configs leave out or recompute some sizes, so these come from a matrix whose other side is the
 * width. If the matrix is missing or misshapen, loading it will say so. */
static size_t other_side(const struct module_finder *s, enum role role, size_t most)
{
    const struct tensor *tensor = decoder_find(s, role).tensor;
    size_t size = tensor ? tensor->count / s->c->width : 0;

    return size < 1 ? 1 : size > most ? most : size;
}

/* What a GGUF says only by the tensors of its first layer. */
static void read_gguf_switches(const struct module_finder *s, struct decoder_config *c)
{
    if (c->architecture == LFM3)
        c->has.post_norms = decoder_find(s, ROLE_POST_MIXER_NORM).tensor;
    if (c->architecture == FALCON)
        c->has.shared_norm = !decoder_find(s, ROLE_FALCON_MIXER_NORM).tensor;
    if (c->architecture == STABLELM)
        c->has.parallel_blocks = c->has.shared_norm = !decoder_find(s, ROLE_FEED_NORM).tensor;
}

/* A GGUF holds Llama 3's scaling of the rotation, and LongRoPE's, as a divisor for each pair. */
static void divide_frequencies(struct loader *l, struct decoder_config *c)
{
    struct decoder_rotation *r = &c->rotations[MIXER_FULL_ATTENTION];
    const char *name = c->architecture == PHI3 ? "rope_factors_short.weight" : "rope_freqs.weight";
    const float *divisors = loader_find(l, name) ? loader_floats(l, name, r->pairs) : NULL;

    for (size_t i = 0; divisors && i < r->pairs; i++)
        r->frequencies[i] /= divisors[i];
    if (divisors && c->architecture == PHI3) /* beyond the context that we allow */
        loader_floats(l, "rope_factors_long.weight", r->pairs);
}

/* A few channels of the last state of GPT-2 and Pythia are in the hundreds, too much for int16 to
 * keep a logit. */
static void read_output(const struct module_finder *s, struct decoder *net, const char *embeddings)
{
    const struct decoder_config *c = s->c;
    char tied[128];

    snprintf(tied, sizeof tied, "%s%s", s->prefix, embeddings);
    loader_scope(s->l, "%s", "");

    struct module m = decoder_find(s, ROLE_OUTPUT);
    struct linear_spec spec = {
        .inputs = c->width,
        .parts = {{c->untied || m.tensor ? m.weight : tied, c->has.output_bias ? m.bias : NULL,
                   net->vocabulary}},
        .drifts = true,
        .exact = c->architecture == GPT2 || c->architecture == GPT_NEOX,
    };

    loader_linear(s->l, &net->output, &spec);
}

static void read_ends(const struct module_finder *s, struct decoder *net)
{
    const struct decoder_config *c = s->c;

    loader_scope(s->l, "%s", s->prefix);

    struct module embeddings = decoder_find(s, ROLE_EMBEDDINGS);
    struct module positions = decoder_find(s, ROLE_POSITIONS);

    net->vocabulary = other_side(s, ROLE_EMBEDDINGS, 1 << 20);
    loader_table(s->l, &net->embeddings, embeddings.weight, net->vocabulary, c->width);
    if (c->has.learned_positions)
        loader_table(s->l, &net->positions, positions.weight, c->first_position + c->context,
                     c->width);
    read_norm(s, &net->final_norm, c->architecture == LFM2 ? ROLE_LFM2_FINAL_NORM : ROLE_FINAL_NORM,
              c->width);
    if (!c->headless)
        read_output(s, net, embeddings.weight);
}

/* Or the last, if there is none. */
static size_t first_dense_layer(const struct decoder_config *c)
{
    size_t layer = 0;

    while (layer + 1 < c->depth && c->routed[layer])
        layer++;
    return layer;
}

bool decoder_load(struct decoder *net, const struct checkpoint *checkpoint, const json_t *config,
                  struct loader *l, struct error *err)
{
    const struct gguf *gguf = checkpoint_gguf(checkpoint);
    struct decoder_config *c = &net->config;

    if (gguf ? !decoder_config_from_gguf(c, gguf, checkpoint_path(checkpoint), err)
             : !decoder_config_from_json(c, config, err))
        return false;

    struct module_finder s = decoder_finder(l, c);

    read_ends(&s, net);
    if (gguf)
        divide_frequencies(l, c);
    decoder_enter_layer(&s, first_dense_layer(c));
    net->wide = other_side(&s, ROLE_DOWN, 1 << 16);
    if (gguf)
        read_gguf_switches(&s, c);

    net->layers = loader_alloc(l, c->depth, sizeof *net->layers);
    for (size_t i = 0; net->layers && i < c->depth; i++)
        read_layer(&s, net, i);
    net->experts = loader_experts(l);
    return loader_check(l, err) && (!gguf || decoder_check_all_loaded(c, checkpoint, err));
}

bool decoder_load_trunk(struct decoder *net, const struct checkpoint *checkpoint,
                        const json_t *config, struct loader *l, struct error *err)
{
    net->config.headless = true;
    return decoder_load(net, checkpoint, config, l, err);
}

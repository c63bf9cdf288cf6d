#include "net/decoder.h"

#include "base/numbers.h"
#include "ops/delta_rule.h"
#include "ops/scaling.h"

struct work {
    const struct decoder_config *c;
    const struct batch *batch;
    struct mat x, y;  /* [width]: the residual, and a block's input or output */
    struct mat mixed; /* a mixer's own */
    struct mat wide;  /* the outputs of `in` and of `up` */
    struct mat angles[ATTENTION_KINDS];
    struct experts_work experts;
};

static size_t mixed_width(const struct decoder_config *c)
{
    return max_size(max_size(c->width, c->heads * c->head_size), delta_qkv(c->delta));
}

static size_t widest_output(const struct decoder *net)
{
    size_t widest = 2 * net->config.experts.wide;

    for (size_t i = 0; i < net->config.depth; i++)
        widest = max_size(widest, max_size(net->layers[i].in.outputs, net->layers[i].up.outputs));
    return widest;
}

struct pass_limits decoder_limits(const struct decoder *net)
{
    const struct decoder_config *c = &net->config;
    struct pass_limits limits = {
        .floats_per_token =
            3 * c->width + mixed_width(c) + widest_output(net) + ATTENTION_KINDS * c->head_size,
        .head_size = c->head_size,
        .delta_key_size = c->delta.key_size,
    };

    if (net->experts)
        experts_add_limits(&limits, &c->experts);
    return limits;
}

/* Of the last layer's rows, only those that are read go on. */
static struct mat keep_marks(struct pass *p, struct mat m, const struct batch *batch)
{
    struct mat kept = mat_rows(m, 0, batch->mark_count);

    ops_gather(p, kept, m, batch->marks);
    return kept;
}

/* `in` gives any value gates, q, k, v and any head gates. */
static struct mat mix_by_attention(struct pass *p, const struct decoder_layer *w,
                                   const struct work *s, size_t layer)
{
    const struct decoder_config *c = s->c;
    size_t queries = c->heads * c->head_size, keys = c->kv_heads * c->head_size;
    size_t q = c->has.value_gates ? queries : 0, k = q + queries, v = k + keys;
    struct mat gates =
        c->has.head_gates ? mat_cols(s->wide, v + keys, c->heads) : mat_cols(s->wide, 0, q);
    bool windowed = c->mixers[layer] == MIXER_WINDOW_ATTENTION;
    struct attention a = {
        .q = mat_cols(s->wide, q, queries),
        .k = mat_cols(s->wide, k, keys),
        .v = mat_cols(s->wide, v, keys),
        .head_size = c->head_size,
        .scale = c->attention_scale,
        .causal = windowed || !c->bidirectional,
        .window = windowed ? c->window : 0,
        .sinks = w->sinks,
    };

    if (c->has.head_norms) {
        ops_normalize_heads(p, a.q, c->head_size, &w->query_norm);
        ops_normalize_heads(p, a.k, c->head_size, &w->key_norm);
    }
    if (!c->unrotated[layer])
        ops_rotate(p, mat_cols(s->wide, q, queries + keys), c->head_size,
                   s->angles[c->mixers[layer]]);
    if (layer == c->depth - 1) {
        a.q = keep_marks(p, a.q, s->batch);
        a.query_rows = s->batch->marks;
        gates = keep_marks(p, gates, s->batch);
    }

    struct mat heads = mat_cols(mat_rows(s->mixed, 0, a.q.rows), 0, queries);

    ops_attend(p, heads, s->batch, &a);
    if (c->has.head_gates)
        ops_gate_heads(p, heads, gates);
    if (c->has.value_gates)
        ops_gate(p, heads, gates, heads, ACT_SIGMOID);
    return heads;
}

/* c * conv(b * x), where `in` gives b, c and x. */
static struct mat mix_by_convolution(struct pass *p, const struct decoder_layer *w,
                                     const struct work *s)
{
    size_t width = s->c->width;
    struct mat b = mat_cols(s->wide, 0, width), c = mat_cols(s->wide, width, width);
    struct mat x = mat_cols(s->wide, 2 * width, width), y = mat_cols(s->mixed, 0, width);

    ops_gate(p, x, b, x, ACT_NONE);
    ops_convolve(p, y, x, s->batch, &w->convolution);
    ops_gate(p, y, c, y, ACT_NONE);
    return y;
}

/* silu(z) * norm(delta_rule(conv(q, k, v))), where `in` gives q, k, v, z, b and a. */
static struct mat mix_by_delta_rule(struct pass *p, const struct decoder_layer *w,
                                    const struct work *s)
{
    struct delta_shape shape = s->c->delta;
    size_t keys = shape.key_heads * shape.key_size, values = delta_values(shape);
    size_t qkv = delta_qkv(shape), b = qkv + values;
    struct mat y = mat_cols(s->wide, 0, values); /* over the convolution's input */
    struct delta_rule d = {
        .q = mat_cols(s->mixed, 0, keys),
        .k = mat_cols(s->mixed, keys, keys),
        .v = mat_cols(s->mixed, 2 * keys, values),
        .key_size = shape.key_size,
        .tiled = s->c->from_gguf,
        .b = mat_cols(s->wide, b, shape.heads),
        .a = mat_cols(s->wide, b + shape.heads, shape.heads),
        .log_decay = w->log_decay,
        .a_bias = w->a_bias,
    };

    ops_convolve(p, mat_cols(s->mixed, 0, qkv), mat_cols(s->wide, 0, qkv), s->batch,
                 &w->convolution);
    ops_normalize_heads(p, d.q, shape.key_size, &w->query_norm);
    ops_normalize_heads(p, d.k, shape.key_size, &w->key_norm);
    ops_delta_rule(p, y, s->batch, &d);
    ops_normalize_heads(p, y, shape.value_size, &w->value_norm);
    ops_gate(p, y, mat_cols(s->wide, qkv, values), y, ACT_SILU);
    return y;
}

/* What `out` reads: in the last layer, only the marks' rows. */
static struct mat mix(struct pass *p, const struct decoder_layer *w, const struct work *s,
                      size_t layer)
{
    enum mixer mixer = s->c->mixers[layer];

    ops_linear(p, mat_cols(s->wide, 0, w->in.outputs), s->y, &w->in);
    if (mixer == MIXER_FULL_ATTENTION || mixer == MIXER_WINDOW_ATTENTION)
        return mix_by_attention(p, w, s, layer);

    struct mat all =
        mixer == MIXER_CONVOLUTION ? mix_by_convolution(p, w, s) : mix_by_delta_rule(p, w, s);

    return layer == s->c->depth - 1 ? keep_marks(p, all, s->batch) : all;
}

/* x += W input, normalised first where the architecture does so. */
static void add_output(struct pass *p, const struct work *s, struct mat input,
                       const struct linear *w, const struct norm *post_norm)
{
    if (s->c->has.post_norms) {
        ops_linear(p, s->y, input, w);
        ops_normalize(p, s->y, s->y, post_norm);
        ops_add(p, s->x, s->y);
    } else {
        ops_linear_add(p, s->x, input, w);
    }
}

/* x += FFN(y) */
static void feed_forward(struct pass *p, const struct decoder_layer *w, const struct work *s)
{
    struct mat hidden = mat_cols(mat_rows(s->wide, 0, s->x.rows), 0, w->up.outputs);

    if (w->up.outputs > w->down.inputs)
        hidden = ops_linear_gated(p, hidden, s->y, &w->up, s->c->activation);
    else
        ops_linear_act(p, hidden, s->y, &w->up, s->c->activation);
    add_output(p, s, hidden, &w->down, &w->post_feed_norm);
}

static void run_layer(struct pass *p, const struct decoder_layer *w, struct work *s, size_t layer)
{
    ops_normalize(p, s->y, s->x, &w->mixer_norm);

    struct mat mixed = mix(p, w, s, layer);

    if (layer == s->c->depth - 1) {
        s->x = keep_marks(p, s->x, s->batch);
        s->y.rows = s->x.rows;
    }
    if (s->c->has.parallel_blocks)
        ops_normalize(p, s->y, s->x, &w->feed_norm);
    add_output(p, s, mixed, &w->out, &w->post_mixer_norm);
    if (!s->c->has.parallel_blocks)
        ops_normalize(p, s->y, s->x, &w->feed_norm);
    if (s->c->routed[layer])
        experts_add(p, s->x, s->y, &w->experts, &s->experts);
    else
        feed_forward(p, w, s);
}

static void add_positions(struct pass *p, const struct decoder *net, const struct work *s)
{
    int32_t *positions = pass_alloc(p, s->batch->token_count, sizeof *positions);

    for (size_t i = 0; i < s->batch->span_count; i++) {
        const struct span *span = &s->batch->spans[i];

        for (size_t j = 0; j < span->length; j++)
            positions[span->first + j] = (int32_t)(s->c->first_position + span->position + j);
    }
    ops_look_up(p, s->y, &net->positions, positions);
    ops_add(p, s->x, s->y);
}

static struct mat angles_of(struct pass *p, const struct batch *batch,
                            const struct decoder_rotation *r)
{
    struct mat angles = pass_mat(p, batch->token_count, 2 * r->pairs);

    ops_rotary_angles(p, angles, batch, r->frequencies);
    if (r->gain != 1)
        ops_scale(p, angles, r->gain);
    return angles;
}

static void embed(struct pass *p, const struct decoder *net, struct work *s)
{
    const struct decoder_config *c = s->c;

    ops_look_up(p, s->x, &net->embeddings, s->batch->tokens);
    if (c->embedding_scale != 1)
        ops_scale(p, s->x, c->embedding_scale);
    if (c->has.learned_positions)
        add_positions(p, net, s);
    for (size_t i = 0; i < c->depth; i++) {
        size_t kind = c->mixers[i];

        if (kind < ATTENTION_KINDS && !c->unrotated[i] && !s->angles[kind].data)
            s->angles[kind] = angles_of(p, s->batch, &c->rotations[kind]);
    }
}

struct decoder_states decoder_run(struct pass *p, const struct decoder *net,
                                  const struct batch *batch)
{
    const struct decoder_config *c = &net->config;
    struct work s = {.c = c, .batch = batch};
    struct mat middle = pass_mat(p, batch->token_count, c->width);

    s.x = pass_mat(p, batch->token_count, c->width);
    s.y = pass_mat(p, batch->token_count, c->width);
    s.mixed = pass_mat(p, batch->token_count, mixed_width(c));
    s.wide = pass_mat(p, batch->token_count, widest_output(net));
    if (net->experts)
        s.experts = experts_begin(p, &c->experts, c->activation, net->experts, s.mixed, s.wide);

    embed(p, net, &s);
    for (size_t i = 0; i < c->depth; i++) {
        if (i == 2 * c->depth / 3)
            ops_normalize(p, middle, s.x, &net->layers[i].mixer_norm);
        run_layer(p, &net->layers[i], &s, i);
    }
    ops_normalize(p, s.x, s.x, &net->final_norm);
    return (struct decoder_states){.middle = middle, .last = s.x};
}

void decoder_predict(struct pass *p, struct mat logits, const struct decoder *net, struct mat last)
{
    ops_linear(p, logits, last, &net->output);
    if (net->config.logit_cap != 0)
        ops_soft_cap(p, logits, net->config.logit_cap);
}

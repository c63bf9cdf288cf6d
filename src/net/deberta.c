/* DeBERTa-v2 and v3 (He et al. 2021): a post-norm encoder whose attention also scores each token
 * against the bucket of its distance from the other:
 *
 *     score(i, j) = (q[i] k[j] + q[i] K[r] + k[j] Q[r]) / sqrt(3 * head_size),  r = bucket(i - j)
 */
#include "base/numbers.h"
#include "net/post_norm.h"

#include <math.h>
#include <stdlib.h>

struct deberta {
    struct norm embedding_norm;
    struct post_norm_layer *layers;

    size_t reach;            /* the distance from which the buckets stay the same */
    const uint16_t *buckets; /* [2 * reach + 1] */
    struct mat distances;    /* [buckets, width]: an embedding for each */
    struct norm distance_norm;
    float *projections; /* [layers, buckets, 2 * width]: Q and K, which no input changes */
};

static struct mat projections_of(const struct deberta *net, size_t layer)
{
    size_t rows = net->distances.rows, cols = 2 * net->distances.cols;

    return mat_of(net->projections + layer * rows * cols, rows, cols);
}

static struct relative relative_of(const struct deberta *net, size_t layer)
{
    struct mat both = projections_of(net, layer);
    size_t width = net->distances.cols;

    return (struct relative){net->buckets, net->reach, .queries = mat_cols(both, 0, width),
                             .keys = mat_cols(both, width, width)};
}

static struct attention attention_of(const struct encoder *body, const struct relative *relative)
{
    size_t size = body->shape.head_size;

    return (struct attention){
        .head_size = size, .scale = 1 / sqrtf(3 * (float)size), .relative = relative};
}

/* The embeddings, and the first `count` layers. */
static struct activations lower_layers(struct pass *p, const struct encoder *body,
                                       struct encoder_input input, size_t count)
{
    const struct deberta *net = body->self;
    const struct encoder_shape *shape = &body->shape;
    const struct batch *batch = input.batch;
    struct activations a = activations_take(p, batch->token_count, shape->width, shape->wide);

    ops_look_up(p, a.x, &body->words, batch->tokens);
    ops_normalize(p, a.x, a.x, &net->embedding_norm);
    for (size_t i = 0; i < count; i++) {
        struct relative relative = relative_of(net, i);

        post_norm_forward(p, &net->layers[i], &a, batch, attention_of(body, &relative),
                          encoder_layer_rows(body, i, input));
    }
    return a;
}

static struct activations forward(struct pass *p, const struct encoder *body,
                                  struct encoder_input input)
{
    return lower_layers(p, body, input, body->shape.layers);
}

/* A trained layer's projections change with each step, so they are made only for the buckets that
 * a batch can reach. */
struct reached_buckets {
    size_t first;
    struct mat normed; /* their embeddings */
};

static struct reached_buckets reached_buckets(struct tape *t, const struct deberta *net)
{
    size_t farthest = 0;

    for (size_t i = 0; i < t->batch->span_count; i++)
        farthest = max_size(farthest, min_size(t->batch->spans[i].length - 1, net->reach));

    size_t first = net->buckets[net->reach - farthest], last = net->buckets[net->reach + farthest];
    struct mat distances = mat_rows(net->distances, first, last + 1 - first);
    return (struct reached_buckets){first, tape_normalize(t, distances, &net->distance_norm)};
}

/* The part of a trained layer's qkv that gives queries and keys. */
static struct linear projector_of(const struct deberta *net, size_t layer)
{
    struct linear w = net->layers[layer].qkv;

    w.outputs = 2 * w.inputs;
    return w;
}

static struct mat train(struct tape *t, const struct encoder *body, struct encoder_input input)
{
    const struct deberta *net = body->self;
    struct mat x = tape_begin(t, lower_layers(t->pass, body, input, t->frozen_layers));
    struct reached_buckets reached = reached_buckets(t, net);

    for (size_t i = t->frozen_layers; i < body->shape.layers; i++) {
        struct relative relative = relative_of(net, i);
        struct linear projector = projector_of(net, i);

        ops_linear(t->pass, mat_rows(projections_of(net, i), reached.first, reached.normed.rows),
                   reached.normed, &projector);
        x = post_norm_train(t, net->layers, i, x, attention_of(body, &relative),
                            encoder_layer_rows(body, i, input));
    }
    return x;
}

static void backward(struct tape *t, const struct encoder *body, struct mat d)
{
    const struct deberta *net = body->self;
    size_t width = body->shape.width;
    struct reached_buckets reached = reached_buckets(t, net);
    struct mat d_projections = pass_mat(t->pass, net->distances.rows, 2 * width);
    struct mat d_reached = mat_rows(d_projections, reached.first, reached.normed.rows);

    for (size_t i = body->shape.layers; i-- > t->frozen_layers;) {
        struct relative relative = relative_of(net, i);
        struct linear projector = projector_of(net, i);

        relative.d_queries = mat_cols(d_projections, 0, width);
        relative.d_keys = mat_cols(d_projections, width, width);
        ops_zero(d_reached);
        d = post_norm_backward(t, net->layers, i, d, attention_of(body, &relative));
        tape_weight_gradient(t, d_reached, reached.normed, &projector);
    }
}

/* Computes the projections. */
static void warm(struct pass *p, const struct encoder *body, size_t pass_rows)
{
    const struct deberta *net = body->self;

    for (size_t first = 0; first < net->distances.rows; first += pass_rows) {
        size_t rows = min_size(pass_rows, net->distances.rows - first);

        pass_begin(p);

        struct activations a = activations_take(p, rows, body->shape.width, body->shape.wide);

        ops_normalize(p, a.x, mat_rows(net->distances, first, rows), &net->distance_norm);
        for (size_t i = 0; i < body->shape.layers; i++) {
            struct mat kept = projections_of(net, i);

            ops_linear(p, a.qkv, a.x, &net->layers[i].qkv);
            ops_fetch(p, mat_rows(kept, first, rows), mat_cols(a.qkv, 0, kept.cols));
        }
    }
    pass_wait(p);
    for (size_t i = 0; i < body->shape.layers; i++)
        pass_keep(p, projections_of(net, i));
}

/* Exact up to half of `span`, then logarithmic until `reach`. In f32, as transformers has it. */
static uint16_t bucket_of(long distance, long span, long reach)
{
    long exact = span / 2, size = labs(distance);

    if (size > exact) {
        float growth = logf((float)size / (float)exact) / logf((float)(reach - 1) / (float)exact);

        size = exact + (long)ceilf(growth * (float)(exact - 1));
    }
    if (distance < 0)
        return (uint16_t)(size < span ? span - size : 0);
    return (uint16_t)(size < span ? span + size : 2 * span - 1);
}

static const uint16_t *bucket_table(struct loader *l, long span, long reach)
{
    uint16_t *table = loader_alloc(l, 2 * (size_t)reach + 1, sizeof *table);

    for (long distance = -reach; table && distance <= reach; distance++)
        table[reach + distance] = bucket_of(distance, span, reach);
    return table;
}

/* The terms are listed, or joined by "|". */
static bool has_term(const json_t *terms, const char *term)
{
    return json_has_string(terms, str_of(term)) ||
           (json_is_string(terms) && strstr(json_string_value(terms), term));
}

/* Every published v3 checkpoint has these settings. */
static void refuse_other_variants(struct fields *config, const struct encoder_shape *shape)
{
    const json_t *terms = field_get(config, "pos_att_type");

    encoder_require_switch(config, "relative_attention", true, false);
    encoder_require_switch(config, "share_att_key", true, false);
    encoder_require_switch(config, "position_biased_input", false, true);
    if (!has_term(terms, "c2p") || !has_term(terms, "p2c"))
        field_reject(config, "pos_att_type", "is supported only with both c2p and p2c");
    if (strcmp(field_string_or(config, "norm_rel_ebd", "none"), "layer_norm") != 0)
        field_reject(config, "norm_rel_ebd", "is supported only as layer_norm");
    field_size_or(config, "type_vocab_size", 0, 0, 0);
    field_size_or(config, "conv_kernel_size", 0, 0, 0);
    field_size_or(config, "embedding_size", shape->width, shape->width, 0);
    field_size_or(config, "attention_head_size", shape->head_size, shape->head_size, 0);
}

static size_t read_reach(struct fields *config, size_t positions)
{
    double reach = field_number_or(config, "max_relative_positions", -1, 1 << 20, -1);

    return reach >= 1 ? (size_t)reach : positions;
}

static void load(struct encoder *body, struct fields *config, struct pass_limits *limits)
{
    struct deberta *net = body->self;
    struct parameters *list = &body->parameters;
    const struct encoder_shape *shape = &body->shape;
    size_t span = field_size(config, "position_buckets", 4, 2048);
    struct post_norm_spec spec = {
        .qkv = {{"attention.self.query_proj.weight", "attention.self.query_proj.bias"},
                {"attention.self.key_proj.weight", "attention.self.key_proj.bias"},
                {"attention.self.value_proj.weight", "attention.self.value_proj.bias"}},
        .out = "attention.output.dense",
        .attn_norm = "attention.output.LayerNorm",
        .norm = {(float)field_number_or(config, "layer_norm_eps", 0, 1, 1e-7), .bias = true},
        .activation = encoder_activation_read(config, "hidden_act"),
    };

    body->longest = LONGEST_ENCODER_PATH; /* its positions are only relative */
    net->reach = read_reach(config, shape->positions);
    if (span % 2 != 0 || span > net->reach)
        field_reject(config, "position_buckets",
                     "must be even, and at most max_relative_positions");
    refuse_other_variants(config, shape);
    if (!config->ok)
        return;

    parameters_scope(list, "embeddings.");
    parameters_norm(list, &net->embedding_norm, "LayerNorm", shape->width, spec.norm);
    parameters_scope(list, "encoder.");
    net->distances =
        mat_of(parameters_floats(list, "rel_embeddings.weight", 2 * span * shape->width), 2 * span,
               shape->width);
    parameters_norm(list, &net->distance_norm, "LayerNorm", shape->width, spec.norm);
    net->layers = post_norm_load(body, &spec);
    net->buckets = bucket_table(list->loader, (long)span, (long)net->reach);
    net->projections =
        loader_alloc(list->loader, shape->layers * 2 * span * 2 * shape->width, sizeof(float));

    activations_reserve(limits, shape, shape->wide);
    limits->position_buckets = 2 * span;
    limits->position_heads = shape->width / shape->head_size;
}

const struct architecture encoder_deberta = {"deberta-v2",
                                             "embeddings.word_embeddings.weight",
                                             sizeof(struct deberta),
                                             load,
                                             warm,
                                             forward,
                                             train,
                                             backward};

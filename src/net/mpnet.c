/* MPNet (Song et al. 2020): RoBERTa without segments, and with T5's bias in every layer. */
#include "base/numbers.h"
#include "net/post_norm.h"
#include "net/relative_bias.h"

#include <math.h>

/* transformers has these in its code, whatever the config says. */
enum { FIRST_POSITION = 2, BUCKETS = 32, REACH = 128 };

struct mpnet {
    struct row_source positions;
    struct norm embedding_norm;
    struct relative bias;
    struct post_norm_layer *layers;
};

static struct attention attention_of(const struct encoder *body)
{
    const struct mpnet *net = body->self;
    size_t size = body->shape.head_size;

    return (struct attention){
        .head_size = size, .scale = 1 / sqrtf((float)size), .relative = &net->bias};
}

/* The embeddings, and the first `count` layers. */
static struct activations lower_layers(struct pass *p, const struct encoder *body,
                                       struct encoder_input input, size_t count)
{
    const struct mpnet *net = body->self;
    const struct encoder_shape *shape = &body->shape;
    const struct batch *batch = input.batch;
    struct activations a = activations_take(p, batch->token_count, shape->width, shape->wide);

    ops_look_up(p, a.x, &body->words, batch->tokens);
    ops_look_up(p, a.normed, &net->positions, encoder_position_ids(p, batch, FIRST_POSITION));
    ops_add(p, a.x, a.normed);
    ops_normalize(p, a.x, a.x, &net->embedding_norm);
    for (size_t i = 0; i < count; i++) /* the bias needs a query in every row */
        post_norm_forward(p, &net->layers[i], &a, batch, attention_of(body), ALL_ROWS);
    return a;
}

static struct activations forward(struct pass *p, const struct encoder *body,
                                  struct encoder_input input)
{
    return lower_layers(p, body, input, body->shape.layers);
}

static struct mat train(struct tape *t, const struct encoder *body, struct encoder_input input)
{
    const struct mpnet *net = body->self;
    struct mat x = tape_begin(t, lower_layers(t->pass, body, input, t->frozen_layers));

    for (size_t i = t->frozen_layers; i < body->shape.layers; i++)
        x = post_norm_train(t, net->layers, i, x, attention_of(body), ALL_ROWS);
    return x;
}

static void backward(struct tape *t, const struct encoder *body, struct mat d)
{
    const struct mpnet *net = body->self;

    for (size_t i = body->shape.layers; i-- > t->frozen_layers;)
        d = post_norm_backward(t, net->layers, i, d, attention_of(body));
}

static void load(struct encoder *body, struct fields *config, struct pass_limits *limits)
{
    struct mpnet *net = body->self;
    struct parameters *list = &body->parameters;
    const struct encoder_shape *shape = &body->shape;
    struct post_norm_spec spec = {
        .qkv = {{"attention.attn.q.weight", "attention.attn.q.bias"},
                {"attention.attn.k.weight", "attention.attn.k.bias"},
                {"attention.attn.v.weight", "attention.attn.v.bias"}},
        .out = "attention.attn.o",
        .attn_norm = "attention.LayerNorm",
        .norm = {(float)field_number_or(config, "layer_norm_eps", 0, 1, 1e-12), .bias = true},
        .activation = encoder_activation_read(config, "hidden_act"),
    };

    body->longest = min_size(body->longest, shape->positions - FIRST_POSITION);
    field_size_or(config, "relative_attention_num_buckets", BUCKETS, BUCKETS, BUCKETS);

    parameters_scope(list, "embeddings.");
    parameters_table(list, &net->positions, "position_embeddings.weight", shape->positions,
                     shape->width);
    parameters_norm(list, &net->embedding_norm, "LayerNorm", shape->width, spec.norm);
    parameters_scope(list, "encoder.");
    net->bias = relative_bias_load(list, BUCKETS, REACH, shape->width / shape->head_size);
    net->layers = post_norm_load(body, &spec);

    activations_reserve(limits, shape, shape->wide);
    limits->floats_per_token += 1; /* position ids */
}

const struct architecture encoder_mpnet = {
    "mpnet", "embeddings.word_embeddings.weight", sizeof(struct mpnet), load, NULL, forward, train,
    backward};

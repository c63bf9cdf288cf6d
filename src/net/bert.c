/* BERT (Devlin et al. 2019), RoBERTa and XLM-RoBERTa: post-norm encoders with learned positions. */
#include "base/numbers.h"
#include "net/post_norm.h"

#include <math.h>

struct bert {
    size_t first_position; /* RoBERTa's positions start after its padding id */
    struct row_source positions;
    struct mat segments; /* [type_vocab_size, width] */
    struct norm embedding_norm;
    struct post_norm_layer *layers;
};

static struct attention attention_of(const struct encoder *body)
{
    size_t size = body->shape.head_size;

    return (struct attention){.head_size = size, .scale = 1 / sqrtf((float)size)};
}

/* The embeddings, and the first `count` layers. */
static struct activations lower_layers(struct pass *p, const struct encoder *body,
                                       struct encoder_input input, size_t count)
{
    const struct bert *net = body->self;
    const struct encoder_shape *shape = &body->shape;
    const struct batch *batch = input.batch;
    struct activations a = activations_take(p, batch->token_count, shape->width, shape->wide);
    bool segmented = input.segments && net->segments.rows > 1;

    ops_look_up(p, a.x, &body->words, batch->tokens);
    if (segmented)
        ops_gather(p, a.normed, net->segments, input.segments);
    ops_add(p, a.x, segmented ? a.normed : mat_rows(net->segments, 0, 1));
    ops_look_up(p, a.normed, &net->positions, encoder_position_ids(p, batch, net->first_position));
    ops_add(p, a.x, a.normed);
    ops_normalize(p, a.x, a.x, &net->embedding_norm);
    for (size_t i = 0; i < count; i++)
        post_norm_forward(p, &net->layers[i], &a, batch, attention_of(body),
                          encoder_layer_rows(body, i, input));
    return a;
}

static struct activations forward(struct pass *p, const struct encoder *body,
                                  struct encoder_input input)
{
    return lower_layers(p, body, input, body->shape.layers);
}

static struct mat train(struct tape *t, const struct encoder *body, struct encoder_input input)
{
    const struct bert *net = body->self;
    struct mat x = tape_begin(t, lower_layers(t->pass, body, input, t->frozen_layers));

    for (size_t i = t->frozen_layers; i < body->shape.layers; i++)
        x = post_norm_train(t, net->layers, i, x, attention_of(body),
                            encoder_layer_rows(body, i, input));
    return x;
}

static void backward(struct tape *t, const struct encoder *body, struct mat d)
{
    const struct bert *net = body->self;

    for (size_t i = body->shape.layers; i-- > t->frozen_layers;)
        d = post_norm_backward(t, net->layers, i, d, attention_of(body));
}

static void load(struct encoder *body, struct fields *config, struct pass_limits *limits)
{
    struct bert *net = body->self;
    struct parameters *list = &body->parameters;
    size_t width = body->shape.width, types = field_size_or(config, "type_vocab_size", 1, 256, 2);
    struct post_norm_spec spec = {
        .qkv = {{"attention.self.query.weight", "attention.self.query.bias"},
                {"attention.self.key.weight", "attention.self.key.bias"},
                {"attention.self.value.weight", "attention.self.value.bias"}},
        .out = "attention.output.dense",
        .attn_norm = "attention.output.LayerNorm",
        .norm = {(float)field_number_or(config, "layer_norm_eps", 0, 1, 1e-12), .bias = true},
        .activation = encoder_activation_read(config, "hidden_act"),
    };

    if (body->architecture != &encoder_bert)
        net->first_position = field_size_or(config, "pad_token_id", 0, 15, 1) + 1;
    body->longest = min_size(body->longest, body->shape.positions - net->first_position);
    field_choice_or(config, "position_embedding_type", (const char *const[]){"absolute", NULL}, 0);
    encoder_require_switch(config, "is_decoder", false, false);
    encoder_require_switch(config, "add_cross_attention", false, false);

    parameters_scope(list, "embeddings.");
    parameters_table(list, &net->positions, "position_embeddings.weight", body->shape.positions,
                     width);
    net->segments = mat_of(parameters_floats(list, "token_type_embeddings.weight", types * width),
                           types, width);
    parameters_norm(list, &net->embedding_norm, "LayerNorm", width, spec.norm);
    net->layers = post_norm_load(body, &spec);

    activations_reserve(limits, &body->shape, body->shape.wide);
    limits->floats_per_token += 1; /* position ids */
}

#define BERT_BODY \
    "embeddings.word_embeddings.weight", sizeof(struct bert), load, NULL, forward, train, backward

const struct architecture encoder_bert = {"bert", BERT_BODY};
const struct architecture encoder_roberta = {"roberta", BERT_BODY};
const struct architecture encoder_xlm_roberta = {"xlm-roberta", BERT_BODY};

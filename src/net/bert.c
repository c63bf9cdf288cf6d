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

static struct activations forward(struct pass *p, const struct encoder *body,
                                  struct encoder_input input)
{
    const struct bert *net = body->self;
    const struct encoder_shape *shape = &body->shape;
    const struct batch *batch = input.batch;
    struct activations a = activations_take(p, batch->token_count, shape->width, shape->wide);
    struct attention how = {.head_size = shape->head_size,
                            .scale = 1 / sqrtf((float)shape->head_size)};
    bool segmented = input.segments && net->segments.rows > 1;

    ops_look_up(p, a.x, &body->words, batch->tokens);
    if (segmented)
        ops_gather(a.normed, net->segments, input.segments);
    ops_add(p, a.x, segmented ? a.normed : mat_rows(net->segments, 0, 1));
    ops_look_up(p, a.normed, &net->positions, encoder_position_ids(p, batch, net->first_position));
    ops_add(p, a.x, a.normed);
    ops_normalize(p, a.x, a.x, &net->embedding_norm);
    for (size_t i = 0; i < shape->layers; i++)
        post_norm_forward(p, &net->layers[i], &a, batch, how,
                          i + 1 == shape->layers ? input.output : ALL_ROWS);
    return a;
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

#define BERT_BODY "embeddings.word_embeddings.weight", sizeof(struct bert), load, NULL, forward

const struct architecture encoder_bert = {"bert", BERT_BODY};
const struct architecture encoder_roberta = {"roberta", BERT_BODY};
const struct architecture encoder_xlm_roberta = {"xlm-roberta", BERT_BODY};

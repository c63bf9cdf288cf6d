#include "net/bert.h"

#include <math.h>

static const int32_t *position_ids(struct pass *p, const struct batch *batch, size_t first)
{
    int32_t *ids = pass_alloc(p, batch->token_count, sizeof *ids);

    for (const struct span *span = batch->spans; span < batch->spans + batch->span_count; span++)
        for (size_t i = 0; i < span->length; i++)
            ids[span->first + i] = (int32_t)(first + i);
    return ids;
}

struct mat bert_forward(struct pass *p, const struct bert *net, const struct batch *batch,
                        enum output_rows output)
{
    const struct encoder_shape *shape = &net->shape;
    struct activations a = activations_take(p, batch->token_count, shape->width, shape->wide);
    struct attention how = {.head_size = shape->head_size,
                            .scale = 1 / sqrtf((float)shape->head_size)};

    ops_look_up(p, a.x, &net->words, batch->tokens);
    ops_add(p, a.x, net->token_type);
    ops_look_up(p, a.normed, &net->positions, position_ids(p, batch, net->first_position));
    ops_add(p, a.x, a.normed);
    ops_normalize(p, a.x, a.x, &net->embedding_norm);
    for (size_t i = 0; i < shape->layers; i++)
        post_norm_forward(p, &net->layers[i], &a, batch, how,
                          i + 1 == shape->layers ? output : ALL_ROWS);
    return a.x;
}

static bool is_roberta(const json_t *config)
{
    return str_is(json_str(json_object_get(config, "model_type")), "xlm-roberta");
}

bool bert_recognises(const json_t *config)
{
    return is_roberta(config) || str_is(json_str(json_object_get(config, "model_type")), "bert");
}

bool bert_load(struct bert *net, struct fields *config, struct loader *l,
               struct pass_limits *limits)
{
    const struct encoder_shape *shape = &net->shape;
    size_t types = field_size_or(config, "type_vocab_size", 1, 256, 2);
    struct post_norm_spec spec = {
        .prefix = "",
        .qkv = {{"attention.self.query.weight", "attention.self.query.bias"},
                {"attention.self.key.weight", "attention.self.key.bias"},
                {"attention.self.value.weight", "attention.self.value.bias"}},
        .norm = {(float)field_number_or(config, "layer_norm_eps", 0, 1, 1e-12), .bias = true},
        .activation = encoder_activation_read(config, "hidden_act"),
    };

    net->shape = encoder_shape_read(config);
    if (is_roberta(config->object))
        net->first_position = field_size_or(config, "pad_token_id", 0, 15, 1) + 1;
    field_choice_or(config, "position_embedding_type", (const char *const[]){"absolute", NULL}, 0);
    require_switch(config, "is_decoder", false, false);
    if (!config->ok)
        return false;

    loader_scope(l, "embeddings.");
    encoder_embeddings_load(l, &net->words, "word_embeddings.weight", &net->shape);
    loader_table(l, &net->positions, "position_embeddings.weight", shape->positions, shape->width);
    net->token_type = mat_of(loader_floats(l, "token_type_embeddings.weight", types * shape->width),
                             1, shape->width);
    loader_norm(l, &net->embedding_norm, "LayerNorm", shape->width, spec.norm);
    net->layers = post_norm_load(l, shape, &spec);

    activations_reserve(limits, shape, shape->wide);
    limits->floats_per_token += 1; /* position ids */
    return loader_check(l, config->err);
}

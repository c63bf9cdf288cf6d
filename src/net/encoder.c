#include "net/encoder.h"

#include "base/numbers.h"

enum { MAX_WIDTH = 1 << 14, MAX_HEAD_SIZE = 256, MAX_LAYERS = 256 };

static struct encoder_shape read_shape(struct fields *config)
{
    struct encoder_shape shape = {0};

    shape.positions = field_size(config, "max_position_embeddings", 32, 1 << 20);
    shape.layers = field_size(config, "num_hidden_layers", 1, MAX_LAYERS);
    shape.width = field_size(config, "hidden_size", 1, MAX_WIDTH);
    shape.wide = field_size(config, "intermediate_size", 1, (size_t)4 * MAX_WIDTH);

    size_t heads = field_size(config, "num_attention_heads", 1, MAX_WIDTH);

    shape.head_size = shape.width / heads;
    if (shape.width % heads != 0 || shape.head_size > MAX_HEAD_SIZE)
        field_reject(config, "num_attention_heads",
                     "must divide hidden_size into heads of at most %d", MAX_HEAD_SIZE);
    return shape;
}

/* The vocabulary's size comes from the tensor, since GLiNER's config understates it. */
static void load_words(struct encoder *body)
{
    const char *name = body->architecture->words;

    loader_scope(body->parameters.loader, "%s", body->parameters.prefix);

    const struct tensor *tensor = loader_find(body->parameters.loader, name);

    body->shape.vocabulary = tensor && tensor->rank > 0 ? tensor->shape[0] : 1;
    parameters_table(&body->parameters, &body->words, name, body->shape.vocabulary,
                     body->shape.width);
}

bool encoder_load(struct encoder *body, const struct architecture *architecture, const char *prefix,
                  struct fields *config, struct loader *l, struct pass_limits *limits)
{
    *body = (struct encoder){architecture, loader_alloc(l, 1, architecture->self_size),
                             read_shape(config), .parameters = {l, prefix}};
    encoder_refuse_changed_model(config);
    if (!config->ok || !loader_check(l, config->err))
        return false;
    body->longest = min_size(body->shape.positions, LONGEST_ENCODER_PATH);
    load_words(body);
    architecture->load(body, config, limits);
    return config->ok && loader_check(l, config->err);
}

void encoder_warm(struct pass *p, const struct encoder *body, size_t pass_rows)
{
    if (body->architecture->warm)
        body->architecture->warm(p, body, pass_rows);
}

struct activations encoder_forward(struct pass *p, const struct encoder *body,
                                   struct encoder_input input)
{
    struct activations a = body->architecture->forward(p, body, input);

    if (input.output == MARKED_ROWS && !a.rows) /* its last layer needed every row */
        activations_keep_marked(p, &a, input.batch);
    return a;
}

const int32_t *encoder_position_ids(struct pass *p, const struct batch *batch, size_t first)
{
    int32_t *ids = pass_alloc(p, batch->token_count, sizeof *ids);

    for (const struct span *span = batch->spans; span < batch->spans + batch->span_count; span++)
        for (size_t i = 0; i < span->length; i++)
            ids[span->first + i] = (int32_t)(first + i);
    return ids;
}

void encoder_refuse_changed_model(struct fields *config)
{
    static const char *const keys[] = {"auto_map", "pruned_heads", "quantization_config"};

    for (size_t i = 0; i < COUNT_OF(keys); i++)
        if (json_object_size(field_get(config, keys[i])) > 0)
            field_reject(config, keys[i], "is not supported");
    encoder_require_switch(config, "is_causal", false, false);
}

enum activation encoder_activation_read(struct fields *config, const char *key)
{
    static const char *const names[] = {"gelu", "gelu_new", "gelu_pytorch_tanh",
                                        "relu", "silu",     NULL};
    static const enum activation activations[] = {ACT_GELU, ACT_GELU_TANH, ACT_GELU_TANH, ACT_RELU,
                                                  ACT_SILU};

    return activations[field_choice_or(config, key, names, 0)];
}

void encoder_require_switch(struct fields *config, const char *key, bool implemented, bool absent)
{
    if (field_bool_or(config, key, absent) != implemented)
        field_reject(config, key, "is supported only as %s", implemented ? "true" : "false");
}

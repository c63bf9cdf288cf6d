#include "net/encoder.h"

enum { MAX_WIDTH = 1 << 14, MAX_HEAD_SIZE = 256, MAX_LAYERS = 256 };

struct encoder_shape encoder_shape_read(struct fields *config)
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

void encoder_embeddings_load(struct loader *l, struct row_source *table, const char *name,
                             struct encoder_shape *shape)
{
    const struct tensor *tensor = loader_find(l, name);

    shape->vocabulary = tensor && tensor->rank > 0 ? tensor->shape[0] : 1;
    loader_table(l, table, name, shape->vocabulary, shape->width);
}

enum activation encoder_activation_read(struct fields *config, const char *key)
{
    static const char *const names[] = {"gelu", "gelu_new", "gelu_pytorch_tanh",
                                        "relu", "silu",     NULL};
    static const enum activation activations[] = {ACT_GELU, ACT_GELU_TANH, ACT_GELU_TANH, ACT_RELU,
                                                  ACT_SILU};

    return activations[field_choice_or(config, key, names, 0)];
}

void require_switch(struct fields *config, const char *key, bool implemented, bool absent)
{
    if (field_bool_or(config, key, absent) != implemented)
        field_reject(config, key, "is supported only as %s", implemented ? "true" : "false");
}

struct activations activations_take(struct pass *p, size_t tokens, size_t width, size_t wide_cols)
{
    return (struct activations){
        .x = pass_mat(p, tokens, width),
        .normed = pass_mat(p, tokens, width),
        .qkv = pass_mat(p, tokens, 3 * width),
        .heads = pass_mat(p, tokens, width),
        .wide = pass_mat(p, tokens, wide_cols),
    };
}

void activations_reserve(struct pass_limits *limits, const struct encoder_shape *shape,
                         size_t wide_cols)
{
    limits->floats_per_token += 6 * shape->width + wide_cols;
    limits->head_size = shape->head_size;
}

static struct mat queries_of(const struct activations *a)
{
    return mat_cols(mat_rows(a->qkv, 0, a->x.rows), 0, a->x.cols);
}

void keep_marked_rows(struct activations *a, const struct batch *batch)
{
    struct mat all_x = a->x, all_queries = queries_of(a);

    a->rows = batch->marks;
    a->x.rows = a->normed.rows = a->heads.rows = a->wide.rows = batch->mark_count;
    ops_gather(a->x, all_x, a->rows);
    ops_gather(queries_of(a), all_queries, a->rows);
}

struct mat activations_values(const struct activations *a)
{
    return mat_cols(a->qkv, 2 * a->x.cols, a->x.cols);
}

void self_attend(struct pass *p, const struct activations *a, const struct batch *batch,
                 struct attention how)
{
    how.q = queries_of(a);
    how.k = mat_cols(a->qkv, a->x.cols, a->x.cols);
    how.v = activations_values(a);
    how.query_rows = a->rows;
    ops_attend(p, a->heads, batch, &how);
}

#include "net/activations.h"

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
    return mat_cols(mat_rows(a->qkv, 0, a->x.rows), 0, a->heads.cols);
}

void activations_keep_marked(struct pass *p, struct activations *a, const struct batch *batch)
{
    struct mat all_x = a->x, all_queries = queries_of(a);

    a->rows = batch->marks;
    a->x.rows = a->normed.rows = a->heads.rows = a->wide.rows = batch->mark_count;
    ops_gather(p, a->x, all_x, a->rows);
    ops_gather(p, queries_of(a), all_queries, a->rows);
}

struct mat activations_values(const struct activations *a)
{
    return mat_cols(a->qkv, 2 * a->heads.cols, a->heads.cols);
}

void activations_attend(struct pass *p, const struct activations *a, const struct batch *batch,
                        struct attention how, enum precision precision)
{
    how.q = queries_of(a);
    how.k = mat_cols(a->qkv, a->heads.cols, a->heads.cols);
    how.v = activations_values(a);
    how.query_rows = a->rows;
    how.precision = precision;
    ops_attend(p, a->heads, batch, &how);
}

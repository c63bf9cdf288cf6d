#include "net/tape.h"

#include "base/numbers.h"

#include <assert.h>

/* A layer keeps seven mats: qkv, wide, and five of the stream's width. The other mats, none wider
 * than the stream, are the marked rows, the final states, their gradients and the rotary angles. */
enum { KEPT_MATS = 7, KEPT_WIDTHS = 8, OTHER_MATS = 8 };

/* DeBERTa's distances: normed for each of the two passes, and the gradients of two projections. */
enum { DISTANCE_WIDTHS = 4 };

void tape_reserve(struct pass_limits *limits, const struct encoder_shape *shape, size_t wide_cols,
                  size_t trained_layers)
{
    size_t layer = KEPT_WIDTHS * shape->width + wide_cols + (size_t)KEPT_MATS * MAT_PADDING;
    size_t padded_width = shape->width + MAT_PADDING;

    limits->training = true;
    limits->floats_per_token +=
        trained_layers * layer + OTHER_MATS * padded_width +
        divide_up(limits->position_buckets * DISTANCE_WIDTHS * padded_width, limits->tokens);

    /* Going back, products sum over a linear's outputs, and over the rows that it was given. */
    limits->widest_input = max_size(max_size(3 * shape->width, wide_cols),
                                    max_size(limits->tokens, limits->position_buckets));
}

static void copy_weights(const void *context, size_t row, float *out)
{
    const struct mat *weights = context;

    memcpy(out, mat_row(*weights, row), weights->cols * sizeof *out);
}

void tape_attach(struct linear *w, const struct mat *weights)
{
    w->source = (struct row_source){copy_weights, weights};
}

static struct mat weights_of(const struct linear *w)
{
    assert(w->source.decode == copy_weights);
    return mat_rows(*(const struct mat *)w->source.context, 0, w->outputs);
}

static float *gradient_of(const struct tape *t, const float *values)
{
    size_t i = 0;

    while (i < t->tensors.count && t->tensors.items[i].values != values)
        i++;
    assert(i < t->tensors.count);
    return t->tensors.items[i].gradient;
}

struct mat tape_begin(struct tape *t, struct activations frozen)
{
    t->work = frozen;
    if (t->dropout > 0)
        ops_dropout(t->pass, frozen.x, frozen.x, t->dropout, t->seed++);
    return frozen.x;
}

struct mat tape_spare_wide(const struct tape *t, size_t rows)
{
    return mat_rows(t->work.wide, 0, rows);
}

struct mat tape_linear(struct tape *t, struct mat x, const struct linear *w)
{
    struct mat y = pass_mat(t->pass, x.rows, w->outputs);

    ops_linear(t->pass, y, x, w);
    return y;
}

struct mat tape_residual(struct tape *t, struct mat x, struct mat h, const struct linear *w)
{
    struct mat y = tape_linear(t, h, w);

    if (t->dropout > 0)
        ops_dropout(t->pass, y, y, t->dropout, t->seed++);
    ops_add(t->pass, y, x);
    return y;
}

struct mat tape_residual_backward(struct tape *t, struct mat d)
{
    struct mat dropped = mat_rows(t->work.normed, 0, d.rows);

    if (t->dropout == 0)
        return d;
    ops_dropout(t->pass, dropped, d, t->dropout, --t->seed);
    return dropped;
}

void tape_weight_gradient(struct tape *t, struct mat dy, struct mat x, const struct linear *w)
{
    struct mat dw = mat_of(gradient_of(t, weights_of(w).data), w->outputs, w->inputs);

    ops_matmul(
        t->pass, dw,
        (struct matmul){dy, x, .transpose_a = true, .accumulate = true, .precision = w->precision});
    if (w->bias)
        ops_sum_rows(t->pass, gradient_of(t, w->bias), dy);
}

void tape_input_gradient(struct tape *t, struct mat dx, struct mat dy, const struct linear *w)
{
    ops_matmul(t->pass, dx, (struct matmul){dy, weights_of(w), .precision = w->precision});
}

void tape_input_gradient_add(struct tape *t, struct mat dx, struct mat dy, const struct linear *w)
{
    ops_matmul(t->pass, dx,
               (struct matmul){dy, weights_of(w), .accumulate = true, .precision = w->precision});
}

struct mat tape_normalize(struct tape *t, struct mat x, const struct norm *w)
{
    struct mat y = pass_mat(t->pass, x.rows, x.cols);

    ops_normalize(t->pass, y, x, w);
    return y;
}

void tape_normalize_backward(struct tape *t, struct mat d, struct mat x, const struct norm *w)
{
    ops_normalize_backward(t->pass, d, x, w, gradient_of(t, w->gain),
                           w->bias ? gradient_of(t, w->bias) : NULL);
}

struct mat tape_gather(struct tape *t, struct mat x, const uint32_t *rows)
{
    if (!rows)
        return x;

    struct mat y = pass_mat(t->pass, t->batch->mark_count, x.cols);
    ops_gather(t->pass, y, x, rows);
    return y;
}

struct mat tape_gather_backward(struct tape *t, struct mat d, const uint32_t *rows)
{
    if (!rows)
        return d;

    struct mat all = pass_mat(t->pass, t->batch->token_count, d.cols);
    ops_scatter(t->pass, all, d, rows);
    return all;
}

static struct mat third_of(struct mat qkv, size_t index)
{
    return mat_cols(qkv, index * (qkv.cols / 3), qkv.cols / 3);
}

static struct attention attention_of(const struct kept_layer *k, struct attention how)
{
    how.q = k->queries;
    how.k = third_of(k->qkv, 1);
    how.v = third_of(k->qkv, 2);
    how.query_rows = k->rows;
    return how;
}

void tape_attend(struct tape *t, struct kept_layer *k, struct attention how,
                 enum output_rows output)
{
    k->rows = output == MARKED_ROWS ? t->batch->marks : NULL;
    k->queries = tape_gather(t, third_of(k->qkv, 0), k->rows);
    k->heads = pass_mat(t->pass, k->queries.rows, k->queries.cols);
    how = attention_of(k, how);
    ops_attend(t->pass, k->heads, t->batch, &how);
}

struct mat tape_attend_backward(struct tape *t, const struct kept_layer *k, struct attention how,
                                const struct linear *out, struct mat d)
{
    struct mat d_out = tape_residual_backward(t, d), d_qkv = t->work.qkv;
    struct attention_gradients gradients = {
        .y = mat_rows(t->work.heads, 0, d.rows),
        .q = k->rows ? mat_rows(t->work.normed, 0, d.rows) : third_of(d_qkv, 0),
        .k = third_of(d_qkv, 1),
        .v = third_of(d_qkv, 2),
    };

    tape_weight_gradient(t, d_out, k->heads, out);
    tape_input_gradient(t, gradients.y, d_out, out);
    how = attention_of(k, how);
    ops_attend_backward(t->pass, &gradients, t->batch, &how);
    if (k->rows)
        ops_scatter(t->pass, third_of(d_qkv, 0), gradients.q, k->rows);
    return d_qkv;
}

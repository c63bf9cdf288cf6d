/* ops_convolve() and ops_delta_rule() against their equations in double precision, on trees of
 * spans in any order. */
#include "harness.h"

#include "ops/convolution.h"
#include "ops/delta_rule.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_SPANS = 9, LONGEST_SPAN = 6, LARGEST_KEY = 24 };

static struct pass *any_pass(struct trial *t)
{
    struct error err;
    struct pass *p =
        pass_create(t->engine, &(struct pass_limits){.delta_key_size = LARGEST_KEY}, &err);

    if (!p)
        abort();
    return p;
}

/* Often deeper than the states that the delta rule keeps. */
static struct batch any_tree(struct trial *t)
{
    struct span *spans = room(t, MOST_SPANS, sizeof *spans);
    struct batch batch = {.spans = spans, .span_count = any_size(t, 1, MOST_SPANS)};

    for (size_t i = 0; i < batch.span_count; i++) {
        size_t before = i > 0 && any_size(t, 0, 2) ? i - 1 : any_size(t, 0, i);
        const struct span *parent = before < i ? &spans[before] : NULL;

        spans[i] = (struct span){batch.token_count, any_size(t, 1, LONGEST_SPAN),
                                 parent ? parent->position + parent->length : 0, parent};
        batch.token_count += spans[i].length;
    }
    return batch;
}

static size_t row_at(const struct span *span, size_t position)
{
    while (position < span->position)
        span = span->parent;
    return span->first + position - span->position;
}

static double convolve_slowly(const struct convolution *w, struct mat x, const struct span *span,
                              size_t position, size_t col)
{
    double sum = w->bias ? w->bias[col] : 0;

    for (size_t back = 0; back < w->taps.rows && back <= position; back++)
        sum += (double)mat_row(w->taps, w->taps.rows - 1 - back)[col] *
               mat_row(x, row_at(span, position - back))[col];
    return w->f == ACT_SILU ? sum / (1 + exp(-sum)) : sum;
}

static void check_convolution(struct trial *t)
{
    CLEANUP(pass) struct pass *p = any_pass(t);
    struct batch batch = any_tree(t);
    struct mat x = any_mat(t, batch.token_count, any_size(t, 1, 70), 1), y = copy_mat(t, x);
    struct convolution w = {
        .taps = any_mat(t, any_size(t, 1, 7), x.cols, 1),
        .bias = any_size(t, 0, 1) ? any_floats(t, x.cols, 1) : NULL,
        .f = any_size(t, 0, 1) ? ACT_SILU : ACT_NONE,
    };

    ops_convolve(p, y, x, &batch, &w);
    for (const struct span *span = batch.spans; span < batch.spans + batch.span_count; span++)
        for (size_t i = 0; i < span->length; i++)
            for (size_t col = 0; col < x.cols; col++)
                expect_near(t, "an output", mat_row(y, span->first + i)[col],
                            convolve_slowly(&w, x, span, span->position + i, col), 2e-6);
}

/* One column of y, along the whole path to the end of a span. */
static void delta_rule_slowly(struct mat y, const struct delta_rule *d, const struct span *span,
                              size_t col)
{
    size_t heads = d->b.cols, key_heads = d->k.cols / d->key_size, head = col / (y.cols / heads);
    size_t key = (d->tiled ? head % key_heads : head * key_heads / heads) * d->key_size;
    double state[LARGEST_KEY] = {0};

    for (size_t position = 0; position < span->position + span->length; position++) {
        size_t row = row_at(span, position);
        const float *q = mat_row(d->q, row) + key, *k = mat_row(d->k, row) + key;
        double a = mat_row(d->a, row)[head] + d->a_bias[head], b = mat_row(d->b, row)[head];
        double decay = exp(d->log_decay[head] * log1p(exp(a)));
        double error = mat_row(d->v, row)[col], sum = 0;

        for (size_t i = 0; i < d->key_size; i++) {
            state[i] *= decay;
            error -= state[i] * k[i];
        }
        for (size_t i = 0; i < d->key_size; i++) {
            state[i] += k[i] * error / (1 + exp(-b));
            sum += state[i] * q[i];
        }
        mat_row(y, row)[col] = (float)sum;
    }
}

static void check_delta_rule(struct trial *t)
{
    CLEANUP(pass) struct pass *p = any_pass(t);
    struct batch batch = any_tree(t);
    size_t tokens = batch.token_count, size = any_size(t, 1, LARGEST_KEY);
    size_t key_heads = any_size(t, 1, 2), heads = key_heads * any_size(t, 1, 2);
    const float log_decay[] = {-0.01f, -0.3f, -2, -30};
    struct delta_rule d = {
        .q = any_mat(t, tokens, key_heads * size, 1),
        .k = any_mat(t, tokens, key_heads * size, 1 / sqrtf((float)size)),
        .v = any_mat(t, tokens, heads * any_size(t, 1, 80), 1),
        .key_size = size,
        .tiled = any_size(t, 0, 1),
        .b = any_mat(t, tokens, heads, 4),
        .a = any_mat(t, tokens, heads, any_size(t, 0, 3) ? 3 : 100),
        .log_decay = log_decay,
        .a_bias = any_floats(t, heads, 1),
    };
    struct mat got = copy_mat(t, d.v), want = copy_mat(t, d.v);

    ops_delta_rule(p, got, &batch, &d);
    for (size_t i = 0; i < batch.span_count; i++)
        for (size_t col = 0; col < want.cols; col++)
            delta_rule_slowly(want, &d, &batch.spans[i], col);
    expect_mats_near(t, "an output", got, want, 1e-5);
}

const struct check recurrent_checks[] = {
    {"convolution", check_convolution},
    {"delta rule", check_delta_rule},
    {0},
};

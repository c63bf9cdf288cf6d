/* ops_attend() against its equation in double precision, and the promise that a query's bytes do
 * not depend on the other queries. */
#include "harness.h"

#include "base/numbers.h"

#include <math.h>
#include <stdlib.h>

enum { MOST_SPANS = 4, LONGEST = 120, WIDEST = 136, BUCKETS = 48, REACH = 30 };

static double score(const struct attention *a, size_t head, const float *q, const float *k,
                    ptrdiff_t distance)
{
    const struct relative *r = a->relative;
    size_t size = a->head_size;
    double sum = dot(q, k, size);

    if (!r)
        return sum * a->scale;

    double reach = (double)r->reach;
    size_t b = r->buckets[(size_t)(reach + fmax(-reach, fmin(reach, (double)distance)))];
    if (r->bias)
        return sum * a->scale + r->bias[b * (a->q.cols / size) + head];
    return a->scale * (sum + dot(q, mat_row(r->keys, b) + head * size, size) +
                       dot(k, mat_row(r->queries, b) + head * size, size));
}

static void attend_slowly(float *y, const struct attention *a, const struct span *own, size_t query,
                          size_t head)
{
    size_t size = a->head_size, shared = head / (a->q.cols / a->k.cols) * size;
    size_t position = own->position + (a->query_rows ? a->query_rows[query] : query) - own->first;
    double sums[WIDEST] = {0}, total = a->sinks ? exp((double)a->sinks[head]) : 0;

    for (const struct span *span = own; span; span = span->parent)
        for (size_t i = 0; i < span->length; i++) {
            ptrdiff_t distance = (ptrdiff_t)position - (ptrdiff_t)(span->position + i);

            if ((a->causal && distance < 0) || (a->window && (size_t)labs(distance) >= a->window))
                continue;

            double weight = exp(score(a, head, mat_row(a->q, query) + head * size,
                                      mat_row(a->k, span->first + i) + shared, distance));
            total += weight;
            for (size_t c = 0; c < size; c++)
                sums[c] += weight * mat_row(a->v, span->first + i)[shared + c];
        }
    for (size_t c = 0; c < size; c++)
        y[head * size + c] = (float)(sums[c] / total);
}

static struct batch any_batch(struct trial *t, bool trees)
{
    struct span *spans = room(t, MOST_SPANS, sizeof *spans);
    struct batch batch = {.spans = spans, .span_count = any_size(t, 1, MOST_SPANS)};

    for (size_t i = 0; i < batch.span_count; i++) {
        size_t before = trees ? any_size(t, 0, i) : i;
        const struct span *parent = before < i ? &spans[before] : NULL;

        spans[i] = (struct span){batch.token_count, any_size(t, 1, i == 0 ? LONGEST : 20),
                                 parent ? parent->position + parent->length : 0, parent};
        batch.token_count += spans[i].length;
    }
    return batch;
}

static const struct relative *any_relative(struct trial *t, size_t heads, size_t size)
{
    struct relative *r = room(t, 1, sizeof *r);
    uint16_t *buckets = room(t, 2 * REACH + 1, sizeof *buckets);
    size_t reach = any_size(t, 0, 3) ? REACH : REACH / 2; /* the shorter skips buckets */

    for (size_t i = 0; i <= 2 * reach; i++)
        buckets[i] = (uint16_t)(i * (BUCKETS - 1) / (2 * reach));
    *r = (struct relative){buckets, reach};
    if (any_size(t, 0, 1)) {
        r->bias = any_floats(t, BUCKETS * heads, 3);
    } else {
        r->keys = any_mat(t, BUCKETS, heads * size, 1);
        r->queries = any_mat(t, BUCKETS, heads * size, 1);
    }
    return r;
}

/* Some queries by themselves, one of them twice, must give the same bytes as among the others. */
static void check_chosen_queries(struct trial *t, struct pass *p, const struct batch *batch,
                                 struct attention a, struct mat all)
{
    uint32_t *rows = room(t, all.rows + 1, sizeof *rows);
    size_t count = 0;

    for (size_t row = any_size(t, 0, all.rows - 1); row < all.rows; row += any_size(t, 1, 9))
        rows[count++] = (uint32_t)row;
    rows[count] = rows[count - 1];
    count++;

    struct mat q = any_mat(t, count, all.cols, 0), got = copy_mat(t, q), want = copy_mat(t, q);
    ops_gather(p, q, a.q, rows);
    ops_gather(p, want, all, rows);
    a.q = q;
    a.query_rows = rows;
    ops_attend(p, got, batch, &a);
    expect_mats_near(t, "a chosen query", got, want, 0);
}

/* With no room to spare, so that a sanitizer or an assertion sees an overrun. */
static struct pass *pass_for(struct trial *t, const struct batch *batch, size_t head_size)
{
    return pass_within(t, (struct pass_limits){.tokens = batch->token_count,
                                               .head_size = head_size,
                                               .position_buckets = BUCKETS,
                                               .position_heads = 4});
}

/* Mostly small. The others lie around the widest that is taken in int16. */
static size_t any_head_size(struct trial *t)
{
    return any_size(t, 0, 9) ? any_size(t, 1, 40) : any_size(t, 120, WIDEST);
}

static void check_attention(struct trial *t, enum precision precision, double tolerance)
{
    bool causal = any_size(t, 0, 1);
    struct batch batch = any_batch(t, causal && precision == PRECISION_F32);
    size_t size = any_head_size(t), kv_heads = any_size(t, 1, 2);
    size_t heads = kv_heads * any_size(t, 1, 2), tokens = batch.token_count;
    CLEANUP(pass) struct pass *p = pass_for(t, &batch, size);
    struct attention a = {
        .q = any_mat(t, tokens, heads * size, 3),
        .k = any_mat(t, tokens, kv_heads * size, 3),
        .v = any_mat(t, tokens, kv_heads * size, 1),
        .head_size = size,
        .scale = 1 / sqrtf((float)size),
        .causal = causal,
        .window = any_size(t, 0, 1) ? any_size(t, 1, 30) : 0,
        .relative = !causal && any_size(t, 0, 3) ? any_relative(t, heads, size) : NULL,
        .precision = precision,
        .sinks = causal && any_size(t, 0, 1) ? any_floats(t, heads, 5) : NULL,
    };
    struct mat got = any_mat(t, tokens, a.q.cols, 1), want = copy_mat(t, got);

    ops_attend(p, got, &batch, &a);
    for (const struct span *span = batch.spans; span < batch.spans + batch.span_count; span++)
        for (size_t row = span->first; row < span->first + span->length; row++)
            for (size_t head = 0; head < heads; head++)
                attend_slowly(mat_row(want, row), &a, span, row, head);
    expect_mats_near(t, "an output", got, want, tolerance);
    if (!a.relative || !a.relative->bias)
        check_chosen_queries(t, p, &batch, a, got);
}

static void check_f32_attention(struct trial *t)
{
    check_attention(t, PRECISION_F32, 1e-5);
}

static void check_int16_attention(struct trial *t)
{
    check_attention(t, PRECISION_INT16, 1e-3);
}

/* Equal rows make each product as large as it can be, and the output is the one value. */
static void check_largest_sums(struct trial *t)
{
    struct span span = {.length = any_size(t, 1, 600)};
    struct batch batch = {.token_count = span.length, .spans = &span, .span_count = 1};
    size_t size = any_size(t, 1, 40);
    struct mat x = any_mat(t, span.length, size, 0), y = copy_mat(t, x);
    CLEANUP(pass) struct pass *p = pass_for(t, &batch, size);

    for (size_t r = 0; r < x.rows; r++)
        for (size_t c = 0; c < x.cols; c++)
            mat_row(x, r)[c] = -2;
    ops_attend(p, y, &batch, &(struct attention){x, x, x, size, 1, .precision = PRECISION_INT16});
    expect_mats_near(t, "an output", y, x, 2e-3);
}

/* One query. The first key leads by 11.5, and each of the others weighs too little for int16. */
static void check_many_small_weights(struct trial *t)
{
    struct span span = {.length = any_size(t, 1025, 8192)};
    struct batch batch = {.token_count = span.length, .spans = &span, .span_count = 1};
    struct mat keys = any_mat(t, span.length, 1, 0), values = copy_mat(t, keys);
    float query = 1, y;
    struct attention a = {mat_of(&query, 1, 1), keys, values, 1, 1, .precision = PRECISION_INT16};
    CLEANUP(pass) struct pass *p = pass_for(t, &batch, 1);
    double others = (double)(span.length - 1) * exp(-11.5);

    keys.data[0] = 11.5f;
    for (size_t r = 1; r < values.rows; r++)
        *mat_row(values, r) = 1;
    a.query_rows = (const uint32_t[]){0};
    ops_attend(p, mat_of(&y, 1, 1), &batch, &a);
    expect_near(t, "the output", y, others / (1 + others), 1e-3);
}

static void check_nan_shows(struct trial *t)
{
    struct span span = {.length = any_size(t, 1, 60)};
    struct batch batch = {.token_count = span.length, .spans = &span, .span_count = 1};
    size_t size = any_size(t, 1, 40), row = any_size(t, 0, span.length - 1);
    struct mat qkv = any_mat(t, span.length, 3 * size, 1), y = any_mat(t, span.length, size, 0);
    size_t column = any_size(t, 0, qkv.cols - 1);
    CLEANUP(pass) struct pass *p = pass_for(t, &batch, size);

    mat_row(qkv, row)[column] = NAN;
    ops_attend(p, y, &batch,
               &(struct attention){mat_cols(qkv, 0, size), mat_cols(qkv, size, size),
                                   mat_cols(qkv, 2 * size, size), size, 1,
                                   .precision = PRECISION_INT16});
    expect_near(t, "isnan() of an output", isnan(mat_row(y, row)[column % size]) != 0, 1, 0);
}

const struct check attention_checks[] = {
    {"attention in f32", check_f32_attention},
    {"attention in int16", check_int16_attention},
    {"attention's largest sums", check_largest_sums},
    {"attention's many small weights", check_many_small_weights},
    {"NaN through attention", check_nan_shows},
    {0},
};

/* Attention, for one head of one span at a time, a block of queries at a time. The block is turned
 * so that each query has a vector lane: keys and values are then read where they lie, in the span
 * or its ancestors, and softmax runs down the columns with no step across lanes. Keys that the
 * whole block cannot see are skipped. */
#include "base/numbers.h"
#include "ops/backward.h"
#include "ops/internal.h"

#include <assert.h>
#include <math.h>

struct attention_job {
    struct pass *p;
    struct mat y;
    const struct batch *batch;
    const struct attention *a;
    size_t heads;
    const struct attention_gradients *d; /* in a backward pass */
};

/* One head of one span, and its thread's scratch. */
struct attention_head {
    const struct kernels *k;
    const struct attention *a;
    const struct span *span;
    size_t index, count;
    size_t first_query, end_query;       /* the span's */
    struct mat queries, keys, values, y; /* this head's columns */
    float *turned;                       /* [head_size, lanes] */
    float *scores;                       /* [keys + 1, lanes] */
    float *by_bucket;                    /* [buckets, lanes] */
    float *key_terms;                    /* [span length, buckets] */
    float *biases;                       /* [2 * span length + lanes] */
};

/* Some of its queries. Positions count from the start of the span's first ancestor. */
struct query_block {
    size_t count;
    size_t positions[MAX_PANEL_WIDTH];
    size_t first_key; /* the position of the scores' first row */
    struct mat turned, scores;
};

static size_t head_scratch_size(const struct kernels *kernels, const struct pass_limits *limits)
{
    size_t rows = limits->head_size + limits->tokens + 1 + limits->position_buckets;
    size_t terms =
        max_size(limits->tokens * limits->position_buckets, 2 * limits->tokens + kernels->lanes);

    return (rows * kernels->panel_width + terms) * sizeof(float);
}

size_t attention_scratch_size(const struct kernels *kernels, const struct pass_limits *limits)
{
    return head_scratch_size(kernels, limits) * (limits->training ? 2 : 1);
}

static bool is_disentangled(const struct attention *a)
{
    return a->relative && a->relative->keys.data;
}

/* Puts each row of x in a lane of h->turned. Spare lanes are zero. */
static struct mat turn(const struct attention_head *h, struct mat x)
{
    struct mat turned = mat_of(h->turned, x.cols, round_up(x.rows, h->k->lanes));

    if (x.rows < turned.cols)
        memset(turned.data, 0, turned.rows * turned.cols * sizeof(float));
    h->k->transpose(turned.data, turned.stride, x.data, x.stride, x.rows, x.cols);
    return turned;
}

/* y[r] = x[r] . each lane of `turned` */
static void dot_lanes(const struct attention_head *h, struct mat y, struct mat x, struct mat turned)
{
    h->k->weighted_sum(&(struct weighted_sum){
        .y = y, .b = turned, .a = x.data, .a_stride = x.stride, .a_step = 1});
}

static size_t bucket(const struct relative *r, size_t query, size_t key)
{
    ptrdiff_t reach = (ptrdiff_t)r->reach, distance = (ptrdiff_t)query - (ptrdiff_t)key;

    return r->buckets[reach + (distance < -reach ? -reach : distance > reach ? reach : distance)];
}

/* h->by_bucket[b] = table[b] . each lane, for the buckets from `low` to `high`. */
static struct mat dot_buckets(const struct attention_head *h, struct mat table, struct mat turned,
                              size_t low, size_t high)
{
    struct mat terms = mat_of(h->by_bucket, table.rows, turned.cols);

    table = mat_cols(table, h->index * turned.rows, turned.rows);
    dot_lanes(h, mat_rows(terms, low, high + 1 - low), mat_rows(table, low, high + 1 - low),
              turned);
    return terms;
}

/* DeBERTa's position-to-content terms: each key against the buckets that it can fall in. */
static void prepare_key_terms(const struct attention_head *h)
{
    const struct relative *r = h->a->relative;
    size_t length = h->span->length, buckets = r->queries.rows;

    for (size_t key = 0; key < length; key += h->k->panel_width) {
        size_t count = min_size(h->k->panel_width, length - key);
        size_t low = bucket(r, 0, key + count - 1), high = bucket(r, length - 1, key);
        struct mat turned = turn(h, mat_rows(h->keys, h->span->first + key, count));
        struct mat terms = dot_buckets(h, r->queries, turned, low, high);

        h->k->transpose(h->key_terms + key * buckets + low, buckets, mat_row(terms, low),
                        terms.stride, high + 1 - low, count);
    }
}

static void add_disentangled(const struct attention_head *h, const struct query_block *b)
{
    const struct relative *r = h->a->relative;
    size_t low = bucket(r, b->positions[0], b->first_key + b->scores.rows - 1);
    size_t high = bucket(r, b->positions[b->count - 1], b->first_key);
    struct mat query_terms = dot_buckets(h, r->keys, b->turned, low, high);

    for (size_t row = 0; row < b->scores.rows; row++) {
        const float *key_terms = h->key_terms + (b->first_key + row) * r->queries.rows;
        float *scores = mat_row(b->scores, row);

        for (size_t lane = 0; lane < b->count; lane++) {
            size_t i = bucket(r, b->positions[lane], b->first_key + row);

            scores[lane] += mat_row(query_terms, i)[lane] + key_terms[i];
        }
    }
}

/* T5's bias for each distance from a query to a key of the span, the most negative first. */
static void prepare_biases(const struct attention_head *h)
{
    const struct relative *r = h->a->relative;
    size_t last = h->span->length - 1;

    for (size_t i = 0; i < 2 * last + h->k->lanes; i++)
        h->biases[i] = r->bias[bucket(r, i, last) * h->count + h->index] / h->a->scale;
}

static void add_bias(const struct attention_head *h, const struct query_block *b)
{
    const float *biases = h->biases + h->span->length - 1 + b->positions[0] - b->first_key;

    for (size_t row = 0; row < b->scores.rows; row++)
        h->k->add(mat_row(b->scores, row), biases - row, b->scores.cols);
}

static size_t first_seen(const struct attention_head *h, size_t position)
{
    size_t window = h->a->window;

    return window && position >= window ? position + 1 - window : 0;
}

static size_t end_seen(const struct attention_head *h, size_t position)
{
    size_t end = h->span->position + h->span->length;

    if (h->a->causal)
        return position + 1;
    return h->a->window ? min_size(end, position + h->a->window) : end;
}

static void hide_unseen(const struct attention_head *h, const struct query_block *b)
{
    for (size_t lane = 0; lane < b->count; lane++) {
        size_t first = first_seen(h, b->positions[lane]) - b->first_key;
        size_t end = end_seen(h, b->positions[lane]) - b->first_key;

        for (size_t row = 0; row < first; row++)
            mat_row(b->scores, row)[lane] = -INFINITY;
        for (size_t row = end; row < b->scores.rows; row++)
            mat_row(b->scores, row)[lane] = -INFINITY;
    }
}

/* The rows of `x`, and of the block's scores, for the keys that lie in one span of its path. */
struct overlap {
    struct mat x, scores;
};

static struct overlap overlap(const struct query_block *b, const struct span *span, struct mat x)
{
    size_t first = max_size(span->position, b->first_key);
    size_t end = min_size(span->position + span->length, b->first_key + b->scores.rows);

    if (first >= end)
        return (struct overlap){0};
    return (struct overlap){mat_rows(x, span->first + first - span->position, end - first),
                            mat_rows(b->scores, first - b->first_key, end - first)};
}

static void score_keys(const struct attention_head *h, const struct query_block *b)
{
    for (const struct span *span = h->span; span; span = span->parent) {
        struct overlap keys = overlap(b, span, h->keys);

        dot_lanes(h, keys.scores, keys.x, b->turned);
    }
}

/* Oldest first, so that the sum is the same however the path is divided into spans. Gives whether
 * anything has been summed. */
static bool sum_values(const struct attention_head *h, const struct query_block *b,
                       const struct span *span)
{
    bool begun = span->parent && sum_values(h, b, span->parent);
    struct overlap values = overlap(b, span, h->values);

    if (values.x.rows == 0)
        return begun;
    h->k->weighted_sum(&(struct weighted_sum){.y = b->turned,
                                              .b = values.scores,
                                              .a = values.x.data,
                                              .a_stride = 1,
                                              .a_step = values.x.stride,
                                              .accumulate = begun});
    return true;
}

/* The scores, and a row after them for the head's sink if it has one. */
static struct mat with_sink(const struct attention_head *h, struct mat scores)
{
    if (!h->a->sinks)
        return scores;
    for (size_t lane = 0; lane < scores.cols; lane++)
        mat_row(scores, scores.rows)[lane] = h->a->sinks[h->index] / h->a->scale;
    return mat_rows(scores, 0, scores.rows + 1);
}

/* The block's scores become the keys' weights, but for a division by `totals`. */
static struct query_block weigh_keys(const struct attention_head *h, size_t first, size_t count,
                                     float *totals)
{
    const struct attention *a = h->a;
    struct query_block b = {.count = count, .turned = turn(h, mat_rows(h->queries, first, count))};

    for (size_t i = 0; i < count; i++) {
        size_t row = a->query_rows ? a->query_rows[first + i] : first + i;

        b.positions[i] = h->span->position + row - h->span->first;
    }
    b.first_key = first_seen(h, b.positions[0]);
    b.scores = mat_of(h->scores, end_seen(h, b.positions[count - 1]) - b.first_key, b.turned.cols);

    score_keys(h, &b);
    if (is_disentangled(a))
        add_disentangled(h, &b);
    if (a->relative && a->relative->bias)
        add_bias(h, &b);
    hide_unseen(h, &b);
    h->k->exp_columns(with_sink(h, b.scores), a->scale, totals);
    return b;
}

static void attend_block(const struct attention_head *h, size_t first, size_t count)
{
    float totals[MAX_PANEL_WIDTH];
    struct query_block b = weigh_keys(h, first, count, totals);

    sum_values(h, &b, h->span); /* over the turned queries, which have served */
    h->k->divide_columns(b.turned, totals);
    h->k->transpose(mat_row(h->y, first), h->y.stride, b.turned.data, b.turned.stride,
                    b.turned.rows, count);
}

/* The first query that stands at or after a row. */
static size_t first_query(const struct attention *a, size_t row)
{
    size_t low = 0, high = a->q.rows;

    if (!a->query_rows)
        return row;
    while (low < high) {
        size_t middle = (low + high) / 2;

        if (a->query_rows[middle] < row)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void divide_scratch(struct attention_head *h, const struct pass *p, void *scratch)
{
    size_t width = h->k->panel_width;

    h->turned = scratch;
    h->by_bucket = h->turned + h->a->head_size * width;
    h->scores = h->by_bucket + p->limits.position_buckets * width;
    h->key_terms = h->biases = h->scores + (h->span->position + h->span->length + 1) * width;
}

/* An item is one head of one span. */
static struct attention_head begin_head(const struct attention_job *job, size_t item, size_t thread)
{
    const struct attention *a = job->a;
    size_t size = a->head_size, index = item / job->batch->span_count;
    size_t shared = index / (a->q.cols / a->k.cols);
    struct attention_head h = {
        .k = job->p->kernels,
        .a = a,
        .span = &job->batch->spans[item % job->batch->span_count],
        .index = index,
        .count = job->heads,
        .queries = mat_cols(a->q, index * size, size),
        .keys = mat_cols(a->k, shared * size, size),
        .values = mat_cols(a->v, shared * size, size),
        .y = mat_cols(job->y, index * size, size),
    };

    h.first_query = first_query(a, h.span->first);
    h.end_query = first_query(a, h.span->first + h.span->length);
    divide_scratch(&h, job->p, thread_scratch(job->p, thread));
    if (h.first_query < h.end_query && is_disentangled(a))
        prepare_key_terms(&h);
    if (a->relative && a->relative->bias)
        prepare_biases(&h);
    return h;
}

static void attend_head(void *context, size_t item, size_t thread)
{
    struct attention_head h = begin_head(context, item, thread);
    size_t width = h.k->panel_width;

    for (size_t first = h.first_query; first < h.end_query; first += width)
        attend_block(&h, first, min_size(width, h.end_query - first));
}

void cpu_attend(struct pass *p, struct mat y, const struct batch *batch, const struct attention *a)
{
    struct attention_job job = {p, y, batch, a, a->q.cols / a->head_size};

    run_operation(p, OPERATION_ATTENTION, job.heads * batch->span_count, attend_head, &job);
}

/* The backward pass. Beside each head `h` stands a head `d`, whose mats and scratch hold the
 * gradients of h's. */

/* y += a b, or a' b. Plain C takes the columns that fill no vector. */
static void add_product(const struct kernels *k, struct mat y, struct mat a, bool transpose_a,
                        struct mat b)
{
    for (size_t first = 0, count; first < y.cols; first += count) {
        size_t left = y.cols - first, whole = min_size(k->panel_width, left - left % k->lanes);

        count = whole ? whole : left;
        (whole ? k : &kernels_plain)
            ->weighted_sum(&(struct weighted_sum){.y = mat_cols(y, first, count),
                                                  .b = mat_cols(b, first, count),
                                                  .a = a.data,
                                                  .a_stride = transpose_a ? 1 : a.stride,
                                                  .a_step = transpose_a ? a.stride : 1,
                                                  .accumulate = true});
    }
}

/* This head's part of a table, for the buckets from `low` to `high`. */
static struct mat bucket_rows(const struct attention_head *h, struct mat table, size_t low,
                              size_t high)
{
    return mat_rows(mat_cols(table, h->index * h->a->head_size, h->a->head_size), low,
                    high + 1 - low);
}

/* The reverse of add_disentangled(). The keys' terms are only summed here. */
static void disentangled_backward(const struct attention_head *h, const struct attention_head *d,
                                  const struct query_block *b, struct mat queries,
                                  struct mat d_turned, struct mat d_scores)
{
    const struct relative *r = h->a->relative;
    size_t low = bucket(r, b->positions[0], b->first_key + d_scores.rows - 1);
    size_t high = bucket(r, b->positions[b->count - 1], b->first_key);
    struct mat d_terms = mat_of(d->by_bucket, high + 1 - low, d_scores.cols);

    ops_zero(d_terms);
    for (size_t row = 0; row < d_scores.rows; row++) {
        float *d_key_terms = d->key_terms + (b->first_key + row) * r->queries.rows;

        for (size_t lane = 0; lane < b->count; lane++) {
            size_t i = bucket(r, b->positions[lane], b->first_key + row);
            float d_score = mat_row(d_scores, row)[lane];

            mat_row(d_terms, i - low)[lane] += d_score;
            d_key_terms[i] += d_score;
        }
    }
    add_product(h->k, d_turned, bucket_rows(h, r->keys, low, high), true, d_terms);
    add_product(h->k, bucket_rows(h, r->d_keys, low, high), d_terms, false, queries);
}

/* The reverse of prepare_key_terms(). */
static void key_terms_backward(const struct attention_head *h, const struct attention_head *d)
{
    const struct relative *r = h->a->relative;
    size_t length = h->span->length;
    struct mat all = mat_of(d->key_terms, length, r->queries.rows);

    for (size_t key = 0; key < length; key += h->k->panel_width) {
        size_t count = min_size(h->k->panel_width, length - key), row = h->span->first + key;
        size_t low = bucket(r, 0, key + count - 1), high = bucket(r, length - 1, key);
        struct mat d_terms = mat_cols(mat_rows(all, key, count), low, high + 1 - low);

        add_product(h->k, mat_rows(d->keys, row, count), d_terms, false,
                    bucket_rows(h, r->queries, low, high));
        add_product(h->k, bucket_rows(h, r->d_queries, low, high), d_terms, true,
                    mat_rows(h->keys, row, count));
    }
}

static void block_backward(const struct attention_head *h, const struct attention_head *d,
                           size_t first, size_t count)
{
    float totals[MAX_PANEL_WIDTH];
    struct query_block b = weigh_keys(h, first, count, totals);
    size_t key = h->span->first + b.first_key, keys = b.scores.rows;
    struct mat queries = mat_rows(h->queries, first, count), dy = mat_rows(d->y, first, count);
    struct mat d_turned = turn(d, dy), d_scores = mat_of(d->scores, keys, b.scores.cols);

    h->k->divide_columns(b.scores, totals);
    add_product(h->k, mat_rows(d->values, key, keys), b.scores, false, dy);
    dot_lanes(h, d_scores, mat_rows(h->values, key, keys), d_turned);
    h->k->softmax_backward(d_scores, b.scores, h->a->scale);
    add_product(h->k, mat_rows(d->keys, key, keys), d_scores, false, queries);

    ops_zero(d_turned); /* dy has served; now for the queries */
    add_product(h->k, d_turned, mat_rows(h->keys, key, keys), true, d_scores);
    if (is_disentangled(h->a))
        disentangled_backward(h, d, &b, queries, d_turned, d_scores);
    h->k->transpose(mat_row(d->queries, first), d->queries.stride, d_turned.data, d_turned.stride,
                    d_turned.rows, count);
}

static void head_backward(void *context, size_t item, size_t thread)
{
    const struct attention_job *job = context;
    struct attention_head h = begin_head(job, item, thread), d = h;
    size_t size = h.a->head_size, width = h.k->panel_width;

    d.queries = mat_cols(job->d->q, h.index * size, size);
    d.keys = mat_cols(job->d->k, h.index * size, size);
    d.values = mat_cols(job->d->v, h.index * size, size);
    divide_scratch(&d, job->p, (char *)h.turned + head_scratch_size(h.k, &job->p->limits));
    ops_zero(mat_rows(d.keys, h.span->first, h.span->length));
    ops_zero(mat_rows(d.values, h.span->first, h.span->length));
    if (is_disentangled(h.a))
        ops_zero(mat_of(d.key_terms, h.span->length, h.a->relative->queries.rows));
    for (size_t first = h.first_query; first < h.end_query; first += width)
        block_backward(&h, &d, first, min_size(width, h.end_query - first));
    if (is_disentangled(h.a))
        key_terms_backward(&h, &d);
}

/* All spans add to the gradients of DeBERTa's tables, so one thread takes a head's in order. */
static void head_backward_in_all_spans(void *context, size_t head, size_t thread)
{
    const struct attention_job *job = context;

    for (size_t span = 0; span < job->batch->span_count; span++)
        head_backward(context, head * job->batch->span_count + span, thread);
}

void ops_attend_backward(struct pass *p, const struct attention_gradients *d,
                         const struct batch *batch, const struct attention *a)
{
    struct attention_job job = {p, d->y, batch, a, a->q.cols / a->head_size, d};

    assert(p->limits.training && a->q.cols == a->k.cols && d->y.rows == a->q.rows);
    if (is_disentangled(a))
        run_operation(p, OPERATION_ATTENTION, job.heads, head_backward_in_all_spans, &job);
    else
        run_operation(p, OPERATION_ATTENTION, job.heads * batch->span_count, head_backward, &job);
}

/* Attention, for one head of one span at a time, a block of queries at a time. The block is turned
 * so that each query has a vector lane: keys and values are then read where they lie, in the span
 * or its ancestors, and softmax runs down the columns with no step across lanes. Keys that the
 * whole block cannot see are skipped. */
#include "base/numbers.h"
#include "ops/internal.h"

#include <assert.h>
#include <math.h>

struct attention_job {
    struct pass *p;
    struct mat y;
    const struct batch *batch;
    const struct attention *a;
    size_t heads;
};

/* One head of one span, and its thread's scratch. */
struct attention_head {
    const struct kernels *k;
    const struct attention *a;
    const struct span *span;
    size_t index, count;
    struct mat queries, keys, values, y; /* this head's columns */
    float *turned;                       /* [head_size, lanes] */
    float *scores;                       /* [keys, lanes] */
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

size_t attention_scratch_size(const struct kernels *kernels, const struct pass_limits *limits)
{
    size_t rows = limits->head_size + limits->tokens + limits->position_buckets;
    size_t terms =
        max_size(limits->tokens * limits->position_buckets, 2 * limits->tokens + kernels->lanes);

    return (rows * kernels->panel_width + terms) * sizeof(float);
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

static void attend_block(const struct attention_head *h, size_t first, size_t count)
{
    const struct attention *a = h->a;
    struct query_block b = {.count = count, .turned = turn(h, mat_rows(h->queries, first, count))};
    float totals[MAX_PANEL_WIDTH];

    for (size_t i = 0; i < count; i++) {
        size_t row = a->query_rows ? a->query_rows[first + i] : first + i;

        b.positions[i] = h->span->position + row - h->span->first;
    }
    b.first_key = first_seen(h, b.positions[0]);
    b.scores = mat_of(h->scores, end_seen(h, b.positions[count - 1]) - b.first_key, b.turned.cols);

    score_keys(h, &b);
    if (a->relative && a->relative->keys.data)
        add_disentangled(h, &b);
    if (a->relative && a->relative->bias)
        add_bias(h, &b);
    hide_unseen(h, &b);
    h->k->exp_columns(b.scores, a->scale, totals);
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

static void attend_head(void *context, size_t item, size_t thread)
{
    const struct attention_job *job = context;
    const struct attention *a = job->a;
    const struct pass_limits *limits = &job->p->limits;
    size_t size = a->head_size, width = job->p->kernels->panel_width;
    size_t index = item / job->batch->span_count;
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
        .turned = thread_scratch(job->p, thread),
    };
    size_t first = first_query(a, h.span->first);
    size_t end = first_query(a, h.span->first + h.span->length);

    h.by_bucket = h.turned + size * width;
    h.scores = h.by_bucket + limits->position_buckets * width;
    h.key_terms = h.biases = h.scores + (h.span->position + h.span->length) * width;
    if (first < end && a->relative && a->relative->keys.data)
        prepare_key_terms(&h);
    if (a->relative && a->relative->bias)
        prepare_biases(&h);
    for (; first < end; first += width)
        attend_block(&h, first, min_size(width, end - first));
}

void ops_attend(struct pass *p, struct mat y, const struct batch *batch, const struct attention *a)
{
    struct attention_job job = {p, y, batch, a, a->q.cols / a->head_size};

    assert(y.rows == a->q.rows && y.cols == a->q.cols && a->q.cols % a->k.cols == 0);
    assert(a->head_size <= p->limits.head_size && a->scale > 0);
    assert(!a->relative || a->relative->keys.rows <= p->limits.position_buckets);
    assert(!a->relative || !a->relative->bias || !a->query_rows);
    run_operation(p, OPERATION_ATTENTION, job.heads * batch->span_count, attend_head, &job);
}

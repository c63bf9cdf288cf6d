/* Attention's backward pass. Beside each head `h` stands a head `d`, whose mats and scratch hold
 * the gradients of h's. */
#include "base/numbers.h"
#include "ops/attention_head.h"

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
    size_t low = distance_bucket(r, b->positions[0], b->first_key + d_scores.rows - 1);
    size_t high = distance_bucket(r, b->positions[b->count - 1], b->first_key);
    struct mat d_terms = mat_of(d->room.by_bucket, high + 1 - low, d_scores.cols);

    ops_zero(d_terms);
    for (size_t row = 0; row < d_scores.rows; row++) {
        float *d_key_terms = d->room.key_terms + (b->first_key + row) * r->queries.rows;

        for (size_t lane = 0; lane < b->count; lane++) {
            size_t i = distance_bucket(r, b->positions[lane], b->first_key + row);
            float d_score = mat_row(d_scores, row)[lane];

            mat_row(d_terms, i - low)[lane] += d_score;
            d_key_terms[i] += d_score;
        }
    }
    add_product(h->k, d_turned, bucket_rows(h, r->keys, low, high), true, d_terms);
    add_product(h->k, bucket_rows(h, r->d_keys, low, high), d_terms, false, queries);
}

/* The reverse of prepare_disentangled(). */
static void key_terms_backward(const struct attention_head *h, const struct attention_head *d)
{
    const struct relative *r = h->a->relative;
    size_t length = h->span->length;
    struct mat all = mat_of(d->room.key_terms, length, r->queries.rows);

    for (size_t key = 0; key < length; key += h->k->panel_width) {
        size_t count = min_size(h->k->panel_width, length - key), row = h->span->first + key;
        size_t low = distance_bucket(r, 0, key + count - 1),
               high = distance_bucket(r, length - 1, key);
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
    struct query_block b = attention_weigh(h, first, count, totals);
    size_t key = h->span->first + b.first_key, keys = b.scores.rows;
    struct mat queries = mat_rows(h->queries, first, count), dy = mat_rows(d->y, first, count);
    struct mat d_turned = attention_turn(d, (struct factor){dy}).x;
    struct mat d_scores = mat_of(d->room.scores, keys, b.scores.cols);

    h->k->divide_columns(b.scores, totals);
    add_product(h->k, mat_rows(d->values, key, keys), b.scores, false, dy);
    attention_dot(h, d_scores, (struct factor){mat_rows(h->values, key, keys)},
                  (struct factor){d_turned});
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
    size_t size = job->a->head_size;
    struct attention_head h, d;

    attention_head_begin(&h, job, item, thread);
    d = h;
    d.queries = mat_cols(job->d->q, h.index * size, size);
    d.keys = mat_cols(job->d->k, h.index * size, size);
    d.values = mat_cols(job->d->v, h.index * size, size);
    d.room = attention_room_at(h.k, &job->p->limits, h.room.end);
    ops_zero(mat_rows(d.keys, h.span->first, h.span->length));
    ops_zero(mat_rows(d.values, h.span->first, h.span->length));
    if (is_disentangled(h.a))
        ops_zero(mat_of(d.room.key_terms, h.span->length, h.a->relative->queries.rows));
    for (size_t first = h.first_query, count; first < h.end_query; first += count) {
        count = attention_block_size(&h, h.end_query - first);
        block_backward(&h, &d, first, count);
    }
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
    struct attention_job job = {p, d->y, batch, a, a->q.cols / a->head_size, .d = d};

    assert(p->limits.training && a->q.cols == a->k.cols && d->y.rows == a->q.rows);
    assert(a->precision == PRECISION_F32 && !a->sinks);
    if (is_disentangled(a))
        run_operation(p, OPERATION_ATTENTION, job.heads, head_backward_in_all_spans, &job);
    else
        run_operation(p, OPERATION_ATTENTION, job.heads * batch->span_count, head_backward, &job);
}

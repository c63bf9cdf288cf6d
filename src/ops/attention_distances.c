/* The terms of a score that depend on the distance from the key to the query: T5's bias, and
 * DeBERTa's two products. Only the buckets that a span's queries reach are read. */
#include "base/numbers.h"
#include "ops/attention_head.h"

size_t distance_bucket(const struct relative *r, size_t query, size_t key)
{
    ptrdiff_t reach = (ptrdiff_t)r->reach, distance = (ptrdiff_t)query - (ptrdiff_t)key;

    return r->buckets[reach + (distance < -reach ? -reach : distance > reach ? reach : distance)];
}

/* The tables by distance begin with that from the span's last key to its first position. */
static size_t distance_count(const struct attention_head *h)
{
    return 2 * (h->span->length - 1) + h->k->lanes;
}

static size_t distance_index(const struct attention_head *h, size_t query, size_t key)
{
    return h->span->length - 1 + query - key;
}

static void list_biases(const struct attention_head *h)
{
    const struct relative *r = h->a->relative;

    for (size_t i = 0; i < distance_count(h); i++)
        h->room.biases[i] =
            r->bias[distance_bucket(r, i, h->span->length - 1) * h->job->heads + h->index] /
            h->a->scale;
}

static void list_buckets(struct attention_head *h)
{
    int32_t *buckets = h->room.buckets;

    for (size_t i = 0; i < distance_count(h); i++) {
        buckets[i] = (int32_t)distance_bucket(h->a->relative, i, h->span->length - 1);
        h->skips_buckets |= i > 0 && buckets[i] > buckets[i - 1] + 1;
    }
}

/* The buckets between some queries and some keys, each given by its first and last position. */
struct bucket_range {
    size_t low, count;
};

static struct bucket_range buckets_between(const struct relative *r, size_t first_query,
                                           size_t last_query, size_t first_key, size_t last_key)
{
    size_t low = distance_bucket(r, first_query, last_key);

    return (struct bucket_range){low, distance_bucket(r, last_query, first_key) + 1 - low};
}

enum table { TABLE_KEYS, TABLE_QUERIES, TABLE_COUNT };

size_t distance_tables_size(const struct pass_limits *limits)
{
    return TABLE_COUNT * limits->position_heads *
           factor_words(limits->position_buckets, limits->head_size) * 4;
}

static struct mat table_floats(const struct attention *a, enum table table, size_t head)
{
    struct mat all = table == TABLE_KEYS ? a->relative->keys : a->relative->queries;

    return mat_cols(all, head * a->head_size, a->head_size);
}

/* In int16, all spans share the tables, in the room of a linear's input. */
static struct factor table_factor(const struct attention_job *job, enum table table, size_t head)
{
    struct mat x = table_floats(job->a, table, head);
    size_t stride = factor_stride(x.cols);

    if (!job->int16)
        return (struct factor){x};

    float *words =
        (float *)job->p->narrowed + (head * TABLE_COUNT + table) * factor_words(x.rows, x.cols);
    return (struct factor){{words, x.rows, divide_up(x.cols, 2), stride}, words + x.rows * stride};
}

static void narrow_table(void *context, size_t item, size_t thread)
{
    const struct attention_job *job = context;
    enum table table = item % TABLE_COUNT;
    size_t head = item / TABLE_COUNT, longest = 1;

    (void)thread;
    for (size_t i = 0; i < job->batch->span_count; i++)
        longest = max_size(longest, job->batch->spans[i].length);

    struct bucket_range range = buckets_between(job->a->relative, 0, longest - 1, 0, longest - 1);
    struct factor to = factor_rows(table_factor(job, table, head), range.low, range.count);
    job->p->kernels->rows_to_int16(
        to.x, to.steps, mat_rows(table_floats(job->a, table, head), range.low, range.count));
}

void distance_tables_narrow(struct attention_job *job)
{
    assert(job->heads <= job->p->limits.position_heads);
    run_operation(job->p, OPERATION_ATTENTION, TABLE_COUNT * job->heads, narrow_table, job);
}

/* room.by_bucket[b] = table[b] . each lane, for the buckets of the range. */
static struct mat dot_buckets(const struct attention_head *h, enum table table,
                              struct factor turned, struct bucket_range range)
{
    struct mat terms = mat_of(h->room.by_bucket, h->a->relative->keys.rows, turned.x.cols);

    attention_dot(h, mat_rows(terms, range.low, range.count),
                  factor_rows(table_factor(h->job, table, h->index), range.low, range.count),
                  turned);
    return terms;
}

/* Position-to-content: each key against the buckets that it can fall in. */
static void prepare_disentangled(struct attention_head *h)
{
    const struct relative *r = h->a->relative;
    size_t first = attention_position(h, h->first_query);
    size_t last = attention_position(h, h->end_query - 1), length = h->span->length;

    for (size_t key = 0, count; key < length; key += count) {
        count = attention_block_size(h, length - key);

        struct bucket_range range = buckets_between(r, first, last, key, key + count - 1);
        struct factor turned = attention_turn(h, factor_rows(h->own_keys, key, count));
        struct mat terms = dot_buckets(h, TABLE_QUERIES, turned, range);

        h->k->transpose(h->room.key_terms + key * terms.rows + range.low, terms.rows,
                        mat_row(terms, range.low), terms.stride, range.count, count);
    }
    list_buckets(h);
}

void distance_terms_prepare(struct attention_head *h)
{
    if (is_disentangled(h->a))
        prepare_disentangled(h);
    else
        list_biases(h);
}

static void add_disentangled(const struct attention_head *h, const struct query_block *b)
{
    struct bucket_range range =
        buckets_between(h->a->relative, b->positions[0], b->positions[b->count - 1], b->first_key,
                        b->first_key + b->scores.rows - 1);
    struct mat by_query = dot_buckets(h, TABLE_KEYS, b->turned, range);
    struct mat by_key = mat_rows(mat_of(h->room.key_terms, h->span->length, by_query.rows),
                                 b->first_key, b->scores.rows);
    const int32_t *buckets = h->room.buckets + distance_index(h, 0, b->first_key);

    if (!h->a->query_rows && !h->skips_buckets) {
        h->k->add_by_bucket(b->scores, by_query, by_key, buckets + b->positions[0]);
        return;
    }
    for (size_t lane = 0; lane < b->count; lane++)
        kernels_plain.add_by_bucket(mat_cols(b->scores, lane, 1), mat_cols(by_query, lane, 1),
                                    by_key, buckets + b->positions[lane]);
}

static void add_biases(const struct attention_head *h, const struct query_block *b)
{
    const float *biases = h->room.biases + distance_index(h, b->positions[0], b->first_key);

    assert(!h->a->query_rows);
    for (size_t row = 0; row < b->scores.rows; row++)
        h->k->add(mat_row(b->scores, row), biases - row, b->scores.cols);
}

void distance_terms_add(const struct attention_head *h, const struct query_block *b)
{
    if (is_disentangled(h->a))
        add_disentangled(h, b);
    else
        add_biases(h, b);
}

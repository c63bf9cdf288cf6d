/* Attention's forward pass. Keys that a whole block of queries cannot see are skipped. */
#include "base/numbers.h"
#include "ops/attention_head.h"

/* Wider heads stay in f32, which spares their passes the room for int16. */
enum { WIDEST_INT16_HEAD = 128 };

/* In int16, a weight below 1/64,000 of the largest is lost. Beyond so many keys that adds up, and
 * the values are summed in f32. */
enum { MOST_INT16_WEIGHTS = 1024 };

/* Takes whole cache lines. */
static void *take(char **from, size_t words)
{
    char *room = *from;

    *from += round_up(words * 4, 64);
    return room;
}

/* The words of each part of a struct attention_room, in its order. */
struct room_sizes {
    size_t turned, scores, by_bucket, key_terms, distances, narrowed;
};

static struct room_sizes room_sizes(const struct kernels *k, const struct pass_limits *limits)
{
    size_t tokens = limits->tokens, buckets = limits->position_buckets;
    size_t size = min_size(limits->head_size, WIDEST_INT16_HEAD);

    return (struct room_sizes){
        .turned = limits->head_size * k->panel_width,
        .scores = (tokens + 1) * k->panel_width,
        .by_bucket = buckets * k->panel_width,
        .key_terms = tokens * buckets + k->lanes,
        .distances = 2 * tokens + k->lanes,
        .narrowed = 3 * factor_words(tokens + 4, size),
    };
}

struct attention_room attention_room_at(const struct kernels *k, const struct pass_limits *limits,
                                        void *scratch)
{
    struct room_sizes sizes = room_sizes(k, limits);
    struct attention_room room = {.end = scratch};

    room.turned = take(&room.end, sizes.turned);
    room.scores = take(&room.end, sizes.scores);
    room.by_bucket = take(&room.end, sizes.by_bucket);
    room.key_terms = take(&room.end, sizes.key_terms);
    room.biases = take(&room.end, sizes.distances);
    room.buckets = (int32_t *)room.biases;
    room.narrowed = take(&room.end, sizes.narrowed);
    return room;
}

size_t attention_scratch_size(const struct kernels *kernels, const struct pass_limits *limits)
{
    struct room_sizes s = room_sizes(kernels, limits);
    size_t words = s.turned + s.scores + s.by_bucket + s.key_terms + s.distances + s.narrowed;

    return (words * 4 + 64 * (sizeof s / sizeof s.turned)) * (limits->training ? 2 : 1);
}

static struct factor take_factor(struct attention_head *h, size_t rows, size_t words, size_t steps)
{
    size_t stride = round_up(words, h->k->lanes);
    struct factor f = {{take(&h->room.narrowed, rows * stride), rows, words, stride}};

    f.steps = take(&h->room.narrowed, steps + h->k->lanes);
    memset(f.steps + steps, 0, h->k->lanes * sizeof *f.steps);
    assert(h->room.narrowed <= h->room.end);
    return f;
}

static struct factor factor_of(struct attention_head *h, struct mat x)
{
    if (!h->job->int16)
        return (struct factor){x};

    struct factor f = take_factor(h, x.rows, divide_up(x.cols, 2), x.rows);
    h->k->rows_to_int16(f.x, f.steps, x);
    return f;
}

struct factor attention_turn(const struct attention_head *h, struct factor f)
{
    struct mat x = f.x, turned = mat_of(h->room.turned, x.cols, round_up(x.rows, h->k->lanes));

    if (x.rows < turned.cols)
        memset(turned.data, 0, turned.rows * turned.cols * sizeof(float));
    h->k->transpose(turned.data, turned.stride, x.data, x.stride, x.rows, x.cols);
    return (struct factor){turned, f.steps};
}

void attention_dot(const struct attention_head *h, struct mat y, struct factor x,
                   struct factor turned)
{
    h->k->weighted_sum(&(struct weighted_sum){.y = y,
                                              .b = turned.x,
                                              .a = x.x.data,
                                              .a_stride = x.x.stride,
                                              .a_step = 1,
                                              .a_steps = x.steps,
                                              .b_steps = turned.steps});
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
    int32_t first[MAX_PANEL_WIDTH], end[MAX_PANEL_WIDTH];

    for (size_t lane = 0; lane < b->scores.cols; lane++) {
        size_t position = b->positions[min_size(lane, b->count - 1)];

        first[lane] = (int32_t)(first_seen(h, position) - b->first_key);
        end[lane] = (int32_t)(end_seen(h, position) - b->first_key);
    }
    h->k->hide_rows(b->scores, first, end);
}

/* The block's keys that lie in one span of its path: their rows in that span, and their scores. */
struct overlap {
    size_t first;
    struct mat scores;
};

static struct overlap overlap(const struct query_block *b, const struct span *span)
{
    size_t first = max_size(span->position, b->first_key);
    size_t end = min_size(span->position + span->length, b->first_key + b->scores.rows);

    if (first >= end)
        return (struct overlap){0};
    return (struct overlap){first - span->position,
                            mat_rows(b->scores, first - b->first_key, end - first)};
}

static void score_keys(const struct attention_head *h, const struct query_block *b)
{
    for (const struct span *span = h->span; span; span = span->parent) {
        struct overlap part = overlap(b, span);
        struct factor keys = span == h->span
                                 ? h->own_keys
                                 : (struct factor){mat_rows(h->keys, span->first, span->length)};

        attention_dot(h, part.scores, factor_rows(keys, part.first, part.scores.rows), b->turned);
    }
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

size_t attention_position(const struct attention_head *h, size_t query)
{
    return h->span->position + (h->a->query_rows ? h->a->query_rows[query] : query) -
           h->span->first;
}

struct query_block attention_weigh(const struct attention_head *h, size_t first, size_t count,
                                   float *totals)
{
    const struct attention *a = h->a;
    struct factor queries = factor_rows(h->own_queries, first - h->first_query, count);
    struct query_block b = {.count = count, .turned = attention_turn(h, queries)};

    for (size_t i = 0; i < count; i++)
        b.positions[i] = attention_position(h, first + i);
    b.first_key = first_seen(h, b.positions[0]) / 2 * 2; /* where a pair of values begins */
    b.scores =
        mat_of(h->room.scores, end_seen(h, b.positions[count - 1]) - b.first_key, b.turned.x.cols);

    score_keys(h, &b);
    if (a->relative)
        distance_terms_add(h, &b);
    if (a->causal || a->window)
        hide_unseen(h, &b);
    h->k->exp_columns(with_sink(h, b.scores), a->scale, totals);
    return b;
}

/* Oldest first, so that the sum is the same however the path is divided into spans. Gives whether
 * anything has been summed. */
static bool sum_values(const struct attention_head *h, struct mat sums, const struct query_block *b,
                       const struct span *span)
{
    bool begun = span->parent && sum_values(h, sums, b, span->parent);
    struct overlap part = overlap(b, span);

    if (part.scores.rows == 0)
        return begun;
    h->k->weighted_sum(&(struct weighted_sum){.y = sums,
                                              .b = part.scores,
                                              .a = mat_row(h->values, span->first + part.first),
                                              .a_stride = 1,
                                              .a_step = h->values.stride,
                                              .accumulate = begun});
    return true;
}

/* No weight is above 1, so a column's total bounds its squares. */
static void sum_paired_values(const struct attention_head *h, struct mat sums,
                              const struct query_block *b, const float *totals)
{
    struct mat pairs = mat_rows(b->scores, 0, divide_up(b->scores.rows, 2));
    float steps[MAX_PANEL_WIDTH];

    h->k->columns_to_pairs(pairs, steps, b->scores, totals);
    h->k->weighted_sum(&(struct weighted_sum){.y = sums,
                                              .b = pairs,
                                              .a = mat_row(h->paired_values.x, b->first_key / 2),
                                              .a_stride = 1,
                                              .a_step = h->paired_values.x.stride,
                                              .a_steps = h->paired_values.steps,
                                              .b_steps = steps});
}

static void attend_block(const struct attention_head *h, size_t first, size_t count)
{
    float totals[MAX_PANEL_WIDTH];
    struct query_block b = attention_weigh(h, first, count, totals);
    struct mat sums =
        mat_of(h->room.turned, h->y.cols, b.scores.cols); /* the queries have served */

    if (h->paired_values.steps)
        sum_paired_values(h, sums, &b, totals);
    else
        sum_values(h, sums, &b, h->span);
    h->k->divide_columns(sums, totals);
    h->k->transpose(mat_row(h->y, first), h->y.stride, sums.data, sums.stride, sums.rows, count);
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

static void take_factors(struct attention_head *h)
{
    const struct span *span = h->span;
    size_t queries = h->end_query - h->first_query, size = h->a->head_size;
    size_t seen = h->a->window ? min_size(span->length, 2 * h->a->window) : span->length;

    h->own_queries = factor_of(h, mat_rows(h->queries, h->first_query, queries));
    h->own_keys = factor_of(h, mat_rows(h->keys, span->first, span->length));
    if (!h->job->int16 || seen > MOST_INT16_WEIGHTS)
        return;
    h->paired_values = take_factor(h, divide_up(span->length, 2), size, size);
    h->k->columns_to_pairs(h->paired_values.x, h->paired_values.steps,
                           mat_rows(h->values, span->first, span->length), NULL);
}

void attention_head_begin(struct attention_head *h, const struct attention_job *job, size_t item,
                          size_t thread)
{
    const struct attention *a = job->a;
    const struct pass *p = job->p;
    const struct span *span = &job->batch->spans[item % job->batch->span_count];
    size_t size = a->head_size, index = item / job->batch->span_count;
    size_t shared = index / (a->q.cols / a->k.cols);

    *h = (struct attention_head){
        .job = job,
        .k = p->kernels,
        .a = a,
        .span = span,
        .index = index,
        .first_query = first_query(a, span->first),
        .end_query = first_query(a, span->first + span->length),
        .queries = mat_cols(a->q, index * size, size),
        .keys = mat_cols(a->k, shared * size, size),
        .values = mat_cols(a->v, shared * size, size),
        .y = mat_cols(job->y, index * size, size),
        .room = attention_room_at(p->kernels, &p->limits, thread_scratch(p, thread)),
    };
    assert(!h->job->int16 || !span->parent);
    if (h->first_query == h->end_query)
        return;
    take_factors(h);
    if (a->relative)
        distance_terms_prepare(h);
}

/* Blocks are as even as can be, since one of a single vector is slow. */
size_t attention_block_size(const struct attention_head *h, size_t left)
{
    size_t blocks = divide_up(left, h->k->panel_width);

    return min_size(left, round_up(divide_up(left, blocks), h->k->lanes));
}

static void attend_head(void *context, size_t item, size_t thread)
{
    struct attention_head h;

    attention_head_begin(&h, context, item, thread);
    for (size_t first = h.first_query, count; first < h.end_query; first += count) {
        count = attention_block_size(&h, h.end_query - first);
        attend_block(&h, first, count);
    }
}

void cpu_attend(struct pass *p, struct mat y, const struct batch *batch, const struct attention *a)
{
    struct attention_job job = {p, y, batch, a, a->q.cols / a->head_size};

    job.int16 = a->precision != PRECISION_F32 && p->kernels->int16_is_faster &&
                a->head_size <= WIDEST_INT16_HEAD;
    if (job.int16 && is_disentangled(a))
        distance_tables_narrow(&job);
    run_operation(p, OPERATION_ATTENTION, job.heads * batch->span_count, attend_head, &job);
}

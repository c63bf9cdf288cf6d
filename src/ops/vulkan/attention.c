/* Tells shaders/attention.comp which queries go together, and where their keys lie. */
#include "ops/vulkan/operations.h"

enum { BLOCK_QUERIES = 32, GROUP_COLUMNS = 128 };

enum binding {
    BINDING_Y,
    BINDING_Q,
    BINDING_K,
    BINDING_V,
    BINDING_BUCKET_KEYS,
    BINDING_BUCKET_QUERIES,
    BINDING_BIAS,
    BINDING_SINKS,
    BINDING_BLOCKS,
    BINDING_SPANS,
    BINDING_POSITIONS,
    BINDING_BUCKETS,
};

struct block {
    uint32_t first_query, count, span;
};

struct sent_span {
    uint32_t first_row, position, end, parent;
};

static bool is_disentangled(const struct attention *a)
{
    return a->relative && a->relative->keys.data;
}

/* Gives the length of the longest path. */
static size_t send_spans(struct pass *p, struct dispatch *d, const struct batch *batch)
{
    struct sent_span *sent =
        recorder_stage(p, &d->operands[BINDING_SPANS], batch->span_count, sizeof *sent / 4);
    size_t longest = 0;

    for (size_t i = 0; sent && i < batch->span_count; i++) {
        const struct span *s = &batch->spans[i];

        sent[i] = (struct sent_span){s->first, s->position, s->position + s->length,
                                     s->parent ? s->parent - batch->spans : 0};
        longest = max_size(longest, sent[i].end);
    }
    return longest;
}

/* Gives the number of blocks. */
static size_t send_queries(struct pass *p, struct dispatch *d, const struct batch *batch,
                           const struct attention *a)
{
    uint32_t *positions = recorder_stage(p, &d->operands[BINDING_POSITIONS], a->q.rows, 1);
    struct block *blocks =
        recorder_stage(p, &d->operands[BINDING_BLOCKS], a->q.rows, sizeof *blocks / 4);
    size_t count = 0;

    for (size_t query = 0, span = 0; positions && blocks && query < a->q.rows; query++) {
        size_t row = a->query_rows ? a->query_rows[query] : query;

        while (row >= batch->spans[span].first + batch->spans[span].length)
            span++;
        positions[query] = (uint32_t)(batch->spans[span].position + row - batch->spans[span].first);
        if (count == 0 || blocks[count - 1].span != span ||
            blocks[count - 1].count == BLOCK_QUERIES ||
            (is_disentangled(a) && positions[query] != positions[query - 1] + 1))
            blocks[count++] = (struct block){query, 0, span};
        blocks[count - 1].count++;
    }
    return count;
}

/* Only the distances up to `reach`. */
static void send_relative(struct pass *p, struct dispatch *d, const struct relative *r,
                          size_t reach, size_t heads)
{
    uint32_t *buckets = recorder_stage(p, &d->operands[BINDING_BUCKETS], 2 * reach + 1, 1);
    size_t count = 0;

    for (size_t i = 0; buckets && i <= 2 * reach; i++) {
        buckets[i] = r->buckets[r->reach - reach + i];
        count = max_size(count, buckets[i] + 1);
    }
    d->operands[BINDING_BIAS] = recorder_operand(p, mat_of((float *)r->bias, count, heads));
    d->operands[BINDING_BUCKET_KEYS] = recorder_operand(p, r->keys);
    d->operands[BINDING_BUCKET_QUERIES] = recorder_operand(p, r->queries);
}

void vulkan_attend(struct pass *p, struct mat y, const struct batch *batch,
                   const struct attention *a)
{
    size_t heads = a->q.cols / a->head_size;
    struct dispatch d = {
        is_disentangled(a) ? KERNEL_DISENTANGLED_ATTENTION : KERNEL_ATTENTION,
        OPERATION_ATTENTION,
        .operands =
            {recorder_operand(p, y), recorder_operand(p, a->q), recorder_operand(p, a->k),
             recorder_operand(p, a->v), [BINDING_SINKS] = vector_operand(p, a->sinks, heads)},
    };
    size_t longest = send_spans(p, &d, batch);
    size_t reach = a->relative ? min_size(a->relative->reach, longest) : 0;
    uint32_t arguments[] = {
        heads, a->q.cols / a->k.cols, a->head_size, a->causal, min_size(a->window, longest),
        reach, float_bits(a->scale)};

    if (a->relative)
        send_relative(p, &d, a->relative, reach, heads);
    memcpy(d.arguments, arguments, sizeof arguments);
    d.groups = send_queries(p, &d, batch, a) * heads * divide_up(a->head_size, GROUP_COLUMNS);
    d.work = 4.0 * (double)(a->q.rows * a->q.cols * longest);
    recorder_dispatch(p, &d);
}

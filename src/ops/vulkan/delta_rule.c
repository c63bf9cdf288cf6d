/* Tells shaders/delta_rule.comp in which order to take the spans, and which states to keep. */
#include "ops/delta_rule.h"

#include "ops/vulkan/operations.h"

enum { GROUP_COLUMNS = 8 };

/* The latest state at each depth of the tree of spans. One that has gone is computed again. */
enum { KEPT_STATES = 4 };

struct run {
    uint32_t first_row, count, from, to;
};

struct schedule {
    struct run *runs; /* NULL to count them */
    size_t count;
    const struct span *ends_of[KEPT_STATES];
};

/* Gives the slot that then holds the state after the span. */
static uint32_t reach_end_of(struct schedule *s, const struct span *span)
{
    uint32_t slot = 0;

    for (const struct span *up = span->parent; up; up = up->parent)
        slot = (slot + 1) % KEPT_STATES;
    if (s->ends_of[slot] == span)
        return slot;

    uint32_t from = span->parent ? reach_end_of(s, span->parent) : UINT32_MAX;

    if (s->runs)
        s->runs[s->count] = (struct run){span->first, span->length, from, slot};
    s->count++;
    s->ends_of[slot] = span;
    return slot;
}

static size_t list_runs(struct run *runs, const struct batch *batch)
{
    struct schedule s = {runs};

    for (size_t i = 0; i < batch->span_count; i++)
        reach_end_of(&s, &batch->spans[i]);
    return s.count;
}

void vulkan_delta_rule(struct pass *p, struct mat y, const struct batch *batch,
                       const struct delta_rule *d)
{
    size_t heads = d->b.cols, value_size = y.cols / heads, count = list_runs(NULL, batch);
    struct operand runs;

    assert(d->key_size <= GPU_LONGEST_DELTA_KEY);
    list_runs(recorder_stage(p, &runs, count, sizeof(struct run) / 4), batch);
    recorder_dispatch(
        p, &(struct dispatch){
               KERNEL_DELTA_RULE,
               OPERATION_ATTENTION,
               heads * divide_up(value_size, GROUP_COLUMNS),
               {recorder_operand(p, y), recorder_operand(p, d->q), recorder_operand(p, d->k),
                recorder_operand(p, d->v), recorder_operand(p, d->b), recorder_operand(p, d->a),
                vector_operand(p, d->log_decay, heads), vector_operand(p, d->a_bias, heads),
                recorder_scratch(p, KEPT_STATES * d->key_size, y.cols), runs},
               {count, heads, d->k.cols / d->key_size, d->key_size, value_size, d->tiled},
               6.0 * (double)(y.rows * y.cols * d->key_size)});
}

/* A state's columns do not depend on each other, so an item of work takes one strip of them, which
 * fits the nearest cache, through all the tokens. */
#include "ops/delta_rule.h"

#include "base/numbers.h"
#include "ops/internal.h"

#include <math.h>

/* The latest state at each depth of the tree of spans. One that has gone is computed again. */
enum { KEPT_STATES = 4 };

struct delta_job {
    struct pass *p;
    struct mat y;
    const struct batch *batch;
    const struct delta_rule *d;
    size_t strips; /* in a head */
};

struct strip {
    const struct kernels *kernels;
    const struct delta_rule *d;
    size_t head;
    struct mat q, k, v, y; /* its own columns */
    float *states;         /* [KEPT_STATES, key_size, strip_width()] */
    const struct span *ends_of[KEPT_STATES];
};

static size_t strip_width(const struct kernels *kernels)
{
    return DELTA_VECTORS * kernels->lanes;
}

size_t delta_rule_scratch_size(const struct kernels *kernels, const struct pass_limits *limits)
{
    return KEPT_STATES * limits->delta_key_size * strip_width(kernels) * sizeof(float);
}

/* Below e^-60 it is 0, so that the state holds no slow denormals. */
static float decay_at(const struct delta_rule *d, size_t row, size_t head)
{
    float a = mat_row(d->a, row)[head] + d->a_bias[head];
    float exponent = d->log_decay[head] * (a > 20 ? a : log1pf(expf(a)));

    return exponent < -60 ? 0 : expf(exponent);
}

static void run_span(const struct strip *s, float *state, const struct span *span)
{
    for (size_t row = span->first; row < span->first + span->length; row++)
        s->kernels->delta_step(&(struct delta_step){
            .y = mat_row(s->y, row),
            .state = state,
            .q = mat_row(s->q, row),
            .k = mat_row(s->k, row),
            .v = mat_row(s->v, row),
            .key_size = s->k.cols,
            .values = s->v.cols,
            .decay = decay_at(s->d, row, s->head),
            .rate = 1 / (1 + expf(-mat_row(s->d->b, row)[s->head])),
        });
}

static const float *state_after(struct strip *s, const struct span *span)
{
    size_t size = s->k.cols * strip_width(s->kernels), slot = 0;

    for (const struct span *up = span->parent; up; up = up->parent)
        slot = (slot + 1) % KEPT_STATES;

    float *state = s->states + slot * size;

    if (s->ends_of[slot] == span)
        return state;
    if (span->parent)
        memcpy(state, state_after(s, span->parent), size * sizeof *state);
    else
        memset(state, 0, size * sizeof *state);
    run_span(s, state, span);
    s->ends_of[slot] = span;
    return state;
}

static void run_strip(void *context, size_t item, size_t thread)
{
    const struct delta_job *job = context;
    const struct delta_rule *d = job->d;
    size_t heads = d->b.cols, key_heads = d->k.cols / d->key_size, value_size = d->v.cols / heads;
    size_t head = item / job->strips, width = strip_width(job->p->kernels);
    size_t key_head = d->tiled ? head % key_heads : head / (heads / key_heads);
    size_t first = item % job->strips * width, values = min_size(width, value_size - first);
    struct strip s = {
        .kernels = job->p->kernels,
        .d = d,
        .head = head,
        .q = mat_cols(d->q, key_head * d->key_size, d->key_size),
        .k = mat_cols(d->k, key_head * d->key_size, d->key_size),
        .v = mat_cols(d->v, head * value_size + first, values),
        .y = mat_cols(job->y, head * value_size + first, values),
        .states = thread_scratch(job->p, thread),
    };

    for (size_t i = 0; i < job->batch->span_count; i++)
        state_after(&s, &job->batch->spans[i]);
}

void cpu_delta_rule(struct pass *p, struct mat y, const struct batch *batch,
                    const struct delta_rule *d)
{
    size_t heads = d->b.cols;
    struct delta_job job = {p, y, batch, d, divide_up(y.cols / heads, strip_width(p->kernels))};

    run_operation(p, OPERATION_ATTENTION, heads * job.strips, run_strip, &job);
}

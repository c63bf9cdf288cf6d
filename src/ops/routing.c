#include "ops/routing.h"

#include "ops/internal.h"

#include <math.h>

/* At -O2, only a loop of a known length is vectorised. */
enum { RUN = 16 };

struct routing_job {
    const struct kernels *k;
    struct mat y, x;
    const struct routing *routing;
    const struct route *routes;
    float gain, limit;
};

static void choose_experts(const void *context, size_t row, size_t thread)
{
    const struct routing_job *job = context;
    const float *logits = mat_row(job->x, row);
    size_t chosen = job->routing->chosen;
    struct route *best = job->routing->by_row + row * chosen;

    (void)thread;
    for (size_t e = 0; e < job->x.cols; e++) {
        size_t place = e < chosen ? e : chosen;

        for (; place > 0 && logits[e] > best[place - 1].weight; place--)
            if (place < chosen)
                best[place] = best[place - 1];
        if (place < chosen)
            best[place] = (struct route){(uint32_t)e, logits[e]};
    }

    float largest = best[0].weight, total = 0;

    for (size_t i = 0; i < chosen; i++)
        total += best[i].weight = expf(best[i].weight - largest);
    if (!job->routing->renormalised)
        total = expf(job->k->log_sum_exp(logits, job->x.cols) - largest);
    for (size_t i = 0; i < chosen; i++)
        best[i].weight /= total;
}

void ops_route(struct pass *p, const struct routing *r, struct mat logits)
{
    size_t count = logits.rows * r->chosen;

    for_each_row(p, OPERATION_ELEMENTWISE, logits, choose_experts,
                 &(struct routing_job){p->kernels, .x = logits, .routing = r});

    /* A counting sort. starts[e + 1] moves from the start of e's rows to their end. */
    memset(r->starts, 0, (logits.cols + 2) * sizeof *r->starts);
    for (size_t i = 0; i < count; i++)
        r->starts[r->by_row[i].index + 2]++;
    for (size_t e = 0; e < logits.cols; e++)
        r->starts[e + 2] += r->starts[e + 1];
    for (size_t i = 0; i < count; i++)
        r->by_expert[r->starts[r->by_row[i].index + 1]++] =
            (struct route){(uint32_t)(i / r->chosen), r->by_row[i].weight};
}

static void gather_row(const void *context, size_t row, size_t thread)
{
    const struct routing_job *job = context;

    (void)thread;
    memcpy(mat_row(job->y, row), mat_row(job->x, job->routes[row].index),
           job->y.cols * sizeof(float));
}

void ops_gather_routed(struct pass *p, struct mat y, struct mat x, const struct route *routes)
{
    for_each_row(p, OPERATION_ELEMENTWISE, y, gather_row,
                 &(struct routing_job){.y = y, .x = x, .routes = routes});
}

static inline void add_weighted(float *restrict y, const float *restrict x, size_t n, float weight)
{
    for (size_t i = 0; i < n; i++)
        y[i] += weight * x[i];
}

static void add_row(const void *context, size_t row, size_t thread)
{
    const struct routing_job *job = context;
    struct route route = job->routes[row];
    float *y = mat_row(job->y, route.index), *x = mat_row(job->x, row);
    size_t done = 0;

    (void)thread;
    for (; done + RUN <= job->x.cols; done += RUN)
        add_weighted(y + done, x + done, RUN, route.weight);
    add_weighted(y + done, x + done, job->x.cols - done, route.weight);
}

void ops_add_routed(struct pass *p, struct mat y, struct mat x, const struct route *routes)
{
    for_each_row(p, OPERATION_ELEMENTWISE, x, add_row,
                 &(struct routing_job){.y = y, .x = x, .routes = routes});
}

/* Leaves the operands of SiLU's gate, since a * sigmoid(gain * a) = silu(gain * a) / gain. */
static inline void clamp(float *restrict a, float *restrict b, size_t n, float gain, float limit)
{
    for (size_t i = 0; i < n; i++) {
        float below = b[i] > limit ? limit : b[i];

        a[i] = a[i] * gain > limit * gain ? limit * gain : a[i] * gain;
        b[i] = below < -limit ? -limit : below;
    }
    for (size_t i = 0; i < n; i++)
        b[i] = (b[i] + 1) * (1 / gain);
}

static void gate_row(const void *context, size_t row, size_t thread)
{
    const struct routing_job *job = context;
    float *a = mat_row(job->y, row), *b = mat_row(job->x, row);
    size_t done = 0;

    (void)thread;
    for (; done + RUN <= job->x.cols; done += RUN)
        clamp(a + done, b + done, RUN, job->gain, job->limit);
    clamp(a + done, b + done, job->x.cols - done, job->gain, job->limit);
    job->k->gate(a, a, b, job->x.cols, ACT_SILU);
}

void ops_gate_clamped(struct pass *p, struct mat a, struct mat b, float gain, float limit)
{
    for_each_row(p, OPERATION_ELEMENTWISE, a, gate_row,
                 &(struct routing_job){p->kernels, a, b, .gain = gain, .limit = limit});
}

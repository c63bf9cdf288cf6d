#include "ops/pass.h"

#include "base/host.h"
#include "base/numbers.h"
#include "ops/gpu.h"
#include "ops/narrow.h"
#include "ops/panels.h"

#include <assert.h>

enum { LINE = 64, LINE_FLOATS = LINE / sizeof(float) };

/* An odd number of cache lines, or a column of rows would crowd into a few of the cache's sets. */
static size_t padded_stride(size_t cols)
{
    return (divide_up(cols, LINE_FLOATS) | 1) * LINE_FLOATS;
}

enum { STEPS_SIZE = LINEAR_ROWS * sizeof(float) };

static size_t narrowed_size(const struct pass_limits *limits)
{
    enum precision widest = limits->training ? PRECISION_F32 : PRECISION_INT16;

    return max_size(LINEAR_ROWS * narrowed_stride(widest, limits->widest_input) * 4,
                    round_up(distance_tables_size(limits), LINE));
}

static size_t scratch_size(const struct kernels *k, const struct pass_limits *limits)
{
    size_t mixing = max_size(attention_scratch_size(k, limits), delta_rule_scratch_size(k, limits));

    return round_up(max_size(streaming_scratch_size(k, limits->widest_input), mixing), LINE);
}

/* No mat has more rows than a pass. */
static size_t mats_size(const struct pass_limits *limits)
{
    size_t values = limits->tokens * limits->floats_per_token + limits->other_floats;
    size_t padding = PASS_MATS * (limits->tokens + 1) * MAT_PADDING;

    return round_up((values + padding) * sizeof(float), LINE);
}

size_t pass_size(const struct engine *engine, const struct pass_limits *limits)
{
    return STEPS_SIZE + narrowed_size(limits) +
           engine->threads * scratch_size(engine->kernels, limits) + mats_size(limits);
}

const char *pass_gpu_lacks(const struct pass_limits *limits)
{
    return limits->delta_key_size > GPU_LONGEST_DELTA_KEY
               ? "delta rule, whose keys are longer than 256"
               : limits->cpu_only;
}

size_t pass_gpu_size(const struct pass_limits *limits)
{
    return mats_size(limits) + GPU_SCRATCH_SIZE + gpu_inbox_size(limits);
}

struct pass *pass_create(struct engine *engine, const struct pass_limits *limits, struct error *err)
{
    CLEANUP(pass) struct pass *p = mem_alloc(1, sizeof *p, err);

    if (!p)
        return NULL;
    *p = (struct pass){.engine = engine, .kernels = engine->kernels, .limits = *limits};
    p->backend = &cpu_backend;
    p->mats_size = mats_size(limits);
    p->scratch_size = scratch_size(p->kernels, limits);
    p->size = pass_size(engine, limits);
    p->pages = host_pages_alloc(p->size, err);
    if (!p->pages)
        return NULL;
    p->steps = (float *)p->pages;
    p->narrowed = p->pages + STEPS_SIZE;
    p->scratch = p->narrowed + narrowed_size(limits);
    p->mats = p->scratch + engine->threads * p->scratch_size;
    return TAKE(p);
}

struct pass *pass_create_on(struct gpu *gpu, struct engine *engine,
                            const struct pass_limits *limits, struct error *err)
{
    CLEANUP(pass) struct pass *p = pass_create(engine, limits, err);

    if (!p || !gpu)
        return TAKE(p);
    assert(!pass_gpu_lacks(limits) && !limits->training);
    p->backend = gpu->backend;
    return p->backend->open(p, gpu, err) ? TAKE(p) : NULL;
}

bool pass_send_weights(struct pass *p, struct linear *const *linears, size_t count,
                       struct error *err)
{
    return p->backend->send_weights(p, linears, count, err);
}

bool pass_check(const struct pass *p, struct error *err)
{
    return !p->backend->check || p->backend->check(p, err);
}

void pass_destroy(struct pass *p)
{
    if (p && p->backend->close)
        p->backend->close(p);
    if (p)
        host_pages_free(p->pages, p->size);
    mem_free(p);
}

void pass_begin(struct pass *p)
{
    p->mats_used = 0;
}

void pass_wait(struct pass *p)
{
    if (p->backend->wait)
        p->backend->wait(p);
}

void pass_keep(struct pass *p, struct mat constant)
{
    if (p->backend->keep)
        p->backend->keep(p, constant);
}

void pass_rehearse(struct pass *p, bool on)
{
    p->rehearsing = on;
}

void *pass_alloc(struct pass *p, size_t count, size_t size)
{
    char *room = p->mats + p->mats_used;

    p->mats_used += round_up(count * size, LINE);
    assert(p->mats_used <= p->mats_size);
    return room;
}

struct mat pass_mat(struct pass *p, size_t rows, size_t cols)
{
    size_t stride = padded_stride(cols);

    if (cols <= p->limits.floats_per_token)
        p->widest_stride = max_size(p->widest_stride, stride);
    return (struct mat){pass_alloc(p, rows * stride, sizeof(float)), rows, cols, stride};
}

void pass_time_operations(struct pass *p, struct timing *timing)
{
    p->timing = timing;
}

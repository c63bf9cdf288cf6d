#include "ops/pass.h"

#include "base/host.h"
#include "base/numbers.h"
#include "ops/narrow.h"
#include "ops/panels.h"

#include <assert.h>

enum { LINE = 64, LINE_FLOATS = LINE / sizeof(float) };

/* An odd number of cache lines, or a column of rows would crowd into a few of the cache's sets. */
static size_t padded_stride(size_t cols)
{
    return (divide_up(cols, LINE_FLOATS) | 1) * LINE_FLOATS;
}

struct pass *pass_create(struct engine *engine, const struct pass_limits *limits, struct error *err)
{
    CLEANUP(pass) struct pass *p = mem_alloc(1, sizeof *p, err);

    if (!p)
        return NULL;
    *p = (struct pass){.engine = engine, .kernels = engine->kernels, .limits = *limits};

    /* Padding adds under two lines to a row, and no mat has more rows than a pass or values. */
    size_t values = limits->tokens * limits->floats_per_token + limits->other_floats;
    size_t padding = (PASS_MATS * (limits->tokens + 1) + limits->other_floats) * 2 * LINE;
    size_t narrowed_size = LINEAR_ROWS * narrowed_stride(PRECISION_INT16, limits->widest_input) * 4;
    size_t steps_size = LINEAR_ROWS * sizeof *p->steps;

    p->mats_size = round_up(values * sizeof(float) + padding, LINE);
    p->scratch_size = round_up(max_size(streaming_scratch_size(p->kernels, limits->widest_input),
                                        attention_scratch_size(p->kernels, limits)),
                               LINE);
    p->size = steps_size + narrowed_size + engine->threads * p->scratch_size + p->mats_size;
    p->pages = host_pages_alloc(p->size, err);
    if (!p->pages)
        return NULL;
    p->steps = (float *)p->pages;
    p->narrowed = p->pages + steps_size;
    p->scratch = p->narrowed + narrowed_size;
    p->mats = p->scratch + engine->threads * p->scratch_size;
    return TAKE(p);
}

void pass_destroy(struct pass *p)
{
    if (p)
        host_pages_free(p->pages, p->size);
    mem_free(p);
}

void pass_begin(struct pass *p)
{
    p->mats_used = 0;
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

    return (struct mat){pass_alloc(p, rows * stride, sizeof(float)), rows, cols, stride};
}

void pass_time_operations(struct pass *p, struct timing *timing)
{
    p->timing = timing;
}

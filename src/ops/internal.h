/* The insides of an engine and a pass, for the files of ops/ alone. */
#pragma once

#include "base/clock.h"
#include "ops/cpu.h"
#include "ops/kernels.h"
#include "ops/pass_limits.h"
#include "ops/pool.h"
#include "ops/timing.h"

#include <assert.h>

/* The rows that a linear takes at once: they stay in the cache while the weights stream past. */
enum { LINEAR_ROWS = 768 };

struct engine {
    const struct kernels *kernels;
    struct pool *pool;
    size_t threads;
    struct gpu *gpus; /* those that it has opened */
};

struct pass {
    const struct engine *engine;
    const struct backend *backend;
    const struct kernels *kernels;
    struct pass_limits limits;
    struct timing *timing; /* or NULL */
    bool rehearsing;

    char *pages; /* all that follows lies in them */
    size_t size;
    char *mats;
    size_t mats_size, mats_used;
    char *narrowed; /* the input of the current linear, as integers */
    float *steps;   /* and what a unit of each row is worth */
    char *scratch;  /* one part for each thread */
    size_t scratch_size;

    struct recorder *recorder; /* on a GPU */
    size_t widest_stride;      /* of the mats so far that may have a row for each token */
};

static inline void *thread_scratch(const struct pass *p, size_t thread)
{
    return p->scratch + thread * p->scratch_size;
}

/* What each thread needs for an ops_attend() within these limits. */
size_t attention_scratch_size(const struct kernels *kernels, const struct pass_limits *limits);

/* What it needs of pass.narrowed. */
size_t distance_tables_size(const struct pass_limits *limits);

/* What each thread needs for an ops_delta_rule(). */
size_t delta_rule_scratch_size(const struct kernels *kernels, const struct pass_limits *limits);

/* Calls work() for every row, on several threads if that pays. */
typedef void row_work(const void *context, size_t row, size_t thread);
void for_each_row(struct pass *p, enum operation operation, struct mat shape, row_work *work,
                  const void *context);

/* pool_run(), timed if the pass is. */
static inline void run_operation(struct pass *p, enum operation operation, size_t count,
                                 pool_work *work, void *context)
{
    double start = p->timing ? clock_seconds() : 0;

    assert(p->backend == &cpu_backend); /* or the pass's mats are not in its pages */
    pool_run(p->engine->pool, count, work, context);
    if (p->timing)
        p->timing->seconds[operation] += clock_seconds() - start;
}

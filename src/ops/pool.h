/* Threads that share the items of one job at a time. The caller is thread 0. */
#pragma once

#include "base/mem.h"

struct pool *pool_create(size_t threads, struct error *err);
void pool_destroy(struct pool *pool);

typedef void pool_work(void *context, size_t item, size_t thread);

/* Returns once work() has run for every item below `count`. Each thread takes a run of
 * neighbouring items in order, and then helps with what the others have left. A caller that
 * finds the pool taken, as when a model loads during a pass, does all its items itself. */
void pool_run(struct pool *pool, size_t count, pool_work *work, void *context);

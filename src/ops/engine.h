/* The kernels and threads that all models of a process share. It runs one pass at a time. */
#pragma once

#include "base/mem.h"
#include "ops/precision.h"

struct engine_options {
    size_t threads;      /* 0: as many as the affinity mask and the cgroup quota allow */
    const char *kernels; /* "c", "avx2", "avx512-vnni", ...; NULL: the best that the CPU has */
};

struct engine *engine_create(const struct engine_options *options, struct error *err);
void engine_destroy(struct engine *engine);
DEFINE_CLEANUP(engine)

size_t engine_threads(const struct engine *engine);
const char *engine_kernels_name(const struct engine *engine);

/* int16 where it is faster than f32. */
enum precision engine_default_precision(const struct engine *engine);

/* Calls work() for each item below `count`, on the engine's threads: for loading, not for passes.
 */
void engine_share(struct engine *engine, size_t count, void (*work)(void *context, size_t item),
                  void *context);

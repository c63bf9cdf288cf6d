/* Runs each operation on a GPU and on the CPU, so that a driver's fault is an error at load and not
 * a wrong answer. */
#pragma once

#include "ops/engine.h"
#include "ops/gpu.h"

struct check_shape {
    size_t lengths[4]; /* of spans: a root, its child and its grandchild, and another root */
    size_t inputs, outputs;
    size_t key_heads, heads_per_key, head_size; /* six heads at most, of an even size */
    size_t window;
    uint64_t seed;
};

bool gpu_check(struct gpu *gpu, struct engine *engine, const struct check_shape *shape,
               struct error *err);
bool gpu_check_at_load(struct gpu *gpu, struct engine *engine, struct error *err);

/* Within the check's tolerance: 1e-4 of each row's peak, or of 1. */
bool gpu_results_agree(struct mat got, struct mat want, struct error *err);

/* A GPU, as the rest of umpire sees it. vulkan/ is the one kind; devices.h opens them. */
#pragma once

#include "base/numbers.h"
#include "ops/backend.h"
#include "ops/pass_limits.h"

#include <stdatomic.h>

struct gpu {
    const struct backend *backend;
    void (*close)(struct gpu *gpu);
    int index;
    bool is_best;    /* what GPU_BEST stands for */
    char name[288];  /* such as "gpu:0 (AMD Radeon RX 7600)" */
    uint64_t memory; /* its own, in bytes */
    bool has_cooperative_matrices;
    atomic_bool is_lost;
    double most_work; /* the operations that it is given at once */

    struct gpu *next; /* of the engine's */
};

/* The first discrete GPU, or else an integrated one, but never a driver that runs on the CPU. */
enum { GPU_BEST = -1 };

/* By its number among the system's, or GPU_BEST. */
struct gpu *gpu_open(int index, struct error *err);

/* A row of weights, and of a product's narrowed input, is padded with zeros to a multiple of this.
 */
enum { GPU_INPUT_STEP = 32 };

enum { GPU_LONGEST_DELTA_KEY = 256 };

/* Every part of a buffer starts at a multiple of this, the most that a device may ask. */
enum { GPU_ALIGNMENT = 256 };

static inline size_t gpu_row_size(size_t inputs, enum precision precision)
{
    return round_up(inputs, GPU_INPUT_STEP) * precisions[precision].weight_bytes;
}

/* The bytes that a linear takes there: its rows, and a scale and a bias for each. */
static inline size_t gpu_linear_size(const struct linear *w)
{
    return round_up(w->outputs * gpu_row_size(w->inputs, w->precision), GPU_ALIGNMENT) +
           round_up(w->outputs * 2 * sizeof(float), GPU_ALIGNMENT);
}

/* Beside its mats, a pass has a scratch there, and an inbox for what the host sends. On the host it
 * has the inbox's twin, and room for results. */
enum { GPU_SCRATCH_SIZE = 64 << 20, GPU_RESULTS_SIZE = 32 << 20 };

static inline size_t gpu_inbox_size(const struct pass_limits *limits)
{
    return 2 * max_size(16 << 20, limits->tokens * limits->head_size * sizeof(float));
}

/* A pass on a device. Its operations are recorded into one command buffer, which runs when the host
 * waits for results, or sooner if the pass is very large.
 *
 * The pass's pages only give addresses: a mat in them stands for the same place in `mats`. What the
 * host sends is written to `staging`, and copied to `inbox` in one piece before the commands run.
 * What it fetches, kernels write to `results`.
 *
 * After a failure nothing more is run, and the first error stays. */
#pragma once

#include "ops/internal.h"
#include "ops/vulkan/memory.h"

/* A matrix of 32-bit words in a buffer. Zeroed, it is absent. */
struct operand {
    VkBuffer buffer;
    size_t offset, size; /* in bytes */
    size_t stride;       /* in words */
};

struct dispatch {
    enum kernel kernel;
    enum operation operation;
    size_t groups;
    struct operand operands[KERNEL_OPERANDS]; /* by binding; the first is written */
    uint32_t arguments[KERNEL_ARGUMENTS];
    double work; /* in operations, if they are many; 0 for one that writes results */
};

static inline uint32_t float_bits(float value)
{
    uint32_t bits;

    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Memory that lasts as long as the pass: for weights, and for what pass_keep() was given. */
struct constants {
    struct memory memory;
    size_t used;
    struct mat kept; /* what it is a copy of, or {0} */
    struct constants *next;
};

enum { MAX_FETCHES = 4096, MAX_TIMED = 2048 };

struct recorder {
    struct device *device;
    struct memory mats, scratch, staging, inbox, results;
    struct memory finished; /* set by the last command: a wait may succeed on a lost device */
    struct constants *constants;
    struct gpu_linear *linears;

    VkCommandPool pool;
    VkCommandBuffer sending, commands;
    VkFence fence;
    VkQueryPool timestamps;

    /* Since the commands last ran: */
    bool is_recording, only_fetched_since_barrier;
    size_t staged, results_used;
    double work;
    struct {
        struct mat to;
        const float *from;
    } fetches[MAX_FETCHES];
    size_t fetch_count;
    enum operation timed[MAX_TIMED];
    size_t timed_count;

    atomic_bool has_failed;
    struct error problem;
};

/* For the table of the back end. */
bool recorder_open(struct pass *p, struct gpu *gpu, struct error *err);
void recorder_close(struct pass *p);
void recorder_wait(struct pass *p);
bool recorder_check(const struct pass *p, struct error *err);

void recorder_fail(struct pass *p, const struct error *problem);

/* Fails the pass unless it does. `what` is such as "scratch". */
bool recorder_fits(struct pass *p, size_t size, size_t room, const char *what);

/* The three that follow give operands for the next dispatch or copy only. Together they may take
 * half of the inbox, and of the results. */

/* Room for the caller to fill, or NULL after a failure. */
void *recorder_stage(struct pass *p, struct operand *out, size_t rows, size_t words);

/* A mat of the pass, one that is kept, or else a copy of one on the host. Absent if it has no data.
 */
struct operand recorder_operand(struct pass *p, struct mat m);

/* Where a kernel writes what is to reach `to`, on the host. */
struct operand recorder_result(struct pass *p, struct mat to);

/* Room that keeps its values until it is asked for again. */
struct operand recorder_scratch(struct pass *p, size_t rows, size_t words);

bool recorder_holds(const struct pass *p, const float *data);

void recorder_dispatch(struct pass *p, const struct dispatch *dispatch);
void recorder_copy(struct pass *p, VkBuffer to, size_t offset, struct operand staged);

/* How many rows of so many bytes to stage or fetch at a time. */
static inline size_t recorder_rows_at_once(size_t row_size)
{
    return divide_up(8 << 20, max_size(row_size, 1));
}

/* A model's working memory. It is reserved once, so a pass allocates nothing. */
#pragma once

#include "ops/engine.h"
#include "ops/ops.h"
#include "ops/pass_limits.h"

struct pass *pass_create(struct engine *engine, const struct pass_limits *limits,
                         struct error *err);

/* As that, but its operations run on the GPU, unless that is NULL. Linears are then used only after
 * pass_send_weights(), which is called once. */
struct gpu;
struct pass *pass_create_on(struct gpu *gpu, struct engine *engine,
                            const struct pass_limits *limits, struct error *err);
bool pass_send_weights(struct pass *p, struct linear *const *linears, size_t count,
                       struct error *err);

/* Fails, from then on, once its GPU has failed; the last results are then worthless. Safe beside
 * a pass. */
bool pass_check(const struct pass *p, struct error *err);

void pass_destroy(struct pass *p);
DEFINE_CLEANUP(pass)

/* The bytes that one takes if it touches all its pages. */
size_t pass_size(const struct engine *engine, const struct pass_limits *limits);

/* And those that it takes on a GPU, without weights. */
size_t pass_gpu_size(const struct pass_limits *limits);

/* What the net has that a GPU cannot run, or NULL. */
const char *pass_gpu_lacks(const struct pass_limits *limits);

/* Takes back all that was handed out. */
void pass_begin(struct pass *p);

/* Returns once all that ops_fetch() and ops_mean_rows() were asked for is in the host's memory. */
void pass_wait(struct pass *p);

/* While warming up: promises that a large operand in the host's memory will not change or go, so
 * that a GPU need not be sent it again at each use. */
void pass_keep(struct pass *p, struct mat constant);

/* While it is on, each linear adds its inputs to its input_stats, if it has one. */
void pass_rehearse(struct pass *p, bool on);

/* Uninitialised room, valid until the next pass_begin(). For each one beyond PASS_MATS, the limits
 * count MAT_PADDING more columns. */
enum { PASS_MATS = 32, MAT_PADDING = 32 };
struct mat pass_mat(struct pass *p, size_t rows, size_t cols);

/* Uninitialised room in the host's memory, for ids and the like; it counts as one mat. */
void *pass_alloc(struct pass *p, size_t count, size_t size);

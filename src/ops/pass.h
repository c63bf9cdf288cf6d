/* A model's working memory. It is reserved once, so a pass allocates nothing and cannot fail. */
#pragma once

#include "ops/engine.h"
#include "ops/ops.h"
#include "ops/pass_limits.h"

struct pass *pass_create(struct engine *engine, const struct pass_limits *limits,
                         struct error *err);
void pass_destroy(struct pass *p);
DEFINE_CLEANUP(pass)

/* The bytes that one takes if it touches all its pages. */
size_t pass_size(const struct engine *engine, const struct pass_limits *limits);

/* Takes back all that was handed out. */
void pass_begin(struct pass *p);

/* While it is on, each linear adds its inputs to its input_stats, if it has one. */
void pass_rehearse(struct pass *p, bool on);

/* Uninitialised room, valid until the next pass_begin(). For each one beyond PASS_MATS, the limits
 * count MAT_PADDING more columns. */
enum { PASS_MATS = 32, MAT_PADDING = 32 };
struct mat pass_mat(struct pass *p, size_t rows, size_t cols);

/* Uninitialised room for anything else; it counts as one mat. */
void *pass_alloc(struct pass *p, size_t count, size_t size);

/* A model's working memory. It is reserved once, so a pass allocates nothing and cannot fail. */
#pragma once

#include "ops/engine.h"
#include "ops/mat.h"

#include <stdint.h>

/* Upper bounds. Only the pages that a pass touches cost memory. */
struct pass_limits {
    size_t tokens;           /* rows in one pass */
    size_t floats_per_token; /* the columns of all pass_mat()s with a row per token, summed */
    size_t other_floats;     /* the sizes of all other pass_mat()s, summed */
    size_t widest_input;     /* of any linear */
    size_t head_size;        /* the largest */
    size_t position_buckets; /* of disentangled attention, or 0 */
    bool training;           /* with room for ops/backward.h */
};

struct pass *pass_create(struct engine *engine, const struct pass_limits *limits,
                         struct error *err);
void pass_destroy(struct pass *p);
DEFINE_CLEANUP(pass)

/* The bytes that one takes if it touches all its pages. */
size_t pass_size(const struct engine *engine, const struct pass_limits *limits);

/* Takes back all that was handed out. */
void pass_begin(struct pass *p);

/* While it is on, each linear adds its inputs to its census, if it has one. */
void pass_rehearse(struct pass *p, bool on);

/* Uninitialised room, valid until the next pass_begin(). For each one beyond PASS_MATS, the limits
 * count MAT_PADDING more columns. */
enum { PASS_MATS = 32, MAT_PADDING = 32 };
struct mat pass_mat(struct pass *p, size_t rows, size_t cols);

/* Uninitialised room for anything else; it counts as one mat. */
void *pass_alloc(struct pass *p, size_t count, size_t size);

/* One sequence among a pass's packed rows. */
struct span {
    size_t first, length;
    size_t position;           /* of its first token: the length of all its ancestors */
    const struct span *parent; /* the prefix that it continues, or NULL */
};

/* The packed sequences of a pass. Spans follow each other without gaps, parents first. */
struct batch {
    const int32_t *tokens; /* [token_count] */
    size_t token_count;
    const struct span *spans;
    size_t span_count;
    const uint32_t *marks; /* the rows that are read, ascending */
    size_t mark_count;
};

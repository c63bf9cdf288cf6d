/* What attention's files share. The work is one head of one span at a time, a block of queries at a
 * time. The block is turned so that each query has a vector lane: keys and values are then read row
 * by row, in the span or its ancestors, and softmax runs down the columns with no step across
 * lanes. */
#pragma once

#include "base/numbers.h"
#include "ops/backward.h"
#include "ops/internal.h"

struct attention_job {
    struct pass *p;
    struct mat y;
    const struct batch *batch;
    const struct attention *a;
    size_t heads;
    bool int16;
    const struct attention_gradients *d; /* in a backward pass */
};

/* One side of a product: f32, or words of two int16. */
struct factor {
    struct mat x;
    float *steps; /* what a unit of each row is worth, or of each column once turned; f32: NULL */
};

static inline struct factor factor_rows(struct factor f, size_t first, size_t count)
{
    return (struct factor){mat_rows(f.x, first, count), f.steps ? f.steps + first : NULL};
}

/* The words of an int16 factor's row, and of it all with its steps. Both leave room for the whole
 * vectors that a kernel writes. */
static inline size_t factor_stride(size_t cols)
{
    return round_up(cols, 32) / 2;
}

static inline size_t factor_words(size_t rows, size_t cols)
{
    return rows * (factor_stride(cols) + 1) + 2 * MAX_PANEL_WIDTH;
}

/* A thread's scratch, whose places follow from the pass's limits. */
struct attention_room {
    float *turned;    /* [head_size, lanes] */
    float *scores;    /* [keys + 1, lanes] */
    float *by_bucket; /* [buckets, lanes] */
    float *key_terms; /* [span length, buckets] */
    float *biases;    /* for each distance within the span */
    int32_t *buckets; /* likewise */
    char *narrowed;   /* where the next int16 factor goes */
    char *end;
};

struct attention_head {
    const struct attention_job *job;
    const struct kernels *k;
    const struct attention *a;
    const struct span *span;
    size_t index;
    size_t first_query, end_query;       /* the span's */
    struct mat queries, keys, values, y; /* this head's columns */
    struct attention_room room;

    struct factor own_queries, own_keys; /* the span's */
    struct factor paired_values;         /* two keys to a word, and a step to a column; or none */
    bool skips_buckets;                  /* between two distances in a row */
};

/* Some of its queries. Positions count from the start of the span's first ancestor. */
struct query_block {
    size_t count;
    size_t positions[MAX_PANEL_WIDTH];
    size_t first_key; /* the position of the scores' first row */
    struct factor turned;
    struct mat scores;
};

/* attention.c */

/* An item is one head of one span. */
void attention_head_begin(struct attention_head *h, const struct attention_job *job, size_t item,
                          size_t thread);
struct attention_room attention_room_at(const struct kernels *k, const struct pass_limits *limits,
                                        void *scratch);
size_t attention_position(const struct attention_head *h, size_t query);

/* The size of the block that begins with the first of `left` rows. */
size_t attention_block_size(const struct attention_head *h, size_t left);

/* Puts each row in a lane of room.turned. Spare lanes are zero. */
struct factor attention_turn(const struct attention_head *h, struct factor f);

/* y[r] = x[r] . each lane of `turned` */
void attention_dot(const struct attention_head *h, struct mat y, struct factor x,
                   struct factor turned);

/* The block's scores become the keys' weights, but for a division by `totals`. */
struct query_block attention_weigh(const struct attention_head *h, size_t first, size_t count,
                                   float *totals);

/* attention_distances.c: the terms of a `struct relative` */

static inline bool is_disentangled(const struct attention *a)
{
    return a->relative && a->relative->keys.data;
}

size_t distance_bucket(const struct relative *r, size_t query, size_t key);

/* Once for a job, then once for a head, then for each block. */
void distance_tables_narrow(struct attention_job *job);
void distance_terms_prepare(struct attention_head *h);
void distance_terms_add(const struct attention_head *h, const struct query_block *b);

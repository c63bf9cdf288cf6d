/* The rows that an encoder's layers work in. */
#pragma once

#include "ops/pass.h"

struct encoder_shape {
    size_t vocabulary;
    size_t positions; /* the config's max_position_embeddings */
    size_t layers;
    size_t width, head_size;
    size_t wide; /* inside the feed-forward block */
};

struct activations {
    struct mat x;         /* [rows, width]: the residual stream */
    struct mat normed;    /* [rows, width] */
    struct mat qkv;       /* [tokens, 3 * heads.cols] */
    struct mat heads;     /* [rows, width]: what attention gives */
    struct mat wide;      /* [rows, wide_cols] */
    const uint32_t *rows; /* the token of each row; NULL while there is a row for every token */
};

struct activations activations_take(struct pass *p, size_t tokens, size_t width, size_t wide_cols);

/* Raises the limits to hold activations_take() and a net of this shape. */
void activations_reserve(struct pass_limits *limits, const struct encoder_shape *shape,
                         size_t wide_cols);

/* Which rows a net's last layer computes. */
enum output_rows { ALL_ROWS, MARKED_ROWS };

/* Once qkv is computed, drops every row that is not read. All keys and values remain. */
void activations_keep_marked(struct pass *p, struct activations *a, const struct batch *batch);

/* The attention values of the latest layer, [tokens, width]. */
struct mat activations_values(const struct activations *a);

/* heads = attention(qkv), with q, k and v filled into `how`. */
void activations_attend(struct pass *p, const struct activations *a, const struct batch *batch,
                        struct attention how, enum precision precision);

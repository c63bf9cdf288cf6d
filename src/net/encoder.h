/* What the bidirectional encoders have in common: their shape, and the rows that they work in. */
#pragma once

#include "base/fields.h"
#include "weights/loader.h"

/* The most tokens that an encoder is given at once. Attention's cost grows with their square. */
enum { LONGEST_ENCODER_PATH = 8192 };

struct encoder_shape {
    size_t vocabulary; /* set by encoder_embeddings_load() */
    size_t positions;  /* the config's max_position_embeddings */
    size_t layers;
    size_t width, head_size;
    size_t wide; /* inside the feed-forward block */
};

struct encoder_shape encoder_shape_read(struct fields *config);

/* Takes the vocabulary's size from the tensor, since GLiNER resizes it behind its config's back. */
void encoder_embeddings_load(struct loader *l, struct row_source *table, const char *name,
                             struct encoder_shape *shape);

/* An activation by its name in transformers; GELU if the key is absent. */
enum activation encoder_activation_read(struct fields *config, const char *key);

/* Rejects a switch that is not as `implemented`. Upstream takes a missing one as `absent`. */
void require_switch(struct fields *config, const char *key, bool implemented, bool absent);

struct activations {
    struct mat x;         /* [rows, width]: the residual stream */
    struct mat normed;    /* [rows, width] */
    struct mat qkv;       /* [tokens, 3 * width] */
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
void keep_marked_rows(struct activations *a, const struct batch *batch);

/* The attention values of the latest layer, [tokens, width]. */
struct mat activations_values(const struct activations *a);

/* heads = attention(qkv), with q, k and v filled into `how`. */
void self_attend(struct pass *p, const struct activations *a, const struct batch *batch,
                 struct attention how);

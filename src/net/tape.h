/* What a forward pass keeps for its backward pass, and the steps that a trained layer is written
 * in. Going forward, each step gives new rows, which stay. Going back, the steps come in reverse,
 * and `d` is the loss's gradient by the residual stream, which they change in place. */
#pragma once

#include "net/activations.h"
#include "ops/adamw.h"
#include "ops/backward.h"

struct kept_layer {
    struct mat x;            /* [tokens, width]: its input */
    struct mat attn_input;   /* x after a norm, in a pre-norm layer */
    struct mat qkv, queries; /* [tokens, 3 * width], and the queries of the rows below */
    const uint32_t *rows;    /* the token of each row from here on; NULL for all */
    struct mat heads;
    struct mat attended;  /* x + MHA */
    struct mat ffn_input; /* that, after a norm */
    struct mat wide;      /* before its activation */
    struct mat fed;       /* with the feed-forward block added */
};

struct tape {
    struct pass *pass;
    struct trained_tensors tensors;
    size_t frozen_layers;
    struct kept_layer *layers; /* one for each; those of frozen layers are not used */

    const struct batch *batch;
    float dropout;
    uint64_t seed;           /* counts up with each dropout, and down again on the way back */
    struct activations work; /* what the frozen layers ran in; all but x is spare from then on */
};

/* Raises the limits, which already hold an inference pass, to hold a tape as well. */
void tape_reserve(struct pass_limits *limits, const struct encoder_shape *shape, size_t wide_cols,
                  size_t trained_layers);

/* Makes a linear compute with weights that are trained, [outputs, inputs]. */
void tape_attach(struct linear *w, const struct mat *weights);

/* Takes over from the frozen layers, and gives the first trained layer's input. */
struct mat tape_begin(struct tape *t, struct activations frozen);

/* Spare rows, [rows, wide_cols], which the next call hands out again. */
struct mat tape_spare_wide(const struct tape *t, size_t rows);

/* W x + b */
struct mat tape_linear(struct tape *t, struct mat x, const struct linear *w);

/* x + dropout(W h + b) */
struct mat tape_residual(struct tape *t, struct mat x, struct mat h, const struct linear *w);
struct mat tape_normalize(struct tape *t, struct mat x, const struct norm *w);

/* x[rows[i]] for each mark; x itself if `rows` is NULL. */
struct mat tape_gather(struct tape *t, struct mat x, const uint32_t *rows);

/* Sets k->rows, and k->heads = attention(k->qkv) for those rows. */
void tape_attend(struct tape *t, struct kept_layer *k, struct attention how,
                 enum output_rows output);

/* Adds to the gradients of W and b in y = W x + b. */
void tape_weight_gradient(struct tape *t, struct mat dy, struct mat x, const struct linear *w);

/* dx = W' dy; dx += W' dy. */
void tape_input_gradient(struct tape *t, struct mat dx, struct mat dy, const struct linear *w);
void tape_input_gradient_add(struct tape *t, struct mat dx, struct mat dy, const struct linear *w);

/* The gradient by tape_residual()'s W h + b, in spare rows or d itself. That by its x is d. */
struct mat tape_residual_backward(struct tape *t, struct mat d);

/* It spoils x. */
void tape_normalize_backward(struct tape *t, struct mat d, struct mat x, const struct norm *w);
struct mat tape_gather_backward(struct tape *t, struct mat d, const uint32_t *rows);

/* Back through tape_residual(x, k->heads, out) and tape_attend(). Gives the gradient by k->qkv, in
 * spare rows. */
struct mat tape_attend_backward(struct tape *t, const struct kept_layer *k, struct attention how,
                                const struct linear *out, struct mat d);

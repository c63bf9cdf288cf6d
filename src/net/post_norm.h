/* The post-norm encoder layer (Vaswani et al. 2017) that BERT, MPNet and DeBERTa are stacks of. */
#pragma once

#include "net/encoder.h"

struct post_norm_layer {
    struct linear qkv; /* [3 * width, width] */
    struct linear out; /* [width, width] */
    struct norm attn_norm;
    struct linear up;   /* [wide, width] */
    struct linear down; /* [width, wide] */
    struct norm ffn_norm;
    enum activation activation;
};

struct post_norm_spec {
    struct linear_part qkv[3];   /* their names; the sizes are filled in */
    const char *out, *attn_norm; /* names */
    struct norm_spec norm;
    enum activation activation;
};

/* NULL after a problem. */
struct post_norm_layer *post_norm_load(struct encoder *body, const struct post_norm_spec *spec);

void post_norm_forward(struct pass *p, const struct post_norm_layer *w, struct activations *a,
                       const struct batch *batch, struct attention how, enum output_rows output);

/* The same for a layer that is trained. Gives its output. */
struct mat post_norm_train(struct tape *t, const struct post_norm_layer *layers, size_t index,
                           struct mat x, struct attention how, enum output_rows output);

/* From the gradient by its output, gives that by its input, unless no layer below is trained. */
struct mat post_norm_backward(struct tape *t, const struct post_norm_layer *layers, size_t index,
                              struct mat d, struct attention how);

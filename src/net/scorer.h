/* A two-layer perceptron that turns a marked row into a logit. */
#pragma once

#include "net/encoder.h"

struct scorer {
    struct linear hidden; /* [inner, width] */
    struct linear logit;  /* [1, inner] */
    enum activation activation;
};

/* From the tensors NAME.weight and NAME.bias of both layers. */
struct scorer_spec {
    const char *hidden, *logit;
    size_t width, inner; /* inner is at most 3 * width */
    enum activation activation;
};

void scorer_load(struct scorer *w, struct parameters *list, struct scorer_spec spec);

/* A logit for each row of a->x, as one column. Overwrites all other activations. */
struct mat scorer_forward(struct pass *p, const struct scorer *w, const struct activations *a);

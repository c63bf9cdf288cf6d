/* A tuned model while it is trained: windows in, logits out, and gradients back. */
#pragma once

#include "family/tuned.h"
#include "net/trainable.h"

enum { GROUP_BODY, GROUP_HEADS, GROUPS };
enum { HEAD_WEIGHT, HEAD_BIAS, HEAD_TENSORS };

/* Starts as {0}, and must not move. */
struct network {
    struct trainable *body;
    const struct tuned_reader *reader;
    size_t width, outputs;
    size_t pass_tokens;
    struct trained_tensor heads[HEAD_TENSORS];
    struct trained_tensors groups[GROUPS];

    /* Of the latest pass. */
    struct batch batch;
    int32_t *tokens;
    struct span *spans;
    uint32_t *marks, *segments;
    float *vectors;  /* [spans, width] */
    double *lengths; /* [spans]: of the vectors, before they were scaled */
    struct mat gradient;
    struct arena arena;
};

/* Borrows the body, which takes `pass_tokens` at once, and the reader. The heads start as zeros. */
bool network_init(struct network *net, struct trainable *body, const struct tuned_reader *reader,
                  size_t pass_tokens, struct error *err);
void network_cleanup(struct network *net);

/* A window's tokens, with those around it. */
size_t network_cost(const struct network *net, struct window window);

/* How many of the first windows fit in one pass: at least 1. */
size_t network_fit(const struct network *net, const struct window *windows, size_t count);

/* One pass, which sets `vectors` and, unless it is NULL, [count, outputs] logits. With a
 * `dropout_seed` it is a pass of training, which network_backward() may follow. */
bool network_forward(struct network *net, const struct window *windows, size_t count,
                     const uint64_t *dropout_seed, float *logits, struct error *err);

/* Adds to every gradient, given the loss's gradient by the latest logits. */
void network_backward(struct network *net, const float *by_logits);

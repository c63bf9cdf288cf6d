/* GLiClass's head. A sequence's first mark stands for its text, and each other for a label:
 *
 *     t, l   = the text's and the label's state, each through its own projector
 *     z      = MLP(t, l)
 *     logit  = beta * z + b, where a calibrator, if there is one, gives beta and b
 */
#pragma once

#include "net/encoder.h"

/* A layer of the calibrator, which works on what a pass has read out. */
struct calibrator_layer {
    const float *weights, *biases; /* [outputs, inputs], [outputs] */
    size_t outputs, inputs;
    float *x; /* [inputs]: room for one label's input */
};

struct gliclass_head {
    struct linear text_projector[2], label_projector[2], scorer[3];
    enum activation activation; /* of the projectors */

    bool has_calibrator;
    struct norm text_norm, label_norm;
    struct calibrator_layer calibrator[3];
    double beta_max;
};

/* Rejects the switches of GLiClass's other heads. It needs no tensor. */
void gliclass_head_refuse_variants(struct fields *config);

void gliclass_head_load(struct gliclass_head *w, struct fields *config, size_t width,
                        struct loader *l, struct pass_limits *limits);

/* A row for each mark, fetched from the pass. */
struct gliclass_scores {
    struct mat pairs; /* [marks, 2 * width]: t and l, as the calibrator reads them */
    struct mat z;     /* [marks, 1] */
};

/* From the marked rows in a->x. Overwrites all other activations. */
struct gliclass_scores gliclass_head_forward(struct pass *p, const struct gliclass_head *w,
                                             const struct activations *a,
                                             const struct batch *batch);

/* The logits of one sequence, whose labels are the `count` rows from `first` on. */
void gliclass_head_read(const struct gliclass_head *w, struct gliclass_scores scores, size_t first,
                        size_t count, float *logits);

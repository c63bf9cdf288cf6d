/* Softmax regression on top of given logits: the one model behind every kind of fit.
 *
 *     z = sum over sources of (scale * logits) + weights . inputs
 *
 * With no inputs it is a temperature, or with two sources a pool; with a constant input it has a
 * bias; with features it is a head. */
#pragma once

#include "calibration/evidence.h"

#include <stdint.h>

struct sparse_input {
    uint32_t column;
    float value;
};

/* Inputs that are mostly zero. Row i has those from starts[i] to starts[i + 1]. */
struct sparse_inputs {
    const struct sparse_input *each;
    const size_t *starts;
    size_t columns; /* 0 if there are none */
};

struct regression {
    size_t rows, options;
    const size_t *labels;            /* [rows] */
    const float *sources[MAX_VIEWS]; /* each [rows, options] */
    size_t source_count;
    const float *inputs;    /* [rows, stride], of which the first `width` count */
    const float *penalties; /* [width]: a weight w costs penalty * w * w / 2 */
    size_t width, stride;   /* multiples of LANES */
    const uint8_t *folds;   /* [rows] */
    size_t tuned_from;      /* inputs from this one on, and sparse ones, have `penalty` instead */
    float penalty;
    bool is_ordered; /* `penalty` is then on how a weight differs from the next option's */
    struct sparse_inputs sparse;
    /* For two options, or NULL. Row i then has the inputs from bags[i] to bags[i + 1], and takes
     * those that most favour the second option. */
    const size_t *bags;
    const float *row_weights; /* [rows] */
};

enum { NO_FOLD = 255 };

/* Parameters are this many floats: [options, width] weights, then the sparse inputs' and the
 * scales, in forms of their own. All zeros give the mean of the sources. */
size_t regression_size(const struct regression *r);
double regression_scale(const struct regression *r, const float *parameters, size_t source);
double regression_sparse_weight(const struct regression *r, const float *parameters, size_t column,
                                size_t option);

/* Improves the parameters on the rows outside a fold. */
bool regression_fit(const struct regression *r, size_t fold, float *parameters, struct error *err);

/* Sets the logits, [rows, options], of the rows inside a fold. */
void regression_predict(const struct regression *r, size_t fold, const float *parameters,
                        float *logits);

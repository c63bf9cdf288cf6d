/* Ways to answer one question, each cross-validated on the same folds, and their comparison. */
#pragma once

#include "learn/folds.h"

/* From simple to rich. */
enum method { METHOD_NONE, METHOD_TEMPERATURE, METHOD_BIAS, METHOD_FIELDS, METHOD_HEAD };

/* All that the candidates for one question share. */
struct trainer {
    const struct training *training;
    size_t rows, options, fold_count;
    size_t *labels;
    float *weights;
    uint8_t *folds;
    struct arena scratch;
    struct error *err;
};

/* A way to answer, and how it did on rows that it had not seen. */
struct candidate {
    enum method method;
    size_t readout;
    bool by_window, is_ordered;
    double penalty, sharpness; /* the second multiplies the regression's logits */
    const float *parameters;   /* of one fold's fit, to start the last fit from; or NULL */
    /* With words, the logits are scales[0] * those above + scales[1] * the words' + bias. */
    double scales[2];
    const float *bias;   /* [options]; NULL without words */
    double share, power; /* of a pool */
    const float *logits; /* [rows, options] */
    double loss;
};

/* Gives a regression the penalty that trainer_tune() found for the candidate. */
static inline void candidate_set_penalty(struct regression *r, const struct candidate *candidate)
{
    r->penalty = (float)candidate->penalty;
    r->is_ordered = candidate->is_ordered;
}

/* A start, and the best candidate so far that clearly improves on it. */
struct comparison {
    struct candidate start, best;
    bool start_is_mute;
};

bool trainer_begin(struct trainer *t, const struct training *training, struct error *err);
void trainer_cleanup(struct trainer *t);

/* Room for [rows, options]. */
float *trainer_logits(struct trainer *t);

/* A regression on none, one or two sets of logits, with no inputs yet. */
struct regression trainer_regression(const struct trainer *t, const float *a, const float *b);

/* The regression's logits for each row, from fits that did not see it. */
const float *trainer_cross_validate(struct trainer *t, const struct regression *r);

/* The parameters of a fit on all the rows. `start` may be NULL. */
const float *trainer_fit(struct trainer *t, const struct regression *r, const float *start);

/* Fits a scale on each of one or two sets of logits. Gives the cross-validated result. */
const float *trainer_rescale(struct trainer *t, const float *a, const float *b, double *scales);

/* Finds the best `penalty` and `is_ordered` for a regression, and sets the candidate from them. */
bool trainer_tune(struct trainer *t, struct candidate *out, struct regression r);

struct comparison comparison_from(const struct trainer *t, struct candidate start, bool mute);
void comparison_consider(struct comparison *comparison, const struct trainer *t,
                         struct candidate candidate);

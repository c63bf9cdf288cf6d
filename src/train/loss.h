/* The cross-entropy of one answer, whose windows are combined as decide/windows.c combines them. */
#pragma once

#include "api/question.h"
#include "ops/mat.h"

struct target {
    size_t label;               /* or NO_LABEL */
    const float *probabilities; /* a teacher's, which then stand in for the label; or NULL */
};

double target_probability(struct target target, size_t option);

/* `logits` is [windows, options], and is multiplied by `sharpness` first. */
double loss_of(const struct question *question, struct target target, struct mat logits,
               double sharpness);

/* Gives the loss, and sets `weight` times its gradient, which has the logits' shape. */
double loss_gradient(struct mat gradient, const struct question *question, struct target target,
                     struct mat logits, double weight);

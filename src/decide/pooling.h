/* Distributions: from logits, pooled, and compared. */
#pragma once

#include "api/question.h"

void softmax(double *p, const float *logits, size_t count);

/* The weighted geometric mean of a and b, with a floor under zeros. `weight` is a's share. */
void pool_distributions(double *pooled, const double *a, const double *b, double weight,
                        size_t count);

/* Whether two models' answers differ: in the top option, or for a score by their distance. */
bool distributions_disagree(enum question_type type, const double *a, const double *b,
                            size_t count);

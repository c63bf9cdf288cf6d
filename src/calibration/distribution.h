/* Distributions: from logits, pooled, and compared. */
#pragma once

#include "api/question.h"

/* What stands for zero under a logarithm. It is printed as 0. */
#define LEAST_PROBABILITY 1e-9

/* Scales positive values to a sum of 1. */
void distribution_normalise(double *p, size_t count);

void distribution_softmax(double *p, const float *logits, size_t count);

/* The inverse of distribution_softmax(), up to a constant. */
float distribution_logit(double probability);

/* The weighted geometric mean of a and b, with a floor under zeros. `weight` is a's share. */
void distribution_pool(double *pooled, const double *a, const double *b, double weight,
                       size_t count);

/* Whether two models' answers differ: in the top option, or for a score by their distance. */
bool distribution_disagree(enum question_type type, const double *a, const double *b, size_t count);

#include "decide/pooling.h"

#include "api/answer.h"

#include <math.h>

void normalise(double *p, size_t count)
{
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += p[i];
    for (size_t i = 0; i < count; i++)
        p[i] /= sum;
}

void softmax(double *p, const float *logits, size_t count)
{
    double top = -INFINITY;

    for (size_t i = 0; i < count; i++)
        top = fmax(top, logits[i]);
    for (size_t i = 0; i < count; i++)
        p[i] = exp(logits[i] - top);
    normalise(p, count);
}

float logit_of(double probability)
{
    return (float)log(fmax(probability, LEAST_PROBABILITY));
}

void pool_distributions(double *pooled, const double *a, const double *b, double weight,
                        size_t count)
{
    for (size_t i = 0; i < count; i++)
        pooled[i] = pow(fmax(a[i], LEAST_PROBABILITY), weight) *
                    pow(fmax(b[i], LEAST_PROBABILITY), 1 - weight);
    normalise(pooled, count);
}

bool distributions_disagree(enum question_type type, const double *a, const double *b, size_t count)
{
    if (type != QUESTION_SCORE)
        return most_probable(a, count) != most_probable(b, count);

    /* A quarter of the scale, and at least half a level. */
    double tolerance = fmax(0.5, (double)(count - 1) / 4);
    return fabs(expected_level(a, count) - expected_level(b, count)) > tolerance;
}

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

/* All the options that tie for the top count, so that their order decides nothing. */
static bool tops_differ(const double *a, const double *b, size_t count)
{
    double top_a = a[most_probable(a, count)], top_b = b[most_probable(b, count)];

    for (size_t i = 0; i < count; i++)
        if ((a[i] == top_a) != (b[i] == top_b))
            return true;
    return false;
}

bool distributions_disagree(enum question_type type, const double *a, const double *b, size_t count)
{
    if (type != QUESTION_SCORE)
        return tops_differ(a, b, count);

    /* A quarter of the scale, and at least half a level. */
    double tolerance = fmax(0.5, (double)(count - 1) / 4);
    return fabs(expected_level(a, count) - expected_level(b, count)) > tolerance;
}

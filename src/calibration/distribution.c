#include "calibration/distribution.h"

#include "api/answer.h"

#include <math.h>

void distribution_normalise(double *p, size_t count)
{
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += p[i];
    for (size_t i = 0; i < count; i++)
        p[i] /= sum;
}

void distribution_softmax(double *p, const float *logits, size_t count)
{
    double top = -INFINITY;

    for (size_t i = 0; i < count; i++)
        top = fmax(top, logits[i]);
    for (size_t i = 0; i < count; i++)
        p[i] = exp(logits[i] - top);
    distribution_normalise(p, count);
}

float distribution_logit(double probability)
{
    return (float)log(fmax(probability, LEAST_PROBABILITY));
}

void distribution_pool(double *pooled, const double *a, const double *b, double weight,
                       size_t count)
{
    for (size_t i = 0; i < count; i++)
        pooled[i] = pow(fmax(a[i], LEAST_PROBABILITY), weight) *
                    pow(fmax(b[i], LEAST_PROBABILITY), 1 - weight);
    distribution_normalise(pooled, count);
}

/* All the options that tie for the top count, so that their order decides nothing. */
static bool tops_differ(const double *a, const double *b, size_t count)
{
    double top_a = a[answer_top_option(a, count)], top_b = b[answer_top_option(b, count)];

    for (size_t i = 0; i < count; i++)
        if ((a[i] == top_a) != (b[i] == top_b))
            return true;
    return false;
}

bool distribution_disagree(enum question_type type, const double *a, const double *b, size_t count)
{
    if (type != QUESTION_SCORE)
        return tops_differ(a, b, count);

    /* A quarter of the scale, and at least half a level. */
    double tolerance = fmax(0.5, (double)(count - 1) / 4);
    return fabs(answer_expected_level(a, count) - answer_expected_level(b, count)) > tolerance;
}

#include "learn/threshold.h"

#include "base/mem.h"
#include "learn/binomial.h"

#include <math.h>
#include <stdint.h>
#include <stdlib.h>

/* Thresholds are whole multiples of 1 / GRID. */
static const double GRID = 10000;

/* Labels are never perfect, so expect this share of the limit even from the surest answers. */
static const double NOISE = 0.2;

/* A threshold, with the answers at or above it. */
struct cutoff {
    double strength;
    size_t passed, wrong;
    double expected; /* the sum of their risks */
    size_t failing;  /* the fewest wrong ones that fail the test of max_error */
};

static int by_strength(const void *a, const void *b)
{
    double x = ((const struct threshold_answer *)a)->strength,
           y = ((const struct threshold_answer *)b)->strength;

    return (x < y) - (x > y);
}

static size_t list_cutoffs(struct cutoff *cutoffs, struct threshold_answer *answers, size_t count)
{
    struct cutoff cutoff = {0};
    size_t listed = 0;

    qsort(answers, count, sizeof *answers, by_strength);
    for (size_t i = 0; i < count; i++) {
        double strength = fmin(floor(answers[i].strength * GRID), GRID - 1) / GRID;

        listed += i == 0 || strength < cutoff.strength;
        cutoff.strength = strength;
        cutoff.passed++;
        cutoff.wrong += answers[i].wrong;
        cutoff.expected += answers[i].risk;
        cutoffs[listed - 1] = cutoff;
    }
    return listed;
}

/* The fewest failures that fail the test, searching upwards from a known lower bound. */
static size_t too_many(size_t from, size_t trials, double limit, double confidence)
{
    if (limit == 0)
        return SIZE_MAX;
    while (binomial_is_below(from, trials, limit, confidence))
        from++;
    return from;
}

/* By how many standard deviations the expected failures stay short of failing a test. */
static double headroom(size_t failing, double expected)
{
    return failing == 0 ? -INFINITY : ((double)failing - 0.5 - expected) / sqrt(expected + 0.25);
}

/* Neither this nor is_tested() may look at the labels, or the tests would not be valid. */
static size_t choose_start(const struct cutoff *cutoffs, size_t count, size_t failing_misses,
                           const struct targets *t)
{
    double best = -INFINITY;
    size_t start = 0;

    for (size_t i = 0; t->max_error > 0 && i < count; i++) {
        double noise = NOISE * t->max_error * (double)cutoffs[i].passed;
        double room = fmin(headroom(cutoffs[i].failing, cutoffs[i].expected + noise),
                           headroom(failing_misses, cutoffs[i].expected));

        if (room > best) {
            best = room;
            start = i;
        }
    }
    return start;
}

/* A test of the error rate is easiest just where one more error becomes allowed. Testing only
 * there keeps an error that comes a few rows early from ending the search. */
static bool is_tested(const struct cutoff *cutoffs, size_t i, size_t count, const struct targets *t)
{
    return t->max_miss > 0 || i + 1 == count || cutoffs[i].failing > cutoffs[i - 1].failing;
}

/* Some cutoff always looks good with hindsight, as the three surest answers do. It must pass a real
 * share of them, its errors must lean below the limit, and its probabilities must agree. */
static bool is_promising(const struct cutoff *cutoff, size_t answers, const struct targets *t)
{
    return 4 * cutoff->passed >= answers &&
           binomial_is_below(cutoff->wrong, cutoff->passed, t->max_error, 0.7) &&
           cutoff->expected < t->max_error * (double)cutoff->passed + 2;
}

/* The cutoff that the fewest more labels would prove, if its rate of errors stayed as it is. */
static void advise(struct threshold_search *out, const struct cutoff *cutoffs, size_t count,
                   size_t true_cases, const struct targets *t)
{
    const struct cutoff *nearest = NULL;
    double best = -INFINITY;

    for (size_t i = 0; i < count; i++) {
        double n = (double)cutoffs[i].passed;
        double margin = (t->max_error * n - (double)cutoffs[i].wrong) / sqrt(n);

        if (margin > best) {
            best = margin;
            nearest = &cutoffs[i];
        }
    }
    if (nearest) {
        out->passed = nearest->passed;
        out->wrong = nearest->wrong;
    }
    if (nearest && t->max_error > 0 && is_promising(nearest, cutoffs[count - 1].passed, t))
        out->answers_needed = binomial_trials_needed(
            (double)nearest->wrong / (double)nearest->passed, t->max_error, t->confidence);
    if (t->max_miss > 0 && !binomial_is_below(0, true_cases, t->max_miss, t->confidence))
        out->true_cases_needed = binomial_trials_needed(0, t->max_miss, t->confidence);
}

bool threshold_find(struct threshold_search *out, struct threshold_answer *answers, size_t count,
                    size_t true_cases, const struct targets *targets, struct error *err)
{
    CLEANUP(mem) struct cutoff *cutoffs = mem_alloc(count, sizeof *cutoffs, err);

    if (!cutoffs)
        return false;

    size_t cutoff_count = list_cutoffs(cutoffs, answers, count);
    for (size_t i = 0; i < cutoff_count; i++)
        cutoffs[i].failing = too_many(i > 0 ? cutoffs[i - 1].failing : 0, cutoffs[i].passed,
                                      targets->max_error, targets->confidence);

    size_t failing_misses = too_many(0, true_cases, targets->max_miss, targets->confidence);
    size_t start = choose_start(cutoffs, cutoff_count, failing_misses, targets);
    *out = (struct threshold_search){0};
    for (size_t i = start; i < cutoff_count; i++) {
        if (i > start && !is_tested(cutoffs, i, cutoff_count, targets))
            continue;
        if (cutoffs[i].wrong >= cutoffs[i].failing || cutoffs[i].wrong >= failing_misses)
            break;
        *out = (struct threshold_search){true, cutoffs[i].strength, cutoffs[i].passed,
                                         cutoffs[i].wrong};
    }
    if (!out->found)
        advise(out, cutoffs, cutoff_count, true_cases, targets);
    return true;
}

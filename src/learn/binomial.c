/* macOS declares lgamma_r() only with this. */
#define _REENTRANT 1 /* NOLINT(bugprone-reserved-identifier) */

#include "learn/binomial.h"

#include <math.h>

enum { MOST_TRIALS = 1000000 };

static double log_factorial(double n)
{
    int sign;

    return lgamma_r(n + 1, &sign);
}

/* Sums from the largest term outwards, so it needs `failures` at or below the mean. */
static double lower_tail(size_t failures, size_t trials, double rate)
{
    double n = (double)trials, k = (double)failures, sum = 0;
    double term = exp(log_factorial(n) - log_factorial(k) - log_factorial(n - k) + k * log(rate) +
                      (n - k) * log1p(-rate));

    for (size_t i = failures; term > sum * 1e-17; i--) { /* the term after i = 0 is 0 */
        sum += term;
        term *= (double)i / (n - (double)i + 1) * (1 - rate) / rate;
    }
    return sum;
}

double binomial_at_most(size_t failures, size_t trials, double rate)
{
    if (failures >= trials)
        return 1;
    if ((double)failures > (double)trials * rate)
        return 1 - lower_tail(trials - failures - 1, trials, 1 - rate);
    return lower_tail(failures, trials, rate);
}

bool binomial_is_below(size_t failures, size_t trials, double limit, double confidence)
{
    return binomial_at_most(failures, trials, limit) <= 1 - confidence;
}

size_t binomial_trials_needed(double rate, double limit, double confidence)
{
    for (size_t n = 1; rate < limit && n <= MOST_TRIALS; n += 1 + n / 4096)
        if (binomial_is_below((size_t)ceil(rate * (double)n), n, limit, confidence))
            return n;
    return 0;
}

struct interval binomial_interval(size_t part, size_t whole)
{
    const double z = 1.959963984540054;
    double n = (double)whole, k = (double)part;

    if (whole == 0)
        return (struct interval){0, 1};

    double middle = (k + z * z / 2) / (n + z * z);
    double half = z * sqrt(k * (n - k) / n + z * z / 4) / (n + z * z);
    return (struct interval){fmax(0, middle - half), fmin(1, middle + half)};
}

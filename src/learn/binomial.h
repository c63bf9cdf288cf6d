/* What a count of failures says about their rate. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* The chance of at most `failures` in `trials`, if each fails at `rate`. */
double binomial_at_most(size_t failures, size_t trials, double rate);

/* The exact one-sided test: whether the count shows, with this confidence, a rate below `limit`. */
bool binomial_is_below(size_t failures, size_t trials, double limit, double confidence);

/* The fewest trials that show it if they fail at `rate`; 0 if a million would not. */
size_t binomial_trials_needed(double rate, double limit, double confidence);

struct interval {
    double low, high;
};

/* Wilson's 95% interval for a share. */
struct interval binomial_interval(size_t part, size_t whole);

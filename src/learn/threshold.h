/* The loosest threshold that keeps an error rate, by exact binomial tests in a fixed sequence
 * (Angelopoulos and others, Learn then Test, 2021).
 *
 * Thresholds are tested from strict to loose and the first failure ends the search, so the whole
 * search has the confidence of one test. The very strictest pass too few rows to show anything, so
 * it starts where the probabilities, without the labels, promise the clearest result. */
#pragma once

#include "base/error.h"

/* What `confident` means unless the user says otherwise. */
#define DEFAULT_MAX_ERROR 0.1

struct targets {
    double max_error; /* among the answers that pass; 0: not asked for */
    double max_miss;  /* of all true cases, passed as a no; likewise */
    double confidence;
    size_t within;   /* the levels by which a score may miss and still count as right */
    bool by_request; /* the bounds must also hold if a state counts as often as it came */
};

/* An answer with no other reason for review, so that the threshold decides its verdict. */
struct threshold_answer {
    double strength; /* what the threshold is compared with; it passes at or above it */
    double risk;     /* of being wrong, by its probabilities */
    bool wrong;
};

struct threshold_search {
    bool found;
    double strength;          /* the threshold */
    size_t passed, wrong;     /* at it; or, if there is none, where the search came nearest */
    size_t answers_needed;    /* if none: how many like those would show max_error; 0 if unsure that
                                 any would */
    size_t true_cases_needed; /* if there are too few for max_miss: how many it takes */
};

/* With max_miss every wrong answer is one of the `true_cases`. Reorders the answers. */
bool threshold_find(struct threshold_search *out, struct threshold_answer *answers, size_t count,
                    size_t true_cases, const struct targets *targets, struct error *err);

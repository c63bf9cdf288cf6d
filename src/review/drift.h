/* Whether unlabelled traffic has moved away from the random sample that a version was judged on. */
#pragma once

#include "api/answer.h"

#include <stdint.h>

enum { DRIFT_RECENT_STATES = 256 };

/* How the version answered that sample. The shares are upper bounds. */
struct drift_reference {
    double unsure_below; /* of the likeliest option's probability */
    double unsure, unfamiliar;
};

/* Starts as {0}. */
struct drift {
    double unsure, unfamiliar;
    bool alarm;
    uint32_t recent[DRIFT_RECENT_STATES];
};

/* A state that came a moment ago is passed over: a client's retries are no trend. */
void drift_observe(struct drift *drift, const struct drift_reference *reference,
                   uint64_t state_hash, const struct answer *answer);

/* From 0 to 2. The alarm begins at 1, and ends below 0.5. */
double drift_score(const struct drift *drift);

/* `umpire learn`: a teacher works through the queue, and the questions that are due are refitted.
 */
#pragma once

#include "review/refit.h"

struct learner_options {
    struct refitter refitter;
    bool forces; /* a refit, with no new labels or after a rollback */
};

/* Once, for every question with new labels. Waits for its turn if another process is learning. */
bool learner_run(const struct learner_options *options, struct error *err);

/* For ever, as labels come. Failures are logged. */
_Noreturn void learner_follow(const struct learner_options *options);

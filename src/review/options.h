/* How the daemon's review loop is set up. */
#pragma once

#include "base/log.h"
#include "roster/options.h"

struct review_loop_options {
    const char *store;
    double max_error;    /* 0: it does not refit */
    const char *teacher; /* or NULL */
    bool tunes;
    enum log_format log_format;
    const char *const *learner_flags; /* that name the models; ends in NULL */
    struct roster_options models;
};

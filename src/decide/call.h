/* A caller's terms, what it gets back, and what it can learn of the queue. */
#pragma once

#include "api/answer.h"
#include "base/error.h"

#include <stdint.h>

/* One caller's terms, and where its time went. */
struct call {
    double deadline;                  /* on clock_seconds(); 0: none */
    bool (*abandoned)(void *context); /* optional; polled between passes, from any thread */
    void *context;
    bool only_plans; /* stops before any model runs: it may be refused, and has no reply */
    double tokenize_seconds, queue_seconds, compute_seconds;
    struct error check_error; /* why a second model failed, if an answer has check_failed */
};

/* What the review loop has learnt about a question. It wins over the profile's calibrations. */
struct question_version {
    const struct calibration *calibration; /* or NULL; it is passed over for other models */
    const struct decider *tuned; /* optional: its model answers in place of the calibration's */
    bool needs_calibration;      /* the usual thresholds do not keep the target */
    bool is_stale;
};

/* Of one state among many. */
struct outcome {
    struct reply reply;
    struct error error; /* ERR_NONE if there is a reply */
};

struct queue_stats {
    size_t requests, tokens;   /* admitted and not yet answered */
    size_t waiting;            /* of those, the ones that wait for a pass or are in one */
    uint64_t passes, computed; /* passes run, and their tokens */
    double tokens_per_second;  /* recently, while busy; 0 before the first pass */
    double slowness;           /* recent passes' time, over what their models' shapes predict */
};

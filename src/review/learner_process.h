/* `umpire learn --follow` as the daemon's child. In a process of its own, a refit has its own
 * priority, and one that runs out of memory takes no request with it. */
#pragma once

#include "review/options.h"

#include <sys/types.h>

/* In place of --store, where other users could read a password from the config. */
#define LEARNER_STORE_VARIABLE "UMPIRE_LEARNER_STORE"

/* Starts as {0}. */
struct learner_process {
    pid_t pid;
    double started_at, start_at, wait;
};

/* Starts it, and again if it ends, each time after a longer wait. Gives false once for each end. It
 * dies with the calling thread. */
bool learner_process_keep(struct learner_process *p, const struct review_loop_options *options);

void learner_process_stop(struct learner_process *p);

/* Threads for jobs that block, started as they are needed and then kept. */
#pragma once

#include "base/error.h"

/* Embedded in whatever the job is about. */
struct worker_job {
    void (*run)(void *context);
    void *context;
    struct worker_job *next;
};

struct workers *workers_create(struct error *err);

/* Starts a thread if none is idle and there are fewer than `limit`; else the job waits for one. */
bool workers_submit(struct workers *workers, struct worker_job *job, size_t limit,
                    struct error *err);

/* Waits for the jobs that were submitted. Accepts NULL. */
void workers_destroy(struct workers *workers);

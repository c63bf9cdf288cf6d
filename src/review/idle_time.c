#include "review/idle_time.h"

#include "base/clock.h"
#include "base/host.h"

#include <pthread.h>

static const double TRIAL_SECONDS = 0.25, LEAST_SHARE = 0.05;

struct idle_job {
    bool (*work)(void *context, struct error *err);
    void *context;
    struct error *err;
    bool has_run, ok;
};

static double thread_seconds(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

static void *run_if_idle(void *context)
{
    struct idle_job *job = context;
    double start = clock_seconds();

    host_thread_make_idle();
    while (clock_seconds() < start + TRIAL_SECONDS)
        continue;
    job->has_run = thread_seconds() >= LEAST_SHARE * (clock_seconds() - start);
    job->ok = job->has_run && job->work(job->context, job->err);
    return NULL;
}

bool idle_time_run(bool (*work)(void *context, struct error *err), void *context, struct error *err)
{
    struct idle_job job = {work, context, err};
    pthread_t thread;

    if (pthread_create(&thread, NULL, run_if_idle, &job) == 0)
        pthread_join(thread, NULL);
    return job.has_run ? job.ok : work(context, err);
}

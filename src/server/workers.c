#include "server/workers.h"

#include "base/mem.h"

#include <pthread.h>

enum { STACK_BYTES = 2 << 20 }; /* the default is as little as 128 KiB on some systems */

struct workers {
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct worker_job *first, **end;
    size_t waiting_jobs, idle_threads;
    bool stopping;

    pthread_t *threads;
    size_t count, capacity;
};

struct workers *workers_create(struct error *err)
{
    struct workers *w = mem_alloc(1, sizeof *w, err);

    if (w) {
        pthread_mutex_init(&w->lock, NULL);
        pthread_cond_init(&w->wake, NULL);
        w->end = &w->first;
    }
    return w;
}

/* NULL once it is time to stop. */
static struct worker_job *take_job(struct workers *w)
{
    pthread_mutex_lock(&w->lock);
    w->idle_threads++;
    while (!w->first && !w->stopping)
        pthread_cond_wait(&w->wake, &w->lock);
    w->idle_threads--;

    struct worker_job *job = w->first;
    if (job) {
        w->waiting_jobs--;
        w->first = job->next;
        if (!w->first)
            w->end = &w->first;
    }
    pthread_mutex_unlock(&w->lock);
    return job;
}

static void *work(void *workers)
{
    for (struct worker_job *job; (job = take_job(workers));)
        job->run(job->context);
    return NULL;
}

static bool add_thread(struct workers *w, struct error *err)
{
    pthread_attr_t attributes;

    if (!mem_reserve(&w->threads, &w->capacity, w->count + 1, sizeof *w->threads, err))
        return false;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int problem = pthread_create(&w->threads[w->count], &attributes, work, w);
    pthread_attr_destroy(&attributes);
    if (problem)
        return fail(err, ERR_BUSY, "cannot start a thread: %s", strerror(problem));
    w->count++;
    return true;
}

bool workers_submit(struct workers *w, struct worker_job *job, size_t limit, struct error *err)
{
    pthread_mutex_lock(&w->lock);
    bool ok = w->idle_threads > w->waiting_jobs || w->count >= limit || add_thread(w, err);
    if (ok) {
        job->next = NULL;
        *w->end = job;
        w->end = &job->next;
        w->waiting_jobs++;
    }
    pthread_mutex_unlock(&w->lock);
    pthread_cond_signal(&w->wake);
    return ok;
}

void workers_destroy(struct workers *w)
{
    if (!w)
        return;
    pthread_mutex_lock(&w->lock);
    w->stopping = true;
    pthread_cond_broadcast(&w->wake);
    pthread_mutex_unlock(&w->lock);
    for (size_t i = 0; i < w->count; i++)
        pthread_join(w->threads[i], NULL);
    pthread_cond_destroy(&w->wake);
    pthread_mutex_destroy(&w->lock);
    mem_free(w->threads);
    mem_free(w);
}

#include "ops/pool.h"

#include "base/clock.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>

/* Longer than the gaps inside a pass, so that threads sleep only between passes. */
static const double SPIN_SECONDS = 200e-6;

/* `gate` counts the jobs so far, says whether one is open, and counts the threads inside it. A
 * thread that wakes late finds the gate shut, so nobody waits for one that the system holds up. */
#define GATE_JOB (UINT64_C(1) << 32)
#define GATE_OPEN (UINT64_C(1) << 31)
#define GATE_INSIDE (GATE_OPEN - 1)

struct worker {
    atomic_size_t next;
    size_t end;
    struct pool *pool;
    pthread_t thread;
    char apart[128]; /* keeps the counters on separate cache lines */
};

struct pool {
    _Atomic uint64_t gate;
    pool_work *work;
    void *context;
    atomic_size_t sleepers;
    atomic_bool taken, stopping;
    size_t threads, started;
    pthread_mutex_t lock;
    pthread_cond_t wake;
    struct worker workers[];
};

static void relax(unsigned spins)
{
    if (spins % 256 == 255)
        sched_yield(); /* on a crowded machine, the thread that we wait for may need this core */
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static void take_items(struct pool *pool, size_t thread)
{
    for (size_t i = 0; i < pool->threads; i++) {
        struct worker *owner = &pool->workers[(thread + i) % pool->threads];

        while (atomic_load_explicit(&owner->next, memory_order_relaxed) < owner->end) {
            size_t item = atomic_fetch_add_explicit(&owner->next, 1, memory_order_relaxed);

            if (item < owner->end)
                pool->work(pool->context, item, thread);
        }
    }
}

static void await_job(struct pool *pool, uint64_t last_job)
{
    double until = clock_seconds() + SPIN_SECONDS;

    for (unsigned spins = 1; spins % 64 != 0 || clock_seconds() < until; spins++) {
        if (pool->gate / GATE_JOB != last_job)
            return;
        relax(spins);
    }
    pthread_mutex_lock(&pool->lock);
    pool->sleepers++;
    while (pool->gate / GATE_JOB == last_job)
        pthread_cond_wait(&pool->wake, &pool->lock);
    pool->sleepers--;
    pthread_mutex_unlock(&pool->lock);
}

static void *worker_main(void *argument)
{
    struct worker *worker = argument;
    struct pool *pool = worker->pool;
    uint64_t last_job = 0;

    while (!pool->stopping) {
        await_job(pool, last_job);

        uint64_t gate = pool->gate++;
        if (gate & GATE_OPEN)
            take_items(pool, (size_t)(worker - pool->workers));
        pool->gate--;
        last_job = gate / GATE_JOB;
    }
    return NULL;
}

static void announce(struct pool *pool, uint64_t change)
{
    pool->gate += change;
    if (pool->sleepers > 0) {
        pthread_mutex_lock(&pool->lock);
        pthread_cond_broadcast(&pool->wake);
        pthread_mutex_unlock(&pool->lock);
    }
}

void pool_run(struct pool *pool, size_t count, pool_work *work, void *context)
{
    if (pool->threads == 1 || count <= 1 || atomic_exchange(&pool->taken, true)) {
        for (size_t item = 0; item < count; item++)
            work(context, item, 0);
        return;
    }
    pool->work = work;
    pool->context = context;
    for (size_t i = 0; i < pool->threads; i++) {
        atomic_store_explicit(&pool->workers[i].next, count * i / pool->threads,
                              memory_order_relaxed);
        pool->workers[i].end = count * (i + 1) / pool->threads;
    }
    announce(pool, GATE_JOB + GATE_OPEN);
    take_items(pool, 0);
    pool->gate -= GATE_OPEN;
    for (unsigned spins = 0; pool->gate & GATE_INSIDE; spins++)
        relax(spins);
    pool->taken = false;
}

/* Workers start with all signals blocked, which leaves those to the program's own threads. */
static int start_workers(struct pool *pool)
{
    sigset_t all, before;
    int problem = 0;

    sigfillset(&all);
    sigdelset(&all, SIGBUS); /* from a truncated mapping; blocked, it would kill the process */
    pthread_sigmask(SIG_SETMASK, &all, &before);
    while (pool->started < pool->threads && !problem) {
        struct worker *worker = &pool->workers[pool->started];

        worker->pool = pool;
        problem = pthread_create(&worker->thread, NULL, worker_main, worker);
        pool->started += !problem;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return problem;
}

struct pool *pool_create(size_t threads, struct error *err)
{
    struct pool *pool = mem_alloc(1, sizeof *pool + threads * sizeof *pool->workers, err);

    if (!pool)
        return NULL;
    pool->threads = threads;
    pool->started = 1;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->wake, NULL);

    int problem = start_workers(pool);
    if (problem) {
        pool_destroy(pool);
        return fail(err, ERR_MEMORY, "cannot start %zu threads: %s", threads, strerror(problem));
    }
    return pool;
}

void pool_destroy(struct pool *pool)
{
    if (!pool)
        return;
    pool->stopping = true;
    announce(pool, GATE_JOB);
    for (size_t i = 1; i < pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_cond_destroy(&pool->wake);
    pthread_mutex_destroy(&pool->lock);
    mem_free(pool);
}

#include "learn/parallel.h"

#include "base/numbers.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MAX_THREADS = 64, STACK_BYTES = 4 << 20 };

struct parallel_loop {
    size_t count;
    bool (*task)(void *, size_t, struct error *);
    void *context;
    struct error *err;
    atomic_size_t next;
    atomic_bool failed;
};

static void *work(void *argument)
{
    struct parallel_loop *loop = argument;
    struct error err = {0};

    for (size_t i; !loop->failed && (i = loop->next++) < loop->count;)
        if (!loop->task(loop->context, i, &err) && !atomic_exchange(&loop->failed, true))
            *loop->err = err;
    return NULL;
}

bool parallel_for(size_t count, size_t threads, bool (*task)(void *, size_t, struct error *),
                  void *context, struct error *err)
{
    struct parallel_loop loop = {count, task, context, err};
    size_t wanted = min_size(min_size(threads, count), MAX_THREADS), started = 0;
    pthread_t others[MAX_THREADS];
    pthread_attr_t attributes;

    /* Threads that cannot be started leave their share to the rest. */
    if (pthread_attr_init(&attributes) == 0) {
        pthread_attr_setstacksize(&attributes, STACK_BYTES);
        while (started + 1 < wanted &&
               pthread_create(&others[started], &attributes, work, &loop) == 0)
            started++;
        pthread_attr_destroy(&attributes);
    }
    work(&loop);
    while (started > 0)
        pthread_join(others[--started], NULL);
    return !loop.failed;
}

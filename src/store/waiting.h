/* Private to store/. */
#pragma once

#include "store/db.h"

#include <pthread.h>

/* Gives false once db_now() has passed the deadline. */
static inline bool wait_until(pthread_cond_t *condition, pthread_mutex_t *lock, double deadline)
{
    struct timespec end = {(time_t)deadline};

    end.tv_nsec = (long)((deadline - (double)end.tv_sec) * 1e9);
    return pthread_cond_timedwait(condition, lock, &end) == 0;
}

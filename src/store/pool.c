#include "store/pool.h"

#include "store/schema.h"
#include "store/waiting.h"

enum { CONNECTIONS = 3, PATIENCE_SECONDS = 10 };

struct store_pool {
    pthread_mutex_t lock;
    pthread_cond_t has_idle;
    struct db *idle[CONNECTIONS];
    size_t idle_count, waiting, most_waiting;
};

struct store_pool *store_pool_create(const char *location, size_t most_waiting, struct error *err)
{
    struct store_pool *pool = mem_alloc(1, sizeof *pool, err);

    if (!pool)
        return NULL;
    pool->most_waiting = most_waiting;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_idle, NULL);
    for (; pool->idle_count < CONNECTIONS; pool->idle_count++) {
        if (!(pool->idle[pool->idle_count] = store_create(location, true, err))) {
            store_pool_destroy(pool);
            return NULL;
        }
    }
    return pool;
}

void store_pool_destroy(struct store_pool *pool)
{
    if (!pool)
        return;
    for (size_t i = 0; i < pool->idle_count; i++)
        db_destroy(pool->idle[i]);
    pthread_cond_destroy(&pool->has_idle);
    pthread_mutex_destroy(&pool->lock);
    mem_free(pool);
}

struct db *store_pool_take(struct store_pool *pool, struct error *err)
{
    double deadline = db_now() + PATIENCE_SECONDS;

    pthread_mutex_lock(&pool->lock);
    bool may_wait = pool->waiting++ < pool->most_waiting;
    while (pool->idle_count == 0 && may_wait)
        may_wait = wait_until(&pool->has_idle, &pool->lock, deadline);
    pool->waiting--;

    struct db *db = pool->idle_count > 0 ? pool->idle[--pool->idle_count] : NULL;
    pthread_mutex_unlock(&pool->lock);
    return db ? db : fail(err, ERR_IO, "too many requests are waiting for the store");
}

void store_pool_give(struct store_pool *pool, struct db *db)
{
    if (!db)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->idle[pool->idle_count++] = db;
    pthread_cond_signal(&pool->has_idle);
    pthread_mutex_unlock(&pool->lock);
}

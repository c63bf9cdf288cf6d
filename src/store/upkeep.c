#include "store/upkeep.h"

#include "base/log.h"
#include "store/forget.h"
#include "store/queue.h"
#include "store/schema.h"
#include "store/waiting.h"

static const double LOOK_SECONDS = 2, EXPIRY_SECONDS = 3600, DAY = 86400;

struct store_upkeep {
    struct db *db;
    double retention_days;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t has_stopped;
    atomic_bool is_stopping, has_failed;
    atomic_size_t waiting;
};

static void expire(struct store_upkeep *u)
{
    struct error err;
    size_t count = 0;

    if (!store_expire(u->db, db_now() - u->retention_days * DAY, &u->is_stopping, &count, &err))
        log_error("cannot remove old decisions: %s", err.message);
    if (count > 0)
        log_info("removed %zu decisions with no label that were over %g days old", count,
                 u->retention_days);
}

static void *run(void *upkeep)
{
    struct store_upkeep *u = upkeep;

    for (double next_expiry = 0; !u->is_stopping;) {
        size_t waiting = 0;

        u->has_failed = !store_count_waiting(u->db, &waiting, &(struct error){0});
        u->waiting = waiting;
        if (!u->has_failed && db_now() >= next_expiry) {
            next_expiry = db_now() + EXPIRY_SECONDS;
            expire(u);
        }
        pthread_mutex_lock(&u->lock);
        if (!u->is_stopping)
            wait_until(&u->has_stopped, &u->lock, db_now() + LOOK_SECONDS);
        pthread_mutex_unlock(&u->lock);
    }
    return NULL;
}

struct store_upkeep *store_upkeep_start(const char *location, double retention_days,
                                        struct error *err)
{
    CLEANUP(db) struct db *db = store_create(location, true, err);
    CLEANUP(mem) struct store_upkeep *u = db ? mem_alloc(1, sizeof *u, err) : NULL;

    if (!u)
        return NULL;
    u->db = db;
    u->retention_days = retention_days;
    pthread_mutex_init(&u->lock, NULL);
    pthread_cond_init(&u->has_stopped, NULL);

    int code = pthread_create(&u->thread, NULL, run, u);
    if (code != 0)
        return fail(err, ERR_IO, "cannot start a thread: %s", strerror(code));
    (void)TAKE(db);
    return TAKE(u);
}

void store_upkeep_destroy(struct store_upkeep *u)
{
    if (!u)
        return;
    pthread_mutex_lock(&u->lock);
    u->is_stopping = true;
    pthread_cond_signal(&u->has_stopped);
    pthread_mutex_unlock(&u->lock);
    pthread_join(u->thread, NULL);
    pthread_cond_destroy(&u->has_stopped);
    pthread_mutex_destroy(&u->lock);
    db_destroy(u->db);
    mem_free(u);
}

bool store_upkeep_count_waiting(const struct store_upkeep *u, size_t *count)
{
    *count = u->waiting;
    return !u->has_failed;
}

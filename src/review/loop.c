#include "review/loop.h"

#include "base/clock.h"
#include "review/due.h"
#include "review/refit.h"
#include "review/refresh.h"
#include "store/schema.h"

#include <math.h>

/* However large the store, looking at it takes a small part of a core. */
enum { REST_PER_LOOK = 20, LONGEST_REST = 3 };

/* Gives the seconds until the next. */
static double look_at_store(struct review_loop *loop)
{
    struct error err;

    pthread_mutex_lock(&loop->store_lock);
    double start = clock_seconds();
    bool ok = refresh_questions(loop, &err);
    double rest = fmin(LONGEST_REST, REST_PER_LOOK * (clock_seconds() - start));
    double pause = fmax(due_poll_seconds(loop->labels), rest);

    if (!ok && !loop->is_failing)
        log_warning("versions and audits cannot be kept up to date: %s", err.message);
    loop->is_failing = !ok;
    pthread_mutex_unlock(&loop->store_lock);
    return pause;
}

static void *follow_store(void *context)
{
    struct review_loop *loop = context;

    for (bool goes_on = true; goes_on;) {
        bool has_crashed =
            loop->options.max_error > 0 && !learner_process_keep(&loop->learner, &loop->options);
        double seconds, part = modf(look_at_store(loop) + db_now(), &seconds);
        struct timespec until = {(time_t)seconds, (long)(part * 1e9)};

        pthread_mutex_lock(&loop->lock);
        loop->crashes += has_crashed;
        if (!loop->is_stopping)
            pthread_cond_timedwait(&loop->stop, &loop->lock, &until);
        goes_on = !loop->is_stopping;
        pthread_mutex_unlock(&loop->lock);
    }
    learner_process_stop(&loop->learner);
    return NULL;
}

struct review_loop *review_loop_start(const struct review_loop_options *options,
                                      const struct decider *decider, struct error *err)
{
    CLEANUP(review_loop) struct review_loop *loop = mem_alloc(1, sizeof *loop, err);

    if (!loop)
        return NULL;
    loop->options = *options;
    pthread_mutex_init(&loop->store_lock, NULL);
    pthread_mutex_init(&loop->lock, NULL);
    pthread_cond_init(&loop->stop, NULL);
    if (!(loop->options.store = arena_str(&loop->strings, str_of(options->store), err)) ||
        (options->teacher &&
         !(loop->options.teacher = arena_str(&loop->strings, str_of(options->teacher), err))))
        return NULL;
    if ((options->max_error > 0 && !refit_model(decider, options->teacher, options->tunes, err)) ||
        !(loop->queue = decider_share_queue(decider, err)) ||
        !(loop->db = store_create(options->store, true, err)))
        return NULL;
    look_at_store(loop);

    int problem = pthread_create(&loop->thread, NULL, follow_store, loop);
    loop->has_thread = !problem;
    return problem ? fail(err, ERR_IO, "cannot start a thread: %s", strerror(problem)) : TAKE(loop);
}

void review_loop_set_audit_rate(struct review_loop *loop, double rate, bool is_given)
{
    pthread_mutex_lock(&loop->lock);
    loop->audit_rate = rate;
    loop->is_audit_rate_given = is_given;
    pthread_mutex_unlock(&loop->lock);
}

void review_loop_destroy(struct review_loop *loop)
{
    if (!loop)
        return;
    pthread_mutex_lock(&loop->lock);
    loop->is_stopping = true;
    pthread_cond_signal(&loop->stop);
    pthread_mutex_unlock(&loop->lock);
    if (loop->has_thread)
        pthread_join(loop->thread, NULL);
    for (size_t i = 0; i < loop->count; i++)
        loaded_version_release(loop->questions[i].standing.version);
    arena_cleanup(&loop->arena);
    arena_cleanup(&loop->strings);
    db_destroy(loop->db);
    decider_destroy(loop->queue);
    pthread_cond_destroy(&loop->stop);
    pthread_mutex_destroy(&loop->lock);
    pthread_mutex_destroy(&loop->store_lock);
    mem_free(loop);
}

#include "store/writer.h"

#include "base/log.h"
#include "store/schema.h"
#include "store/waiting.h"

const char *const write_outcome_names[WRITE_OUTCOMES] = {"stored", "slow", "unavailable"};

static const double PATIENCE_SECONDS = 1, SECONDS_PER_ANSWER = 0.0002, RETRY_SECONDS = 0.25;

struct job {
    struct decision_batch *batch;
    bool is_done, is_abandoned; /* whichever of the two threads is last frees it */
    enum write_outcome outcome;
    struct job *next;
};

struct store_writer {
    struct db *db;
    pthread_t thread;
    bool has_complained;

    pthread_mutex_t lock;
    pthread_cond_t has_work, has_written;
    struct job *waiting, **end;
    enum write_outcome health; /* anything but WRITE_STORED turns new batches away */
    bool is_stopping;
};

static void job_destroy(struct job *job)
{
    decision_batch_destroy(job->batch);
    mem_free(job);
}

static bool write_all(struct db *db, const struct job *jobs, struct error *err)
{
    CLEANUP(transaction) struct db *writing = db_begin(db, DB_QUICK, err);

    for (; writing && jobs; jobs = jobs->next)
        if (!decision_batch_write(db, jobs->batch, err))
            return false;
    return writing && db_commit(db, err);
}

static void finish_all(struct job *jobs, enum write_outcome outcome)
{
    for (struct job *next; jobs; jobs = next) {
        next = jobs->next;
        jobs->is_done = true;
        jobs->outcome = outcome;
        if (jobs->is_abandoned)
            job_destroy(jobs);
    }
}

static struct job *take_waiting(struct store_writer *w)
{
    w->end = &w->waiting;
    return TAKE(w->waiting);
}

static void complain(struct store_writer *w, const struct error *err)
{
    if (!w->has_complained)
        log_error("decisions are answered but not stored: %s", err->message);
    w->has_complained = true;
}

/* With no jobs, it tries whether the store is back. A full one passes that, and fails the next. */
static bool write_and_log(struct store_writer *w, const struct job *jobs)
{
    struct error err;
    bool written = write_all(w->db, jobs, &err);

    if (!written) {
        complain(w, &err);
    } else if (jobs && w->has_complained) {
        log_info("decisions are stored again");
        w->has_complained = false;
    }
    return written;
}

static void *run(void *writer)
{
    struct store_writer *w = writer;

    pthread_mutex_lock(&w->lock);
    while (!w->is_stopping) {
        if (w->health == WRITE_STORED && !w->waiting) {
            pthread_cond_wait(&w->has_work, &w->lock);
            continue;
        }

        struct job *jobs = take_waiting(w);
        pthread_mutex_unlock(&w->lock);
        bool written = write_and_log(w, jobs);
        pthread_mutex_lock(&w->lock);

        w->health = written ? WRITE_STORED : WRITE_UNAVAILABLE;
        finish_all(jobs, w->health);
        if (!written)
            finish_all(take_waiting(w), w->health);
        pthread_cond_broadcast(&w->has_written);
        if (!written && !w->is_stopping)
            wait_until(&w->has_work, &w->lock, db_now() + RETRY_SECONDS);
    }
    pthread_mutex_unlock(&w->lock);
    return NULL;
}

struct store_writer *store_writer_start(const char *location, struct error *err)
{
    CLEANUP(db) struct db *db = store_create(location, true, err);
    CLEANUP(mem) struct store_writer *w = db ? mem_alloc(1, sizeof *w, err) : NULL;
    struct error problem;

    if (!w)
        return NULL;
    *w = (struct store_writer){.db = db, .end = &w->waiting};
    if (!db_run(db, "SELECT 1", DB_NO_ARGS, &problem)) {
        if (problem.kind != ERR_IO)
            return fail(err, problem.kind, "%s", problem.message);
        complain(w, &problem);
        w->health = WRITE_UNAVAILABLE;
    }
    pthread_mutex_init(&w->lock, NULL);
    pthread_cond_init(&w->has_work, NULL);
    pthread_cond_init(&w->has_written, NULL);

    int code = pthread_create(&w->thread, NULL, run, w);
    if (code != 0)
        return fail(err, ERR_IO, "cannot start a thread: %s", strerror(code));
    (void)TAKE(db);
    return TAKE(w);
}

void store_writer_destroy(struct store_writer *w)
{
    if (!w)
        return;
    pthread_mutex_lock(&w->lock);
    w->is_stopping = true;
    pthread_cond_signal(&w->has_work);
    pthread_mutex_unlock(&w->lock);
    pthread_join(w->thread, NULL);
    finish_all(take_waiting(w), WRITE_UNAVAILABLE);
    pthread_cond_destroy(&w->has_work);
    pthread_cond_destroy(&w->has_written);
    pthread_mutex_destroy(&w->lock);
    db_destroy(w->db);
    mem_free(w);
}

enum write_outcome store_writer_write(struct store_writer *w, struct decision_batch *batch)
{
    struct job *job = mem_alloc(1, sizeof *job, &(struct error){0});
    double deadline = db_now() + PATIENCE_SECONDS +
                      SECONDS_PER_ANSWER * (double)(batch->count * batch->question_count);

    if (!job) {
        decision_batch_destroy(batch);
        return WRITE_UNAVAILABLE;
    }
    pthread_mutex_lock(&w->lock);
    *job = (struct job){batch, .is_done = w->health != WRITE_STORED, .outcome = w->health};
    if (!job->is_done) {
        *w->end = job;
        w->end = &job->next;
        pthread_cond_signal(&w->has_work);
    }
    while (!job->is_done && wait_until(&w->has_written, &w->lock, deadline))
        continue;

    bool is_done = job->is_done;
    enum write_outcome outcome = is_done ? job->outcome : WRITE_SLOW;

    if (!is_done) {
        job->is_abandoned = true;
        w->health = WRITE_SLOW;
    }
    pthread_mutex_unlock(&w->lock);
    if (is_done)
        job_destroy(job);
    return outcome;
}

bool store_writer_is_up(struct store_writer *w)
{
    pthread_mutex_lock(&w->lock);
    bool is_up = w->health == WRITE_STORED;
    pthread_mutex_unlock(&w->lock);
    return is_up;
}

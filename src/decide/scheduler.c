#include "decide/scheduler.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "family/model.h"

#include <assert.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

/* A pass is short, since all else waits for it, yet has the rows to reach the kernels' speed. */
#define PASS_SECONDS 0.25
enum { LEAST_PASS_TOKENS = 512, MAX_PASS_SEQUENCES = 4096 };

/* Room beyond a full queue, of which a request may take half of what is left. */
#define SIDE_SHARE 0.25

/* Lives on its caller's stack. */
struct job {
    const struct work *work;
    struct call *call;
    size_t next, tokens_left; /* the first sequence that is in no pass yet, and all from there */
    bool in_pass, done, dropped;
    struct error *err; /* why it was dropped */
    double compute_seconds;
    pthread_cond_t wake;
    struct job *later;
};

struct load {
    const struct model *model;
    const struct sequence *sequences[MAX_PASS_SEQUENCES];
    size_t count, tokens;
    double token_seconds;
};

struct scheduler {
    atomic_size_t users;
    struct engine *engine;

    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t pause_changed;
    bool running, paused;
    struct job *queue; /* the one that has waited longest first */
    struct load load;
    double share, side_share;
    double recent_tokens, recent_seconds;
    struct queue_stats stats;
};

struct scheduler *scheduler_create(const struct engine_options *options, struct error *err)
{
    CLEANUP(mem) struct scheduler *s = mem_alloc(1, sizeof *s, err);

    if (!s || !(s->engine = engine_create(options, err)))
        return NULL;
    atomic_init(&s->users, 1);
    s->stats.slowness = 1;
    pthread_mutex_init(&s->lock, NULL);
    pthread_cond_init(&s->pause_changed, NULL);
    return TAKE(s);
}

struct scheduler *scheduler_retain(struct scheduler *s)
{
    atomic_fetch_add(&s->users, 1);
    return s;
}

void scheduler_release(struct scheduler *s)
{
    if (!s || atomic_fetch_sub(&s->users, 1) > 1)
        return;
    engine_destroy(s->engine);
    pthread_cond_destroy(&s->pause_changed);
    pthread_mutex_destroy(&s->lock);
    mem_free(s);
}

struct engine *scheduler_engine(const struct scheduler *s)
{
    return s->engine;
}

struct queue_stats scheduler_stats(struct scheduler *s)
{
    pthread_mutex_lock(&s->lock);
    struct queue_stats stats = s->stats;
    pthread_mutex_unlock(&s->lock);
    return stats;
}

/* Wakes a caller to run the next pass. */
static void hand_over(struct scheduler *s)
{
    if (!s->running && s->queue)
        pthread_cond_signal(&s->queue->wake);
}

void scheduler_pause(struct scheduler *s)
{
    pthread_mutex_lock(&s->lock);
    while (s->paused)
        pthread_cond_wait(&s->pause_changed, &s->lock);
    s->paused = true;
    while (s->running)
        pthread_cond_wait(&s->pause_changed, &s->lock);
    pthread_mutex_unlock(&s->lock);
}

void scheduler_resume(struct scheduler *s)
{
    pthread_mutex_lock(&s->lock);
    s->paused = false;
    pthread_cond_broadcast(&s->pause_changed);
    hand_over(s);
    pthread_mutex_unlock(&s->lock);
}

static void set_ticket(struct scheduler *s, struct ticket *ticket, size_t tokens, double share)
{
    double *total = ticket->at_side ? &s->side_share : &s->share;

    s->stats.requests = s->stats.requests - (ticket->tokens > 0) + (tokens > 0);
    s->stats.tokens = s->stats.tokens - ticket->tokens + tokens;
    *total += share - ticket->share;
    if (s->stats.requests == 0) /* no drift */
        s->share = s->side_share = 0;
    ticket->tokens = tokens;
    ticket->share = share;
}

bool scheduler_admit(struct scheduler *s, struct ticket *ticket, size_t tokens, double share,
                     struct error *err)
{
    pthread_mutex_lock(&s->lock);
    if (!ticket->admitted) {
        /* Size counts only at the side, or short ones would always take a long one's place. */
        ticket->at_side = s->share >= 1;
        ticket->admitted = !ticket->at_side || 2 * share <= SIDE_SHARE - s->side_share;
    }
    if (ticket->admitted)
        set_ticket(s, ticket, tokens, share);
    pthread_mutex_unlock(&s->lock);
    return ticket->admitted || fail(err, ERR_BUSY, "the queue is full; try again shortly");
}

void scheduler_leave(struct scheduler *s, struct ticket *ticket)
{
    pthread_mutex_lock(&s->lock);
    set_ticket(s, ticket, 0, 0);
    pthread_mutex_unlock(&s->lock);
}

static void enqueue(struct job **queue, struct job *job)
{
    while (*queue)
        queue = &(*queue)->later;
    *queue = job;
}

static struct job *dequeue(struct job **link)
{
    struct job *job = *link;

    *link = job->later;
    job->later = NULL;
    return job;
}

static void finish(struct job *job)
{
    job->done = true;
    pthread_cond_signal(&job->wake);
}

bool call_may_go_on(const struct call *call, struct error *err)
{
    if (call->abandoned && call->abandoned(call->context))
        return fail(err, ERR_CANCELLED, "the caller has gone");
    if (call->deadline > 0 && clock_seconds() >= call->deadline)
        return fail(err, ERR_DEADLINE, "the deadline passed before the answer was ready");
    return true;
}

static void drop_unwanted(struct scheduler *s)
{
    for (struct job **link = &s->queue; *link;) {
        struct job *job = *link;

        job->dropped = !call_may_go_on(job->call, job->err);
        if (job->dropped)
            finish(dequeue(link));
        else
            link = &job->later;
    }
}

static struct job *shortest(struct job *queue)
{
    struct job *best = queue;

    for (struct job *job = queue; job; job = job->later)
        if ((double)job->tokens_left * job->work->token_seconds <
            (double)best->tokens_left * best->work->token_seconds)
            best = job;
    return best;
}

static bool is_loaded(const struct load *load, const struct sequence *sequence)
{
    for (size_t i = load->count; i-- > 0;)
        if (load->sequences[i] == sequence)
            return true;
    return false;
}

/* Adds a sequence after any ancestors that the pass lacks, if all of them fit `limit`. */
static bool load_sequence(struct load *load, const struct sequence *sequence, size_t limit)
{
    size_t count = 1, tokens = sequence->length;

    for (const struct sequence *up = sequence->parent; up && !is_loaded(load, up);
         up = up->parent) {
        count++;
        tokens += up->length;
    }
    if (load->tokens + tokens > limit || load->count + count > MAX_PASS_SEQUENCES)
        return false;
    for (size_t i = count; i-- > 0; sequence = sequence->parent)
        load->sequences[load->count + i] = sequence;
    load->count += count;
    load->tokens += tokens;
    return true;
}

/* Branches may overrun `target`, since the next pass would have to compute their prefix again. */
static void load_job(struct load *load, struct job *job, size_t target)
{
    for (; job->next < job->work->count; job->next++) {
        const struct sequence *sequence = job->work->sequences[job->next];
        bool may_overrun = load->count == 0 || sequence->parent;

        if (!load_sequence(load, sequence, may_overrun ? load->model->limits.tokens : target))
            break;
        job->tokens_left -= sequence->length;
        job->in_pass = true;
    }
}

/* One job leads the pass. Others join it only if it will finish them. */
static void pack(struct scheduler *s)
{
    assert(s->queue);

    struct job *leader = s->stats.passes % 2 ? shortest(s->queue) : s->queue;
    const struct model *model = leader->work->model;
    size_t timely = (size_t)(PASS_SECONDS / leader->work->token_seconds);
    size_t target = min_size(max_size(timely, LEAST_PASS_TOKENS), model->limits.tokens);

    s->load.model = model;
    s->load.token_seconds = leader->work->token_seconds;
    s->load.count = s->load.tokens = 0;
    load_job(&s->load, leader, target);
    for (struct job *job = s->queue; job; job = job->later)
        if (job != leader && job->work->model == model &&
            s->load.tokens + job->tokens_left <= target)
            load_job(&s->load, job, target);
}

/* Wakes the pass's finished jobs, and sends its others to the back. */
static void settle(struct scheduler *s, double seconds)
{
    struct job *unfinished = NULL;

    for (struct job **link = &s->queue; *link;) {
        if (!(*link)->in_pass) {
            link = &(*link)->later;
            continue;
        }

        struct job *job = dequeue(link);
        job->in_pass = false;
        job->compute_seconds += seconds;
        if (job->next == job->work->count)
            finish(job);
        else
            enqueue(&unfinished, job);
    }
    enqueue(&s->queue, unfinished);
}

static void record(struct scheduler *s, double seconds)
{
    const double kept = 0.9;
    double expected = (double)s->load.tokens * s->load.token_seconds;

    /* A geometric mean, so that one stalled pass does not close the queue. */
    if (seconds > 0 && expected > 0)
        s->stats.slowness *= pow(seconds / expected / s->stats.slowness, 0.25);
    s->recent_tokens = kept * s->recent_tokens + (double)s->load.tokens;
    s->recent_seconds = kept * s->recent_seconds + seconds;
    s->stats.passes++;
    s->stats.computed += s->load.tokens;
    s->stats.tokens_per_second = s->recent_seconds > 0 ? s->recent_tokens / s->recent_seconds : 0;
}

/* The lock is held, but not while the model runs. */
static void run_pass(struct scheduler *s)
{
    pack(s);
    s->running = true;
    pthread_mutex_unlock(&s->lock);

    double start = clock_seconds();
    model_run(s->load.model, s->load.sequences, s->load.count);
    double seconds = clock_seconds() - start;

    pthread_mutex_lock(&s->lock);
    s->running = false;
    record(s, seconds);
    settle(s, seconds);
    if (s->paused)
        pthread_cond_broadcast(&s->pause_changed);
}

static void see_through(struct scheduler *s, struct job *job)
{
    pthread_mutex_lock(&s->lock);
    enqueue(&s->queue, job);
    s->stats.waiting++;
    while (!job->done) {
        if (s->running || s->paused) {
            pthread_cond_wait(&job->wake, &s->lock);
            continue;
        }
        drop_unwanted(s);
        if (!job->done)
            run_pass(s);
    }
    s->stats.waiting--;
    hand_over(s);
    pthread_mutex_unlock(&s->lock);
}

bool scheduler_run(struct scheduler *s, const struct work *work, struct call *call,
                   struct error *err)
{
    struct job job = {.work = work, .call = call, .err = err, .wake = PTHREAD_COND_INITIALIZER};
    double start = clock_seconds();

    if (work->count == 0)
        return true;
    for (size_t i = 0; i < work->count; i++)
        job.tokens_left += work->sequences[i]->length;
    see_through(s, &job);
    pthread_cond_destroy(&job.wake);
    call->compute_seconds += job.compute_seconds;
    call->queue_seconds += clock_seconds() - start - job.compute_seconds;
    return !job.dropped;
}

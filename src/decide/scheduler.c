#include "decide/scheduler.h"

#include "base/clock.h"
#include "base/numbers.h"
#include "family/model.h"
#include "family/model_run.h"

#include <assert.h>
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>

/* A pass is short, since all else waits for it, yet has the rows to reach the kernels' speed.
 * With experts it is as full as it can be, since most of its cost is then fixed. */
#define PASS_SECONDS 0.25
enum { LEAST_PASS_TOKENS = 512, MAX_PASS_SEQUENCES = 4096 };

/* Room beyond a full queue, of which a request may take half of what is left. */
#define SIDE_SHARE 0.25

/* Lives on its caller's stack. */
struct waiter {
    const struct scheduler_work *work;
    struct call *call;
    size_t next, tokens_left; /* the first sequence that is in no pass yet, and all from there */
    bool in_pass, done, dropped;
    struct error *err; /* why it was dropped */
    double compute_seconds;
    pthread_cond_t wake;
    struct waiter *later;
};

struct packed_pass {
    const struct model *model;
    const struct sequence *sequences[MAX_PASS_SEQUENCES];
    size_t count, tokens;
    double token_seconds;
};

struct scheduler {
    atomic_size_t users;
    struct engine *engine;

    pthread_mutex_t lock; /* guards all below */
    bool running;
    struct waiter *queue; /* the one that has waited longest first */
    struct packed_pass pass;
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
static void wake_next_runner(struct scheduler *s)
{
    if (!s->running && s->queue)
        pthread_cond_signal(&s->queue->wake);
}

static void set_place(struct scheduler *s, struct queue_place *place, size_t tokens, double share)
{
    double *total = place->at_side ? &s->side_share : &s->share;

    s->stats.requests = s->stats.requests - (place->tokens > 0) + (tokens > 0);
    s->stats.tokens = s->stats.tokens - place->tokens + tokens;
    *total += share - place->share;
    if (s->stats.requests == 0) /* no drift */
        s->share = s->side_share = 0;
    place->tokens = tokens;
    place->share = share;
}

bool scheduler_admit(struct scheduler *s, struct queue_place *place, size_t tokens, double share,
                     struct error *err)
{
    pthread_mutex_lock(&s->lock);
    if (!place->admitted) {
        /* Size counts only at the side, or short ones would always take a long one's place. */
        place->at_side = s->share >= 1;
        place->admitted = !place->at_side || 2 * share <= SIDE_SHARE - s->side_share;
    }
    if (place->admitted)
        set_place(s, place, tokens, share);
    pthread_mutex_unlock(&s->lock);
    return place->admitted || fail(err, ERR_BUSY, "the queue is full; try again shortly");
}

void scheduler_leave(struct scheduler *s, struct queue_place *place)
{
    pthread_mutex_lock(&s->lock);
    set_place(s, place, 0, 0);
    pthread_mutex_unlock(&s->lock);
}

static void enqueue(struct waiter **queue, struct waiter *waiter)
{
    while (*queue)
        queue = &(*queue)->later;
    *queue = waiter;
}

static struct waiter *dequeue(struct waiter **link)
{
    struct waiter *waiter = *link;

    *link = waiter->later;
    waiter->later = NULL;
    return waiter;
}

static void finish(struct waiter *waiter)
{
    waiter->done = true;
    pthread_cond_signal(&waiter->wake);
}

bool call_check(const struct call *call, struct error *err)
{
    if (call->abandoned && call->abandoned(call->context))
        return fail(err, ERR_CANCELLED, "the caller has gone");
    if (call->deadline > 0 && clock_seconds() >= call->deadline)
        return fail(err, ERR_DEADLINE, "the deadline passed before the answer was ready");
    return true;
}

static void drop_unwanted(struct scheduler *s)
{
    for (struct waiter **link = &s->queue; *link;) {
        struct waiter *waiter = *link;

        waiter->dropped = !call_check(waiter->call, waiter->err);
        if (waiter->dropped)
            finish(dequeue(link));
        else
            link = &waiter->later;
    }
}

static struct waiter *shortest(struct waiter *queue)
{
    struct waiter *best = queue;

    for (struct waiter *waiter = queue; waiter; waiter = waiter->later)
        if ((double)waiter->tokens_left * waiter->work->token_seconds <
            (double)best->tokens_left * best->work->token_seconds)
            best = waiter;
    return best;
}

static bool is_packed(const struct packed_pass *pass, const struct sequence *sequence)
{
    for (size_t i = pass->count; i-- > 0;)
        if (pass->sequences[i] == sequence)
            return true;
    return false;
}

/* Adds a sequence after any ancestors that the pass lacks, if all of them fit `limit`. */
static bool pack_sequence(struct packed_pass *pass, const struct sequence *sequence, size_t limit)
{
    size_t count = 1, tokens = sequence->length;

    for (const struct sequence *up = sequence->parent; up && !is_packed(pass, up);
         up = up->parent) {
        count++;
        tokens += up->length;
    }
    if (pass->tokens + tokens > limit || pass->count + count > MAX_PASS_SEQUENCES)
        return false;
    for (size_t i = count; i-- > 0; sequence = sequence->parent)
        pass->sequences[pass->count + i] = sequence;
    pass->count += count;
    pass->tokens += tokens;
    return true;
}

/* Branches may overrun `target`, since the next pass would have to compute their prefix again. */
static void pack_waiter(struct packed_pass *pass, struct waiter *waiter, size_t target)
{
    for (; waiter->next < waiter->work->count; waiter->next++) {
        const struct sequence *sequence = waiter->work->sequences[waiter->next];
        bool may_overrun = pass->count == 0 || sequence->parent;

        if (!pack_sequence(pass, sequence, may_overrun ? pass->model->limits.tokens : target))
            break;
        waiter->tokens_left -= sequence->length;
        waiter->in_pass = true;
    }
}

/* One caller leads the pass. Others join it only if it will finish them. */
static void pack(struct scheduler *s)
{
    assert(s->queue);

    struct waiter *leader = s->stats.passes % 2 ? shortest(s->queue) : s->queue;
    const struct model *model = leader->work->model;
    size_t timely = (size_t)(PASS_SECONDS / leader->work->token_seconds);
    size_t least = model->traits.has_experts ? model->limits.tokens : LEAST_PASS_TOKENS;
    size_t target = min_size(max_size(timely, least), model->limits.tokens);

    s->pass.model = model;
    s->pass.token_seconds = leader->work->token_seconds;
    s->pass.count = s->pass.tokens = 0;
    pack_waiter(&s->pass, leader, target);
    for (struct waiter *waiter = s->queue; waiter; waiter = waiter->later)
        if (waiter != leader && waiter->work->model == model &&
            s->pass.tokens + waiter->tokens_left <= target)
            pack_waiter(&s->pass, waiter, target);
}

/* Wakes the pass's finished callers, and sends its others to the back. A `problem` fails them all.
 */
static void finish_pass(struct scheduler *s, double seconds, const struct error *problem)
{
    struct waiter *unfinished = NULL;

    for (struct waiter **link = &s->queue; *link;) {
        if (!(*link)->in_pass) {
            link = &(*link)->later;
            continue;
        }

        struct waiter *waiter = dequeue(link);
        waiter->in_pass = false;
        waiter->compute_seconds += seconds;
        waiter->dropped = problem != NULL;
        if (problem)
            *waiter->err = *problem;
        if (problem || waiter->next == waiter->work->count)
            finish(waiter);
        else
            enqueue(&unfinished, waiter);
    }
    enqueue(&s->queue, unfinished);
}

static void record(struct scheduler *s, double seconds)
{
    const double kept = 0.9;
    double expected = (double)s->pass.tokens * s->pass.token_seconds;

    /* A geometric mean, so that one stalled pass does not close the queue. */
    if (seconds > 0 && expected > 0)
        s->stats.slowness *= pow(seconds / expected / s->stats.slowness, 0.25);
    s->recent_tokens = kept * s->recent_tokens + (double)s->pass.tokens;
    s->recent_seconds = kept * s->recent_seconds + seconds;
    s->stats.passes++;
    s->stats.computed += s->pass.tokens;
    s->stats.tokens_per_second = s->recent_seconds > 0 ? s->recent_tokens / s->recent_seconds : 0;
}

/* The lock is held, but not while the model runs. */
static void run_pass(struct scheduler *s)
{
    pack(s);
    s->running = true;
    pthread_mutex_unlock(&s->lock);

    double start = clock_seconds();
    model_run(s->pass.model, s->pass.sequences, s->pass.count);
    double seconds = clock_seconds() - start;
    struct error problem;
    bool intact = model_check_intact(s->pass.model, &problem);

    pthread_mutex_lock(&s->lock);
    s->running = false;
    record(s, seconds);
    finish_pass(s, seconds, intact ? NULL : &problem);
}

static void wait_or_run(struct scheduler *s, struct waiter *waiter)
{
    pthread_mutex_lock(&s->lock);
    enqueue(&s->queue, waiter);
    s->stats.waiting++;
    while (!waiter->done) {
        if (s->running) {
            pthread_cond_wait(&waiter->wake, &s->lock);
            continue;
        }
        drop_unwanted(s);
        if (!waiter->done)
            run_pass(s);
    }
    s->stats.waiting--;
    wake_next_runner(s);
    pthread_mutex_unlock(&s->lock);
}

bool scheduler_run(struct scheduler *s, const struct scheduler_work *work, struct call *call,
                   struct error *err)
{
    struct waiter waiter = {
        .work = work, .call = call, .err = err, .wake = PTHREAD_COND_INITIALIZER};
    double start = clock_seconds();

    if (work->count == 0)
        return true;
    for (size_t i = 0; i < work->count; i++)
        waiter.tokens_left += work->sequences[i]->length;
    wait_or_run(s, &waiter);
    pthread_cond_destroy(&waiter.wake);
    call->compute_seconds += waiter.compute_seconds;
    call->queue_seconds += clock_seconds() - start - waiter.compute_seconds;
    return !waiter.dropped;
}

#include "review/learner.h"

#include "base/clock.h"
#include "base/host.h"
#include "base/log.h"
#include "review/due.h"
#include "review/queue_teacher.h"

#include <math.h>
#include <poll.h>

enum { POLL_SECONDS = 1, LONGEST_PAUSE = 300 };

struct learner {
    const struct learner_options *options;
    struct refitter refitter;
    bool follows;
    bool has_checked; /* that the versions in force were made for this target and these models */
    size_t failures, labels;
};

static void learner_cleanup(struct learner *l)
{
    refitter_cleanup(&l->refitter);
}

static void pause_for(double seconds)
{
    poll(NULL, 0, (int)(seconds * 1e3));
}

static bool wants_tuning(const struct learner *l, const struct question_state *q)
{
    if (l->follows)
        return l->refitter.tunes && due_for_tuning(q);
    return l->refitter.tunes &&
           (l->options->forces || q->new_labels > 0 || q->labels != q->tuned_labels);
}

static bool is_due(const struct learner *l, const struct question_state *q)
{
    if (l->follows)
        return due_for_refit(q, db_now());
    return l->options->forces || q->version == 0 || q->stale || q->new_labels > 0 ||
           q->labels != q->tried_labels || wants_tuning(l, q);
}

/* A question that fails waits for more labels like any other, and does not stop the rest. */
static bool learn_question(struct learner *l, const struct question_state *q, struct error *err)
{
    bool due = is_due(l, q), tunes = wants_tuning(l, q);

    if (q->labels < q->held_labels && !l->options->forces) {
        if (!l->follows)
            log_info("\"%.*s\" was rolled back, and stays so for %zu more labels, or until --force",
                     STR_BRIEF(q->name), q->held_labels - q->labels);
        return true;
    }
    if (!due && !l->has_checked && !refit_is_outdated(&due, &l->refitter, q, err))
        return false;
    if (!due) {
        if (!l->follows)
            log_info("\"%.*s\" has no new labels", STR_BRIEF(q->name));
        return true;
    }

    struct error problem = {0};
    bool failed = !refit(&l->refitter, q, tunes, &problem);
    if (failed &&
        !l->refitter.decider) { /* it is the models, so no other question would do better */
        *err = problem;
        return false;
    }
    if (failed)
        log_error("cannot refit \"%.*s\": %s", STR_BRIEF(q->name), problem.message);
    l->failures += failed;
    return (failed && !l->follows) || store_note_refit(l->refitter.db, q, tunes, failed, err);
}

static bool learn_all(struct learner *l, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    size_t count;
    const struct question_state *states =
        store_question_states(l->refitter.db, &count, &arena, err);

    if (states && count == 0 && !l->follows)
        log_info("%s has no labels yet", db_name(l->refitter.db));
    l->labels = 0;
    for (size_t i = 0; states && i < count; i++) {
        l->labels += states[i].labels;
        if (!learn_question(l, &states[i], err))
            return false;
    }
    l->has_checked |= states != NULL;
    return states;
}

static struct queue_teacher teacher_of(const struct learner_options *options)
{
    return (struct queue_teacher){options->refitter.db, options->refitter.teacher,
                                  options->refitter.options};
}

bool learner_run(const struct learner_options *options, struct error *err)
{
    CLEANUP(learner) struct learner l = {options, options->refitter};
    CLEANUP(queue_teacher) struct queue_teacher teacher = teacher_of(options);
    CLEANUP(learning_lock) struct learning_lock lock = {0};
    size_t labelled = 0;

    if (teacher.name && !queue_teacher_run(&teacher, SIZE_MAX, &labelled, err))
        return false;
    if (teacher.name)
        log_info("%s labelled %zu items of the queue", teacher.name, labelled);
    queue_teacher_cleanup(&teacher);
    for (size_t tries = 0; !lock.db; tries++) {
        if (tries == 1)
            log_info("waiting for another process that is learning from %s",
                     db_name(l.refitter.db));
        pause_for(tries > 0 ? POLL_SECONDS : 0);
        if (!store_lock_learning(&lock, l.refitter.db, err))
            return false;
    }
    return learn_all(&l, err) &&
           (l.failures == 0 || fail(err, ERR_INPUT, "%zu of the refits failed", l.failures));
}

static bool learn_if_free(struct learner *l, struct error *err)
{
    CLEANUP(learning_lock) struct learning_lock lock = {0};
    bool ok = store_lock_learning(&lock, l->refitter.db, err) && (!lock.db || learn_all(l, err));

    refitter_unload(&l->refitter);
    host_heap_trim();
    return ok;
}

/* After a failure, a job waits twice as long as it did after the one before. */
struct retry {
    double at, wait;
};

static void note_outcome(struct retry *retry, bool ok, const struct error *err)
{
    retry->wait = ok ? 0 : fmin(LONGEST_PAUSE, 2 * retry->wait + POLL_SECONDS);
    retry->at = clock_seconds() + retry->wait;
    if (!ok)
        log_error("learning will go on in %.0f s: %s", retry->wait, err->message);
}

_Noreturn void learner_follow(const struct learner_options *options)
{
    enum { ITEMS_BETWEEN_REFITS = 200 };
    struct learner l = {options, options->refitter, .follows = true};
    struct queue_teacher teacher = teacher_of(options);

    for (struct retry teaching = {0}, learning = {0};;) {
        struct error err = {0};
        size_t labelled = 0;

        if (teacher.name && clock_seconds() >= teaching.at)
            note_outcome(&teaching,
                         queue_teacher_run(&teacher, ITEMS_BETWEEN_REFITS, &labelled, &err), &err);
        if (clock_seconds() >= learning.at)
            note_outcome(&learning, learn_if_free(&l, &err), &err);
        if (labelled < ITEMS_BETWEEN_REFITS)
            pause_for(due_poll_seconds(l.labels));
    }
}

/* Shares one engine among callers, with no thread and no timer of its own. A caller that finds the
 * engine idle packs a pass from whatever is waiting, runs it, and wakes those who are done.
 *
 * Passes go in turn to the caller that has waited longest and to the one with least left to do, so
 * neither long nor short requests starve. */
#pragma once

#include "decide/call.h"
#include "family/family.h"

struct scheduler *scheduler_create(const struct engine_options *options, struct error *err);

/* Each create or retain needs a release, which accepts NULL. */
struct scheduler *scheduler_retain(struct scheduler *s);
void scheduler_release(struct scheduler *s);

struct engine *scheduler_engine(const struct scheduler *s);
struct queue_stats scheduler_stats(struct scheduler *s);

/* A request's place in the queue. Starts as {0}. */
struct queue_place {
    size_t tokens;
    double share; /* of the queue, which is full at 1 */
    bool admitted, at_side;
};

/* Sets what a place holds. A full queue refuses only a place that it has never admitted, and has
 * a little room at its side, so that long requests cannot shut out short ones. */
bool scheduler_admit(struct scheduler *s, struct queue_place *place, size_t tokens, double share,
                     struct error *err);
void scheduler_leave(struct scheduler *s, struct queue_place *place);

struct scheduler_work {
    const struct model *model;
    double token_seconds;                    /* about what one token costs */
    const struct sequence *const *sequences; /* whole plans, one after another */
    size_t count;
};

/* Fails if the call's deadline has passed or its caller has gone. */
bool call_check(const struct call *call, struct error *err);

/* Waits until all the work has run, the call's deadline has passed, its caller has gone or the
 * model's files are damaged. */
bool scheduler_run(struct scheduler *s, const struct scheduler_work *work, struct call *call,
                   struct error *err);

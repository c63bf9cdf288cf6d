#include "review/state.h"

#include "review/due.h"

#include <math.h>
#include <stdlib.h>

/* While there is reason to doubt a version. */
static const double RAISED_AUDIT_RATE = 0.25;

/* A threshold must be set well inside the target unless the sample could hold about so many errors
 * at that rate. With nearly all automated, there is nothing to gain. */
static const double ERRORS_IN_FULL_SAMPLE = 50, NEARLY_ALL = 0.95;

static int by_key(const void *a, const void *b)
{
    return strcmp(((const struct store_key *)a)->hex, ((const struct store_key *)b)->hex);
}

struct tracked_question *tracked_find(const struct review_loop *loop, const struct store_key *key)
{
    return loop->count > 0
               ? bsearch(key, loop->questions, loop->count, sizeof *loop->questions, by_key)
               : NULL;
}

bool tracked_has_alarm(const struct tracked_question *q)
{
    return q && (q->drift.alarm || q->standing.has_alarm_elsewhere);
}

double tracked_drift_score(const struct tracked_question *q)
{
    return q ? fmax(drift_score(&q->drift), !q->drift.alarm && q->standing.has_alarm_elsewhere) : 0;
}

double tracked_audit_rate(const struct review_loop *loop, const struct tracked_question *q)
{
    const struct standing *s = q ? &q->standing : &(struct standing){0};
    double target = loop->options.max_error;

    if (s->stored.stale)
        return 1;
    if (!s->version)
        return loop->is_audit_rate_given && target == 0 ? loop->audit_rate : 1;
    if (target > 0 && !loop->is_audit_rate_given && s->version->automated < NEARLY_ALL &&
        (double)s->random_labels * target < ERRORS_IN_FULL_SAMPLE)
        return 1;
    return tracked_has_alarm(q) || s->is_suspect ? fmax(loop->audit_rate, RAISED_AUDIT_RATE)
                                                 : loop->audit_rate;
}

double standing_max_error(const struct review_loop *loop, const struct standing *standing)
{
    return standing->version ? standing->stored.max_error : loop->options.max_error;
}

bool tracked_is_refit_due(const struct review_loop *loop)
{
    double now = db_now();

    for (size_t i = 0; loop->options.max_error > 0 && i < loop->count; i++)
        if (due_for_refit(&loop->questions[i].standing.stored, now))
            return true;
    return false;
}

#include "decide/verdict.h"

#include "base/numbers.h"
#include "calibration/distribution.h"
#include "decide/plain_question.h"

#include <math.h>

/* Unless the user says otherwise, a confident answer is wrong at most this often. */
#define DEFAULT_MAX_ERROR 0.1

/* Logits are floats, and a remote's 0.8 must still reach 0.8 after being one. Their error shrinks
 * towards 1, where fitted thresholds can lie close together. */
static bool reaches(double value, double threshold)
{
    return value >= threshold - 1e-6 * (1 - threshold);
}

static bool applies(struct thresholds t, enum side side)
{
    return t.min_confidence.set || fit_threshold(&t, side)->set;
}

static bool passes(struct thresholds t, const struct question *question, const double *p)
{
    enum side side = fit_side(question->type, p);

    return reaches(answer_confidence(question->type, p, question->option_count),
                   t.min_confidence.value) &&
           (side != SIDE_YES || !t.yes_above.set || reaches(p[NOUL_YES], t.yes_above.value)) &&
           (side != SIDE_NO || !t.no_below.set || reaches(p[NOUL_NO], 1 - t.no_below.value));
}

/* The confidence above which calibrated probabilities leave at most DEFAULT_MAX_ERROR to the other
 * options. It is that of an answer that gives just so much to a neighbour. */
static struct thresholds calibrated_thresholds(const struct question *question)
{
    double p[MAX_OPTIONS] = {1 - DEFAULT_MAX_ERROR, DEFAULT_MAX_ERROR};
    double least = answer_confidence(question->type, p, question->option_count);

    return (struct thresholds){.min_confidence = {true, round(least * 1e6) / 1e6}};
}

static struct thresholds measured_thresholds(const struct resolved_question *q,
                                             const struct evidence *evidence)
{
    bool first = evidence->views[0].status == VIEW_PRESENT,
         second = evidence->views[1].status == VIEW_PRESENT;
    size_t scope = first && second ? SCOPE_PAIR : second;
    const struct measured *measured = &q->profile->measured[scope][q->question->type];
    struct thresholds own;

    if (profile_measured_question(&own, q->profile, scope, q->question))
        return own;
    if (!plain_question_is(q->question))
        return (struct thresholds){0};
    return q->question->option_count >= MANY_OPTIONS ? measured->many_options : measured->usual;
}

/* Where the user has set no threshold for this answer, and none was fitted, it needs one that can
 * be trusted. Gives false if there is none. */
static bool settle_thresholds(struct pooled *pooled, const struct resolved_question *q,
                              const struct evidence *evidence)
{
    enum side side = fit_side(q->question->type, pooled->p);
    struct thresholds *t = &pooled->thresholds;

    if (side == SIDE_ALL)
        t->yes_above = t->no_below = (struct threshold){0};
    if (applies(*t, side))
        return true;

    struct thresholds usual =
        pooled->calibration ? calibrated_thresholds(q->question) : measured_thresholds(q, evidence);

    t->min_confidence = usual.min_confidence;
    *fit_threshold(t, side) = *fit_threshold(&usual, side);
    return applies(*t, side);
}

/* A threshold that was fitted on one model alone vouches only for that model's probabilities. */
static bool own_threshold_fails(const struct fit_match *match, const struct question *question,
                                const double *p)
{
    struct thresholds own = match->thresholds;

    return fit_threshold(&own, fit_side(question->type, p))->set && !passes(own, question, p);
}

/* A model that is mute on a noul stays so if its fit has learnt nothing. */
static bool has_opinion(const struct view *view, const double *p)
{
    return view->status == VIEW_PRESENT && !(view->mute && p[NOUL_YES] == p[NOUL_NO]);
}

static enum check cross_check(const struct resolved_question *q, const struct evidence *evidence,
                              const struct pooled *pooled)
{
    const struct question *question = q->question;

    if (q->profile->member_count == 1)
        return CHECK_NONE;
    if (evidence->views[1].status == VIEW_FAILED)
        return CHECK_FAILED;
    if (!has_opinion(&evidence->views[0], pooled->views[0]) ||
        !has_opinion(&evidence->views[1], pooled->views[1]))
        return CHECK_SKIPPED;
    return distribution_disagree(question->type, pooled->views[0], pooled->views[1],
                                 question->option_count)
               ? CHECK_DISAGREED
               : CHECK_AGREED;
}

unsigned verdict_reasons(const struct resolved_question *q, const struct evidence *evidence,
                         struct pooled *pooled)
{
    enum check check = cross_check(q, evidence, pooled);
    unsigned reasons = pooled->reasons;

    if (q->is_stale)
        reasons |= REASON_BIT(REASON_STALE);
    if (q->is_unclear)
        reasons |= REASON_BIT(REASON_UNCLEAR_QUESTION);
    if (check == CHECK_DISAGREED)
        reasons |= REASON_BIT(REASON_DISAGREEMENT);
    if (check == CHECK_FAILED)
        reasons |= REASON_BIT(REASON_CHECK_FAILED);
    if (!settle_thresholds(pooled, q, evidence) || (q->needs_fit && !pooled->calibration))
        reasons |= REASON_BIT(REASON_UNCALIBRATED);
    if (!passes(pooled->thresholds, q->question, pooled->p))
        reasons |= REASON_BIT(REASON_LOW_CONFIDENCE);
    for (size_t v = 0; !q->joint && v < MAX_VIEWS; v++)
        if (evidence->views[v].status == VIEW_PRESENT &&
            own_threshold_fails(&q->views[v].match, q->question, pooled->views[v]))
            reasons |= REASON_BIT(REASON_LOW_CONFIDENCE);
    return reasons & ~q->profile->policy.allowed_reasons;
}

bool verdict_needs_no_check(const struct resolved_question *q, const struct evidence *evidence)
{
    struct evidence alone = *evidence;
    struct pooled pooled;

    if (!q->cascades)
        return false;
    alone.views[1].status = VIEW_SKIPPED;
    pooling_run(&pooled, q, &alone);
    return verdict_reasons(q, &alone, &pooled) == 0;
}

static bool add_view(struct answer *out, const struct profile *profile, size_t v,
                     const struct view *view, const double *p, struct arena *arena,
                     struct error *err)
{
    const struct member *member = profile->members[v];

    out->windows = max_size(out->windows, view->windows);
    out->tokens_dropped = max_size(out->tokens_dropped, view->tokens_dropped);
    if (!out->calibration && member_is_tempered(member, out->question))
        out->calibration = "default";
    if (profile->member_count == 1)
        return true;
    p = arena_copy(arena, p, out->question->option_count, sizeof *p, err);
    out->opinions[out->opinion_count++] = (struct opinion){member->name, p};
    return p != NULL;
}

bool verdict_judge(struct answer *out, const struct resolved_question *q,
                   const struct evidence *evidence, struct pooled *pooled, struct arena *arena,
                   struct error *err)
{
    unsigned reasons = verdict_reasons(q, evidence, pooled);

    *out = (struct answer){
        .question = q->question,
        .probabilities =
            arena_copy(arena, pooled->p, q->question->option_count, sizeof *pooled->p, err),
        .reasons = reasons,
        .thresholds = pooled->thresholds,
        .calibration = pooled->calibration,
        .windows = 1,
        .check = cross_check(q, evidence, pooled),
    };
    for (size_t v = 0; v < MAX_VIEWS; v++)
        if (evidence->views[v].status == VIEW_PRESENT &&
            !add_view(out, q->profile, v, &evidence->views[v], pooled->views[v], arena, err))
            return false;
    if (!out->calibration)
        out->calibration = "none";
    return out->probabilities != NULL;
}

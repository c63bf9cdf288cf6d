#include "decide/verdict.h"

#include "base/numbers.h"
#include "calibration/distribution.h"

#include <math.h>

#define DEFAULT_MIN_CONFIDENCE 0.5

/* A remote's 0 only says that it rounded or left an option out, and must not veto it in a pool. */
#define REMOTE_FLOOR 1e-3

static void choose_views(struct route *route, const struct profile *profile)
{
    const struct question *question = route->question;

    for (size_t v = 0; v < profile->member_count; v++) {
        const struct fit_match *match = &route->matches[v];
        bool skips =
            v > 0 && route->asked[0] && profile->policy.unchecked_types >> question->type & 1;

        if (match->fit)
            route->asked[v] = match->uses_view[route_slot(route, v)];
        else
            route->asked[v] = !skips && !member_is_mute(profile->members[v], question);
    }
}

static bool match_scope(struct route *route, const struct profile *profile, size_t scope,
                        struct arena *arena, struct error *err)
{
    size_t v = scope == SCOPE_PAIR ? 0 : scope;
    struct fit_match *match = &route->matches[v];

    for (const struct attachment *a = profile->calibrations; a && !match->fit; a = a->next) {
        if (a->scope != scope)
            continue;
        if (!calibration_match(a->calibration, route->question, match, arena, err))
            return false;
        if (match->fit)
            route->calibrations[v] = calibration_id(a->calibration);
    }
    return true;
}

bool route_find(struct route *out, const struct profile *profile, const struct question *question,
                struct arena *arena, struct error *err)
{
    *out = (struct route){.question = question, .needs_fit = profile->calibrations != NULL};
    if (!match_scope(out, profile, SCOPE_PAIR, arena, err))
        return false;
    out->joint = out->matches[0].fit != NULL;
    out->matches[1] = out->matches[0];
    out->calibrations[1] = out->calibrations[0];
    for (size_t v = 0; v < profile->member_count; v++)
        if (!match_scope(out, profile, v, arena, err))
            return false;
    choose_views(out, profile);
    return true;
}

struct route route_with_fit(const struct profile *profile, const struct question *question,
                            const struct fit *fit)
{
    struct route route = {.question = question, .joint = fit != NULL};

    for (size_t v = 0; fit && v < MAX_VIEWS; v++) {
        route.matches[v] = (struct fit_match){.fit = fit, .question = *question};
        route.matches[v].uses_view[v] = fit->views[v].used;
        route.matches[v].thresholds = fit->thresholds;
        route.calibrations[v] = "fitted";
    }
    choose_views(&route, profile);
    return route;
}

/* Probabilities in the request's order, and what came up on the way to them. */
struct weighing {
    double pooled[MAX_OPTIONS], views[MAX_VIEWS][MAX_OPTIONS];
    struct thresholds thresholds;
    unsigned reasons;
};

/* Logits are floats, and a remote's 0.8 must still reach 0.8 after being one. Their error shrinks
 * towards 1, where fitted thresholds can lie close together. */
static bool reaches(double value, double threshold)
{
    return value >= threshold - 1e-6 * (1 - threshold);
}

/* With no threshold for its side, an answer needs the default confidence. */
static bool passes(struct thresholds *t, const struct question *question, const double *p)
{
    enum side side = fit_side(question->type, p);

    if (side == SIDE_ALL)
        t->yes_above = t->no_below = (struct threshold){0};
    if (!t->min_confidence.set && !fit_threshold(t, side)->set)
        t->min_confidence = (struct threshold){true, DEFAULT_MIN_CONFIDENCE};
    return reaches(answer_confidence(question->type, p, question->option_count),
                   t->min_confidence.value) &&
           (side != SIDE_YES || !t->yes_above.set || reaches(p[NOUL_YES], t->yes_above.value)) &&
           (side != SIDE_NO || !t->no_below.set || reaches(p[NOUL_NO], 1 - t->no_below.value));
}

/* Runs a fit, which has its own order of options, on `count` views from `first` on. */
static void apply_fit(struct weighing *w, const struct fit_match *match,
                      const struct evidence *evidence, size_t first, size_t count)
{
    size_t options = match->question.option_count;
    struct evidence stored = {.question = &match->question, .state = evidence->state};
    float logits[MAX_VIEWS][MAX_OPTIONS];
    double pooled[MAX_OPTIONS], views[MAX_VIEWS][MAX_OPTIONS];
    struct calibrated result = {pooled, {views[0], views[1]}};

    for (size_t v = 0; v < count; v++) {
        const struct view *view = &evidence->views[first + v];

        stored.views[v] = *view;
        stored.views[v].logits = logits[v];
        for (size_t i = 0; view->status == VIEW_PRESENT && i < options; i++)
            logits[v][i] = view->logits[match->order ? match->order[i] : i];
    }
    fit_apply(match->fit, &stored, &result);
    for (size_t i = 0; i < options; i++) {
        size_t option = match->order ? match->order[i] : i;

        w->pooled[option] = pooled[i];
        for (size_t v = 0; v < count; v++)
            if (stored.views[v].status == VIEW_PRESENT)
                w->views[first + v][option] = views[v][i];
    }
    w->reasons |= result.reasons;
    w->thresholds = thresholds_strictest(w->thresholds, match->thresholds);
}

static void pool_evenly(struct weighing *w, const struct profile *profile, size_t options)
{
    double floored[MAX_VIEWS][MAX_OPTIONS];

    for (size_t v = 0; v < MAX_VIEWS; v++)
        for (size_t i = 0; i < options; i++)
            floored[v][i] = fmax(w->views[v][i], profile->members[v]->remote ? REMOTE_FLOOR : 0);
    distribution_pool(w->pooled, floored[0], floored[1], 0.5, options);
}

/* A threshold that was fitted on one model alone vouches only for that model's probabilities. */
static bool own_threshold_fails(const struct fit_match *match, const struct question *question,
                                const double *p)
{
    struct thresholds own = match->thresholds;

    return fit_threshold(&own, fit_side(question->type, p))->set && !passes(&own, question, p);
}

static void weigh_apart(struct weighing *w, const struct profile *profile,
                        const struct route *route, const struct evidence *evidence)
{
    size_t options = route->question->option_count, present = 0;

    for (size_t i = 0; i < options; i++)
        w->pooled[i] = 1 / (double)options;
    for (size_t v = 0; v < profile->member_count; v++) {
        if (evidence->views[v].status != VIEW_PRESENT)
            continue;
        present++;
        if (route->matches[v].fit) {
            apply_fit(w, &route->matches[v], evidence, v, 1);
            if (own_threshold_fails(&route->matches[v], route->question, w->views[v]))
                w->reasons |= REASON_BIT(REASON_LOW_CONFIDENCE);
        } else {
            distribution_softmax(w->views[v], evidence->views[v].logits, options);
            memcpy(w->pooled, w->views[v], options * sizeof *w->pooled);
        }
    }
    if (present == MAX_VIEWS)
        pool_evenly(w, profile, options);
}

/* A fit counts only if its model has answered, which a cascade or a failure can prevent. */
static const char *calibration_used(const struct route *route, const struct evidence *evidence)
{
    for (size_t v = 0; v < MAX_VIEWS; v++)
        if (route->calibrations[v] && evidence->views[v].status == VIEW_PRESENT)
            return route->calibrations[v];
    return NULL;
}

static void weigh(struct weighing *w, const struct rules *rules, const struct route *route,
                  const struct evidence *evidence)
{
    w->thresholds = thresholds_strictest(rules->thresholds, route->question->thresholds);
    if (route->needs_fit && !calibration_used(route, evidence))
        w->reasons |= REASON_BIT(REASON_UNCALIBRATED);
    if (route->joint)
        apply_fit(w, &route->matches[0], evidence, 0, MAX_VIEWS);
    else
        weigh_apart(w, rules->profile, route, evidence);
    if (!passes(&w->thresholds, route->question, w->pooled))
        w->reasons |= REASON_BIT(REASON_LOW_CONFIDENCE);
    for (size_t v = 0; v < MAX_VIEWS; v++)
        if (evidence->views[v].status == VIEW_PRESENT)
            w->reasons |= evidence->views[v].reasons;
}

/* A fit for the pair set its thresholds on both views, so it always gets both. */
bool cascade_settles(const struct rules *rules, const struct route *route,
                     const struct evidence *evidence)
{
    const struct policy *policy = &rules->profile->policy;
    struct evidence alone = *evidence;
    struct weighing w = {0};

    if (policy->mode != MODE_CASCADE || route->joint || !route->asked[0])
        return false;
    alone.views[1].status = VIEW_SKIPPED;
    weigh(&w, rules, route, &alone);
    return (w.reasons & ~policy->allowed_reasons) == 0;
}

/* A model that is mute on a noul stays so if its fit has learnt nothing. */
static bool has_opinion(const struct view *view, const double *p)
{
    return view->status == VIEW_PRESENT && !(view->mute && p[NOUL_YES] == p[NOUL_NO]);
}

static enum check check_of(const struct weighing *w, const struct evidence *evidence,
                           const struct question *question)
{
    if (evidence->views[1].status == VIEW_FAILED)
        return CHECK_FAILED;
    if (!has_opinion(&evidence->views[0], w->views[0]) ||
        !has_opinion(&evidence->views[1], w->views[1]))
        return CHECK_SKIPPED;
    return distribution_disagree(question->type, w->views[0], w->views[1], question->option_count)
               ? CHECK_DISAGREED
               : CHECK_AGREED;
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

bool verdict_reach(struct answer *out, const struct rules *rules, const struct route *route,
                   const struct evidence *evidence, struct arena *arena, struct error *err)
{
    const struct profile *profile = rules->profile;
    const struct question *question = route->question;
    struct evidence used = *evidence;
    struct weighing w = {0};

    for (size_t v = 0; v < MAX_VIEWS; v++)
        if (!route->asked[v] || (v > 0 && cascade_settles(rules, route, &used)))
            used.views[v].status = VIEW_SKIPPED;
    weigh(&w, rules, route, &used);

    *out = (struct answer){
        .question = question,
        .probabilities = arena_copy(arena, w.pooled, question->option_count, sizeof *w.pooled, err),
        .thresholds = w.thresholds,
        .calibration = calibration_used(route, &used),
        .windows = 1,
        .check = profile->member_count > 1 ? check_of(&w, &used, question) : CHECK_NONE,
    };
    if (out->check == CHECK_DISAGREED)
        w.reasons |= REASON_BIT(REASON_DISAGREEMENT);
    if (out->check == CHECK_FAILED)
        w.reasons |= REASON_BIT(REASON_CHECK_FAILED);
    out->reasons = w.reasons & ~profile->policy.allowed_reasons;
    for (size_t v = 0; v < profile->member_count; v++)
        if (used.views[v].status == VIEW_PRESENT &&
            !add_view(out, profile, v, &used.views[v], w.views[v], arena, err))
            return false;
    if (!out->calibration)
        out->calibration = "none";
    return out->probabilities != NULL;
}

#include "decide/resolve.h"

static struct resolved_question begin_question(const struct roster *roster,
                                               const struct profile *profile,
                                               const struct request *request,
                                               const struct question *question)
{
    struct thresholds operators =
        thresholds_strictest(profile->policy.thresholds, roster->options.thresholds);
    struct thresholds callers = thresholds_strictest(request->thresholds, question->thresholds);

    return (struct resolved_question){question, profile,
                                      .thresholds = thresholds_strictest(operators, callers)};
}

/* Leaves a view that has a fit as it is. */
static bool find_fit(struct resolved_view *view, const struct resolved_question *q, size_t scope,
                     struct arena *arena, struct error *err)
{
    for (const struct profile_calibration *c = q->profile->calibrations; c && !view->match.fit;
         c = c->next) {
        if (c->scope != scope)
            continue;
        if (!calibration_match(c->calibration, q->question, &view->match, arena, err))
            return false;
        if (view->match.fit)
            view->calibration = calibration_id(c->calibration);
    }
    return true;
}

/* A fit for the pair comes before those for its models. */
static bool find_fits(struct resolved_question *q, struct arena *arena, struct error *err)
{
    q->needs_fit = q->profile->calibrations != NULL;
    if (!find_fit(&q->views[0], q, SCOPE_PAIR, arena, err))
        return false;
    q->joint = q->views[0].match.fit != NULL;
    q->views[1] = q->views[0];
    for (size_t v = 0; v < q->profile->member_count; v++)
        if (!find_fit(&q->views[v], q, v, arena, err))
            return false;
    return true;
}

static void choose_views(struct resolved_question *q)
{
    bool unchecked = q->profile->policy.unchecked_types >> q->question->type & 1;

    for (size_t v = 0; v < q->profile->member_count; v++) {
        const struct member *member = q->profile->members[v];
        struct resolved_view *view = &q->views[v];
        size_t in_fit = q->joint ? v : 0;

        if (view->match.fit) {
            view->asked = view->match.uses_view[in_fit];
            view->readout = view->match.readouts[in_fit];
            view->wants_features = view->match.uses_features[in_fit];
        } else {
            view->asked =
                !(v > 0 && unchecked && q->views[0].asked) && !member_is_mute(member, q->question);
            view->readout = member->identity.default_readout;
        }
        view->wording = member_wording(member, view->match.wordings[in_fit]);
        view->only_checks = v > 0 && q->views[0].asked;
    }
}

static bool resolve_questions(struct resolved *out, const struct roster *roster,
                              const struct request *request, struct arena *arena, struct error *err)
{
    const struct profile *profile = roster_find(roster, request->model, arena, err);

    if (!profile)
        return false;
    *out = (struct resolved){
        .profile = profile,
        .questions = arena_alloc(arena, request->question_count, sizeof *out->questions, err),
        .question_count = request->question_count,
        .long_state = request->long_state
                          ? request->long_state
                          : profile_long_state(profile, &roster->options, &roster->config->options),
        .language = request->language,
        .budget = roster->options.max_request_tokens,
        .cascades = profile->policy.mode == MODE_CASCADE,
    };
    for (size_t i = 0; out->questions && i < out->question_count; i++) {
        out->questions[i] = begin_question(roster, profile, request, &request->questions[i]);
        if (!find_fits(&out->questions[i], arena, err))
            return false;
        choose_views(&out->questions[i]);
    }
    return out->questions != NULL;
}

bool resolve_request(struct resolved *out, const struct roster *roster,
                     const struct request *request, struct arena *arena, struct error *err)
{
    if (!resolve_questions(out, roster, request, arena, err))
        return false;
    for (const struct resolved_question *q = out->questions;
         q < out->questions + out->question_count; q++)
        if (!q->views[0].asked && !q->views[1].asked)
            return fail(
                err, ERR_REQUEST,
                "question \"%.*s\": %s is an embedding model, which measures what a text is "
                "about and cannot tell yes from no; fit this noul to labelled rows with "
                "`umpire calibrate`, or ask another model",
                STR_BRIEF(q->question->id), out->profile->members[0]->name);
    return true;
}

bool resolve_for_evidence(struct resolved *out, const struct roster *roster,
                          const struct request *request, const size_t *readouts,
                          struct arena *arena, struct error *err)
{
    if (!resolve_questions(out, roster, request, arena, err))
        return false;
    out->cascades = false;
    for (size_t i = 0; i < out->question_count; i++)
        for (size_t v = 0; v < out->profile->member_count; v++) {
            struct resolved_view *view = &out->questions[i].views[v];

            view->asked = view->wants_features = true;
            view->wording = member_wording(out->profile->members[v], NULL);
            if (readouts)
                view->readout = readouts[v];
        }
    return true;
}

bool resolve_with_fit(struct resolved_question *out, const struct roster *roster,
                      const struct request *request, const struct question *question,
                      const struct fit *fit, struct arena *arena, struct error *err)
{
    const struct profile *profile = roster_find(roster, request->model, arena, err);

    if (!profile)
        return false;
    *out = begin_question(roster, profile, request, question);
    out->joint = fit != NULL;
    for (size_t v = 0; fit && v < MAX_VIEWS; v++) {
        struct resolved_view *view = &out->views[v];

        view->match =
            (struct fit_match){.fit = fit, .question = *question, .thresholds = fit->thresholds};
        view->match.uses_view[v] = fit->views[v].used;
        view->calibration = "fitted";
    }
    choose_views(out);
    return true;
}

#include "decide/resolve.h"

#include "base/numbers.h"
#include "decide/internal.h"
#include "decide/unclear_question.h"

#include <inttypes.h>
#include <stdlib.h>
#include <xxhash.h>

static struct resolved_question begin_question(const struct roster *roster,
                                               const struct profile *profile,
                                               const struct request *request,
                                               const struct question *question)
{
    struct thresholds operators =
        thresholds_strictest(profile->policy.thresholds, roster->options.thresholds);
    struct thresholds callers = thresholds_strictest(request->thresholds, question->thresholds);

    return (struct resolved_question){question, profile,
                                      .is_unclear = unclear_question_is(question),
                                      .thresholds = thresholds_strictest(operators, callers)};
}

/* A classifier answers by a question's id, so a fit for another id was fitted on other labels. */
static bool is_for_other_labels(const struct fit *fit, const struct resolved_question *q,
                                size_t scope)
{
    for (size_t v = 0; v < q->profile->member_count; v++)
        if ((scope == SCOPE_PAIR || scope == v) &&
            strcmp(q->profile->members[v]->identity.family, "classifier") == 0)
            return !str_equal(fit->question.id, q->question->id);
    return false;
}

/* Takes an exact match from any file, or else the first loose one. */
static bool find_fit(struct resolved_view *view, const struct resolved_question *q, size_t scope,
                     struct arena *arena, struct error *err)
{
    for (const struct profile_calibration *c = q->profile->calibrations; c && !view->match.is_exact;
         c = c->next) {
        struct fit_match match;

        if (c->scope != scope)
            continue;
        if (!calibration_match(c->calibration, q->question, &match, arena, err))
            return false;
        if (match.fit && (match.is_exact || !view->match.fit) &&
            !is_for_other_labels(match.fit, q, scope)) {
            view->match = match;
            view->calibration = calibration_id(c->calibration);
        }
    }
    return true;
}

/* A fit for the pair comes before those for its models. */
static bool find_fits(struct resolved_question *q, struct arena *arena, struct error *err)
{
    if (!find_fit(&q->views[0], q, SCOPE_PAIR, arena, err))
        return false;
    q->joint = q->views[0].match.fit != NULL;
    q->views[1] = q->views[0];
    for (size_t v = 0; !q->joint && v < q->profile->member_count; v++)
        if (!find_fit(&q->views[v], q, v, arena, err))
            return false;
    return true;
}

static bool has_fit(const struct resolved_question *q)
{
    return q->views[0].match.fit || q->views[1].match.fit;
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
        view->only_checks = v > 0 && q->views[0].asked && !q->profile->shortlist;
    }

    bool both = q->views[0].asked && q->views[1].asked;

    /* A fit for the pair set its thresholds on both views, so it always gets both. */
    q->cascades = both && !q->joint && q->profile->policy.mode == MODE_CASCADE;
    if (both && !has_fit(q) && q->question->option_count > q->profile->shortlist)
        q->shortlist = q->profile->shortlist;
}

static int by_name(const void *left, const void *right)
{
    struct str a = (*(const struct question_option *const *)left)->name;
    struct str b = (*(const struct question_option *const *)right)->name;
    int order = memcmp(a.data, b.data, min_size(a.length, b.length));

    return order ? order : (a.length > b.length) - (a.length < b.length);
}

static bool sort_options(struct fit_match *match, struct arena *arena, struct error *err)
{
    struct question *question = &match->question;
    const struct question_option *sorted[MAX_OPTIONS];
    struct question_option *options =
        arena_alloc(arena, question->option_count, sizeof *options, err);
    size_t *order = arena_alloc(arena, question->option_count, sizeof *order, err);

    if (!options || !order)
        return false;
    for (size_t i = 0; i < question->option_count; i++)
        sorted[i] = &question->options[i];
    qsort(sorted, question->option_count, sizeof *sorted, by_name);
    for (size_t i = 0; i < question->option_count; i++) {
        options[i] = *sorted[i];
        order[i] = (size_t)(sorted[i] - question->options);
    }
    question->options = options;
    match->order = order;
    return true;
}

/* A view with a fit reads the question as it was fitted. */
static bool word_views(struct resolved_question *q, bool may_sort, struct arena *arena,
                       struct error *err)
{
    bool sorts =
        may_sort && q->profile->policy.sorts_options && q->question->type == QUESTION_CHOICE;

    for (struct resolved_view *view = q->views; view < q->views + MAX_VIEWS; view++) {
        if (view->match.fit)
            continue;
        view->match.question = *q->question;
        if (sorts && view->asked && !sort_options(&view->match, arena, err))
            return false;
    }
    return true;
}

/* Whether a question leaves its type's models for the profile's own, if those can answer it. */
static bool falls_back(const struct resolved_question *own, const struct resolved_question *typed,
                       enum fallback fallback)
{
    bool can_answer = false;

    for (size_t v = 0; v < own->profile->member_count; v++)
        can_answer |= !member_is_mute(own->profile->members[v], own->question);
    return can_answer && !has_fit(typed) &&
           (fallback == FALLBACK_OWN_MODELS || (fallback && typed->profile->shortlist));
}

/* A remote has no budget, so it can take what is too long for the model in front of it. */
static bool cascades_to_remote(const struct resolved_question *q)
{
    return q->cascades && q->profile->members[1]->remote;
}

/* A question stays with the models that a calibration was fitted on. */
static bool choose_models(struct resolved_question *q, enum fallback fallback, struct arena *arena,
                          struct error *err)
{
    struct resolved_question typed = *q;

    typed.profile = profile_by_type(q->profile, q->question);
    if (!find_fits(q, arena, err) || (typed.profile && !find_fits(&typed, arena, err)))
        return false;
    if (!typed.profile || (has_fit(q) && !typed.joint) || falls_back(q, &typed, fallback))
        typed = *q;
    choose_views(&typed);
    if (fallback && cascades_to_remote(&typed))
        typed.views[0].asked = typed.views[1].only_checks = typed.cascades = false;
    if (fallback && typed.profile != q->profile && !has_fit(&typed) && typed.views[0].asked)
        typed.views[1].asked = typed.cascades = false;
    *q = typed;
    return true;
}

/* Unless someone names a format, a fit is given texts as it was when it was fitted. */
static enum text_format choose_text_format(const struct resolved_question *q,
                                           enum text_format named)
{
    const struct fit_match *match = &q->views[q->views[0].match.fit ? 0 : 1].match;

    if (named || !match->fit)
        return named ? named : TEXT_FORMAT_AUTO;
    for (named = TEXT_FORMAT_AUTO; strcmp(text_format_names[named], match->text_format) != 0;)
        named++;
    return named;
}

/* The least drift can change a shortlist or a round's winner, and all that is read after it. And
 * the drift is known only for the model's default readout. */
static bool suits_int8(const struct resolved *r, const struct resolved_question *q, size_t v)
{
    const struct member *member = q->profile->members[v];

    if (!member->model || !member->model->int8 || (v > 0 && q->shortlist) ||
        q->views[v].readout != member->identity.default_readout)
        return false;
    for (size_t i = 0; member->model->traits.joins_questions && i < r->question_count; i++)
        if (r->questions[i].question->option_count > member->max_options)
            return false;
    return q->question->option_count <= member->max_options;
}

/* The first step from `first` on that suits the view, which is added if there is none. */
static size_t find_step(struct resolved *r, const struct resolved_question *q, size_t v,
                        size_t first)
{
    struct resolved_step step = {q->profile->members[v], q->text_format, q->views[v].in_int8};

    while (first < r->step_count && (r->steps[first].member != step.member ||
                                     r->steps[first].text_format != step.text_format ||
                                     r->steps[first].in_int8 != step.in_int8))
        first++;
    if (first == r->step_count)
        r->steps[r->step_count++] = step;
    return first;
}

/* Views that another waits for go first, so that most models need only one step. */
static void order_steps(struct resolved *r)
{
    struct resolved_question *end = r->questions + r->question_count;

    for (struct resolved_question *q = r->questions; q < end; q++)
        if (q->cascades || q->shortlist) {
            size_t early = q->cascades ? 0 : 1, late = 1 - early;

            q->views[early].step = find_step(r, q, early, 0);
            q->views[late].step = find_step(r, q, late, q->views[early].step + 1);
        }
    for (size_t v = 0; v < MAX_VIEWS; v++)
        for (struct resolved_question *q = r->questions; q < end; q++)
            if (q->views[v].asked && !q->cascades && !q->shortlist)
                q->views[v].step = find_step(r, q, v, 0);
}

static bool begin_request(struct resolved *out, const struct roster *roster,
                          const struct request *request, struct arena *arena, struct error *err)
{
    const struct profile *profile = roster_find(roster, request->model, arena, err);

    if (!profile)
        return false;
    *out = (struct resolved){
        .profile = profile,
        .fingerprint = profile->fingerprint,
        .steps = arena_alloc(arena, request->question_count, MAX_VIEWS * sizeof *out->steps, err),
        .questions = arena_alloc(arena, request->question_count, sizeof *out->questions, err),
        .question_count = request->question_count,
        .long_state = request->long_state
                          ? request->long_state
                          : profile_long_state(profile, &roster->options, &roster->config->options),
        .language = request->language,
        .budget = roster->options.max_request_tokens,
    };
    for (size_t i = 0; out->questions && i < out->question_count; i++)
        out->questions[i] = begin_question(roster, profile, request, &request->questions[i]);
    return out->steps && out->questions;
}

/* The question gets a profile of its own, with the version as its only calibration. */
static bool take_version(struct resolved *out, struct resolved_question *q,
                         const struct question_version *version, struct arena *arena,
                         struct error *err)
{
    const struct member *tuned = version->tuned ? version->tuned->roster->members : NULL;

    q->is_stale = version->is_stale;
    q->needs_fit |= version->needs_calibration;
    if (version->calibration &&
        !(q->profile = profile_with_version(q->profile, q->question->type, version->calibration,
                                            tuned, arena, err)))
        return false;
    if (q->profile == out->profile && !q->is_stale)
        return true;

    char *mixed = arena_alloc(arena, 1, sizeof out->profile->fingerprint, err);
    uint64_t seed = XXH3_64bits_withSeed(out->fingerprint, strlen(out->fingerprint), q->is_stale);
    const char *own = q->profile->fingerprint;

    if (mixed)
        snprintf(mixed, sizeof out->profile->fingerprint, "%016" PRIx64,
                 XXH3_64bits_withSeed(own, strlen(own), seed));
    return (out->fingerprint = mixed);
}

bool resolve_request(struct resolved *out, const struct roster *roster,
                     const struct request *request, enum fallback fallback, struct arena *arena,
                     struct error *err)
{
    if (!begin_request(out, roster, request, arena, err))
        return false;
    for (struct resolved_question *q = out->questions; q < out->questions + out->question_count;
         q++) {
        q->needs_fit = profile_has_calibrations(out->profile);
        if (request->versions &&
            !take_version(out, q, &request->versions[q - out->questions], arena, err))
            return false;
        if (!choose_models(q, fallback, arena, err) || !word_views(q, true, arena, err))
            return false;
        /* With a review loop, an answer with no opinion is how the question gets its labels. */
        if (!q->views[0].asked && !q->views[1].asked && request->versions)
            q->views[0].asked = q->needs_fit = true;
        if (!q->views[0].asked && !q->views[1].asked)
            return fail(
                err, ERR_REQUEST,
                "question \"%.*s\": %s is an embedding model, which measures what a text is "
                "about and cannot tell yes from no; fit this noul to labelled rows with "
                "`umpire calibrate`, or ask another model",
                STR_BRIEF(q->question->id), q->profile->members[0]->name);
        q->text_format =
            choose_text_format(q, request->text_format ? request->text_format
                                                       : roster_text_format(roster, out->profile));
        for (size_t v = 0; v < q->profile->member_count; v++)
            q->views[v].in_int8 = suits_int8(out, q, v);
        out->can_fall_back |= cascades_to_remote(q) || (q->profile != out->profile && !has_fit(q) &&
                                                        fallback < FALLBACK_OWN_MODELS);
    }
    order_steps(out);
    return true;
}

bool resolve_for_evidence(struct resolved *out, const struct roster *roster,
                          const struct request *request, const size_t *readouts,
                          struct arena *arena, struct error *err)
{
    if (!begin_request(out, roster, request, arena, err))
        return false;
    for (struct resolved_question *q = out->questions; q < out->questions + out->question_count;
         q++) {
        q->profile = profile_for_fitting(out->profile, q->question->type);
        if (!find_fits(q, arena, err))
            return false;
        choose_views(q);
        q->cascades = false;
        q->text_format = TEXT_FORMAT_PLAIN;
        for (size_t v = 0; v < q->profile->member_count; v++) {
            struct resolved_view *view = &q->views[v];

            view->asked = view->wants_features = true;
            view->wording = member_wording(q->profile->members[v], NULL);
            if (readouts)
                view->readout = readouts[v];
        }
        if (!word_views(q, false, arena, err)) /* the fit will hold them in this order */
            return false;
    }
    order_steps(out);
    return true;
}

bool resolve_with_fit(struct resolved_question *out, const struct roster *roster,
                      const struct request *request, const struct question *question,
                      const struct fit *fit, struct arena *arena, struct error *err)
{
    const struct profile *profile = roster_find(roster, request->model, arena, err);

    if (!profile)
        return false;
    *out = begin_question(roster, profile_for_fitting(profile, question->type), request, question);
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

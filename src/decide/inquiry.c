#include "decide/inquiry.h"

#include "base/numbers.h"
#include "calibration/distribution.h"
#include "decide/legibility.h"
#include "decide/planning.h"

#include <math.h>

static bool draw_heat(struct inquiry *q, struct contest *c, struct group group, struct error *err)
{
    struct heat *heat = &q->heats[q->heat_count];
    struct question_option *options = arena_alloc(q->arena, group.count, sizeof *options, err);

    if (!options)
        return false;
    for (size_t i = 0; i < group.count; i++)
        options[i] = c->question->options[c->bracket.entrants[group.first + i].option];
    *heat = (struct heat){c, *c->question, c->bracket.scores + group.first, .layout.count = 1};
    heat->question.options = options;
    heat->question.option_count = group.count;
    if (c->view->mute) /* it could not tell which window to take */
        heat->question.combine = COMBINE_MEAN;
    q->queries[q->heat_count++] = (struct query){&heat->question, c->readout};
    return true;
}

/* Makes the heats and their queries, for the brackets' groups as they stand. */
static bool draw(struct inquiry *q, struct error *err)
{
    struct contest *end = q->contests + q->contest_count;
    size_t groups = 0;

    for (const struct contest *c = q->contests; c < end; c++)
        groups += c->bracket.group_count;
    q->heat_count = q->plan_count = 0;
    q->heats = arena_alloc(q->arena, groups, sizeof *q->heats, err);
    q->queries = arena_alloc(q->arena, groups, sizeof *q->queries, err);
    if (!q->heats || !q->queries)
        return false;
    for (struct contest *c = q->contests; c < end; c++)
        for (size_t i = 0; i < c->bracket.group_count; i++)
            if (bracket_contests(&c->bracket, i) &&
                !draw_heat(q, c, bracket_group(&c->bracket, i), err))
                return false;
    return true;
}

static size_t wanted_features(const struct inquiry *q, const struct contest *c)
{
    /* Later rounds have other options from state to state, so their features would not compare. */
    return c->wants_features && q->round == 0 ? q->member->identity.feature_count : 0;
}

static bool open_round(struct inquiry *q, struct error *err)
{
    for (bool regrouped = true; regrouped;) {
        regrouped = false;
        if (!draw(q, err) || (q->member->model && !fit_heats(q, &regrouped, err)))
            return false;
    }
    if (q->member->model && !plan_heats(q, err))
        return false;
    for (struct heat *h = q->heats; h < q->heats + q->heat_count; h++)
        if (!blend_begin(&h->blend, &h->question, h->layout.count, wanted_features(q, h->contest),
                         h->scores, q->arena, err))
            return false;
    return true;
}

static bool open_contest(struct inquiry *q, struct contest *c, unsigned reasons, struct error *err)
{
    const struct member *m = q->member;
    size_t max_group = m->model ? m->model->traits.max_options : remote_max_options(m->remote);

    *c->view = (struct view){.status = VIEW_PRESENT,
                             .temperature = member_temperature(m, c->question),
                             .mute = member_is_mute(m, c->question),
                             .reasons = reasons,
                             .windows = 1};
    c->features = arena_alloc(q->arena, wanted_features(q, c), sizeof *c->features, err);
    return c->features && check_question(&c->view->reasons, c->question, m->languages, err) &&
           bracket_begin(&c->bracket, c->question->option_count, max_group, q->arena, err);
}

bool inquiry_begin(struct inquiry *q, struct error *err)
{
    const struct model *model = q->member->model;
    unsigned reasons = 0;

    q->cost = q->input_tokens = q->round = q->heat_count = q->plan_count = 0;
    if (q->contest_count == 0)
        return true;
    if ((model && !encode_state(q, err)) ||
        !check_state(&reasons, q->state, q->language, q->member->languages, err))
        return false;
    if (model)
        check_tokens(&reasons, model->tokenizer, q->tokens);
    for (size_t i = 0; i < q->contest_count; i++)
        if (!open_contest(q, &q->contests[i], reasons, err))
            return false;
    return open_round(q, err);
}

static bool add_reading(const struct inquiry *q, struct heat *heat, const struct reading *reading,
                        struct error *err)
{
    double temperature = member_temperature(q->member, &heat->question);
    struct view *view = heat->contest->view;
    bool finite = true;

    for (size_t i = 0; i < heat->question.option_count; i++) {
        reading->logits[i] = view->mute ? 0 : (float)(reading->logits[i] / temperature);
        finite &= isfinite(reading->logits[i]) != 0;
    }
    for (size_t i = 0; i < heat->blend.feature_count; i++)
        finite &= isfinite(reading->features[i]) != 0;
    if (!finite)
        return fail(err, ERR_MODEL,
                    "%s computed a value that is not finite; are its weights sound?",
                    q->member->name);
    view->reasons |= reading->reasons;
    blend_add(&heat->blend, reading->logits, reading->features);
    return true;
}

static bool read_plans(struct inquiry *q, struct error *err)
{
    const struct model *model = q->member->model;
    float logits[MAX_OPTIONS];
    float *features = arena_alloc(q->arena, model->traits.feature_count, sizeof *features, err);

    for (const struct plan *plan = q->plans; features && plan < q->plans + q->plan_count; plan++)
        for (size_t i = 0; i < plan->query_count; i++) {
            struct heat *heat = &q->heats[plan->queries[i] - q->queries];
            struct reading reading = {logits, heat->blend.feature_count ? features : NULL};

            model->family->read(model, plan, i, &reading);
            if (!add_reading(q, heat, &reading, err))
                return false;
        }
    return features != NULL;
}

bool inquiry_ask_remote(struct inquiry *q, const struct call *call, struct error *err)
{
    struct question *questions = arena_alloc(q->arena, q->heat_count, sizeof *questions, err);
    struct remote_answer *answers = arena_alloc(q->arena, q->heat_count, sizeof *answers, err);
    struct remote_call terms = {call->deadline, call->abandoned, call->context, q->long_state,
                                q->language};
    float logits[MAX_OPTIONS];

    if (!questions || !answers)
        return false;
    for (size_t i = 0; i < q->heat_count; i++)
        questions[i] = q->heats[i].question;
    if (!remote_ask(q->member->remote, q->state, questions, q->heat_count, &terms, answers,
                    q->arena, err))
        return false;
    q->input_tokens += terms.input_tokens;
    for (size_t i = 0; i < q->heat_count; i++) {
        struct view *view = q->heats[i].contest->view;

        view->windows = max_size(view->windows, answers[i].windows);
        view->tokens_dropped = max_size(view->tokens_dropped, answers[i].tokens_dropped);
        for (size_t k = 0; k < questions[i].option_count; k++)
            logits[k] = distribution_logit(answers[i].probabilities[k]);
        if (!add_reading(q, &q->heats[i], &(struct reading){logits, NULL, answers[i].reasons}, err))
            return false;
    }
    return true;
}

static void close_heat(const struct inquiry *q, const struct heat *heat)
{
    struct contest *c = heat->contest;
    struct view *view = c->view;

    for (size_t i = 0; i < heat->blend.feature_count; i++)
        c->features[i] += heat->blend.features[i] / (float)c->bracket.group_count;
    if (heat->blend.feature_count > 0) {
        view->features = c->features;
        view->feature_count = heat->blend.feature_count;
    }
    view->windows = max_size(view->windows, heat->layout.count);
    view->tokens_dropped = max_size(view->tokens_dropped, q->tokens.count - heat->layout.length);
    if (heat->layout.count > 1)
        view->reasons |= REASON_BIT(REASON_WINDOWED);
    if (heat->layout.length < q->tokens.count)
        view->reasons |= REASON_BIT(REASON_TRUNCATED);
}

static void advance_contest(struct contest *c)
{
    struct bracket *b = &c->bracket;

    bracket_advance(b);
    if (b->group_count > 0)
        return;
    for (size_t i = 0; i < c->question->option_count; i++) /* the scores' room is free now */
        b->scores[c->order ? c->order[i] : i] = b->logits[i];
    c->view->logits = b->scores;
}

bool inquiry_advance(struct inquiry *q, struct error *err)
{
    if (q->member->model && !read_plans(q, err))
        return false;
    for (size_t i = 0; i < q->heat_count; i++)
        close_heat(q, &q->heats[i]);
    for (size_t i = 0; i < q->contest_count; i++)
        if (q->contests[i].bracket.group_count > 0)
            advance_contest(&q->contests[i]);
    q->round++;
    return open_round(q, err);
}

void inquiry_abandon(struct inquiry *q)
{
    for (size_t i = 0; i < q->contest_count; i++)
        *q->contests[i].view = (struct view){.status = VIEW_FAILED};
    q->heat_count = q->plan_count = 0;
}

#include "decide/auto_precision.h"

#include "base/numbers.h"
#include "calibration/distribution.h"
#include "decide/verdict.h"
#include "family/int8_drift.h"

#include <math.h>

/* How far a view is moved, in root mean squares of the measured drift. */
#define DEVIATIONS 3.0

/* The ways in which a question's views can drift. Each is tried in both directions. */
enum way {
    WAY_ANSWER,      /* the answer gains on all other options, in every view */
    WAY_OWN_ANSWERS, /* each view's own answer does, which can spare a cascade its second model */
    WAY_LEVELS,      /* a score's views, which must agree on the level, are drawn apart */
    WAY_FAMILIARITY, /* the features approach those that a calibration was fitted on */
    WAY_COUNT,
};

struct move {
    enum way way;
    double deviations;         /* negative for the other direction */
    bool favours[MAX_OPTIONS]; /* the options that gain */
};

static bool is_int8(const struct resolved_question *q, const struct evidence *evidence, size_t v)
{
    return q->views[v].in_int8 && evidence->views[v].status == VIEW_PRESENT;
}

/* The change of features that does most for the favoured options under a fitted head. Each side's
 * weights count by their options' probabilities, `p`. */
static void head_direction(float *out, const struct fit_match *match, const struct view_fit *head,
                           const double *p, const bool *favours)
{
    size_t options = match->question.option_count;
    double sides[2] = {LEAST_PROBABILITY, LEAST_PROBABILITY};

    for (size_t k = 0; k < options; k++)
        sides[favours[k]] += p[k];
    for (size_t row = 0; row < options; row++) {
        size_t k = match->order ? match->order[row] : row;
        float share = (float)((favours[k] ? p[k] : -p[k]) / sides[favours[k]]);

        for (size_t i = 0; i < head->feature_count; i++)
            out[i] += share * head->feature_weights[row * head->feature_count + i];
    }
}

static const float *shifted(const float *rows, size_t row_count, const float *shift, size_t count,
                            struct arena *arena, struct error *err)
{
    float *copy = arena_copy(arena, rows, row_count, count * sizeof *rows, err);

    for (size_t row = 0; copy && row < row_count; row++)
        for (size_t i = 0; i < count; i++)
            copy[row * count + i] += shift[i];
    return copy;
}

static bool measures_distance(const struct resolved_question *q, size_t v)
{
    const struct fit *fit = q->views[v].match.fit;

    return fit && fit->familiarity.set && fit->familiarity.centre &&
           fit->familiarity.view == (q->joint ? v : 0);
}

static bool move_features(struct view *view, const struct resolved_question *q, size_t v,
                          const double *p, const struct move *move, struct arena *arena,
                          struct error *err)
{
    const struct fit_match *match = &q->views[v].match;
    const struct view_fit *head = &match->fit->views[q->joint ? v : 0];
    size_t count = view->feature_count;
    float *shift = arena_alloc(arena, 2 * count, sizeof *shift, err);

    if (!shift)
        return false;

    float *direction = shift + count;

    if (move->way != WAY_FAMILIARITY && head->feature_weights)
        head_direction(direction, match, head, p, move->favours);
    for (size_t i = 0; move->way == WAY_FAMILIARITY && measures_distance(q, v) && i < count; i++)
        direction[i] = match->fit->familiarity.centre[i] - view->features[i];
    int8_drift_move(shift, q->profile->members[v]->model, q->question->type, direction,
                    move->deviations);
    view->features = shifted(view->features, 1, shift, count, arena, err);
    return view->features && (!view->window_features ||
                              (view->window_features = shifted(view->window_features, view->windows,
                                                               shift, count, arena, err)));
}

/* In logits, before any temperature. */
static double lead_drift(const struct resolved_question *q, size_t v)
{
    return q->profile->members[v]->model->int8_drift->lead[q->question->type];
}

static bool move_view(struct view *view, const struct resolved_question *q, size_t v,
                      const double *p, const struct move *move, struct arena *arena,
                      struct error *err)
{
    size_t options = q->question->option_count;
    float gain = (float)(move->deviations * lead_drift(q, v) / view->temperature);
    float *logits = arena_copy(arena, view->logits, options, sizeof *logits, err);

    for (size_t k = 0; logits && !view->mute && k < options; k++)
        logits[k] += move->favours[k] ? gain : 0;
    view->logits = logits;
    return logits && (!view->features || move_features(view, q, v, p, move, arena, err));
}

/* What must be as int16 has it. */
struct decision {
    size_t option;
    bool is_confident, is_refused;
};

static struct decision decision_of(struct pooled *pooled, const struct resolved_question *q,
                                   struct evidence evidence)
{
    if (verdict_needs_no_check(q, &evidence))
        evidence.views[1].status = VIEW_SKIPPED;
    pooling_run(pooled, q, &evidence);

    unsigned reasons = verdict_reasons(q, &evidence, pooled);

    return (struct decision){answer_top_option(pooled->p, q->question->option_count), reasons == 0,
                             (reasons & q->profile->policy.refused_reasons) != 0};
}

static bool way_matters(enum way way, const struct resolved_question *q,
                        const struct evidence *evidence)
{
    switch (way) {
    case WAY_OWN_ANSWERS:
        return evidence->views[0].status == VIEW_PRESENT &&
               evidence->views[1].status == VIEW_PRESENT;
    case WAY_LEVELS:
        return q->question->type == QUESTION_SCORE;
    case WAY_FAMILIARITY:
        return measures_distance(q, 0) || measures_distance(q, 1);
    default:
        return true;
    }
}

static void choose_favoured(struct move *move, size_t v, const struct pooled *pooled,
                            size_t options)
{
    const double *own = pooled->views[v];
    size_t answer = answer_top_option(move->way == WAY_ANSWER ? pooled->p : own, options);
    double level = answer_expected_level(own, options);

    for (size_t k = 0; move->way != WAY_FAMILIARITY && k < options; k++)
        move->favours[k] = move->way == WAY_LEVELS ? ((double)k > level) == (v == 0) : k == answer;
}

/* Whether drift could change the view in a way that no move imitates. */
static bool is_unsteady(const struct resolved_question *q, const struct view *view, size_t v)
{
    return view->can_jump || view->off_format_odds * exp(DEVIATIONS * lead_drift(q, v)) > 1;
}

static bool find_doubt(bool *in_doubt, const struct resolved_question *q,
                       const struct evidence *evidence, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct pooled pooled, unused;
    struct decision found = decision_of(&pooled, q, *evidence);

    for (size_t v = 0; v < MAX_VIEWS; v++)
        *in_doubt |= is_int8(q, evidence, v) && is_unsteady(q, &evidence->views[v], v);
    for (size_t i = 0; i < 2 * (size_t)WAY_COUNT && !*in_doubt; i++) {
        struct move move = {(enum way)(i / 2), i % 2 ? DEVIATIONS : -DEVIATIONS};
        struct evidence moved = *evidence;

        if (!way_matters(move.way, q, evidence))
            continue;
        for (size_t v = 0; v < MAX_VIEWS; v++) {
            if (!is_int8(q, evidence, v))
                continue;
            choose_favoured(&move, v, &pooled, q->question->option_count);
            if (!move_view(&moved.views[v], q, v, pooled.views[v], &move, &arena, err))
                return false;
        }

        struct decision other = decision_of(&unused, q, moved);

        *in_doubt = other.option != found.option || other.is_confident != found.is_confident ||
                    other.is_refused != found.is_refused;
    }
    return true;
}

static bool joins_questions(const struct resolved *request)
{
    for (const struct resolved_step *s = request->steps; s < request->steps + request->step_count;
         s++)
        if (s->in_int8 && s->member->model->traits.joins_questions)
            return true;
    return false;
}

/* For each question, whether to ask it again. NULL for none, and after an error. */
static const bool *find_doubts(const struct state_run *s, const struct resolved *request,
                               struct arena *arena)
{
    bool *in_doubt = arena_alloc(arena, request->question_count, sizeof *in_doubt, s->error);
    bool any = false;

    for (size_t i = 0; in_doubt && i < request->question_count; i++) {
        const struct resolved_question *q = &request->questions[i];

        if ((is_int8(q, &s->evidence[i], 0) || is_int8(q, &s->evidence[i], 1)) &&
            !find_doubt(&in_doubt[i], q, &s->evidence[i], s->error))
            return NULL;
        any |= in_doubt[i];
    }
    if (any && joins_questions(request))
        memset(in_doubt, true, request->question_count);
    return any ? in_doubt : NULL;
}

static bool uses_int8(const struct resolved *request)
{
    for (size_t step = 0; step < request->step_count; step++)
        if (request->steps[step].in_int8)
            return true;
    return false;
}

bool auto_precision_repeat(struct run *run, struct state_run *states, size_t count,
                           struct arena *arena, struct error *err)
{
    const struct resolved *request = run->request;
    size_t repeat_count = 0;

    if (!uses_int8(request))
        return true;

    struct state_run *repeats = arena_alloc(arena, count, sizeof *repeats, err);

    for (struct state_run *s = states; repeats && s < states + count; s++) {
        const bool *in_doubt =
            s->avoids_int8 || s->error->kind != ERR_NONE ? NULL : find_doubts(s, request, arena);

        if (!in_doubt)
            continue;
        repeats[repeat_count] = (struct state_run){s->texts, s->error, .avoids_int8 = true,
                                                   .repeats = in_doubt, .evidence = s->evidence};
        run_plan_state(&repeats[repeat_count++], run, arena);
    }
    if (!repeats || (repeat_count > 0 && !run_states(run, repeats, repeat_count, arena, err)))
        return false;

    /* A cascade's second view was kept, and the first may no longer need it. */
    for (struct state_run *s = repeats; s < repeats + repeat_count; s++)
        for (size_t i = 0; s->error->kind == ERR_NONE && i < request->question_count; i++)
            if (verdict_needs_no_check(&request->questions[i], &s->evidence[i]))
                s->evidence[i].views[1].status = VIEW_SKIPPED;
    return true;
}

#include "decide/auto_precision.h"

#include "base/numbers.h"
#include "calibration/distribution.h"
#include "decide/verdict.h"
#include "family/int8_drift.h"

/* How far a view is moved, in root mean squares of the measured drift. */
#define DEVIATIONS 3.0

/* One way in which a view can drift: some options gain on all the others. */
struct move {
    bool favours[MAX_OPTIONS];
    double deviations; /* if negative, they lose, and the state also looks less familiar */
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

static bool move_features(struct view *view, const struct resolved_question *q, size_t v,
                          const double *p, const struct move *move, struct arena *arena,
                          struct error *err)
{
    const struct model *model = q->profile->members[v]->model;
    const struct fit_match *match = &q->views[v].match;
    size_t in_fit = q->joint ? v : 0, count = view->feature_count;
    const struct familiarity *familiarity = &match->fit->familiarity;
    float *shift = arena_alloc(arena, 2 * count, sizeof *shift, err);

    if (!shift)
        return false;

    float *direction = shift + count;

    if (match->fit->views[in_fit].feature_weights) {
        head_direction(direction, match, &match->fit->views[in_fit], p, move->favours);
        int8_drift_move(shift, model, q->question->type, direction, move->deviations);
    }
    view->features = shifted(view->features, 1, shift, count, arena, err);
    if (view->features && familiarity->set && familiarity->centre && familiarity->view == in_fit) {
        for (size_t i = 0; i < count; i++)
            direction[i] = familiarity->centre[i] - view->features[i];
        int8_drift_move((float *)view->features, model, q->question->type, direction,
                        move->deviations);
    }
    return view->features && (!view->window_features ||
                              (view->window_features = shifted(view->window_features, view->windows,
                                                               shift, count, arena, err)));
}

static bool move_view(struct view *view, const struct resolved_question *q, size_t v,
                      const double *p, const struct move *move, struct arena *arena,
                      struct error *err)
{
    const struct int8_drift *drift = q->profile->members[v]->model->int8_drift;
    size_t options = q->question->option_count;
    float gain = (float)(move->deviations * drift->lead[q->question->type] / view->temperature);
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

/* The answer loses in both views, or gains in both. A score's views must also agree on the level,
 * so they are drawn apart and together as well. */
enum { ANSWER_MOVES = 2, LEVEL_MOVES = 2 };

static struct move move_of(size_t index, size_t v, size_t answer, const double *p, size_t options)
{
    struct move move = {.deviations = index % 2 ? DEVIATIONS : -DEVIATIONS};
    double level = answer_expected_level(p, options);

    for (size_t k = 0; k < options; k++)
        move.favours[k] = index < ANSWER_MOVES ? k == answer : ((double)k > level) == (v == 0);
    return move;
}

static bool find_doubt(bool *in_doubt, const struct resolved_question *q,
                       const struct evidence *evidence, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    size_t moves = ANSWER_MOVES + (q->question->type == QUESTION_SCORE ? LEVEL_MOVES : 0);
    struct pooled pooled, unused;
    struct decision found = decision_of(&pooled, q, *evidence);

    /* Neither of these follows from the logits alone. */
    for (size_t v = 0; v < MAX_VIEWS; v++)
        *in_doubt |=
            is_int8(q, evidence, v) && (evidence->views[v].took_rounds ||
                                        evidence->views[v].reasons & REASON_BIT(REASON_OFF_FORMAT));
    for (size_t i = 0; i < moves && !*in_doubt; i++) {
        struct evidence moved = *evidence;

        for (size_t v = 0; v < MAX_VIEWS; v++) {
            const double *p = pooled.views[v];
            struct move move = move_of(i, v, found.option, p, q->question->option_count);

            if (is_int8(q, evidence, v) && !move_view(&moved.views[v], q, v, p, &move, &arena, err))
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

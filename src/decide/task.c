#include "decide/task.h"

#include "base/numbers.h"
#include "calibration/alike.h"
#include "decide/unreadable.h"

#include <math.h>

/* Later rounds have other options from state to state, so their features would not compare. */
static size_t wanted_features(const struct task *task, const struct task_question *q)
{
    return q->how->wants_features && task->round == 0 ? task->member->identity.feature_count : 0;
}

bool task_restart_question(struct task *task, struct task_question *q)
{
    return rounds_begin(&q->rounds, q->question.option_count, task->member->max_options,
                        task->arena, task->error);
}

static bool prepare_question(struct task *task, struct task_question *q, unsigned reasons)
{
    const struct member *m = task->member;

    *q->view = (struct view){.status = VIEW_PRESENT,
                             .temperature = member_temperature(m, &q->question),
                             .mute = member_is_mute(m, &q->question),
                             .reasons = reasons,
                             .windows = 1};
    q->features =
        arena_alloc(task->arena, wanted_features(task, q), sizeof *q->features, task->error);
    return q->features &&
           unreadable_check_question(&q->view->reasons, &q->question, m->languages, task->error) &&
           task_restart_question(task, q);
}

bool task_prepare(struct task *task)
{
    unsigned reasons = 0;

    if (task->question_count == 0)
        return true;
    if ((task->runner->prepare && !task->runner->prepare(task, &reasons, task->error)) ||
        !unreadable_check_state(&reasons, task->state, task->request->language,
                                task->member->languages, task->error))
        return false;
    for (size_t i = 0; i < task->question_count; i++)
        if (!prepare_question(task, &task->questions[i], reasons))
            return false;
    return true;
}

static bool add_part(struct task *task, struct task_question *q, struct option_group group)
{
    struct task_part *part = &task->parts[task->part_count];
    struct question_option *options =
        arena_alloc(task->arena, group.count, sizeof *options, task->error);

    if (!options)
        return false;
    for (size_t i = 0; i < group.count; i++)
        options[i] = q->question.options[q->rounds.remaining[group.first + i].option];
    *part = (struct task_part){q, q->question, q->rounds.scores + group.first, .windows.count = 1};
    part->question.options = options;
    part->question.option_count = group.count;
    if (q->view->mute) /* it could not tell which window to take */
        part->question.combine = COMBINE_MEAN;
    task->queries[task->part_count++] = (struct query){
        .question = &part->question, .readout = q->how->readout, .wording = q->how->wording};
    return true;
}

/* One for each group of options, as the groups now stand. */
static bool make_parts(struct task *task)
{
    struct task_question *end = task->questions + task->question_count;
    size_t groups = 0;

    for (const struct task_question *q = task->questions; q < end; q++)
        groups += q->rounds.group_count;
    task->part_count = task->plan_count = 0;
    task->parts = arena_alloc(task->arena, groups, sizeof *task->parts, task->error);
    task->queries = arena_alloc(task->arena, groups, sizeof *task->queries, task->error);
    if (!task->parts || !task->queries)
        return false;
    for (struct task_question *q = task->questions; q < end; q++)
        for (size_t i = 0; i < q->rounds.group_count; i++)
            if (rounds_group_is_asked(&q->rounds, i) &&
                !add_part(task, q, rounds_group(&q->rounds, i)))
                return false;
    return true;
}

/* A head can then take the highest window, as the model could not. */
static bool keep_windows(struct task *task, struct task_part *part)
{
    const struct task_question *q = part->whole;
    size_t features = part->combiner.feature_count;

    if (!q->view->mute || question_combine(&q->question) != COMBINE_ANY || features == 0 ||
        part->windows.count == 1)
        return true;
    part->window_features =
        arena_alloc(task->arena, part->windows.count, features * sizeof(float), task->error);
    return part->window_features;
}

bool task_plan(struct task *task)
{
    for (bool regrouped = task->question_count > 0; regrouped;) {
        regrouped = false;
        if (!make_parts(task) ||
            (task->runner->plan && !task->runner->plan(task, &regrouped, task->error)))
            return false;
    }
    for (struct task_part *p = task->parts; p && p < task->parts + task->part_count; p++)
        if (!combiner_begin(&p->combiner, &p->question, p->windows.count,
                            wanted_features(task, p->whole), p->scores, task->arena, task->error) ||
            !keep_windows(task, p))
            return false;
    return true;
}

bool task_add_reading(const struct task *task, struct task_part *part,
                      const struct reading *reading)
{
    double temperature = member_temperature(task->member, &part->question);
    struct view *view = part->whole->view;
    bool finite = true;

    for (size_t i = 0; i < part->question.option_count; i++) {
        reading->logits[i] = view->mute ? 0 : (float)(reading->logits[i] / temperature);
        finite &= isfinite(reading->logits[i]) != 0;
    }
    for (size_t i = 0; i < part->combiner.feature_count; i++)
        finite &= isfinite(reading->features[i]) != 0;
    if (!finite)
        return fail(task->error, ERR_MODEL,
                    "%s computed a value that is not finite; are its weights sound?",
                    task->member->name);
    view->reasons |= reading->reasons;
    view->off_format_odds = fmax(view->off_format_odds, reading->off_format_odds);
    if (part->window_features)
        memcpy(part->window_features + part->combiner.added * part->combiner.feature_count,
               reading->features, part->combiner.feature_count * sizeof(float));
    combiner_add(&part->combiner, reading->logits, reading->features);
    return true;
}

static void finish_part(const struct task *task, const struct task_part *part)
{
    struct task_question *q = part->whole;
    struct view *view = q->view;

    for (size_t i = 0; i < part->combiner.feature_count; i++)
        q->features[i] += part->combiner.features[i] / (float)q->rounds.group_count;
    if (part->combiner.feature_count > 0) {
        view->features = q->features;
        view->window_features = part->window_features;
        view->feature_count = part->combiner.feature_count;
    }
    view->can_jump |= combiner_can_jump(&part->combiner);
    view->windows = max_size(view->windows, part->windows.count);
    view->tokens_dropped =
        max_size(view->tokens_dropped, task->tokens.count - part->windows.length);
    if (part->windows.count > 1)
        view->reasons |= REASON_BIT(REASON_WINDOWED);
    if (part->windows.length < task->tokens.count)
        view->reasons |= REASON_BIT(REASON_TRUNCATED);
}

/* An option that a shortlist left out gets the lowest logit of those that were read. */
static bool finish_round(const struct task *task, struct task_question *q)
{
    size_t count = q->resolved->question->option_count;
    struct rounds *r = &q->rounds;

    rounds_advance(r);
    if (r->group_count > 0)
        return true;

    float *logits = arena_alloc(task->arena, count, sizeof *logits, task->error),
          lowest = r->logits[0];

    if (!logits)
        return false;
    for (size_t i = 0; i < q->question.option_count; i++)
        lowest = fminf(lowest, r->logits[i]);
    for (size_t i = 0; i < count; i++)
        logits[i] = lowest;
    for (size_t i = 0; i < q->question.option_count; i++)
        logits[q->order ? q->order[i] : i] = r->logits[i];
    q->view->logits = logits;
    q->view->can_jump |= task->round > 0;
    return true;
}

bool task_next_round(struct task *task)
{
    for (size_t i = 0; i < task->part_count; i++)
        if (task_part_is_wanted(&task->parts[i]))
            finish_part(task, &task->parts[i]);
    for (size_t i = 0; i < task->question_count; i++)
        if (task->questions[i].rounds.group_count > 0 && !finish_round(task, &task->questions[i]))
            return false;
    task->round++;
    return task_plan(task);
}

void task_drop_question(struct task_question *question, enum view_status status)
{
    *question->view = (struct view){.status = status};
    question->rounds.group_count = 0;
}

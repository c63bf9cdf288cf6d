#include "decide/plan.h"

#include "base/numbers.h"

#include <stdlib.h>

enum {
    COMFORTABLE_ROOM = 128, /* options give way until the state has this much */
    STRETCH = 3, /* of the default budget, for the rounds of a lone question on one window */
};

bool plan_refuse_cost(size_t budget, struct error *err)
{
    if (budget == BUDGET_JEV)
        return fail(
            err, ERR_TOO_LONG,
            "the state and its questions are more than hosted Jev's %d tokens, or cost more "
            "than %d over all windows and rounds",
            JEV_TOKENS, MAX_BUDGET);
    return fail(err, ERR_TOO_LONG,
                "the request costs more than %zu tokens over its questions, windows and rounds; "
                "send a shorter text or fewer questions, or raise --max-request-tokens "
                "(`--max-request-tokens jev` gives hosted Jev's limits)",
                budget);
}

/* Whether a room holds the whole state, or at least `enough` of it. */
static bool has_room(const struct task *task, size_t room, size_t enough)
{
    return room >= min_size(max_size(task->tokens.count, 1), enough);
}

static bool fail_question(struct task *task, struct task_question *whole, struct error *err)
{
    error_set(whole->how->only_checks ? &task->call->check_error : err, ERR_TOO_LONG,
              "question \"%.*s\" is too long for %s, which reads %zu tokens at once: shorten its "
              "instructions or its options",
              STR_BRIEF(whole->question.id), task->member->name, task->model->traits.longest_path);
    task_drop_question(whole, VIEW_FAILED);
    return whole->how->only_checks;
}

/* Finds each part's room. A question whose part does not fit gets smaller groups. */
static bool find_rooms(struct task *task, bool *regrouped, struct error *err)
{
    const struct model *model = task->model;
    size_t comfortable =
        max_size(min_size(COMFORTABLE_ROOM, model->traits.longest_path / 4), LEAST_WINDOW);
    const struct task_question *changed = NULL;

    if (task->part_count > 0 &&
        !model->family->room(model, task->queries, task->part_count, task->arena, err))
        return false;
    for (size_t i = 0; i < task->part_count; i++) {
        struct task_question *whole = task->parts[i].whole;
        size_t room = task->queries[i].room;

        if (whole == changed || has_room(task, room, comfortable))
            continue;
        if (!rounds_split(&whole->rounds)) {
            if (has_room(task, room, LEAST_WINDOW))
                continue;
            if (!fail_question(task, whole, err))
                return false;
        }
        changed = whole;
    }
    *regrouped = changed != NULL;
    return true;
}

static bool choose_windows(const struct task *task, struct task_part *part, size_t room,
                           struct error *err)
{
    const struct model *model = task->model;
    bool keep_end = model->traits.cut_keeps_array_end && json_is_array(task->state->json);

    if (task->request->long_state == LONG_STATE_REFUSE && task->tokens.count > room)
        return fail(err, ERR_TOO_LONG,
                    "question \"%.*s\": the state is longer than the %zu tokens that %s reads at "
                    "once, and long_state is \"refuse\"",
                    STR_BRIEF(part->question.id), room, task->member->name);
    part->windows = task_question_is_cut(task, part->whole)
                        ? windows_cut(model->tokenizer, task->tokens, room, keep_end)
                        : windows_cover(task->tokens.count, room);
    return true;
}

static int by_windows(const void *left, const void *right)
{
    const struct task_part *a = *(const struct task_part *const *)left;
    const struct task_part *b = *(const struct task_part *const *)right;
    int order = memcmp(&a->windows, &b->windows, sizeof a->windows);

    return order ? order : (a > b) - (a < b);
}

/* A group in a later round is taken to cost as much as its question's costliest part. */
static size_t later_cost(const struct task *task)
{
    size_t total = 0, costliest = 0;

    for (size_t i = 0; i < task->part_count; i++) {
        const struct task_part *part = &task->parts[i];
        const struct windows *l = &part->windows;

        costliest =
            max_size(costliest, l->length + (l->count - 1) * l->overlap +
                                    l->count * task->queries[i].overhead + task->queries[i].setup);
        if (i + 1 == task->part_count || part[1].whole != part->whole) {
            total += costliest * rounds_later_groups(&part->whole->rounds);
            costliest = 0;
        }
    }
    return total;
}

/* Counts tokens as they are planned. Only the first round can be refused. */
static bool spend(struct task *task, size_t tokens, struct error *err)
{
    if (task->round > 0)
        return true;
    task->cost += tokens;
    return task->cost <= min_size(task->budget, MAX_BUDGET) || plan_refuse_cost(task->budget, err);
}

/* One plan for each window of queries that have the same windows. */
static bool plan_windows(struct task *task, const struct windows *windows,
                         const struct query *const *queries, size_t count, struct error *err)
{
    const struct model *model = task->model;

    for (size_t w = 0; w < windows->count; w++) {
        struct plan *plan = &task->plans[task->plan_count++];
        struct window window = windows_at(windows, model->tokenizer, task->tokens, w);
        size_t tokens = 0;

        *plan = (struct plan){.queries = queries, .query_count = count};
        if (!model->family->plan(model, window, plan, task->arena, err))
            return false;
        for (size_t i = 0; i < plan->sequence_count; i++)
            tokens += plan->sequences[i].is_setup ? 0 : plan->sequences[i].length;
        if (!spend(task, tokens, err))
            return false;
    }
    return true;
}

static bool same_windows(const struct task_part *a, const struct task_part *b)
{
    return memcmp(&a->windows, &b->windows, sizeof a->windows) == 0;
}

static bool plan_sorted(struct task *task, const struct task_part *const *sorted, struct error *err)
{
    const struct query **queries = arena_alloc(task->arena, task->part_count, sizeof *queries, err);
    size_t plans = 0;

    for (size_t i = 0; i < task->part_count; i++)
        if (i == 0 || !same_windows(sorted[i - 1], sorted[i]))
            plans += sorted[i]->windows.count;
    task->plans = arena_alloc(task->arena, plans, sizeof *task->plans, err);
    if (!queries || !task->plans)
        return false;
    for (size_t first = 0, end = 0; first < task->part_count; first = end) {
        for (; end < task->part_count && same_windows(sorted[first], sorted[end]); end++)
            queries[end] = &task->queries[sorted[end] - task->parts];
        if (!plan_windows(task, &sorted[first]->windows, queries + first, end - first, err))
            return false;
    }
    return true;
}

static bool plan_parts(struct task *task, struct error *err)
{
    const struct task_part **sorted =
        arena_alloc(task->arena, task->part_count, sizeof *sorted, err);
    size_t setup = 0, overhead = 0, window_count = 0;

    if (!sorted)
        return false;
    for (size_t i = 0; i < task->part_count; i++) {
        if (!choose_windows(task, &task->parts[i], task->queries[i].room, err))
            return false;
        sorted[i] = &task->parts[i];
        setup += task->queries[i].setup;
        overhead += task->queries[i].overhead;
        window_count += task->parts[i].windows.count;
    }
    if (task->round == 0) {
        size_t read = task_is_cut(task) ? 0 : task->tokens.count;

        if (task->budget == BUDGET_JEV && read + setup + overhead > JEV_TOKENS)
            return plan_refuse_cost(task->budget, err);
        /* Jev takes such a request, and its sender has nothing to trim. */
        if (!task->request->budget && task->request->question_count == 1 && task->part_count > 1 &&
            window_count == task->part_count)
            task->budget *= STRETCH;
        task->cost = later_cost(task);
    }
    qsort(sorted, task->part_count, sizeof *sorted, by_windows);
    return spend(task, setup, err) && plan_sorted(task, sorted, err);
}

bool plan_round(struct task *task, bool *regrouped, struct error *err)
{
    return find_rooms(task, regrouped, err) && (*regrouped || plan_parts(task, err));
}

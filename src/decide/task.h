/* A task is one model's work on one state. Its questions go through rounds, and each round is
 * planned and run until none is left; the questions' views are then filled in.
 *
 *     task_prepare
 *     task_plan
 *     while it has parts: its runner's run, then task_next_round
 */
#pragma once

#include "decide/resolve.h"
#include "decide/rounds.h"
#include "decide/scheduler.h"
#include "decide/windows.h"

/* One question, through all its rounds. */
struct task_question {
    const struct resolved_question *resolved;
    const struct resolved_view *how;
    struct evidence *evidence;
    struct view *view; /* the result, in that evidence */

    /* As the model is asked it. Its option i is the request's order[i]; NULL if they are the same.
     */
    struct question question;
    const size_t *order;
    struct rounds rounds;
    float *features;
};

/* A question with one group of its options, in one round. Most questions are a single part. */
struct task_part {
    struct task_question *whole;
    struct question question;
    float *scores; /* in its rounds */
    struct windows windows;
    struct combiner combiner;
    float *window_features; /* for its view; or NULL */
};

struct task {
    const struct member *member;
    const struct model *model; /* the member's, or that one's int8; NULL for a remote */
    const struct runner *runner;
    const struct resolved *request;
    const struct content *state;
    struct task_question *questions;
    size_t question_count;
    struct call *call;
    struct arena *arena;
    struct error *error; /* the state's; once it is set, the task is passed over */

    struct window tokens; /* of the state */
    size_t budget;        /* in tokens, or BUDGET_JEV */
    size_t cost;          /* the tokens of all its rounds, as foreseen at the start */
    size_t input_tokens;  /* of the rounds that have run */

    /* The round at hand. queries[i] asks parts[i]. */
    size_t round;
    struct task_part *parts;
    struct query *queries;
    size_t part_count;
    struct plan *plans;
    size_t plan_count;
};

/* All that differs between a local model and a remote one. */
struct runner {
    bool uses_queue;
    size_t most_states; /* that are worth running together */

    /* Optional: reads the state, and adds what it finds to `reasons`. */
    bool (*prepare)(struct task *task, unsigned *reasons, struct error *err);

    /* Optional: readies the round. If it changes a question's groups it sets `regrouped`, and is
     * called again with the new parts. */
    bool (*plan)(struct task *task, bool *regrouped, struct error *err);

    /* Runs the round of each task, and gives every reading to task_add_reading(). It fails only for
     * what would fail any state; other failures go to the task's `error`. */
    bool (*run)(struct task *const *tasks, size_t count, struct scheduler *scheduler,
                struct arena *arena, struct error *err);
};

extern const struct runner runner_local, runner_remote;

/* These set the task's `error` when they fail. */
bool task_prepare(struct task *task);
bool task_plan(struct task *task);
bool task_add_reading(const struct task *task, struct task_part *part,
                      const struct reading *reading);
bool task_next_round(struct task *task);

/* Starts a question again, after its options were changed. The task then needs a new plan. */
bool task_restart_question(struct task *task, struct task_question *question);

/* Takes a question out of the task, and gives its view that status. */
void task_drop_question(struct task_question *question, enum view_status status);

/* Whether only one window of the state is read for it, by the request's wish or its fit's. */
static inline bool task_question_is_cut(const struct task *task, const struct task_question *q)
{
    const struct fit *fit = q->how->match.fit;

    return task->request->long_state == LONG_STATE_CUT ||
           (fit && fit->long_states.reading == READING_START);
}

static inline bool task_is_cut(const struct task *task)
{
    for (size_t i = 0; i < task->question_count; i++)
        if (!task_question_is_cut(task, &task->questions[i]))
            return false;
    return true;
}

/* False if its question was dropped after the round was planned. */
static inline bool task_part_is_wanted(const struct task_part *part)
{
    return part->whole->view->status == VIEW_PRESENT;
}

static inline bool task_is_pending(const struct task *task)
{
    return task->part_count > 0 && task->error->kind == ERR_NONE;
}

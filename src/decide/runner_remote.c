/* Runs tasks on another server. */
#include "base/clock.h"
#include "base/numbers.h"
#include "calibration/distribution.h"
#include "decide/task.h"

static bool ask(struct task *task, struct error *err)
{
    struct task_part **parts = arena_alloc(task->arena, task->part_count, sizeof *parts, err);
    struct question *questions = arena_alloc(task->arena, task->part_count, sizeof *questions, err);
    struct remote_answer *answers =
        arena_alloc(task->arena, task->part_count, sizeof *answers, err);
    size_t *wordings = arena_alloc(task->arena, task->part_count, sizeof *wordings, err);
    struct remote_call terms = {task->call->deadline,    task->call->abandoned,
                                task->call->context,     task->request->long_state,
                                task->request->language, .wordings = wordings};
    float logits[MAX_OPTIONS];
    size_t count = 0;

    if (!parts || !questions || !answers || !wordings)
        return false;
    for (struct task_part *part = task->parts; part < task->parts + task->part_count; part++)
        if (task_part_is_wanted(part)) {
            parts[count] = part;
            wordings[count] = part->whole->how->wording;
            questions[count++] = part->question;
        }
    if (count > 0 && !remote_ask(task->member->remote, task->state, questions, count, &terms,
                                 answers, task->arena, err))
        return false;
    task->input_tokens += terms.input_tokens;
    for (size_t i = 0; i < count && task_is_pending(task); i++) {
        struct view *view = parts[i]->whole->view;

        if (terms.model_changed && parts[i]->whole->how->match.fit)
            answers[i].reasons |= REASON_BIT(REASON_UNCALIBRATED);
        view->windows = max_size(view->windows, answers[i].windows);
        view->tokens_dropped = max_size(view->tokens_dropped, answers[i].tokens_dropped);
        for (size_t k = 0; k < questions[i].option_count; k++)
            logits[k] = distribution_logit(answers[i].probabilities[k]);
        task_add_reading(task, parts[i], &(struct reading){logits, NULL, answers[i].reasons});
    }
    return true;
}

/* A remote that only checks another model fails the check, and not the state. */
static void record_failure(struct task *task, const struct error *problem)
{
    for (size_t i = 0; i < task->question_count; i++)
        if (!task->questions[i].how->only_checks) {
            *task->error = *problem;
            return;
        }
    task->call->check_error = *problem;
    for (size_t i = 0; i < task->question_count; i++)
        if (task->questions[i].view->status == VIEW_PRESENT)
            task_drop_question(&task->questions[i], VIEW_FAILED);
}

static bool run(struct task *const *tasks, size_t count, struct scheduler *scheduler,
                struct arena *arena, struct error *err)
{
    (void)scheduler, (void)arena;
    for (size_t i = 0; i < count; i++) {
        double start = clock_seconds();
        bool answered = ask(tasks[i], err);

        tasks[i]->call->compute_seconds += clock_seconds() - start;
        if (!answered && (err->kind == ERR_CANCELLED || err->kind == ERR_MEMORY))
            return false;
        if (!answered)
            record_failure(tasks[i], err);
    }
    return true;
}

/* A remote takes states in turn, and a deadline must not undo those that it has answered. */
const struct runner runner_remote = {.most_states = 1, .run = run};

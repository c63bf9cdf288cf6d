/* Runs tasks on a model in this process, in passes that all callers share. */
#include "decide/plan.h"
#include "decide/tokenize.h"

/* Bounds the memory of a batch. */
enum { MOST_STATES = 256 };

static struct task_part *part_of(const struct task *task, const struct query *query)
{
    return &task->parts[query - task->queries];
}

static bool plan_is_wanted(const struct task *task, const struct plan *plan)
{
    for (size_t i = 0; i < plan->query_count; i++)
        if (task_part_is_wanted(part_of(task, plan->queries[i])))
            return true;
    return false;
}

/* Adds the sequences that are still wanted to `out`, and gives their number. */
static size_t list_sequences(const struct sequence **out, struct task *task)
{
    size_t count = 0;

    for (size_t i = 0; i < task->plan_count; i++) {
        const struct plan *plan = &task->plans[i];

        if (!plan_is_wanted(task, plan))
            continue;
        for (const struct sequence *s = plan->sequences; s < plan->sequences + plan->sequence_count;
             s++)
            if (!s->query || task_part_is_wanted(part_of(task, s->query))) {
                out[count++] = s;
                task->input_tokens += s->is_setup ? 0 : s->length;
            }
    }
    for (size_t i = 0; i < task->part_count; i++)
        task->input_tokens += task_part_is_wanted(&task->parts[i]) ? task->queries[i].setup : 0;
    return count;
}

static void read_plans(struct task *task)
{
    const struct model *model = task->model;
    float logits[MAX_OPTIONS];
    float *features =
        arena_alloc(task->arena, model->traits.feature_count, sizeof *features, task->error);

    for (size_t k = 0; k < task->plan_count; k++)
        for (size_t i = 0; i < task->plans[k].query_count && task_is_pending(task); i++) {
            struct task_part *part = part_of(task, task->plans[k].queries[i]);
            struct reading reading = {logits, part->combiner.feature_count ? features : NULL};

            if (!task_part_is_wanted(part))
                continue;
            model->family->read(model, &task->plans[k], i, &reading);
            task_add_reading(task, part, &reading);
        }
}

static bool run_model(const struct model *model, struct task *const *tasks, size_t count,
                      struct scheduler *scheduler, struct arena *arena, struct error *err)
{
    size_t planned = 0;

    for (size_t i = 0; i < count; i++)
        for (size_t k = 0; k < tasks[i]->plan_count; k++)
            planned += tasks[i]->plans[k].sequence_count;

    const struct sequence **sequences = arena_alloc(arena, planned, sizeof *sequences, err);
    struct scheduler_work work = {model, tasks[0]->member->token_seconds, sequences};

    if (!sequences)
        return false;
    for (size_t i = 0; i < count; i++)
        if (tasks[i]->model == model)
            work.count += list_sequences(sequences + work.count, tasks[i]);
    return scheduler_run(scheduler, &work, tasks[0]->call, err);
}

static bool run(struct task *const *tasks, size_t count, struct scheduler *scheduler,
                struct arena *arena, struct error *err)
{
    const struct model *model = tasks[0]->member->model;

    if (!run_model(model, tasks, count, scheduler, arena, err) ||
        (model->int8 && !run_model(model->int8, tasks, count, scheduler, arena, err)))
        return false;
    for (size_t i = 0; i < count; i++)
        read_plans(tasks[i]);
    return true;
}

const struct runner runner_local = {
    .uses_queue = true,
    .most_states = MOST_STATES,
    .prepare = tokenize_state,
    .plan = plan_round,
    .run = run,
};

#include "decide/run.h"

#include "base/clock.h"
#include "decide/plan.h"
#include "decide/shortlist.h"
#include "decide/verdict.h"

#include <math.h>

/* The work that an automatic queue holds, which with its side is inside the SDKs' 10 s; and the
 * most of any queue that one request counts as, so that there is always room beside a long one. */
#define QUEUE_SECONDS 6.0
#define LARGEST_SHARE 0.75

static const struct runner *runner_for(const struct member *member)
{
    return member->remote ? &runner_remote : &runner_local;
}

size_t run_most_states(const struct run *run)
{
    return runner_for(run->request->steps[0].member)->most_states;
}

bool run_clean_state(struct state_texts *out, const struct run *run, struct content state,
                     struct arena *arena, struct error *err)
{
    for (size_t step = 0; step < run->request->step_count; step++) {
        enum text_format format = run->request->steps[step].text_format;

        if (!out->formats[format].state.text.data &&
            !clean_state(&out->formats[format], state, format, arena, err))
            return false;
    }
    return true;
}

void state_texts_cleanup(struct state_texts *texts)
{
    for (size_t i = 0; i < TEXT_FORMAT_COUNT; i++)
        cleaned_cleanup(&texts->formats[i]);
}

static const struct content *text_of(const struct state_run *s, enum text_format format)
{
    return s->reads_whole ? &s->texts->formats[format].whole : &s->texts->formats[format].state;
}

static bool add_questions(struct task *task, struct state_run *s, size_t step)
{
    for (size_t i = 0; i < task->request->question_count; i++)
        for (size_t v = 0; v < MAX_VIEWS; v++) {
            const struct resolved_question *resolved = &task->request->questions[i];
            const struct resolved_view *how = &resolved->views[v];
            bool is_kept =
                s->repeats && (!s->repeats[i] ||
                               (!how->in_int8 && s->evidence[i].views[v].status != VIEW_SKIPPED));

            if (!how->asked || how->step != step || is_kept)
                continue;

            struct task_question *q = &task->questions[task->question_count++];

            *q = (struct task_question){resolved,
                                        how,
                                        &s->evidence[i],
                                        &s->evidence[i].views[v],
                                        how->match.question,
                                        how->match.order};
            if (v == 0 && resolved->shortlist && !shortlist_longest(task, q))
                return false;
        }
    return true;
}

static bool make_task(struct state_run *s, const struct run *run, size_t step, struct arena *arena)
{
    const struct resolved *request = run->request;
    const struct member *member = request->steps[step].member;
    enum text_format format = request->steps[step].text_format;
    struct task *task = &s->tasks[step];

    *task = (struct task){
        .member = member,
        .model =
            request->steps[step].in_int8 && !s->avoids_int8 ? member->model->int8 : member->model,
        .runner = runner_for(member),
        .request = request,
        .state = text_of(s, format),
        .questions = arena_alloc(arena, request->question_count, sizeof *task->questions, s->error),
        .call = run->call,
        .arena = arena,
        .error = s->error,
        .budget = request->budget ? request->budget : member_budget(member),
    };
    return task->questions &&
           ((s->reads_whole && format != TEXT_FORMAT_AUTO) || add_questions(task, s, step));
}

bool run_plan_state(struct state_run *s, const struct run *run, struct arena *arena)
{
    const struct resolved *request = run->request;
    double start = clock_seconds();
    bool ok = true;

    if (!s->repeats)
        s->evidence = arena_alloc(arena, request->question_count, sizeof *s->evidence, s->error);
    s->tasks = arena_alloc(arena, request->step_count, sizeof *s->tasks, s->error);
    if (!s->evidence || !s->tasks)
        return false;
    for (size_t i = 0; !s->repeats && i < request->question_count; i++)
        s->evidence[i] = (struct evidence){request->questions[i].question,
                                           text_of(s, request->questions[i].text_format)->json,
                                           {{VIEW_SKIPPED}, {VIEW_SKIPPED}}};
    for (size_t step = 0; ok && step < request->step_count; step++) {
        struct task *task = &s->tasks[step];

        ok = make_task(s, run, step, arena) && task_prepare(task) && task_plan(task);
        s->spent += (double)task->cost / (double)task->budget;
        s->cost += task->cost;
    }
    run->call->tokenize_seconds += clock_seconds() - start;
    return ok && (s->spent <= 1 || plan_refuse_cost(s->tasks[0].budget, s->error));
}

static bool has_failed(const struct state_run *s)
{
    return s->error->kind != ERR_NONE;
}

/* Holds a place in the queue for the work of step `first` and those after it. */
static bool take_place(struct run *run, const struct state_run *states, size_t count, size_t first,
                       struct error *err)
{
    size_t bound = run->max_queue_tokens, tokens = 0;
    double seconds = 0;

    for (const struct state_run *s = states; s < states + count; s++)
        for (size_t step = first; step < run->request->step_count && !has_failed(s); step++) {
            tokens += s->tasks[step].cost;
            seconds += (double)s->tasks[step].cost * s->tasks[step].member->token_seconds;
        }

    double share = bound ? (double)tokens / (double)bound : 0;
    if (bound == QUEUE_AUTO)
        share = seconds * scheduler_stats(run->scheduler).slowness / QUEUE_SECONDS;
    return tokens == 0 ||
           scheduler_admit(run->scheduler, &run->place, tokens, fmin(share, LARGEST_SHARE), err);
}

/* Uses what earlier steps found. A cascade's second model runs only part of its plan, while a
 * shortlist's options are known only now, and need a new one. */
static bool narrow_task(struct task *task)
{
    bool shortlisted = false;

    for (struct task_question *q = task->questions; q < task->questions + task->question_count;
         q++) {
        bool is_first = q->how == &q->resolved->views[0];

        if (!is_first && verdict_needs_no_check(q->resolved, q->evidence))
            task_drop_question(q, VIEW_SKIPPED);
        if (is_first && q->resolved->shortlist) {
            if (!shortlist_likeliest(task, q) || !task_restart_question(task, q))
                return false;
            shortlisted = true;
        }
    }
    return !shortlisted || task_plan(task);
}

static bool run_step(struct run *run, struct state_run *states, size_t count, size_t step,
                     struct arena *arena, struct error *err)
{
    const struct runner *runner = runner_for(run->request->steps[step].member);
    struct task **tasks = arena_alloc(arena, count, sizeof *tasks, err);

    if (!runner->uses_queue)
        scheduler_leave(run->scheduler, &run->place);
    if (!tasks || (runner->uses_queue && !take_place(run, states, count, step, err)))
        return false;
    for (size_t i = 0; i < count; i++)
        if (!has_failed(&states[i]))
            narrow_task(&states[i].tasks[step]);
    for (;;) {
        size_t pending = 0;

        for (size_t i = 0; i < count; i++)
            if (!has_failed(&states[i]) && task_is_pending(&states[i].tasks[step]))
                tasks[pending++] = &states[i].tasks[step];
        if (pending == 0)
            break;
        if (!runner->run(tasks, pending, run->scheduler, arena, err))
            return false;
        for (size_t i = 0; i < pending; i++)
            if (task_is_pending(tasks[i]))
                task_next_round(tasks[i]);
    }
    for (size_t i = 0; i < count; i++)
        if (!has_failed(&states[i]))
            states[i].input_tokens += states[i].tasks[step].input_tokens;
    return true;
}

bool run_states(struct run *run, struct state_run *states, size_t count, struct arena *arena,
                struct error *err)
{
    bool ok = true;

    for (size_t step = 0; ok && step < run->request->step_count; step++)
        ok = run_step(run, states, count, step, arena, err);
    scheduler_leave(run->scheduler, &run->place);
    return ok;
}

#include "decide/run.h"

#include "base/clock.h"
#include "decide/plan.h"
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
    return runner_for(run->request->profile->members[0])->most_states;
}

static bool make_task(struct state_run *s, const struct run *run, size_t v, struct arena *arena)
{
    const struct resolved *request = run->request;
    const struct member *member = request->profile->members[v];
    struct task *task = &s->tasks[v];

    *task = (struct task){
        .member = member,
        .runner = runner_for(member),
        .request = request,
        .state = s->state,
        .questions = arena_alloc(arena, request->question_count, sizeof *task->questions, s->error),
        .call = run->call,
        .arena = arena,
        .error = s->error,
        .budget = request->budget ? request->budget : member_budget(member),
    };
    for (size_t i = 0; task->questions && i < request->question_count; i++) {
        const struct resolved_view *how = &request->questions[i].views[v];
        const struct question *question =
            how->match.fit ? &how->match.question : request->questions[i].question;
        struct view *view = &s->evidence[i].views[v];

        view->status = VIEW_SKIPPED;
        if (how->asked)
            task->questions[task->question_count++] = (struct task_question){question, how, view};
    }
    return task->questions != NULL;
}

bool run_plan_state(struct state_run *s, const struct run *run, struct arena *arena)
{
    const struct resolved *request = run->request;
    double start = clock_seconds(), spent = 0;
    bool ok = true;

    s->evidence = arena_alloc(arena, request->question_count, sizeof *s->evidence, s->error);
    if (!s->evidence)
        return false;
    for (size_t i = 0; i < request->question_count; i++)
        s->evidence[i] = (struct evidence){request->questions[i].question, s->state->json};
    for (size_t v = 0; ok && v < request->profile->member_count; v++) {
        ok = make_task(s, run, v, arena) && task_prepare(&s->tasks[v]) && task_plan(&s->tasks[v]);
        spent += (double)s->tasks[v].cost / (double)s->tasks[v].budget;
    }
    run->call->tokenize_seconds += clock_seconds() - start;
    return ok && (spent <= 1 || plan_refuse_cost(s->tasks[0].budget, s->error));
}

size_t run_state_cost(const struct state_run *s)
{
    return s->tasks[0].cost + s->tasks[1].cost;
}

size_t run_state_input_tokens(const struct state_run *s)
{
    return s->tasks[0].input_tokens + s->tasks[1].input_tokens;
}

/* Holds a place in the queue for the work of model `first` and those after it. */
static bool take_place(struct run *run, const struct state_run *states, size_t count, size_t first,
                       struct error *err)
{
    size_t bound = run->max_queue_tokens, tokens = 0;
    double seconds = 0;

    for (const struct state_run *s = states; s < states + count; s++)
        for (const struct task *task = s->tasks + first; task < s->tasks + MAX_VIEWS; task++)
            if (task_is_pending(task)) {
                tokens += task->cost;
                seconds += (double)task->cost * task->member->token_seconds;
            }

    double share = bound ? (double)tokens / (double)bound : 0;
    if (bound == QUEUE_AUTO)
        share = seconds * scheduler_stats(run->scheduler).slowness / QUEUE_SECONDS;
    return tokens == 0 ||
           scheduler_admit(run->scheduler, &run->place, tokens, fmin(share, LARGEST_SHARE), err);
}

/* A cascade's second model has a plan for every question, and runs only part of it. */
static void skip_needless_checks(struct state_run *s, const struct resolved *request)
{
    struct task_question *next = s->tasks[1].questions;

    for (size_t i = 0; i < request->question_count; i++) {
        if (!request->questions[i].views[1].asked)
            continue;
        if (verdict_needs_no_check(&request->questions[i], &s->evidence[i]))
            task_drop_question(next, VIEW_SKIPPED);
        next++;
    }
}

static bool run_model(struct run *run, struct state_run *states, size_t count, size_t v,
                      struct arena *arena, struct error *err)
{
    const struct runner *runner = runner_for(run->request->profile->members[v]);
    struct task **tasks = arena_alloc(arena, count, sizeof *tasks, err);

    if (!runner->uses_queue)
        scheduler_leave(run->scheduler, &run->place);
    if (!tasks || (runner->uses_queue && !take_place(run, states, count, v, err)))
        return false;
    for (;;) {
        size_t pending = 0;

        for (size_t i = 0; i < count; i++)
            if (task_is_pending(&states[i].tasks[v]))
                tasks[pending++] = &states[i].tasks[v];
        if (pending == 0)
            return true;
        if (!runner->run(tasks, pending, run->scheduler, arena, err))
            return false;
        for (size_t i = 0; i < pending; i++)
            if (task_is_pending(tasks[i]))
                task_next_round(tasks[i]);
    }
}

bool run_states(struct run *run, struct state_run *states, size_t count, struct arena *arena,
                struct error *err)
{
    bool ok = run_model(run, states, count, 0, arena, err);

    for (size_t i = 0; ok && run->request->cascades && i < count; i++)
        if (states[i].error->kind == ERR_NONE)
            skip_needless_checks(&states[i], run->request);
    if (ok && run->request->profile->member_count > 1)
        ok = run_model(run, states, count, 1, arena, err);
    scheduler_leave(run->scheduler, &run->place);
    return ok;
}

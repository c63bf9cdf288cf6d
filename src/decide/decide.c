/* A request is resolved once, and its states are then answered a chunk at a time. */
#include "decide/decide.h"
#include "decide/chunk.h"
#include "decide/internal.h"
#include "decide/run.h"
#include "decide/verdict.h"

static struct run run_for(const struct decider *d, const struct resolved *request,
                          struct call *call)
{
    return (struct run){request, d->scheduler, d->roster->options.max_queue_tokens, call};
}

static void answer_states(const struct decider *decider, const struct request *request,
                          enum fallback fallback, const struct content *states, size_t count,
                          struct call *call, struct outcome *outcomes, struct arena *arena)
{
    struct resolved resolved;
    struct run run = run_for(decider, &resolved, call);
    struct error err;
    size_t done = 0;

    for (size_t i = 0; i < count; i++)
        outcomes[i].error.kind = ERR_NONE;
    for (bool ok = resolve_request(&resolved, decider->roster, request, fallback, arena, &err);
         ok && done < count;) {
        size_t taken =
            chunk_answer(&run, states + done, count - done, outcomes + done, arena, &err);

        for (size_t i = done; i < done + taken; i++)
            if (outcomes[i].error.kind == ERR_TOO_LONG && resolved.can_fall_back)
                answer_states(decider, request, fallback + 1, &states[i], 1, call, &outcomes[i],
                              arena);
        done += taken;
        ok = taken > 0 && (done == count || call_check(call, &err));
    }
    for (; done < count; done++)
        outcomes[done].error = err;
}

void decide_many(const struct decider *decider, const struct request *request,
                 const struct content *states, size_t count, struct call *call,
                 struct outcome *outcomes, struct arena *arena)
{
    answer_states(decider, request, FALLBACK_NONE, states, count, call, outcomes, arena);
}

bool decide(const struct decider *decider, const struct request *request, struct call *call,
            struct reply *reply, struct arena *arena, struct error *err)
{
    struct outcome outcome;

    decide_many(decider, request, &request->state, 1, call, &outcome, arena);
    if (outcome.error.kind != ERR_NONE) {
        *err = outcome.error;
        return false;
    }
    *reply = outcome.reply;
    return true;
}

bool decider_accepts(const struct decider *decider, const struct request *request,
                     struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct resolved resolved;

    return resolve_request(&resolved, decider->roster, request, FALLBACK_NONE, &arena, err);
}

bool decide_evidence(const struct decider *decider, const struct request *request,
                     const size_t *readouts, double deadline, struct evidence *evidence,
                     struct arena *arena, struct error *err)
{
    struct resolved resolved;
    struct call call = {deadline};
    struct run run = run_for(decider, &resolved, &call);
    struct error problem = {0};
    struct state_texts texts = {.formats[TEXT_FORMAT_PLAIN].state = request->state};
    struct state_run s = {&texts, &problem};

    if (!resolve_for_evidence(&resolved, decider->roster, request, readouts, arena, err) ||
        (run_plan_state(&s, &run, arena) && !run_states(&run, &s, 1, arena, err)))
        return false;
    if (problem.kind != ERR_NONE || call.check_error.kind != ERR_NONE) {
        *err = problem.kind != ERR_NONE ? problem : call.check_error;
        return false;
    }
    memcpy(evidence, s.evidence, request->question_count * sizeof *evidence);
    return true;
}

bool decide_verdict(const struct decider *decider, const struct request *request,
                    const struct evidence *evidence, const struct fit *fit, struct answer *answer,
                    struct arena *arena, struct error *err)
{
    struct resolved_question q;
    struct evidence asked = *evidence;
    struct pooled pooled;

    if (!resolve_with_fit(&q, decider->roster, request, evidence->question, fit, arena, err))
        return false;
    for (size_t v = 0; v < MAX_VIEWS; v++)
        if (!q.views[v].asked || (v > 0 && verdict_needs_no_check(&q, &asked)))
            asked.views[v].status = VIEW_SKIPPED;
    pooling_run(&pooled, &q, &asked);
    return verdict_judge(answer, &q, &asked, &pooled, arena, err);
}

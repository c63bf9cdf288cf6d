/* A request's way: resolve; then, for each state, prepare, plan, run, pool and judge. */
#include "decide/decide.h"
#include "base/numbers.h"
#include "decide/internal.h"
#include "decide/run.h"
#include "decide/verdict.h"

/* Many states are answered a chunk at a time, which bounds their memory and their place in the
 * queue. A chunk fills a few passes. */
enum { CHUNK_TOKENS = 4096 };

static struct run run_for(const struct decider *d, const struct resolved *request,
                          struct call *call)
{
    return (struct run){request, d->scheduler, d->roster->options.max_queue_tokens, call};
}

static bool check_refusals(const struct profile *profile, const struct answer *answer,
                           struct error *err)
{
    unsigned refused = answer->reasons & profile->policy.refused_reasons;

    return !refused ||
           fail(err, ERR_REFUSED, "question \"%.*s\": %s refuses to give an answer marked %s",
                STR_BRIEF(answer->question->id), profile->served.name,
                reason_names[__builtin_ctz(refused)]);
}

static bool pool_and_judge(struct answer *out, const struct resolved_question *q,
                           const struct evidence *evidence, struct arena *arena, struct error *err)
{
    struct pooled pooled;

    pooling_run(&pooled, q, evidence);
    return verdict_judge(out, q, evidence, &pooled, arena, err);
}

static bool make_reply(struct reply *reply, const struct resolved *request,
                       const struct state_run *s, struct arena *arena)
{
    const struct profile *profile = request->profile;
    size_t count = request->question_count;
    struct answer *answers = arena_alloc(arena, count, sizeof *answers, s->error);

    for (size_t i = 0; answers && i < count; i++)
        if (!pool_and_judge(&answers[i], &request->questions[i], &s->evidence[i], arena,
                            s->error) ||
            !check_refusals(profile, &answers[i], s->error))
            return false;
    *reply =
        (struct reply){profile->served.name, profile->fingerprint, answers, count, s->input_tokens};
    return answers != NULL;
}

/* Answers as many of the states as fill a chunk, and gives their number, or 0 on failure. */
static size_t answer_chunk(struct run *run, const struct content *states, size_t count,
                           struct outcome *outcomes, struct arena *arena, struct error *err)
{
    CLEANUP(arena) struct arena scratch = {0};
    size_t most = min_size(count, run_most_states(run)), taken = 0;
    struct state_run *chunk = arena_alloc(&scratch, most, sizeof *chunk, err);

    if (!chunk)
        return 0;
    for (size_t tokens = 0; taken < most && tokens < CHUNK_TOKENS; taken++) {
        struct state_run *s = &chunk[taken];

        *s = (struct state_run){&states[taken], &outcomes[taken].error};
        /* A state that is refused has taken memory too. */
        tokens += run_plan_state(s, run, &scratch) ? s->cost : CHUNK_TOKENS;
    }
    if (!run_states(run, chunk, taken, &scratch, err))
        return 0;
    for (size_t i = 0; i < taken; i++)
        if (outcomes[i].error.kind == ERR_NONE)
            make_reply(&outcomes[i].reply, run->request, &chunk[i], arena);
    return taken;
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
            answer_chunk(&run, states + done, count - done, outcomes + done, arena, &err);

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
                     const size_t *readouts, struct evidence *evidence, struct arena *arena,
                     struct error *err)
{
    struct resolved resolved;
    struct call call = {0};
    struct run run = run_for(decider, &resolved, &call);
    struct error problem = {0};
    struct state_run s = {&request->state, &problem};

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

    if (!resolve_with_fit(&q, decider->roster, request, evidence->question, fit, arena, err))
        return false;
    for (size_t v = 0; v < MAX_VIEWS; v++)
        if (!q.views[v].asked || (v > 0 && verdict_needs_no_check(&q, &asked)))
            asked.views[v].status = VIEW_SKIPPED;
    return pool_and_judge(answer, &q, &asked, arena, err);
}

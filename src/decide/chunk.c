#include "decide/chunk.h"

#include "base/numbers.h"
#include "calibration/distribution.h"
#include "decide/auto_precision.h"
#include "decide/verdict.h"

/* A few passes. */
enum { CHUNK_TOKENS = 4096 };

static bool check_refusals(const struct profile *profile, const struct answer *answer,
                           struct error *err)
{
    unsigned refused = answer->reasons & profile->policy.refused_reasons;

    return !refused ||
           fail(err, ERR_REFUSED, "question \"%.*s\": %s refuses to give an answer marked %s",
                STR_BRIEF(answer->question->id), profile->served.name,
                reason_names[__builtin_ctz(refused)]);
}

/* One state of a chunk. If `auto` set readable text aside, the whole is read as well. */
struct chunk_state {
    struct state_texts texts;
    struct state_run *run, *whole; /* the second is NULL if there is no such text */
    struct error whole_error;
};

/* A whole that could not be read, or only in part, may well give another answer. */
static bool whole_disagrees(const struct chunk_state *s, const struct resolved_question *q,
                            size_t index, const struct pooled *pooled)
{
    const unsigned unread = REASON_BIT(REASON_TRUNCATED) | REASON_BIT(REASON_UNKNOWN_TOKENS) |
                            REASON_BIT(REASON_UNSUPPORTED_LANGUAGE);
    struct pooled whole;

    if (!s->whole || q->text_format != TEXT_FORMAT_AUTO)
        return false;
    if (s->whole_error.kind != ERR_NONE)
        return true;
    pooling_run(&whole, q, &s->whole->evidence[index]);
    if (whole.reasons & unread & ~pooled->reasons & ~q->profile->policy.allowed_reasons)
        return true;
    return distribution_disagree(q->question->type, pooled->p, whole.p, q->question->option_count);
}

static bool make_reply(struct reply *reply, const struct resolved *request,
                       const struct chunk_state *s, struct arena *arena)
{
    const struct profile *profile = request->profile;
    struct error *err = s->run->error;
    struct answer *answers = arena_alloc(arena, request->question_count, sizeof *answers, err);

    for (size_t i = 0; answers && i < request->question_count; i++) {
        const struct resolved_question *q = &request->questions[i];
        const struct cleaned *text = &s->texts.formats[q->text_format];
        struct pooled pooled;

        pooling_run(&pooled, q, &s->run->evidence[i]);
        if (text->shows_nothing)
            pooled.reasons |= REASON_BIT(REASON_EMPTY_STATE);
        if (whole_disagrees(s, q, i, &pooled))
            pooled.reasons |= REASON_BIT(REASON_QUOTED_TEXT);
        if (!verdict_judge(&answers[i], q, &s->run->evidence[i], &pooled, arena, err) ||
            !check_refusals(profile, &answers[i], err))
            return false;
        answers[i].set_aside = text->set_aside;
    }
    *reply =
        (struct reply){profile->served.name, request->fingerprint, answers, request->question_count,
                       s->run->input_tokens + (s->whole ? s->whole->input_tokens : 0)};
    return answers != NULL;
}

struct chunk {
    struct chunk_state *states;
    struct state_run *runs; /* one or two for each state */
    size_t state_count, run_count, tokens;
    struct arena arena;
};

static void chunk_cleanup(struct chunk *chunk)
{
    for (size_t i = 0; i < chunk->state_count; i++)
        state_texts_cleanup(&chunk->states[i].texts);
    arena_cleanup(&chunk->arena);
}

static bool add_state(struct chunk *chunk, const struct run *run, struct content state,
                      struct error *err)
{
    struct chunk_state *s = &chunk->states[chunk->state_count++];

    s->run = &chunk->runs[chunk->run_count++];
    *s->run = (struct state_run){&s->texts, err};
    if (!run_clean_state(&s->texts, run, state, &chunk->arena, err))
        return false;

    bool has_whole = s->texts.formats[TEXT_FORMAT_AUTO].whole.json;

    s->run->avoids_int8 = has_whole; /* drift could decide whether the two readings agree */
    if (!run_plan_state(s->run, run, &chunk->arena))
        return false;
    chunk->tokens += s->run->cost;
    if (!has_whole)
        return true;
    s->whole = &chunk->runs[chunk->run_count++];
    *s->whole = (struct state_run){&s->texts, &s->whole_error, .reads_whole = true,
                                   .spent = s->run->spent, .avoids_int8 = true};

    bool planned = run_plan_state(s->whole, run, &chunk->arena);
    chunk->tokens += s->whole->cost;
    return planned;
}

/* Whether the step's next pass would hold one more state, as costly as any so far. */
static bool pass_has_room(const struct chunk *chunk, size_t step, const struct model *model)
{
    size_t total = 0, costliest = 0;

    for (size_t i = 0; i < chunk->run_count; i++) {
        total += chunk->runs[i].tasks[step].cost;
        costliest = max_size(costliest, chunk->runs[i].tasks[step].cost);
    }
    return total + costliest <= model->limits.tokens;
}

/* With experts a chunk is one pass: a state that spilled over would have them all read again. */
static bool has_room(const struct chunk *chunk, const struct resolved *request)
{
    for (size_t step = 0; step < request->step_count; step++) {
        const struct model *model = request->steps[step].member->model;

        if (model && model->traits.has_experts)
            return pass_has_room(chunk, step, model);
    }
    return chunk->tokens < CHUNK_TOKENS;
}

size_t chunk_answer(struct run *run, const struct content *states, size_t count,
                    struct outcome *outcomes, struct arena *arena, struct error *err)
{
    CLEANUP(chunk) struct chunk chunk = {0};
    size_t most = min_size(count, run_most_states(run));

    chunk.states = arena_alloc(&chunk.arena, most, sizeof *chunk.states, err);
    chunk.runs = arena_alloc(&chunk.arena, 2 * most, sizeof *chunk.runs, err);
    if (!chunk.states || !chunk.runs)
        return 0;
    for (size_t i = 0; i < most && has_room(&chunk, run->request); i++) {
        if (i > 0 && !call_check(run->call, err)) /* cleaning can be slow, and yield few tokens */
            return 0;
        if (!add_state(&chunk, run, states[i], &outcomes[i].error))
            break; /* a state that is refused has taken memory too */
    }
    if (run->call->only_plans)
        return chunk.state_count;
    if (!run_states(run, chunk.runs, chunk.run_count, &chunk.arena, err) ||
        !auto_precision_repeat(run, chunk.runs, chunk.run_count, &chunk.arena, err))
        return 0;
    for (size_t i = 0; i < chunk.state_count; i++) {
        if (chunk.states[i].whole_error.kind == ERR_MEMORY)
            outcomes[i].error = chunk.states[i].whole_error;
        if (outcomes[i].error.kind == ERR_NONE)
            make_reply(&outcomes[i].reply, run->request, &chunk.states[i], arena);
    }
    return chunk.state_count;
}

#include "base/numbers.h"
#include "decide/hearing.h"

/* Many states are heard a sitting at a time, which bounds their memory and their place in the
 * queue. A sitting fills a few passes. */
enum { SITTING_TOKENS = 4096, SITTING_STATES = 256 };

static bool find_rules(struct rules *out, const struct decider *d, const struct request *request,
                       struct arena *arena, struct error *err)
{
    out->profile = roster_find(d, request->model, arena, err);
    if (!out->profile)
        return false;
    out->thresholds = thresholds_strictest(
        request->thresholds,
        thresholds_strictest(out->profile->policy.thresholds, d->options.thresholds));
    return true;
}

static bool hearing_open(struct hearing *h, struct arena *arena, struct error *err)
{
    const struct request *request = h->request;
    struct route *routes = arena_alloc(arena, request->question_count, sizeof *routes, err);

    if (!routes || !find_rules(&h->rules, h->decider, request, arena, err))
        return false;
    for (size_t i = 0; i < request->question_count; i++) {
        const struct question *question = &request->questions[i];

        if (!route_find(&routes[i], h->rules.profile, question, arena, err))
            return false;
        if (!h->exhaustive && !routes[i].asked[0] && !routes[i].asked[1])
            return fail(
                err, ERR_REQUEST,
                "question \"%.*s\": %s is an embedding model, which measures what a text is "
                "about and cannot tell yes from no; fit this noul to labelled rows with "
                "`umpire calibrate`, or ask another model",
                STR_BRIEF(question->id), h->rules.profile->members[0]->name);
    }
    h->routes = routes;
    return true;
}

bool decider_accepts(const struct decider *decider, const struct request *request,
                     struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};

    return hearing_open(&(struct hearing){decider, request}, &arena, err);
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

static bool conclude(struct reply *reply, const struct hearing *h, const struct matter *m,
                     struct arena *arena)
{
    const struct profile *profile = h->rules.profile;
    size_t count = h->request->question_count;
    struct answer *answers = arena_alloc(arena, count, sizeof *answers, m->error);

    for (size_t i = 0; answers && i < count; i++)
        if (!verdict_reach(&answers[i], &h->rules, &h->routes[i], &m->evidence[i], arena,
                           m->error) ||
            !check_refusals(profile, &answers[i], m->error))
            return false;
    *reply = (struct reply){profile->served.name, profile->fingerprint, answers, count,
                            matter_input_tokens(m)};
    return answers != NULL;
}

/* Answers as many of the states as fill a sitting, and gives their number, or 0 on failure. */
static size_t sit(struct hearing *h, const struct content *states, size_t count,
                  struct outcome *outcomes, struct arena *arena, struct error *err)
{
    CLEANUP(arena) struct arena scratch = {0};
    /* A remote takes them in turn, and the deadline must not undo those that it has answered. */
    size_t most = h->rules.profile->members[0]->remote ? 1 : min_size(count, SITTING_STATES);
    size_t taken = 0;
    struct matter *matters = arena_alloc(&scratch, most, sizeof *matters, err);

    if (!matters)
        return 0;
    for (size_t tokens = 0; taken < most && tokens < SITTING_TOKENS; taken++) {
        matters[taken] = (struct matter){&states[taken], &outcomes[taken].error};
        /* A state that is refused has taken memory too. */
        tokens += matter_open(&matters[taken], h, &scratch) ? matter_cost(&matters[taken])
                                                            : SITTING_TOKENS;
    }
    if (!hearing_run(h, matters, taken, &scratch, err))
        return 0;
    for (size_t i = 0; i < taken; i++)
        if (outcomes[i].error.kind == ERR_NONE)
            conclude(&outcomes[i].reply, h, &matters[i], arena);
    return taken;
}

void decide_many(const struct decider *decider, const struct request *request,
                 const struct content *states, size_t count, struct call *call,
                 struct outcome *outcomes, struct arena *arena)
{
    struct hearing h = {.decider = decider, .request = request, .call = call};
    struct error err;
    size_t done = 0;

    for (size_t i = 0; i < count; i++)
        outcomes[i].error.kind = ERR_NONE;
    for (bool ok = hearing_open(&h, arena, &err); ok && done < count;) {
        size_t taken = sit(&h, states + done, count - done, outcomes + done, arena, &err);

        done += taken;
        ok = taken > 0 && (done == count || call_may_go_on(call, &err));
    }
    for (; done < count; done++)
        outcomes[done].error = err;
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

bool decide_evidence(const struct decider *decider, const struct request *request,
                     const size_t *readouts, struct evidence *evidence, struct arena *arena,
                     struct error *err)
{
    struct call call = {0};
    struct hearing h = {decider, request, .call = &call, .exhaustive = true, .readouts = readouts};
    struct error problem = {0};
    struct matter m = {&request->state, &problem};

    if (!hearing_open(&h, arena, err) ||
        (matter_open(&m, &h, arena) && !hearing_run(&h, &m, 1, arena, err)))
        return false;
    if (problem.kind != ERR_NONE) {
        *err = problem;
        return false;
    }
    memcpy(evidence, m.evidence, request->question_count * sizeof *evidence);
    return true;
}

bool decide_verdict(const struct decider *decider, const struct request *request,
                    const struct evidence *evidence, const struct fit *fit, struct answer *answer,
                    struct arena *arena, struct error *err)
{
    struct rules rules;

    if (!find_rules(&rules, decider, request, arena, err))
        return false;

    struct route route = route_with_fit(rules.profile, evidence->question, fit);
    return verdict_reach(answer, &rules, &route, evidence, arena, err);
}

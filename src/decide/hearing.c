#include "decide/hearing.h"

#include "base/clock.h"
#include "decide/planning.h"

#include <math.h>

/* The work that an automatic queue holds, which with its side is inside the SDKs' 10 s; and the
 * most of any queue that one request counts as, so that there is always room beside a long one. */
#define QUEUE_SECONDS 6.0
#define LARGEST_SHARE 0.75

static enum long_state long_state_of(const struct hearing *h)
{
    const enum long_state levels[] = {h->request->long_state, h->decider->options.long_state,
                                      h->rules.profile->policy.long_state,
                                      h->decider->config->options.long_state};

    for (size_t i = 0; i < COUNT_OF(levels); i++)
        if (levels[i] != LONG_STATE_DEFAULT)
            return levels[i];
    return LONG_STATE_DEFAULT; /* windows, or what another umpire is set to */
}

static struct contest contest_for(const struct hearing *h, const struct route *route, size_t v,
                                  struct view *view)
{
    const struct fit_match *match = &route->matches[v];
    struct contest c = {.question = route->question,
                        .readout = h->rules.profile->members[v]->identity.default_readout,
                        .only_checks = v > 0 && route->asked[0],
                        .view = view};

    if (match->fit) {
        c.question = &match->question;
        c.order = match->order;
        c.readout = match->readouts[route_slot(route, v)];
        c.wants_features = match->uses_features[route_slot(route, v)];
    }
    if (h->readouts)
        c.readout = h->readouts[v];
    c.wants_features |= h->exhaustive;
    return c;
}

/* `first_has_run` lets a cascade leave out the questions that are settled. */
static bool open_inquiry(struct matter *m, const struct hearing *h, size_t v, bool first_has_run,
                         struct arena *arena)
{
    const struct member *member = h->rules.profile->members[v];
    size_t budget = h->decider->options.max_request_tokens;
    struct inquiry *q = &m->inquiries[v];

    *q = (struct inquiry){
        .member = member,
        .state = m->state,
        .language = h->request->language,
        .long_state = long_state_of(h),
        .budget = budget ? budget : member_budget(member),
        .may_stretch = !budget && h->request->question_count == 1,
        .contests = arena_alloc(arena, h->request->question_count, sizeof *q->contests, m->error),
        .excuse = &h->call->check_error,
        .arena = arena,
    };
    if (!q->contests)
        return false;
    for (size_t i = 0; i < h->request->question_count; i++) {
        const struct route *route = &h->routes[i];
        struct view *view = &m->evidence[i].views[v];

        *view = (struct view){.status = VIEW_SKIPPED};
        if (h->exhaustive ||
            (route->asked[v] &&
             !(first_has_run && cascade_settles(&h->rules, route, &m->evidence[i]))))
            q->contests[q->contest_count++] = contest_for(h, route, v, view);
    }
    return inquiry_begin(q, m->error);
}

bool matter_open(struct matter *m, const struct hearing *h, struct arena *arena)
{
    double start = clock_seconds(), spent = 0;
    bool ok = true;

    m->evidence = arena_alloc(arena, h->request->question_count, sizeof *m->evidence, m->error);
    if (!m->evidence)
        return false;
    for (size_t i = 0; i < h->request->question_count; i++)
        m->evidence[i] = (struct evidence){h->routes[i].question, m->state->json};
    for (size_t v = 0; ok && v < h->rules.profile->member_count; v++) {
        ok = open_inquiry(m, h, v, false, arena);
        spent += (double)m->inquiries[v].cost / (double)m->inquiries[v].budget;
    }
    h->call->tokenize_seconds += clock_seconds() - start;
    return ok && (spent <= 1 || refuse_cost(m->inquiries[0].budget, m->error));
}

size_t matter_cost(const struct matter *m)
{
    return m->inquiries[0].cost + m->inquiries[1].cost;
}

size_t matter_input_tokens(const struct matter *m)
{
    return m->inquiries[0].input_tokens + m->inquiries[1].input_tokens;
}

static bool is_pending(const struct matter *m, size_t v)
{
    return m->error->kind == ERR_NONE && m->inquiries[v].heat_count > 0;
}

/* Holds a place for the work of view `first` and those after it. */
static bool take_place(struct hearing *h, const struct matter *matters, size_t count, size_t first,
                       struct error *err)
{
    size_t bound = h->decider->options.max_queue_tokens, tokens = 0;
    double seconds = 0;

    for (const struct matter *m = matters; m < matters + count; m++)
        for (size_t v = first; v < h->rules.profile->member_count; v++)
            if (is_pending(m, v)) {
                tokens += m->inquiries[v].cost;
                seconds += (double)m->inquiries[v].cost * m->inquiries[v].member->token_seconds;
            }

    double share = bound ? (double)tokens / (double)bound : 0;
    if (bound == QUEUE_AUTO)
        share = seconds * scheduler_stats(h->decider->scheduler).slowness / QUEUE_SECONDS;
    return tokens == 0 || scheduler_admit(h->decider->scheduler, &h->ticket, tokens,
                                          fmin(share, LARGEST_SHARE), err);
}

/* Lists the sequences of the round at hand. Without `out` it only counts them. */
static size_t list_sequences(const struct sequence **out, const struct matter *matters,
                             size_t count, size_t v)
{
    size_t listed = 0;

    for (const struct matter *m = matters; m < matters + count; m++)
        for (size_t i = 0; is_pending(m, v) && i < m->inquiries[v].plan_count; i++) {
            const struct plan *plan = &m->inquiries[v].plans[i];

            for (size_t k = 0; out && k < plan->sequence_count; k++)
                out[listed + k] = &plan->sequences[k];
            listed += plan->sequence_count;
        }
    return listed;
}

static bool run_local(struct hearing *h, struct matter *matters, size_t count, size_t v,
                      struct arena *arena, struct error *err)
{
    const struct member *member = h->rules.profile->members[v];
    struct work work = {member->model, member->token_seconds};

    if (!take_place(h, matters, count, v, err))
        return false;
    while ((work.count = list_sequences(NULL, matters, count, v)) > 0) {
        const struct sequence **sequences = arena_alloc(arena, work.count, sizeof *sequences, err);

        if (!sequences)
            return false;
        list_sequences(sequences, matters, count, v);
        work.sequences = sequences;
        if (!scheduler_run(h->decider->scheduler, &work, h->call, err))
            return false;
        for (struct matter *m = matters; m < matters + count; m++)
            if (is_pending(m, v))
                inquiry_advance(&m->inquiries[v], m->error);
    }
    return true;
}

static bool only_checks(const struct inquiry *q)
{
    for (size_t i = 0; i < q->contest_count; i++)
        if (!q->contests[i].only_checks)
            return false;
    return true;
}

static bool run_remote(struct hearing *h, struct matter *m, size_t v, struct error *err)
{
    struct inquiry *q = &m->inquiries[v];
    double start = clock_seconds();
    struct error problem = {0};

    while (is_pending(m, v) && inquiry_ask_remote(q, h->call, &problem) &&
           inquiry_advance(q, &problem))
        ;
    h->call->compute_seconds += clock_seconds() - start;
    if (problem.kind == ERR_NONE)
        return true;

    bool remote_failed = problem.kind != ERR_CANCELLED && problem.kind != ERR_MEMORY;
    if (remote_failed && only_checks(q)) {
        *q->excuse = problem;
        inquiry_abandon(q);
        return true;
    }
    if (remote_failed) {
        *m->error = problem;
        return true;
    }
    *err = problem;
    return false;
}

static bool run_view(struct hearing *h, struct matter *matters, size_t count, size_t v,
                     struct arena *arena, struct error *err)
{
    bool cascades = v > 0 && h->rules.profile->policy.mode == MODE_CASCADE && !h->exhaustive;

    for (struct matter *m = matters; cascades && m < matters + count; m++)
        if (m->error->kind == ERR_NONE)
            open_inquiry(m, h, v, true, arena);
    if (h->rules.profile->members[v]->model)
        return run_local(h, matters, count, v, arena, err);

    scheduler_leave(h->decider->scheduler, &h->ticket);
    for (size_t i = 0; i < count; i++)
        if (!run_remote(h, &matters[i], v, err))
            return false;
    return true;
}

bool hearing_run(struct hearing *h, struct matter *matters, size_t count, struct arena *arena,
                 struct error *err)
{
    bool ok = true;

    for (size_t v = 0; ok && v < h->rules.profile->member_count; v++)
        ok = run_view(h, matters, count, v, arena, err);
    scheduler_leave(h->decider->scheduler, &h->ticket);
    return ok;
}

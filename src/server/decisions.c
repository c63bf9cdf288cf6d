#include "server/decisions.h"

#include "api/jev.h"
#include "base/clock.h"
#include "base/numbers.h"
#include "server/body.h"
#include "server/metrics.h"
#include "server/recording.h"

#include <stdio.h>

enum { LOGGED_STATE_BYTES = 2048 };

static bool check_count(struct http_exchange *x, const char *name, size_t count, size_t limit)
{
    return count <= limit || exchange_refuse(x, STATUS_BAD_REQUEST, NULL,
                                             "Too many %s. Must have at most %zu %s (max_%s).",
                                             name, limit, name, name);
}

static bool read_body(struct http_exchange *x, struct parsed *p,
                      bool (*parse)(struct parsed *, struct str, struct error *))
{
    const struct settings *settings = &x->service->settings;
    double start = clock_seconds();
    struct error err;

    if (!body_decode(x))
        return false;

    struct str body = buffer_str(&x->body);
    size_t footprint = request_footprint(body);

    if (str_starts_with(body, BYTE_ORDER_MARK))
        return exchange_refuse(x, STATUS_BAD_REQUEST, NULL,
                               "The request opens with a byte order mark. Send UTF-8 without one.");
    if (!exchange_hold(x, footprint))
        return false;
    if (!parse(p, body, &err))
        return exchange_fail(x, &p->fault, &err);
    exchange_drop_body(x, footprint);
    x->seconds[STAGE_PARSE] = clock_seconds() - start;
    x->questions = p->request.question_count;
    x->states = p->state_count;
    return check_count(x, "questions", x->questions, settings->max_questions) &&
           check_count(x, "states", x->states, settings->max_states) &&
           exchange_hold(x, (x->server->store ? 2 : 1) * max_size(x->states, 1) *
                                (reply_footprint(&p->request) + sizeof(struct outcome)));
}

static bool is_abandoned(void *exchange)
{
    const struct http_exchange *x = exchange;

    return x->server->out_of_time || exchange_client_gone(x);
}

static struct call begin_call(struct http_exchange *x)
{
    return (struct call){
        .deadline = x->start + x->seconds[STAGE_UPLOAD] + x->service->settings.timeout,
        .abandoned = is_abandoned,
        .context = x,
    };
}

static void end_call(struct http_exchange *x, const struct call *call)
{
    x->seconds[STAGE_TOKENIZE] = call->tokenize_seconds;
    x->seconds[STAGE_QUEUE] = call->queue_seconds;
    x->seconds[STAGE_COMPUTE] = call->compute_seconds;
    if (call->check_error.kind != ERR_NONE)
        log_warning("%s: the second model failed: %s", x->id, call->check_error.message);
}

static void fail_call(struct http_exchange *x, const struct error *err)
{
    if (err->kind == ERR_CANCELLED && x->server->out_of_time)
        exchange_refuse(x, STATUS_UNAVAILABLE, "not_ready", "The server is shutting down.");
    else
        exchange_fail(x, NULL, err);
}

static void keep_state_for_log(struct http_exchange *x, struct str state)
{
    if (x->service->settings.log_states && x->state.length < LOGGED_STATE_BYTES) {
        buffer_add(&x->state, x->state.length > 0 ? STR("\n") : STR(""));
        buffer_add(&x->state, (struct str){state.data, min_size(state.length, LOGGED_STATE_BYTES)});
    }
}

static void add_reply(struct http_exchange *x, const struct reply *reply)
{
    reply_write(&x->reply, reply);
    metrics_count_reply(x->server->metrics, reply);
    snprintf(x->model, sizeof x->model, "%s", reply->model);
    x->tokens += reply->input_tokens;
    for (size_t i = 0; i < reply->answer_count; i++)
        x->reviews += reply->answers[i].reasons != 0;
}

void decisions_answer_one(struct http_exchange *x)
{
    CLEANUP(parsed) struct parsed p = {0};
    CLEANUP(recording) struct recording recording = {x, &p};
    struct call call = begin_call(x);
    struct reply reply;
    struct error err;

    if (!read_body(x, &p, request_parse))
        return;
    keep_state_for_log(x, p.request.state.text);

    bool answered = recording_open(&recording, &err) &&
                    decide(x->service->decider, &p.request, &call, &reply, &p.arena, &err);
    end_call(x, &call);
    if (!answered) {
        fail_call(x, &err);
        return;
    }
    recording_add(&recording, p.request.state, &reply);
    recording_finish(&recording);
    add_reply(x, &reply);
    exchange_reply(x, STATUS_OK, "application/json");
}

/* A batch's states that could be read, in order, and what became of each. */
struct batch_states {
    struct content *states;
    struct outcome *outcomes;
    size_t count;
};

static bool read_states(struct batch_states *batch, struct parsed *p, struct error *err)
{
    batch->states = arena_alloc(&p->arena, p->state_count, sizeof *batch->states, err);
    batch->outcomes = arena_alloc(&p->arena, p->state_count, sizeof *batch->outcomes, err);
    if (!batch->states || !batch->outcomes)
        return false;
    for (size_t i = 0; i < p->state_count; i++) {
        if (request_read_batch_state(&batch->states[batch->count], p, i, err))
            batch->count++;
        else if (err->kind != ERR_REQUEST)
            return false;
    }
    return true;
}

/* An error that is about the whole request rather than one state, or NULL. */
static const struct error *shared_failure(const struct batch_states *batch)
{
    const struct error *busy = NULL;
    bool has_answers = false;

    for (size_t i = 0; i < batch->count; i++) {
        const struct error *err = &batch->outcomes[i].error;

        if (err->kind == ERR_CANCELLED)
            return err;
        if (err->kind == ERR_BUSY)
            busy = err;
        has_answers |= err->kind == ERR_NONE;
    }
    return has_answers ? NULL : busy;
}

static void write_results(struct http_exchange *x, struct parsed *p,
                          const struct batch_states *batch)
{
    const json_t *states = json_object_get(p->json, "states");
    struct content unused;
    struct error err;

    buffer_add(&x->reply, STR("{\"results\":["));
    for (size_t i = 0, next = 0; i < p->state_count; i++) {
        const struct outcome *outcome = &batch->outcomes[next];
        bool was_read =
            next < batch->count && batch->states[next].json == json_array_get(states, i);

        buffer_add(&x->reply, i > 0 ? STR(",") : STR(""));
        if (!was_read && !request_read_batch_state(&unused, p, i, &err)) /* again, for its fault */
            exchange_fail_state(x, i, &p->fault, &err);
        else if (outcome->error.kind != ERR_NONE)
            exchange_fail_state(x, i, NULL, &outcome->error);
        else
            add_reply(x, &outcome->reply);
        next += was_read;
    }
    buffer_add(&x->reply, STR("]}"));
}

void decisions_answer_batch(struct http_exchange *x)
{
    CLEANUP(parsed) struct parsed p = {0};
    CLEANUP(recording) struct recording recording = {x, &p};
    struct call call = begin_call(x);
    struct batch_states batch = {0};
    struct error err;

    if (!read_body(x, &p, request_parse_batch))
        return;
    if (!recording_open(&recording, &err) ||
        !decider_accepts(x->service->decider, &p.request, &err) || !read_states(&batch, &p, &err)) {
        exchange_fail(x, NULL, &err);
        return;
    }
    for (size_t i = 0; i < batch.count; i++)
        keep_state_for_log(x, batch.states[i].text);
    decide_many(x->service->decider, &p.request, batch.states, batch.count, &call, batch.outcomes,
                &p.arena);
    end_call(x, &call);

    const struct error *failure = shared_failure(&batch);
    if (failure) {
        fail_call(x, failure);
        return;
    }
    for (size_t i = 0; i < batch.count; i++)
        if (batch.outcomes[i].error.kind == ERR_NONE)
            recording_add(&recording, batch.states[i], &batch.outcomes[i].reply);
    recording_finish(&recording);
    write_results(x, &p, &batch);
    exchange_reply(x, STATUS_OK, "application/json");
}

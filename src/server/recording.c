#include "server/recording.h"

#include "base/numbers.h"
#include "server/store_metrics.h"
#include "store/writer.h"

bool recording_open(struct recording *r, struct error *err)
{
    struct review_loop *loop = r->x->server->loop;

    return !loop ||
           review_ticket_open(&r->ticket, loop, &r->parsed->request, &r->parsed->arena, err);
}

static bool begin(struct recording *r, struct error *err)
{
    struct parsed *p = r->parsed;

    r->replies = arena_alloc(&p->arena, max_size(p->state_count, 1), sizeof(struct reply *), err);
    r->plans = arena_alloc(&p->arena, p->request.question_count, sizeof *r->plans, err);
    if (r->replies && r->plans)
        r->batch = decision_batch_create(&p->request, json_object_get(p->json, "questions"),
                                         json_object_get(p->json, "x_umpire"), err);
    return r->batch;
}

static bool add(struct recording *r, const json_t *state, struct reply *reply, struct error *err)
{
    struct store_key *id = arena_alloc(&r->parsed->arena, 1, sizeof *id, err);

    if (!id || (!r->batch && !begin(r, err)))
        return false;
    for (size_t i = 0; i < reply->answer_count; i++)
        r->plans[i] =
            (struct audit_plan){review_ticket_audit_rate(&r->ticket, i),
                                review_ticket_version(&r->ticket, i, &reply->answers[i]),
                                review_ticket_teachers_opinion(&r->ticket, &reply->answers[i])};

    const struct stored_decision *d = decision_batch_add(r->batch, state, reply, r->plans, err);
    if (!d)
        return false;
    *id = d->id;
    reply->id = id->hex;
    r->replies[r->batch->count - 1] = reply;
    return true;
}

void recording_add(struct recording *r, struct content state, struct reply *reply)
{
    if (!r->x->server->store)
        return;
    store_metrics_count_answers(r->x->server->store_metrics, reply);
    review_ticket_observe(&r->ticket, state.text, reply);
    if (add(r, state.json, reply, &(struct error){0}))
        return;
    reply->not_stored = write_outcome_names[WRITE_UNAVAILABLE];
    store_metrics_count_decisions(r->x->server->store_metrics, WRITE_UNAVAILABLE, 1);
}

void recording_finish(struct recording *r)
{
    size_t count = r->batch ? r->batch->count : 0;

    if (count == 0)
        return;

    enum write_outcome outcome = store_writer_write(r->x->server->writer, TAKE(r->batch));
    store_metrics_count_decisions(r->x->server->store_metrics, outcome, count);
    for (size_t i = 0; i < count && outcome != WRITE_STORED; i++) {
        r->replies[i]->id = NULL;
        r->replies[i]->not_stored = write_outcome_names[outcome];
    }
}

void recording_cleanup(struct recording *r)
{
    decision_batch_destroy(r->batch);
    review_ticket_cleanup(&r->ticket);
}

/* The loop's part in a request. */
#include "learn/threshold.h"
#include "review/loop.h"
#include "review/state.h"

#include <math.h>
#include <xxhash.h>

struct ticket_question {
    struct store_key key;
    struct loaded_version *version;
    double audit_rate;
};

bool review_ticket_open(struct review_ticket *ticket, struct review_loop *loop,
                        struct request *request, struct arena *arena, struct error *err)
{
    size_t count = request->question_count;
    struct question_version *versions = arena_alloc(arena, count, sizeof *versions, err);
    struct ticket_question *questions = arena_alloc(arena, count, sizeof *questions, err);
    double target = loop->options.max_error;

    if (!versions || !questions)
        return false;
    for (size_t i = 0; i < count; i++)
        if (!store_question_key(&questions[i].key, &request->questions[i], err))
            return false;
    pthread_mutex_lock(&loop->lock);
    for (size_t i = 0; i < count; i++) {
        const struct tracked_question *q = tracked_find(loop, &questions[i].key);
        struct loaded_version *version = loaded_version_retain(q ? q->standing.version : NULL);

        questions[i].version = version;
        questions[i].audit_rate = tracked_audit_rate(loop, q);
        versions[i] = (struct question_version){
            version ? version->calibration : NULL, version ? version->tuned : NULL,
            .needs_calibration = target > 0 && target < DEFAULT_MAX_ERROR,
            .is_stale = q && q->standing.stored.stale};
    }
    pthread_mutex_unlock(&loop->lock);
    *ticket = (struct review_ticket){loop, questions, count};
    request->versions = versions;
    return true;
}

void review_ticket_cleanup(struct review_ticket *ticket)
{
    for (size_t i = 0; i < ticket->count; i++)
        loaded_version_release(ticket->questions[i].version);
}

double review_ticket_audit_rate(const struct review_ticket *ticket, size_t question)
{
    return ticket->questions[question].audit_rate;
}

int64_t review_ticket_version(const struct review_ticket *ticket, size_t question,
                              const struct answer *answer)
{
    const struct loaded_version *version = ticket->questions[question].version;

    return version && strcmp(version->id, answer->calibration) == 0 ? version->number : 0;
}

const struct opinion *review_ticket_teachers_opinion(const struct review_ticket *ticket,
                                                     const struct answer *answer)
{
    const char *teacher = ticket->loop->options.teacher;

    for (size_t i = 0; teacher && i < answer->opinion_count; i++)
        if (strcmp(answer->opinions[i].model, teacher) == 0)
            return &answer->opinions[i];
    return NULL;
}

void review_ticket_observe(const struct review_ticket *ticket, struct str state,
                           const struct reply *reply)
{
    uint64_t hash = XXH3_64bits(state.data, state.length);

    for (size_t i = 0; i < ticket->count; i++) {
        const struct loaded_version *version = ticket->questions[i].version;
        struct answer answer = reply->answers[i];

        if (review_ticket_version(ticket, i, &answer) == 0)
            continue;
        if (version->is_one_model && answer.opinion_count > 0)
            answer.probabilities = answer.opinions[0].probabilities;
        pthread_mutex_lock(&ticket->loop->lock);

        struct tracked_question *q = tracked_find(ticket->loop, &ticket->questions[i].key);
        if (q) {
            drift_observe(&q->drift, &version->drift, hash, &answer);
            q->highest_drift = fmax(q->highest_drift, drift_score(&q->drift));
        }
        pthread_mutex_unlock(&ticket->loop->lock);
    }
}

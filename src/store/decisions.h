/* One request's decisions as rows, which borrow nothing, so another thread can write them. */
#pragma once

#include "api/answer.h"
#include "store/db.h"
#include "store/questions.h"

struct audit_plan {
    double rate;                    /* the chance that the answer is drawn for the random sample */
    int64_t version;                /* that answered; 0 for none */
    const struct opinion *teachers; /* if the teacher was asked, which then need not be again */
};

struct stored_question {
    struct str name, definition;
    struct store_key key;
};

struct stored_answer {
    struct audit_plan plan;
    bool is_audited, is_queued;
    const char *calibration;
    const char *teacher; /* or NULL: who has given `taught` as its label */
    struct str option, probabilities, taught;
    const char *shown; /* to a reviewer; NULL if it is labelled blind */
    double confidence, priority;
    unsigned reasons;
};

struct stored_decision {
    struct store_key id, state_key;
    struct str state;
    const char *model, *fingerprint;
    struct stored_answer *answers; /* one for each question; NULL if none was asked */
    bool is_random;                /* with no answers: it counts as drawn at random */
    struct stored_decision *next;
};

struct decision_batch {
    double created_at;
    const char *settings;
    struct stored_question *questions;
    size_t question_count;
    struct stored_decision *first, *last;
    size_t count;
    struct arena arena;
};

/* `questions` and `settings` are the JSON that the request was read from; the second may be NULL.
 */
struct decision_batch *decision_batch_create(const struct request *request, const json_t *questions,
                                             const json_t *settings, struct error *err);
void decision_batch_destroy(struct decision_batch *batch);
DEFINE_CLEANUP(decision_batch)

/* Gives it an id, and draws for the audit. There is a plan for each answer. */
struct stored_decision *decision_batch_add(struct decision_batch *batch, const json_t *state,
                                           const struct reply *reply,
                                           const struct audit_plan *plans, struct error *err);

/* A text that comes with labels and is not answered. Its id is a digest of it and the questions,
 * so that adding it twice changes nothing. */
struct stored_decision *decision_batch_add_text(struct decision_batch *batch, const json_t *state,
                                                struct error *err);

/* Inside a transaction. It also queues what needs a label. */
bool decision_batch_write(struct db *db, const struct decision_batch *batch, struct error *err);

/* Whether it has the form of an id. */
bool store_is_id(struct str text);

/* Gathers evidence: a profile's models hear one set of questions about some states, one model
 * after the other, each in passes that all the states share. */
#pragma once

#include "decide/decider.h"
#include "decide/inquiry.h"
#include "decide/verdict.h"

struct hearing {
    const struct decider *decider;
    const struct request *request;
    struct rules rules;
    const struct route *routes; /* one for each question */
    struct call *call;
    struct ticket ticket;

    /* For decide_evidence(): every model on every question, with features. */
    bool exhaustive;
    const size_t *readouts;
};

/* One state's part in it. */
struct matter {
    const struct content *state;
    struct error *error; /* once it is set, the matter is passed over */
    struct evidence *evidence;
    struct inquiry inquiries[MAX_VIEWS];
};

/* Plans a matter and checks its budget. No model has run by then. */
bool matter_open(struct matter *m, const struct hearing *h, struct arena *arena);

/* The tokens that it is foreseen to cost, and those that it has cost. */
size_t matter_cost(const struct matter *m);
size_t matter_input_tokens(const struct matter *m);

/* Fills in the matters' evidence or errors. It fails only for what would fail any matter: a full
 * queue, the deadline, or a caller who has gone. */
bool hearing_run(struct hearing *h, struct matter *matters, size_t count, struct arena *arena,
                 struct error *err);

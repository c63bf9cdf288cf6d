/* Keeps a request's decisions in the store, if there is one. The store never fails a request.
 *
 *     CLEANUP(recording) struct recording recording = {x, &parsed};
 *     recording_open(&recording, err);         now the request has its versions
 *     recording_add(&recording, state, &reply);
 *     recording_finish(&recording);            now the reply has `id` or `not_stored`
 */
#pragma once

#include "api/jev.h"
#include "review/loop.h"
#include "server/exchange.h"
#include "store/decisions.h"

struct recording {
    struct http_exchange *x;
    struct parsed *parsed;
    struct review_ticket ticket;
    struct decision_batch *batch;
    struct reply **replies; /* of those in the batch */
    struct audit_plan *plans;
};

bool recording_open(struct recording *recording, struct error *err);

/* The reply must stay where it is until the recording is finished. */
void recording_add(struct recording *recording, struct content state, struct reply *reply);
void recording_finish(struct recording *recording);
void recording_cleanup(struct recording *recording);

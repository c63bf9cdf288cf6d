/* Keeps a request's decisions in the store, if there is one. Nothing here fails a request.
 *
 *     CLEANUP(recording) struct recording recording = {x, &parsed};
 *     recording_add(&recording, state, &reply);
 *     recording_finish(&recording);            now the reply has `id` or `not_stored`
 */
#pragma once

#include "api/jev.h"
#include "server/exchange.h"
#include "store/decisions.h"

struct recording {
    struct http_exchange *x;
    struct parsed *parsed;
    struct decision_batch *batch;
    struct reply **replies; /* of those in the batch */
    struct audit_plan *plans;
};

/* The reply must stay where it is until the recording is finished. */
void recording_add(struct recording *recording, const json_t *state, struct reply *reply);
void recording_finish(struct recording *recording);
void recording_cleanup(struct recording *recording);

/* The review loop inside the daemon. A thread follows the store: it loads the versions in force,
 * tests the audits, and keeps a learner running. Requests only read what it has left for them.
 *
 *     CLEANUP(review_ticket) struct review_ticket ticket = {0};
 *     review_ticket_open(&ticket, loop, &request, arena, err) && decide(decider, &request, ...);
 *     review_ticket_observe(&ticket, request.state.text, &reply);
 */
#pragma once

#include "base/buffer.h"
#include "decide/decide.h"
#include "review/options.h"

/* Reads the store once before it returns, but does not need it to be there. The options' flags and
 * models must outlive the loop. */
struct review_loop *review_loop_start(const struct review_loop_options *options,
                                      const struct decider *decider, struct error *err);
void review_loop_destroy(struct review_loop *loop);
DEFINE_CLEANUP(review_loop)

/* Call it before the first request. A rate that the user gave is raised in fewer cases. */
void review_loop_set_audit_rate(struct review_loop *loop, double rate, bool is_given);

/* One request's hold on its questions' versions. Starts as {0}, and must outlive the reply. */
struct review_ticket {
    struct review_loop *loop;
    struct ticket_question *questions;
    size_t count;
};

/* Gives the request its versions. It never waits for the store. */
bool review_ticket_open(struct review_ticket *ticket, struct review_loop *loop,
                        struct request *request, struct arena *arena, struct error *err);
void review_ticket_cleanup(struct review_ticket *ticket);

/* Shows an answered state to the drift alarms. */
void review_ticket_observe(const struct review_ticket *ticket, struct str state,
                           const struct reply *reply);

double review_ticket_audit_rate(const struct review_ticket *ticket, size_t question);

/* The number of the version that gave an answer, or 0. */
int64_t review_ticket_version(const struct review_ticket *ticket, size_t question,
                              const struct answer *answer);

/* The teacher's part in an answer, or NULL. */
const struct opinion *review_ticket_teachers_opinion(const struct review_ticket *ticket,
                                                     const struct answer *answer);

/* Appends the body of /v1/quality. It waits for the store. */
bool review_loop_quality(struct buffer *out, struct review_loop *loop, struct error *err);

/* Appends Prometheus's text, without waiting. Unless it `shows_names`, the start of a question's
 * key stands for its id, so that alerts still fire. */
void review_loop_metrics(struct buffer *out, struct review_loop *loop, bool shows_names);

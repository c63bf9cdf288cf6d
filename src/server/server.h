/* The daemon. One thread speaks HTTP and never waits for a model; a request that needs one is
 * answered on a thread of its own. docs/operations.md describes it from outside.
 *
 *     struct server *server = server_start(&options, err);   now /health answers
 *     server_load(server, err);                              now /ready does
 *     server_drain(server);
 *     server_destroy(server);
 */
#pragma once

#include "server/options.h"

/* What the options point to must outlive the server, and SIGPIPE must be ignored. */
struct server *server_start(const struct server_options *options, struct error *err);

/* Reads the config, keys, models and calibrations, and serves them from the next request on. A
 * failure leaves the old ones serving. One call at a time, from any thread. */
bool server_load(struct server *server, struct error *err);

/* Such as "http://127.0.0.1:8080", with the port that was really bound. */
const char *server_url(const struct server *server);

/* drain_delay and drain_timeout together. */
double server_drain_seconds(struct server *server);

/* Stops listening, and returns once the requests under way are answered or out of time. One that
 * is out of time ends at its next pass. */
void server_drain(struct server *server);

/* Drains, if that has not been done. No load may be running. */
void server_destroy(struct server *server);
DEFINE_CLEANUP(server)

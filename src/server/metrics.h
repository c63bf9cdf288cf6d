/* Counters for Prometheus. Safe from any thread. No label's values come from a client, and
 * counting allocates nothing. */
#pragma once

#include "server/exchange.h"

struct metrics *metrics_create(const struct route *routes, size_t count, struct error *err);
void metrics_destroy(struct metrics *metrics);

void metrics_count_request(struct metrics *metrics, const struct exchange *x, double seconds);
void metrics_count_reply(struct metrics *metrics, const struct reply *reply);
void metrics_count_reload(struct metrics *metrics, bool succeeded);

/* Appends the counters and the server's present state, in the text format. */
void metrics_write(struct buffer *out, const struct server *server, const struct service *service);

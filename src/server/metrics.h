/* Counters for Prometheus. Safe from any thread. No label's values come from a client, and
 * counting allocates nothing. */
#pragma once

#include "server/exchange.h"

struct server_metrics *metrics_create(const struct http_route *routes, size_t count,
                                      struct error *err);
void metrics_destroy(struct server_metrics *metrics);

void metrics_count_request(struct server_metrics *metrics, const struct http_exchange *x,
                           double seconds);
void metrics_count_reply(struct server_metrics *metrics, const struct reply *reply);
void metrics_count_reload(struct server_metrics *metrics, bool succeeded);

/* Appends the counters and the server's present state, in the text format. */
void metrics_write(struct buffer *out, const struct server *server, const struct service *service);

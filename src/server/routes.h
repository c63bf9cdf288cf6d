/* The paths that the daemon answers. To add one, write a function that gives the exchange its
 * response, and add a row to `routes` in routes.c. Keys, CORS, the log and the metrics follow from
 * the row. Describe the route in schemas/openapi.json and docs/api.md. */
#pragma once

#include "server/exchange.h"

extern const struct http_route routes[];
extern const size_t route_count;

/* Finds the route and checks all that the head alone decides. If that settles the response, the
 * exchange has a status. */
void routes_admit(struct http_exchange *x);

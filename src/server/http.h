/* The thread that runs libmicrohttpd. It alone calls the library, and it never waits for a
 * model: it suspends the connection and resumes it when a request thread hands it back. */
#pragma once

#include "server/state.h"

/* Listens on server->address. */
struct http *http_start(struct server *server, struct error *err);

/* Waits for the drain, so server->draining must be set. Accepts NULL. */
void http_destroy(struct http *http);

/* Who may ask. Each check refuses the request when it gives false. */
#pragma once

#include "server/exchange.h"

/* Keeps other sites' pages from using a daemon that has no key, whether they call it directly or
 * point their own name at it (DNS rebinding). Also sets x->shares_with_origin, for CORS. */
bool access_check_site(struct http_exchange *x);

bool access_check_key(struct http_exchange *x);

/* Whether it has any of the daemon's keys, or the daemon has none. */
bool access_has_key(const struct http_exchange *x);

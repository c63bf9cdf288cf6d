/* A request's body: taken in pieces, held to its limits, and decompressed. Each function refuses
 * the request when it gives false. */
#pragma once

#include "server/exchange.h"

/* Reads Content-Encoding and Content-Type. */
bool body_expect(struct http_exchange *x);

/* Whether a body of that size is within max_body_bytes. */
bool body_fits(struct http_exchange *x, size_t bytes);

bool body_add(struct http_exchange *x, struct str piece);

/* Leaves the decompressed bytes in x->body. */
bool body_decode(struct http_exchange *x);

/* The headers of a response. */
#pragma once

#include "server/exchange.h"

/* Values borrow from the exchange and from this struct. */
struct headers {
    struct {
        const char *name, *value;
    } list[16];
    size_t count;
    char retry_after[16], server_timing[128];
};

void headers_for(struct headers *out, const struct http_exchange *x, bool closing);

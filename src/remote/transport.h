/* JSON posted to one URL, from many threads, with a bound on the requests in flight. */
#pragma once

#include "base/buffer.h"
#include "base/mem.h"
#include "remote/call.h"

struct transport_options {
    const char *url;
    const char *key;     /* or NULL */
    const char *ca_file; /* or NULL for the system's certificates */
    size_t max_in_flight;
};

struct transport *transport_create(struct transport_options options, struct error *err);
void transport_destroy(struct transport *transport);
DEFINE_CLEANUP(transport)

/* Requests that may run side by side. A body is written only when its turn comes, and the replies
 * are read in any order. */
struct posts {
    size_t count;
    bool (*write)(void *context, size_t index, struct buffer *body, struct error *err);
    bool (*read)(void *context, size_t index, const json_t *reply, struct error *err);
    void *context;
    double timeout;      /* seconds for all of them, waiting included */
    bool quote_refusals; /* a server's message may repeat the request, so only if that is ours */
};

/* Stops at the first failure. */
bool transport_post(struct transport *transport, const struct posts *posts,
                    const struct remote_call *call, struct error *err);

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
    double timeout; /* seconds for all of them; the wait for a busy server is added to it */
    bool is_trial;
    struct str state; /* which no message may repeat */
};

/* A request that the server is too busy for is tried again. Any other failure ends them all. */
bool transport_post(struct transport *transport, const struct posts *posts,
                    const struct remote_call *call, struct error *err);

/* The paths that the daemon answers. */
#pragma once

#include "server/exchange.h"

enum { MAX_ROUTES = 8 };

struct route {
    const char *method;
    const char *paths[6]; /* its own, which labels its metrics, then other gateways' */
    void (*answer)(struct exchange *x);
    bool needs_models; /* and so a key, if there are keys */
    bool blocks;       /* reads a body and waits for a model, so runs on a request thread */
    bool is_probe;     /* is answered however full the daemon is, and not logged */
};

extern const struct route routes[MAX_ROUTES];

/* Finds the route and checks all that the head alone decides. If that settles the response, the
 * exchange has a status. */
void routes_admit(struct exchange *x);

void answer_request(struct exchange *x);
void answer_batch(struct exchange *x);
void answer_file(struct exchange *x);

/* Whether answer_file() has something for the path. */
bool file_is_served(const char *path);

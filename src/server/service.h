/* All that a reload replaces. A request keeps the service that it began with, so it sees one
 * consistent set, and the last to release an old one destroys it. */
#pragma once

#include "server/keys.h"
#include "server/options.h"
#include "server/settings.h"

#include <stdatomic.h>

struct service {
    atomic_size_t users;
    struct config *config; /* which the settings borrow from */
    struct settings settings;
    struct keys keys;        /* with none, no key is asked for */
    struct decider *decider; /* NULL until the first load is done */
};

/* Reads the settings and the keys. The caller is the one user. */
struct service *service_create(const struct server_options *options, struct error *err);

/* Drops one user; accepts NULL. */
void service_release(struct service *service);

static inline void service_cleanup(struct service **service)
{
    service_release(*service);
}

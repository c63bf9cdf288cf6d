/* What waits for a label. decisions.c fills the queue, and a label takes a text out of it. */
#pragma once

#include "base/buffer.h"
#include "store/db.h"

enum { LEASE_SECONDS = 600, MOST_WAITING_COUNTED = 10000 };

/* Leases the first `limit` items, or fewer if their texts are large. Appends them as the JSON array
 * that GET /v1/reviews gives. */
bool store_lease(struct db *db, size_t limit, struct buffer *out, struct error *err);

/* Ends the leases of the items with these ids, and counts them. A skipped one goes to the back. */
bool store_release(struct db *db, const struct str *ids, size_t count, bool skip, size_t *released,
                   struct error *err);

/* Leased ones too, up to MOST_WAITING_COUNTED. */
bool store_count_waiting(struct db *db, size_t *count, struct error *err);

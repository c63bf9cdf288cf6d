/* A few connections for request threads to share.
 *
 *     struct db *db = store_pool_take(pool, err);
 *     ...
 *     store_pool_give(pool, db);
 */
#pragma once

#include "store/db.h"

/* With more than `most_waiting` threads in line, or after ten seconds there, taking fails. */
struct store_pool *store_pool_create(const char *location, size_t most_waiting, struct error *err);
void store_pool_destroy(struct store_pool *pool);

struct db *store_pool_take(struct store_pool *pool, struct error *err);

/* Accepts NULL for `db`. */
void store_pool_give(struct store_pool *pool, struct db *db);

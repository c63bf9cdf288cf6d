/* The tables, and their version. schema-1.sql describes them. */
#pragma once

#include "store/db.h"

/* A connection that brings the tables up to date whenever it connects, and that refuses those of a
 * later umpire. It has not connected yet. */
struct db *store_create(const char *location, bool may_create, struct error *err);

/* The same, connected. */
struct db *store_open(const char *location, bool may_create, struct error *err);

/* Script i takes the tables from version i to i + 1. All that are due run in one transaction. */
bool store_migrate(struct db *db, const char *const *scripts, size_t count, struct error *err);

/* Removes decisions, with their answers and labels. Each works in short transactions, so that
 * serving goes on, and adds to `count` as it goes. */
#pragma once

#include "store/db.h"

#include <stdatomic.h>

/* Every decision that has the same text as this one. Then it purges the files. */
bool store_forget_text(struct db *db, const char *id, size_t *count, struct error *err);

/* Every decision from before that time, labelled or not. Then it purges the files. */
bool store_forget_before(struct db *db, double time, size_t *count, struct error *err);

/* Those from before that time that are not labelled. It ends early once `stop` is set. */
bool store_expire(struct db *db, double time, const atomic_bool *stop, size_t *count,
                  struct error *err);

/* One connection to SQLite or PostgreSQL, for SQL that both understand. One thread at a time.
 *
 *     CLEANUP(transaction) struct db *writing = db_begin(db, DB_DURABLE, err);
 *     return writing &&
 *            db_run(db, "DELETE FROM queue WHERE decision = $1", DB_ARGS(db_text(id)), err) &&
 *            db_commit(db, err);
 *
 * It connects when it is first used, and again after a failure. A database's failure is ERR_IO,
 * or ERR_INPUT where it is the wrong one altogether. */
#pragma once

#include "base/arena.h"
#include "base/mem.h"
#include "store/db_value.h"

/* `location` is a file's path or a postgresql:// URL. A file that is missing is made only if
 * `may_create`. Fails only if the location is malformed. */
struct db *db_create(const char *location, bool may_create, struct error *err);
void db_destroy(struct db *db);
DEFINE_CLEANUP(db)

bool db_is_path(const char *location);

/* For messages: it holds no password. */
const char *db_name(const struct db *db);

/* The file's path, or NULL for PostgreSQL. */
const char *db_path(const struct db *db);

/* How long a statement may wait for a lock or for the server; 10 s at first. */
void db_set_timeout(struct db *db, double seconds);

/* Runs one statement. Its text must be one of a fixed few, since each is kept compiled. Inside a
 * transaction it may only be sent: a later db_query() or db_commit() then gives its failure. To
 * learn what it changed, use db_query() with RETURNING. */
bool db_run(struct db *db, const char *sql, struct db_args args, struct error *err);

/* The rows live in the arena. */
bool db_query(struct db *db, const char *sql, struct db_args args, struct db_rows *out,
              struct arena *arena, struct error *err);

/* Several statements with no parameters, for the schema: it spells out $key and $serial. */
bool db_script(struct db *db, const char *sql, struct error *err);

bool db_has_table(struct db *db, const char *name, bool *found, struct error *err);

/* Begins to write, and gives `db` or NULL. On both databases one such transaction runs at a time,
 * across all replicas, so keep it short. Readers do not wait for it. */
struct db *db_begin(struct db *db, enum db_durability durability, struct error *err);
bool db_commit(struct db *db, struct error *err);

/* For one of many in a row. SQLite has no line for writers, so this leaves a gap for the others. */
bool db_commit_and_yield(struct db *db, struct error *err);

/* Rolls back, unless it was committed. */
void transaction_cleanup(struct db **db);

/* Clears what it can of deleted rows from the database's files. */
bool db_purge(struct db *db, struct error *err);

/* For the times in the tables. */
double db_now(void);

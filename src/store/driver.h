/* Private to store/: what db.c needs of a database. */
#pragma once

#include "base/arena.h"
#include "base/mem.h"
#include "store/db_value.h"

struct db;

struct db_driver {
    /* Sets db->connection, even if it then fails. */
    bool (*connect)(struct db *db, struct error *err);
    /* Also rolls back. */
    void (*disconnect)(void *connection);
    /* Whether an idle connection was closed from the other end; or NULL. */
    bool (*is_lost)(void *connection);
    /* Without `out`, it need not wait for the result. */
    bool (*query)(struct db *db, const char *sql, struct db_args args, struct db_rows *out,
                  struct arena *arena, struct error *err);
    bool (*begin)(struct db *db, enum db_durability durability, struct error *err);
    bool (*purge)(struct db *db, struct error *err);
    const char *key_type, *serial_type;
    const char *find_table; /* gives a row if there is a table named $1 */
};

struct db {
    const struct db_driver *driver;
    char *location, *name;
    bool may_create;
    double timeout;
    void *connection; /* or NULL */
    bool in_transaction;
    /* Runs on each new connection; or NULL. */
    bool (*on_connect)(struct db *db, struct error *err);
};

extern const struct db_driver db_sqlite, db_postgres;

/* Checks a URL, and gives a name for it that holds no password. Neither does an error. */
char *db_postgres_name(const char *url, struct error *err);

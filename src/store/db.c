#include "store/db.h"

#include "base/buffer.h"
#include "store/driver.h"

#include <assert.h>
#include <time.h>
#include <unistd.h>

static bool is_postgres_url(struct str location)
{
    return str_starts_with(location, STR("postgresql://")) ||
           str_starts_with(location, STR("postgres://"));
}

/* A mistyped URL must not become a file's name, password and all. */
bool db_is_path(const char *location)
{
    const char *colon = strchr(location, ':');

    return location[0] && location[0] != ':' && !strstr(location, ":/") &&
           !(colon && strchr(colon, '@')) && !strstr(location, "password=") &&
           !str_starts_with(str_of(location), STR("file:"));
}

struct db *db_create(const char *location, bool may_create, struct error *err)
{
    CLEANUP(db) struct db *db = mem_alloc(1, sizeof *db, err);
    bool is_url = is_postgres_url(str_of(location));

    if (!db)
        return NULL;
    if (!is_url && !db_is_path(location))
        return fail(err, ERR_USAGE,
                    "a store is a file's path, or a URL that opens with postgresql://");
    db->driver = is_url ? &db_postgres : &db_sqlite;
    db->may_create = may_create;
    db->timeout = 10;
    db->name = is_url ? db_postgres_name(location, err) : mem_strdup(location, err);
    db->location = db->name ? mem_strdup(location, err) : NULL;
    return db->location ? TAKE(db) : NULL;
}

static void disconnect(struct db *db)
{
    if (db->connection)
        db->driver->disconnect(TAKE(db->connection));
}

void db_destroy(struct db *db)
{
    if (!db)
        return;
    disconnect(db);
    mem_free(db->location);
    mem_free(db->name);
    mem_free(db);
}

const char *db_name(const struct db *db)
{
    return db->name;
}

const char *db_path(const struct db *db)
{
    return db->driver == &db_sqlite ? db->location : NULL;
}

void db_set_timeout(struct db *db, double seconds)
{
    db->timeout = seconds;
    disconnect(db);
}

/* After any failure it starts afresh, which is simpler than knowing what state it was left in. */
static bool give_up(struct db *db, struct error *err)
{
    disconnect(db);
    return fail_within(err, "%s", db->name);
}

static bool ensure_connected(struct db *db, struct error *err)
{
    if (db->in_transaction)
        return db->connection || fail(err, ERR_IO, "%s: the transaction has failed", db->name);
    if (db->connection && db->driver->is_lost && db->driver->is_lost(db->connection))
        disconnect(db);
    if (db->connection)
        return true;
    if (!db->driver->connect(db, err))
        return give_up(db, err);

    bool (*on_connect)(struct db *, struct error *) = db->on_connect;
    db->on_connect = NULL; /* its own statements come through here */
    bool is_ready = !on_connect || on_connect(db, err);
    db->on_connect = on_connect;
    if (!is_ready)
        disconnect(db);
    return is_ready;
}

bool db_query(struct db *db, const char *sql, struct db_args args, struct db_rows *out,
              struct arena *arena, struct error *err)
{
    assert(args.count <= DB_MAX_ARGS);
    if (out)
        *out = (struct db_rows){0};
    return ensure_connected(db, err) &&
           (db->driver->query(db, sql, args, out, arena, err) || give_up(db, err));
}

static bool run_and_wait(struct db *db, const char *sql, struct db_args args, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct db_rows rows;

    return db_query(db, sql, args, &rows, &arena, err);
}

bool db_run(struct db *db, const char *sql, struct db_args args, struct error *err)
{
    return db->in_transaction ? db_query(db, sql, args, NULL, NULL, err)
                              : run_and_wait(db, sql, args, err);
}

bool db_script(struct db *db, const char *sql, struct error *err)
{
    CLEANUP(buffer) struct buffer statement = {0};

    for (const char *next = sql; *next;) {
        if (strncmp(next, "--", 2) == 0) {
            next += strcspn(next, "\n");
        } else if (strncmp(next, "$key", 4) == 0) {
            buffer_add(&statement, str_of(db->driver->key_type));
            next += 4;
        } else if (strncmp(next, "$serial", 7) == 0) {
            buffer_add(&statement, str_of(db->driver->serial_type));
            next += 7;
        } else if (*next != ';') {
            buffer_add_char(&statement, *next++);
        } else {
            if (!buffer_check(&statement, err) ||
                !run_and_wait(db, statement.data, DB_NO_ARGS, err))
                return false;
            buffer_clear(&statement);
            next++;
        }
    }
    return true;
}

bool db_has_table(struct db *db, const char *name, bool *found, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct db_rows rows;

    if (!db_query(db, db->driver->find_table, DB_ARGS(db_text(name)), &rows, &arena, err))
        return false;
    *found = rows.count > 0;
    return true;
}

struct db *db_begin(struct db *db, enum db_durability durability, struct error *err)
{
    assert(!db->in_transaction);
    if (!ensure_connected(db, err) || !(db->driver->begin(db, durability, err) || give_up(db, err)))
        return NULL;
    db->in_transaction = true;
    return db;
}

bool db_commit(struct db *db, struct error *err)
{
    bool committed = run_and_wait(db, "COMMIT", DB_NO_ARGS, err);

    db->in_transaction = false;
    return committed;
}

bool db_commit_and_yield(struct db *db, struct error *err)
{
    bool committed = db_commit(db, err);

    usleep(3000);
    return committed;
}

void transaction_cleanup(struct db **db)
{
    struct error ignored; /* a failure disconnects, which rolls back too */

    if (*db && (*db)->in_transaction) {
        run_and_wait(*db, "ROLLBACK", DB_NO_ARGS, &ignored);
        (*db)->in_transaction = false;
    }
}

bool db_purge(struct db *db, struct error *err)
{
    return ensure_connected(db, err) && (db->driver->purge(db, err) || give_up(db, err));
}

double db_now(void)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

#include "store/schema.h"

#include "base/embedded.h"
#include "store/driver.h"

/* A released script never changes: add the next one to this list in src/meson.build. */
extern const struct embedded embedded_store_schemas[];

enum { MAX_SCRIPTS = 64 };

static bool read_version(struct db *db, size_t known, size_t *version, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct db_rows rows = {0};
    bool found;

    if (!db_has_table(db, "umpire_schema", &found, err) ||
        (found &&
         !db_query(db, "SELECT version FROM umpire_schema", DB_NO_ARGS, &rows, &arena, err)))
        return false;
    *version = rows.count > 0 ? (size_t)rows.values[0].integer : 0;
    if (*version > known)
        return fail(err, ERR_INPUT,
                    "%s has version %zu of the store's tables, and this umpire knows only up to "
                    "%zu; upgrade umpire",
                    db_name(db), *version, known);
    return *version > 0 || db->may_create ||
           fail(err, ERR_INPUT, "%s holds no store; `umpire serve --store` makes one", db_name(db));
}

bool store_migrate(struct db *db, const char *const *scripts, size_t count, struct error *err)
{
    size_t version;

    if (!read_version(db, count, &version, err))
        return false;
    if (version == count)
        return true;

    /* Another replica may have done it since. */
    CLEANUP(transaction) struct db *writing = db_begin(db, DB_DURABLE, err);
    if (!writing || !read_version(db, count, &version, err))
        return false;
    if (version == 0 && !db_script(db,
                                   "CREATE TABLE umpire_schema (version BIGINT NOT NULL);"
                                   "INSERT INTO umpire_schema VALUES (0);",
                                   err))
        return false;
    for (; version < count; version++)
        if (!db_script(db, scripts[version], err))
            return false;
    return db_run(db, "UPDATE umpire_schema SET version = $1", DB_ARGS(db_integer((int64_t)count)),
                  err) &&
           db_commit(db, err);
}

static bool bring_up_to_date(struct db *db, struct error *err)
{
    const char *scripts[MAX_SCRIPTS];
    size_t count = 0;

    for (; embedded_store_schemas[count].name; count++)
        scripts[count] = embedded_store_schemas[count].content.data;
    return store_migrate(db, scripts, count, err);
}

struct db *store_create(const char *location, bool may_create, struct error *err)
{
    struct db *db = db_create(location, may_create, err);

    if (db)
        db->on_connect = bring_up_to_date;
    return db;
}

struct db *store_open(const char *location, bool may_create, struct error *err)
{
    CLEANUP(db) struct db *db = store_create(location, may_create, err);

    return db && db_run(db, "SELECT 1", DB_NO_ARGS, err) ? TAKE(db) : NULL;
}

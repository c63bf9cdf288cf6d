/* A store in one file, in WAL mode, so that readers never wait for the writer. */
#include "store/driver.h"

#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sqlite3.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

struct sqlite {
    sqlite3 *handle;
    double timeout, busy_since;
    int durability; /* that is set, or -1 */
};

static bool fail_sqlite(const struct sqlite *s, struct error *err)
{
    int code = sqlite3_errcode(s->handle);
    bool is_wrong_file = code == SQLITE_NOTADB || code == SQLITE_CANTOPEN;

    return fail(err, is_wrong_file ? ERR_INPUT : ERR_IO, "%s", sqlite3_errmsg(s->handle));
}

static bool execute(struct sqlite *s, const char *sql, struct error *err)
{
    return sqlite3_exec(s->handle, sql, NULL, NULL, NULL) == SQLITE_OK || fail_sqlite(s, err);
}

/* SQLite's own handler backs off to 100 ms, in which a busy writer would always get in first. */
static int wait_while_busy(void *connection, int tries)
{
    struct sqlite *s = connection;

    if (tries == 0)
        s->busy_since = clock_seconds();
    usleep(tries < 200 ? 250 : 2000);
    return clock_seconds() - s->busy_since < s->timeout;
}

/* SQLite would make it 0644, and gives its side files the mode of this one. A file that is there is
 * not opened, and no thread opens a new one before it is closed here, since closing a file drops
 * all of the process's locks on it. */
static bool create_private(const char *path, bool may_create, struct error *err)
{
    static pthread_mutex_t creating = PTHREAD_MUTEX_INITIALIZER;
    struct stat status;

    pthread_mutex_lock(&creating);
    int problem = stat(path, &status) == 0 ? 0 : errno;
    if (problem == 0 && S_ISREG(status.st_mode) && status.st_size == 0) /* as `touch` leaves it */
        chmod(path, 0600);
    if (problem == ENOENT && may_create) {
        int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

        problem = fd < 0 ? errno : 0;
        if (fd >= 0)
            close(fd);
    }
    pthread_mutex_unlock(&creating);
    return problem == 0 || fail(err, problem == ENOSPC || problem == EDQUOT ? ERR_IO : ERR_INPUT,
                                "%s", strerror(problem));
}

static int note_row(void *found, int count, char **values, char **names)
{
    (void)count, (void)values, (void)names;
    *(bool *)found = true;
    return 0;
}

static bool check_is_ours(struct sqlite *s, struct error *err)
{
    bool is_foreign = false;

    if (sqlite3_exec(s->handle,
                     "SELECT 1 FROM sqlite_master WHERE NOT EXISTS"
                     " (SELECT 1 FROM sqlite_master WHERE name = 'umpire_schema') LIMIT 1",
                     note_row, &is_foreign, NULL) != SQLITE_OK)
        return fail_sqlite(s, err);
    return !is_foreign || fail(err, ERR_INPUT, "it is another program's database, not a store");
}

/* Changing the mode does not call the busy handler if two do it at once. */
static bool use_wal(struct sqlite *s, struct error *err)
{
    for (int tries = 0; !execute(s, "PRAGMA journal_mode = WAL", err); tries++)
        if (sqlite3_errcode(s->handle) != SQLITE_BUSY || !wait_while_busy(s, tries))
            return false;
    return true;
}

static bool sqlite_connect(struct db *db, struct error *err)
{
    struct sqlite *s = db->connection = mem_alloc(1, sizeof *s, err);

    if (!s || !create_private(db->location, db->may_create, err))
        return false;
    *s = (struct sqlite){.timeout = db->timeout, .durability = -1};
    if (sqlite3_open_v2(db->location, &s->handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX,
                        NULL) != SQLITE_OK)
        return fail_sqlite(s, err);
    sqlite3_busy_handler(s->handle, wait_while_busy, s);
    return check_is_ours(s, err) && use_wal(s, err) &&
           execute(s, "PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 16777216", err);
}

static void sqlite_disconnect(void *connection)
{
    struct sqlite *s = connection;

    for (sqlite3_stmt *kept; s->handle && (kept = sqlite3_next_stmt(s->handle, NULL));)
        sqlite3_finalize(kept);
    sqlite3_close(s->handle);
    mem_free(s);
}

/* SQLite lists a connection's statements, so that list is the cache. */
static sqlite3_stmt *prepare(struct sqlite *s, const char *sql)
{
    sqlite3_stmt *statement = NULL;

    while ((statement = sqlite3_next_stmt(s->handle, statement)))
        if (strcmp(sqlite3_sql(statement), sql) == 0)
            return statement;
    sqlite3_prepare_v3(s->handle, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL);
    return statement;
}

static int bind_value(sqlite3_stmt *statement, int place, const struct db_value *v)
{
    switch (v->type) {
    case DB_INTEGER:
        return sqlite3_bind_int64(statement, place, v->integer);
    case DB_REAL:
        return sqlite3_bind_double(statement, place, v->real);
    case DB_TEXT:
        return sqlite3_bind_text64(statement, place, v->bytes.data, v->bytes.length, SQLITE_STATIC,
                                   SQLITE_UTF8);
    case DB_BLOB:
        return sqlite3_bind_blob64(statement, place, v->bytes.data, v->bytes.length, SQLITE_STATIC);
    default:
        return sqlite3_bind_null(statement, place);
    }
}

/* To SQLite "$2" is a name, whose place is where it first appears. */
static bool bind_all(sqlite3_stmt *statement, struct db_args args)
{
    for (int place = 1; place <= sqlite3_bind_parameter_count(statement); place++) {
        size_t number = strtoul(sqlite3_bind_parameter_name(statement, place) + 1, NULL, 10);

        if (number - 1 >= args.count ||
            bind_value(statement, place, &args.values[number - 1]) != SQLITE_OK)
            return false;
    }
    return true;
}

static bool read_value(struct db_value *out, sqlite3_stmt *statement, int column,
                       struct arena *arena, struct error *err)
{
    int type = sqlite3_column_type(statement, column);

    *out = (struct db_value){DB_NULL, .bytes = STR("")};
    if (type == SQLITE_INTEGER || type == SQLITE_FLOAT) {
        out->type = type == SQLITE_INTEGER ? DB_INTEGER : DB_REAL;
        out->integer = sqlite3_column_int64(statement, column);
        out->real = sqlite3_column_double(statement, column);
    } else if (type != SQLITE_NULL) {
        out->type = type == SQLITE_TEXT ? DB_TEXT : DB_BLOB;
        out->bytes.data = sqlite3_column_blob(statement, column);
        out->bytes.length = (size_t)sqlite3_column_bytes(statement, column);
        out->bytes.data = arena_str(arena, out->bytes.data ? out->bytes : STR(""), err);
    }
    return out->bytes.data;
}

static bool sqlite_query(struct db *db, const char *sql, struct db_args args, struct db_rows *out,
                         struct arena *arena, struct error *err)
{
    struct sqlite *s = db->connection;
    sqlite3_stmt *statement = prepare(s, sql);
    CLEANUP(mem) struct db_value *values = NULL;
    size_t count = 0, capacity = 0, rows = 0;
    int status;

    if (!statement || !bind_all(statement, args))
        return fail_sqlite(s, err);

    size_t columns = out ? (size_t)sqlite3_column_count(statement) : 0;
    for (; (status = sqlite3_step(statement)) == SQLITE_ROW; rows++) {
        if (!mem_reserve(&values, &capacity, count + columns, sizeof *values, err))
            return false;
        for (size_t i = 0; i < columns; i++)
            if (!read_value(&values[count++], statement, (int)i, arena, err))
                return false;
    }
    if (status != SQLITE_DONE)
        return fail_sqlite(s, err);
    sqlite3_reset(statement);
    if (!out || rows == 0)
        return true;
    *out = (struct db_rows){arena_copy(arena, values, count, sizeof *values, err), rows, columns};
    return out->values;
}

static bool sqlite_begin(struct db *db, enum db_durability durability, struct error *err)
{
    static const char *const settings[] = {
        [DB_DURABLE] = "PRAGMA synchronous = FULL",
        [DB_QUICK] = "PRAGMA synchronous = NORMAL",
        [DB_LOSABLE] = "PRAGMA synchronous = NORMAL",
    };
    struct sqlite *s = db->connection;

    if (s->durability != (int)durability && !execute(s, settings[durability], err))
        return false;
    s->durability = (int)durability;
    return sqlite_query(db, "BEGIN IMMEDIATE", DB_NO_ARGS, NULL, NULL, err);
}

/* secure_delete has zeroed the pages, but their old copies are still in the WAL. Another
 * connection's checkpoint makes this one fail at once, without the busy handler. */
static bool sqlite_purge(struct db *db, struct error *err)
{
    struct sqlite *s = db->connection;
    double deadline = clock_seconds() + s->timeout;
    int status;

    while ((status = sqlite3_wal_checkpoint_v2(s->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL,
                                               NULL)) == SQLITE_BUSY &&
           clock_seconds() < deadline)
        usleep(2000);
    return status == SQLITE_OK || fail_sqlite(s, err);
}

const struct db_driver db_sqlite = {
    .connect = sqlite_connect,
    .disconnect = sqlite_disconnect,
    .query = sqlite_query,
    .begin = sqlite_begin,
    .purge = sqlite_purge,
    .key_type = "TEXT",
    .serial_type = "INTEGER PRIMARY KEY AUTOINCREMENT",
    .find_table = "SELECT 1 FROM sqlite_master WHERE name = $1",
};

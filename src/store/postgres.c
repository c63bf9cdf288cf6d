/* A store that replicas share. Statements are pipelined, so a transaction that reads nothing takes
 * one round trip, and no call waits for the server without a deadline. */
#include "store/driver.h"

#include <errno.h>
#include <libpq-fe.h>
#include <math.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

/* From the server's pg_type.dat; they never change. */
enum { OID_BOOL = 16, OID_BYTEA, OID_INT8 = 20, OID_INT2, OID_INT4 = 23, OID_TEXT = 25 };
enum { OID_FLOAT4 = 700, OID_FLOAT8, OID_NUMERIC = 1700 };

enum { MOST_UNANSWERED = 2048 };

/* The same text is another statement where a parameter has another type, as a NULL has. */
struct prepared {
    char *sql;
    Oid types[DB_MAX_ARGS];
};

struct postgres {
    PGconn *handle;
    struct prepared *prepared;
    size_t prepared_count, prepared_capacity;
    size_t unanswered;
};

static void result_cleanup(PGresult **result)
{
    PQclear(*result);
}

static const char *option_value(const PQconninfoOption *options, const char *keyword)
{
    while (strcmp(options->keyword, keyword) != 0)
        options++;
    return options->val ? options->val : "";
}

char *db_postgres_name(const char *url, struct error *err)
{
    const char *authority = strstr(url, "://") + 3, *at = strrchr(authority, '@');
    /* libpq would take a piece of such a password for the host or the port, and quote it. */
    bool is_ambiguous = at && authority + strcspn(authority, "@/?") < at;
    PQconninfoOption *options = is_ambiguous ? NULL : PQconninfoParse(url, NULL);

    if (!options)
        return fail(
            err, ERR_USAGE,
            "the store's URL must be as postgresql://USER:PASSWORD@HOST:PORT/DATABASE, with "
            "only libpq's parameters; in a value, write @ as %%40, / as %%2F, ? as %%3F "
            "and %% as %%25");

    char *name = mem_printf(err, "postgresql://%s/%s", option_value(options, "host"),
                            option_value(options, "dbname"));
    PQconninfoFree(options);
    return name;
}

static bool fail_postgres(const struct postgres *p, struct error *err)
{
    const char *message = PQerrorMessage(p->handle);

    return fail(err, ERR_IO, "%.*s", (int)strcspn(message, "\n"), message);
}

static bool await_socket(const struct db *db, short events, struct error *err)
{
    const struct postgres *p = db->connection;
    struct pollfd socket = {PQsocket(p->handle), events};
    double patience = db->timeout + 1; /* the server's own timeout says more, so let it go first */
    int ready;

    if (socket.fd < 0)
        return fail_postgres(p, err);
    while ((ready = poll(&socket, 1, (int)(patience * 1000))) < 0 && errno == EINTR)
        continue;
    return ready > 0 || fail(err, ERR_IO, "the server did not answer within %g s", patience);
}

static bool await_result(const struct db *db, struct error *err)
{
    const struct postgres *p = db->connection;

    for (int unsent; (unsent = PQflush(p->handle)) != 0 || PQisBusy(p->handle);) {
        if (unsent < 0)
            return fail_postgres(p, err);
        if (!await_socket(db, unsent ? POLLIN | POLLOUT : POLLIN, err))
            return false;
        if (!PQconsumeInput(p->handle))
            return fail_postgres(p, err);
    }
    return true;
}

/* Waits for all that was sent, and keeps the last statement's result. */
static bool finish(const struct db *db, PGresult **last, struct error *err)
{
    struct postgres *p = db->connection;

    if (!PQpipelineSync(p->handle))
        return fail_postgres(p, err);
    p->unanswered = 0;
    while (await_result(db, err)) {
        CLEANUP(result) PGresult *result = PQgetResult(p->handle);

        if (!result && PQstatus(p->handle) == CONNECTION_OK)
            continue; /* between two statements */

        ExecStatusType status = PQresultStatus(result);
        /* Not its detail, which may quote a row. */
        const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);

        if (status == PGRES_PIPELINE_SYNC)
            return true;
        if (message)
            return fail(err, ERR_IO, "%s", message);
        if (status != PGRES_COMMAND_OK && status != PGRES_TUPLES_OK)
            return fail_postgres(p, err);
        PQclear(*last);
        *last = TAKE(result);
    }
    return false;
}

static bool prepare(struct postgres *p, char name[32], const char *sql,
                    const Oid types[DB_MAX_ARGS], size_t count, struct error *err)
{
    size_t i = 0;

    while (i < p->prepared_count &&
           (strcmp(p->prepared[i].sql, sql) != 0 ||
            memcmp(p->prepared[i].types, types, sizeof p->prepared[i].types) != 0))
        i++;
    snprintf(name, 32, "s%zu", i);
    if (i < p->prepared_count)
        return true;
    if (!mem_reserve(&p->prepared, &p->prepared_capacity, i + 1, sizeof *p->prepared, err) ||
        !(p->prepared[i].sql = mem_strdup(sql, err)))
        return false;
    memcpy(p->prepared[p->prepared_count++].types, types, sizeof p->prepared[i].types);
    return PQsendPrepare(p->handle, name, sql, (int)count, types) || fail_postgres(p, err);
}

/* In binary, so that a text needs no NUL after it and a number loses nothing. */
static bool send_statement(struct postgres *p, const char *sql, struct db_args args,
                           struct error *err)
{
    static const Oid oids[] = {[DB_INTEGER] = OID_INT8,
                               [DB_REAL] = OID_FLOAT8,
                               [DB_TEXT] = OID_TEXT,
                               [DB_BLOB] = OID_BYTEA};
    Oid types[DB_MAX_ARGS] = {0};
    const char *values[DB_MAX_ARGS];
    int lengths[DB_MAX_ARGS], formats[DB_MAX_ARGS];
    char numbers[DB_MAX_ARGS][8], name[32];

    for (size_t i = 0; i < args.count; i++) {
        const struct db_value *v = &args.values[i];
        bool is_number = v->type == DB_INTEGER || v->type == DB_REAL;
        uint64_t bits = (uint64_t)v->integer;

        if (v->bytes.length >= 1 << 30)
            return fail(err, ERR_IO, "a value must be under 1 GiB");
        if (v->type == DB_REAL)
            memcpy(&bits, &v->real, sizeof bits);
        for (size_t byte = 0; byte < 8; byte++)
            numbers[i][byte] = (char)(bits >> (56 - 8 * byte));
        types[i] = oids[v->type];
        values[i] = v->type == DB_NULL ? NULL : is_number ? numbers[i] : v->bytes.data;
        lengths[i] = is_number ? 8 : (int)v->bytes.length;
        formats[i] = 1;
    }
    p->unanswered++;
    return prepare(p, name, sql, types, args.count, err) &&
           (PQsendQueryPrepared(p->handle, name, (int)args.count, values, lengths, formats, 0) ||
            fail_postgres(p, err));
}

static bool read_blob(struct db_value *out, const char *hex, struct arena *arena, struct error *err)
{
    size_t length;
    unsigned char *bytes = PQunescapeBytea((const unsigned char *)hex, &length);

    if (!bytes)
        return fail(err, ERR_MEMORY, "out of memory");
    out->type = DB_BLOB;
    out->bytes = (struct str){arena_str(arena, (struct str){(char *)bytes, length}, err), length};
    PQfreemem(bytes);
    return out->bytes.data;
}

static bool read_value(struct db_value *out, const PGresult *result, int row, int column,
                       struct arena *arena, struct error *err)
{
    struct str text = {PQgetvalue(result, row, column), (size_t)PQgetlength(result, row, column)};

    *out = (struct db_value){DB_NULL, .bytes = STR("")};
    if (PQgetisnull(result, row, column))
        return true;
    switch (PQftype(result, column)) {
    case OID_BOOL:
    case OID_INT2:
    case OID_INT4:
    case OID_INT8:
        out->type = DB_INTEGER;
        out->integer = text.data[0] == 't' ? 1 : strtoll(text.data, NULL, 10);
        out->real = (double)out->integer;
        return true;
    case OID_FLOAT4:
    case OID_FLOAT8:
    case OID_NUMERIC:
        out->type = DB_REAL;
        out->real = strtod(text.data, NULL);
        out->integer = fabs(out->real) < 0x1p63 ? (int64_t)out->real : 0;
        return true;
    case OID_BYTEA:
        return read_blob(out, text.data, arena, err);
    default:
        out->type = DB_TEXT;
        out->bytes = (struct str){arena_str(arena, text, err), text.length};
        return out->bytes.data;
    }
}

static bool postgres_query(struct db *db, const char *sql, struct db_args args, struct db_rows *out,
                           struct arena *arena, struct error *err)
{
    CLEANUP(result) PGresult *result = NULL;
    struct postgres *p = db->connection;

    if (!send_statement(p, sql, args, err))
        return false;
    if (!out)
        return p->unanswered < MOST_UNANSWERED || finish(db, &result, err);
    if (!finish(db, &result, err))
        return false;

    size_t rows = (size_t)PQntuples(result), columns = (size_t)PQnfields(result);
    if (rows == 0)
        return true;
    *out = (struct db_rows){arena_alloc(arena, rows * columns, sizeof *out->values, err), rows,
                            columns};
    for (size_t i = 0; out->values && i < rows * columns; i++)
        if (!read_value(&out->values[i], result, (int)(i / columns), (int)(i % columns), arena,
                        err))
            return false;
    return out->values;
}

static void ignore_notice(void *context, const char *message)
{
    (void)context, (void)message;
}

/* A frozen replica must not keep the others from writing. Our statements are written for indexes,
 * but while the statistics lag behind a growing table, the planner would read all of it. */
static const char SETTINGS[] =
    "SELECT set_config('statement_timeout', $1, false),"
    " set_config('idle_in_transaction_session_timeout', '10s', false),"
    " set_config('default_transaction_isolation', 'read committed', false),"
    " set_config('enable_seqscan', 'off', false), set_config('enable_bitmapscan', 'off', false),"
    " set_config('enable_mergejoin', 'off', false), set_config('enable_hashagg', 'off', false),"
    " set_config('jit', 'off', false)";

static bool postgres_connect(struct db *db, struct error *err)
{
    /* The URL overrides those before it. */
    const char *const keywords[] = {"connect_timeout", "fallback_application_name", "dbname",
                                    "client_encoding", NULL};
    const char *const values[] = {"3", "umpire", db->location, "UTF8", NULL};
    struct postgres *p = db->connection = mem_alloc(1, sizeof *p, err);
    CLEANUP(result) PGresult *result = NULL;
    char milliseconds[32];

    if (!p)
        return false;
    p->handle = PQconnectdbParams(keywords, values, 1);
    if (PQstatus(p->handle) != CONNECTION_OK || PQsetnonblocking(p->handle, 1) != 0 ||
        !PQenterPipelineMode(p->handle))
        return fail_postgres(p, err);

    const char *encoding = PQparameterStatus(p->handle, "server_encoding");
    if (encoding && strcmp(encoding, "UTF8") != 0 && strcmp(encoding, "SQL_ASCII") != 0)
        return fail(err, ERR_INPUT, "its encoding is %s, but texts need UTF8", encoding);
    PQsetNoticeProcessor(p->handle, ignore_notice, NULL);
    snprintf(milliseconds, sizeof milliseconds, "%.0f", db->timeout * 1000);
    return send_statement(p, SETTINGS, DB_ARGS(db_text(milliseconds)), err) &&
           finish(db, &result, err);
}

static void postgres_disconnect(void *connection)
{
    struct postgres *p = connection;

    PQfinish(p->handle);
    for (size_t i = 0; i < p->prepared_count; i++)
        mem_free(p->prepared[i].sql);
    mem_free(p->prepared);
    mem_free(p);
}

/* A server says nothing to an idle client but goodbye. */
static bool postgres_is_lost(void *connection)
{
    const struct postgres *p = connection;

    return poll(&(struct pollfd){PQsocket(p->handle), POLLIN}, 1, 0) != 0;
}

/* The lock's number is "umpire" in ASCII. */
static bool postgres_begin(struct db *db, enum db_durability durability, struct error *err)
{
    return send_statement(db->connection, "BEGIN", DB_NO_ARGS, err) &&
           (durability != DB_LOSABLE ||
            send_statement(db->connection, "SET LOCAL synchronous_commit = off", DB_NO_ARGS,
                           err)) &&
           send_statement(db->connection, "SELECT pg_advisory_xact_lock(129112897843813)",
                          DB_NO_ARGS, err);
}

static bool postgres_purge(struct db *db, struct error *err)
{
    CLEANUP(result) PGresult *result = NULL;

    return send_statement(db->connection, "VACUUM decisions, questions", DB_NO_ARGS, err) &&
           finish(db, &result, err);
}

const struct db_driver db_postgres = {
    .connect = postgres_connect,
    .disconnect = postgres_disconnect,
    .is_lost = postgres_is_lost,
    .query = postgres_query,
    .begin = postgres_begin,
    .purge = postgres_purge,
    .key_type = "TEXT COLLATE \"C\"",
    .serial_type = "BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
    .find_table = "SELECT 1 FROM pg_tables WHERE tablename = $1 AND schemaname = current_schema()",
};

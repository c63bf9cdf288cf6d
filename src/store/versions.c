#include "store/versions.h"

#include "base/file.h"
#include "base/numbers.h"

#include <dirent.h>
#include <errno.h>
#include <inttypes.h>

enum { PIECE_BYTES = 1 << 20, KEPT_TUNED_VERSIONS = 3 };

bool store_read_version(struct db *db, const struct store_key *question, int64_t number,
                        struct stored_version *out, struct arena *arena, struct error *err)
{
    struct db_rows rows;

    if (!db_query(db,
                  "SELECT created_at, max_error, summary, calibration, files, sample, replaced"
                  " FROM versions"
                  " WHERE question = $1 AND version = $2",
                  DB_ARGS(db_text(question->hex), db_integer(number)), &rows, arena, err))
        return false;
    if (rows.count == 0)
        return fail(err, ERR_INPUT, "%s has no version %" PRId64, db_name(db), number);

    const struct db_value *row = rows.values;
    *out = (struct stored_version){number,       row[0].real,  row[1].real,  row[2].bytes,
                                   row[3].bytes, row[4].bytes, row[5].bytes, row[6].integer};
    return true;
}

bool store_promote(struct db *db, const struct question_state *seen, struct stored_version *version,
                   struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    CLEANUP(transaction) struct db *writing = db_begin(db, DB_DURABLE, err);
    struct db_value key = db_text(seen->key.hex), now = db_real(db_now());
    struct db_rows rows;

    version->number = 0;
    if (!writing ||
        !db_run(db, "INSERT INTO question_states (question) VALUES ($1) ON CONFLICT DO NOTHING",
                DB_ARGS(key), err) ||
        !db_query(
            db,
            "UPDATE question_states SET stale = 0, held_labels = 0,"
            "  audits_since = CASE WHEN stale = 1 OR version = 0 THEN $2 ELSE audits_since END,"
            "  version = (SELECT COALESCE(MAX(version), 0) + 1 FROM versions"
            "             WHERE question = $1)"
            " WHERE question = $1 AND version = $3 AND stale = $4 AND audits_since = $5"
            " RETURNING version",
            DB_ARGS(key, now, db_integer(seen->version), db_integer(seen->stale),
                    db_real(seen->audits_since)),
            &rows, &arena, err))
        return false;
    if (rows.count == 0)
        return true;
    if (!db_run(db, "INSERT INTO versions VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)",
                DB_ARGS(key, db_integer(rows.values[0].integer),
                        db_integer(seen->stale ? 0 : seen->version), now,
                        db_real(version->max_error), db_str(version->summary),
                        db_str(version->calibration), db_str(version->files),
                        db_str(version->sample)),
                err) ||
        !db_commit(db, err))
        return false;
    version->number = rows.values[0].integer;
    return true;
}

static bool check_has_files(struct db *db, const struct store_key *question, int64_t number,
                            struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct db_rows dropped;

    if (!db_query(db,
                  "SELECT 1 FROM versions WHERE question = $1 AND version = $2 AND files <> ''"
                  " AND files NOT IN (SELECT files FROM version_files WHERE piece = 0)",
                  DB_ARGS(db_text(question->hex), db_integer(number)), &dropped, &arena, err))
        return false;
    return dropped.count == 0 ||
           fail(err, ERR_INPUT,
                "the model of version %" PRId64 " is gone, since a store keeps a question's last "
                "%d tuned ones; name another with --to",
                number, KEPT_TUNED_VERSIONS);
}

bool store_roll_back(struct db *db, const struct store_key *question, int64_t number,
                     size_t held_labels, struct error *err)
{
    CLEANUP(transaction) struct db *writing = db_begin(db, DB_DURABLE, err);

    return writing && check_has_files(db, question, number, err) &&
           db_run(db,
                  "UPDATE question_states SET version = $2, held_labels = $3, audits_since = $4"
                  " WHERE question = $1",
                  DB_ARGS(db_text(question->hex), db_integer(number),
                          db_integer((int64_t)held_labels), db_real(db_now())),
                  err) &&
           db_commit(db, err);
}

bool store_list_versions(struct db *db, struct db_rows *out, struct arena *arena, struct error *err)
{
    return db_query(db,
                    "SELECT q.key, q.name, v.version, v.created_at, v.max_error, v.summary,"
                    "  CASE WHEN v.version = s.version THEN 1 ELSE 0 END, s.stale"
                    " FROM versions v JOIN questions q ON q.key = v.question"
                    " JOIN question_states s ON s.question = v.question"
                    " ORDER BY q.name, q.key, v.version",
                    DB_NO_ARGS, out, arena, err);
}

static bool put_file(struct db *db, const char *files, const char *folder, const char *name,
                     struct error *err)
{
    CLEANUP(mem) char *path = mem_printf(err, "%s/%s", folder, name);
    CLEANUP(mapping) struct mapping file = {0};

    if (!path || !file_map(path, &file, err))
        return false;
    for (size_t at = 0; at < file.size; at += PIECE_BYTES) {
        CLEANUP(transaction) struct db *writing = db_begin(db, DB_QUICK, err);
        struct str piece = {(const char *)file.data + at, min_size(PIECE_BYTES, file.size - at)};

        if (!writing ||
            !db_run(db, "INSERT INTO version_files VALUES ($1, $2, $3, $4)",
                    DB_ARGS(db_text(files), db_text(name), db_integer((int64_t)(at / PIECE_BYTES)),
                            db_blob(piece)),
                    err) ||
            !db_commit(db, err))
            return false;
    }
    return true;
}

bool store_put_files(struct db *db, const char *files, const char *folder, struct error *err)
{
    DIR *listing = opendir(folder);
    bool ok = true;

    if (!listing)
        return fail(err, ERR_IO, "cannot read %s: %s", folder, strerror(errno));
    for (const struct dirent *entry; ok && (entry = readdir(listing));)
        ok = entry->d_name[0] == '.' || put_file(db, files, folder, entry->d_name, err);
    closedir(listing);
    return ok;
}

static bool get_file(struct db *db, const char *files, const char *folder, struct str name,
                     int64_t pieces, struct error *err)
{
    CLEANUP(mem) char *path = mem_printf(err, "%s/%s", folder, name.data);
    CLEANUP(draft) struct draft draft = {0};

    if (str_has(name, '/'))
        return fail(err, ERR_INPUT, "%s lists a version's file by a path", db_name(db));
    if (!path || !draft_open(&draft, path, err))
        return false;
    for (int64_t piece = 0; piece < pieces; piece++) {
        CLEANUP(arena) struct arena arena = {0};
        struct db_rows rows;

        if (!db_query(db,
                      "SELECT content FROM version_files"
                      " WHERE files = $1 AND name = $2 AND piece = $3",
                      DB_ARGS(db_text(files), db_str(name), db_integer(piece)), &rows, &arena, err))
            return false;
        if (rows.count == 0)
            return fail(err, ERR_INPUT, "%s lacks a part of %s", db_name(db), name.data);
        if (!stream_write(draft.stream, path, rows.values[0].bytes, err))
            return false;
    }
    return draft_commit(&draft, err);
}

bool store_get_files(struct db *db, const char *files, const char *folder, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct db_rows names;

    if (!db_query(db,
                  "SELECT name, MAX(piece) + 1 FROM version_files WHERE files = $1 GROUP BY name",
                  DB_ARGS(db_text(files)), &names, &arena, err))
        return false;
    for (size_t i = 0; i < names.count; i++)
        if (!get_file(db, files, folder, db_row(&names, i)[0].bytes, db_row(&names, i)[1].integer,
                      err))
            return false;
    return true;
}

/* Each file's first piece goes at once, so that a rollback sees a model whole or not at all. */
static bool drop_first_pieces(struct db *db, struct error *err)
{
    CLEANUP(transaction) struct db *writing = db_begin(db, DB_QUICK, err);

    return writing &&
           db_run(db,
                  "DELETE FROM version_files WHERE piece = 0 AND files NOT IN"
                  " (SELECT v.files FROM versions v"
                  "  JOIN question_states s ON s.question = v.question"
                  "  LEFT JOIN versions used ON used.question = s.question"
                  "   AND used.version = s.version"
                  "  WHERE v.version IN (used.version, used.replaced)"
                  "   OR $1 > (SELECT count(*) FROM versions later WHERE later.files <> ''"
                  "    AND later.question = v.question AND later.version > v.version))",
                  DB_ARGS(db_integer(KEPT_TUNED_VERSIONS)), err) &&
           db_commit_and_yield(db, err);
}

/* The rest goes piece by piece, since decisions wait for each transaction. */
bool store_drop_unused_files(struct db *db, struct error *err)
{
    if (!drop_first_pieces(db, err))
        return false;
    for (;;) {
        CLEANUP(arena) struct arena arena = {0};
        CLEANUP(transaction) struct db *writing = db_begin(db, DB_QUICK, err);
        struct db_rows dropped;

        if (!writing ||
            !db_query(db,
                      "DELETE FROM version_files WHERE (files, name, piece) IN"
                      " (SELECT files, name, piece FROM version_files WHERE files NOT IN"
                      "  (SELECT files FROM version_files WHERE piece = 0) LIMIT 1) RETURNING 1",
                      DB_NO_ARGS, &dropped, &arena, err) ||
            !db_commit_and_yield(db, err))
            return false;
        if (dropped.count == 0)
            return true;
    }
}

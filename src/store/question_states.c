#include "store/question_states.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <unistd.h>

/* "learn" as a number, and the table's own, since each schema may hold a store. */
#define LEARNING_LOCK "465557353070 + 'question_states'::regclass::oid::bigint"

struct question_state *store_question_states(struct db *db, size_t *count, struct arena *arena,
                                             struct error *err)
{
    static const char sql[] =
        "WITH fell AS (SELECT question, MAX(began_at) AS began_at FROM fallbacks GROUP BY "
        "question),"
        " counts AS (SELECT question, COUNT(*) AS labels, MAX(given_at) AS labelled_at"
        "  FROM labels GROUP BY question)"
        " SELECT q.key, q.name, s.version, v.max_error, s.stale, s.audits_since, s.alarm_at,"
        "  s.tried_at, s.tried_labels, s.tuned_labels, s.held_labels, s.refits, s.failures,"
        "  f.began_at, c.labels,"
        "  (SELECT COUNT(*) FROM labels WHERE question = q.key AND given_at >= f.began_at),"
        "  (SELECT COUNT(*) FROM labels"
        "   WHERE question = q.key AND given_at > COALESCE(s.tried_at, 0)),"
        "  c.labelled_at"
        " FROM (SELECT question FROM counts UNION SELECT question FROM question_states) known"
        " JOIN questions q ON q.key = known.question"
        " LEFT JOIN question_states s ON s.question = q.key"
        " LEFT JOIN versions v ON v.question = q.key AND v.version = s.version"
        " LEFT JOIN fell f ON f.question = q.key"
        " LEFT JOIN counts c ON c.question = q.key"
        " ORDER BY v.version IS NULL, COALESCE(c.labels, 0) DESC, q.key LIMIT $1";
    struct db_rows rows;

    if (!db_query(db, sql, DB_ARGS(db_integer(MAX_QUESTION_STATES)), &rows, arena, err))
        return NULL;

    struct question_state *states = arena_alloc(arena, rows.count, sizeof *states, err);
    for (size_t i = 0; states && i < rows.count; i++) {
        const struct db_value *row = db_row(&rows, i);

        states[i] = (struct question_state){.name = row[1].bytes,
                                            .version = row[2].integer,
                                            .max_error = row[3].real,
                                            .stale = row[4].integer,
                                            .audits_since = row[5].real,
                                            .alarm_at = row[6].real,
                                            .tried_at = row[7].real,
                                            .tried_labels = (size_t)row[8].integer,
                                            .tuned_labels = (size_t)row[9].integer,
                                            .held_labels = (size_t)row[10].integer,
                                            .refits = (size_t)row[11].integer,
                                            .failures = (size_t)row[12].integer,
                                            .fell_at = row[13].real,
                                            .labels = (size_t)row[14].integer,
                                            .labels_since_fall = (size_t)row[15].integer,
                                            .new_labels = (size_t)row[16].integer,
                                            .labelled_at = row[17].real};
        snprintf(states[i].key.hex, sizeof states[i].key.hex, "%s", row[0].bytes.data);
    }
    *count = rows.count;
    return states;
}

bool store_fall_back(struct db *db, const struct question_state *seen, bool *fell,
                     struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    CLEANUP(transaction) struct db *writing = db_begin(db, DB_DURABLE, err);
    struct db_value key = db_text(seen->key.hex), version = db_integer(seen->version);
    struct db_rows changed;

    if (!writing || !db_query(db,
                              "INSERT INTO question_states AS s (question, stale) VALUES ($1, 1)"
                              " ON CONFLICT (question) DO UPDATE SET stale = 1, held_labels = 0"
                              " WHERE s.stale = 0 AND s.version = $2 RETURNING 1",
                              DB_ARGS(key, version), &changed, &arena, err))
        return false;
    *fell = changed.count > 0;
    return !*fell || (db_run(db, "INSERT INTO fallbacks VALUES ($1, $2, $3)",
                             DB_ARGS(key, db_real(db_now()), version), err) &&
                      db_commit(db, err));
}

static bool write_one(struct db *db, const char *sql, struct db_args args, struct error *err)
{
    CLEANUP(transaction) struct db *writing = db_begin(db, DB_QUICK, err);

    return writing && db_run(db, sql, args, err) && db_commit(db, err);
}

bool store_note_alarm(struct db *db, const struct store_key *question, struct error *err)
{
    return write_one(db, "UPDATE question_states SET alarm_at = $2 WHERE question = $1",
                     DB_ARGS(db_text(question->hex), db_real(db_now())), err);
}

bool store_note_refit(struct db *db, const struct question_state *seen, bool tuned, bool failed,
                      struct error *err)
{
    return write_one(
        db,
        "INSERT INTO question_states AS s"
        " (question, tried_at, tried_labels, tuned_labels, refits, failures)"
        " VALUES ($1, $2, $3, $4, 1, $5) ON CONFLICT (question) DO UPDATE SET tried_at = $2,"
        " tried_labels = $3, tuned_labels = $4, refits = s.refits + 1, failures = s.failures + $5",
        DB_ARGS(
            db_text(seen->key.hex), db_real(seen->labelled_at), db_integer((int64_t)seen->labels),
            db_integer((int64_t)(tuned ? seen->labels : seen->tuned_labels)), db_integer(failed)),
        err);
}

/* Not the database's own file: closing that would drop SQLite's locks. */
static bool lock_file(struct learning_lock *lock, struct db *db, struct error *err)
{
    CLEANUP(mem) char *path = mem_printf(err, "%s-learn", db_path(db));

    if (!path)
        return false;
    if ((lock->file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
        return fail(err, ERR_IO, "cannot open %s: %s", path, strerror(errno));
    if (flock(lock->file, LOCK_EX | LOCK_NB) == 0) {
        lock->db = db;
        return true;
    }

    int problem = errno;
    close(lock->file);
    return problem == EWOULDBLOCK ||
           fail(err, ERR_IO, "cannot lock %s: %s", path, strerror(problem));
}

bool store_lock_learning(struct learning_lock *lock, struct db *db, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct db_rows taken;

    if (db_path(db))
        return lock_file(lock, db, err);
    if (!db_query(db, "SELECT 1 WHERE pg_try_advisory_lock(" LEARNING_LOCK ")", DB_NO_ARGS, &taken,
                  &arena, err))
        return false;
    lock->db = taken.count > 0 ? db : NULL;
    return true;
}

void learning_lock_cleanup(struct learning_lock *lock)
{
    struct error ignored; /* a failure disconnects, which unlocks too */

    if (lock->db && db_path(lock->db))
        close(lock->file);
    else if (lock->db)
        db_run(lock->db, "SELECT pg_advisory_unlock_all()", DB_NO_ARGS, &ignored);
    lock->db = NULL;
}

#include "store/quality_rows.h"

#include <math.h>

/* These bound the work, however many answers wait for a label or for their period. */
enum { AUDITED_ANSWERS_READ = 50000, ANSWERS_COUNTED_AT_ONCE = 20000 };

bool store_audits(struct db *db, const struct question_state *question, bool in_force, size_t most,
                  struct db_rows *out, struct arena *arena, struct error *err)
{
    return db_query(
        db,
        "SELECT wrong, created_at, version FROM"
        " (SELECT CASE WHEN answer = label THEN 0 ELSE 1 END AS wrong, created_at, version, seq"
        "  FROM labelled_answers WHERE question = $1 AND audited = 1 AND reasons = 0"
        "   AND seq >= COALESCE((SELECT seq FROM answers WHERE question = $1 AND audited = 1"
        "                        ORDER BY seq DESC LIMIT 1 OFFSET $2), 0)"
        "   AND created_at >= $3 AND given_at >= $4"
        "   AND ($5 = 0 OR version IN"
        "        (SELECT version FROM versions WHERE question = $1 AND max_error <= $6))"
        "  ORDER BY seq DESC LIMIT $7) latest ORDER BY seq",
        DB_ARGS(db_text(question->key.hex), db_integer(AUDITED_ANSWERS_READ),
                db_real(in_force ? question->audits_since : 0),
                db_real(in_force && !question->stale ? question->fell_at : 0),
                db_integer(in_force ? question->version : 0), db_real(question->max_error),
                db_integer((int64_t)most)),
        out, arena, err);
}

bool store_count_random_labels(struct db *db, const struct question_state *question, size_t *out,
                               struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct db_rows rows;

    if (!db_query(db,
                  "SELECT COUNT(*) FROM labels l WHERE question = $1 AND EXISTS (SELECT 1 FROM"
                  " answers WHERE decision = l.decision AND question = l.question"
                  " AND +audited = 1 AND created_at >= $2)",
                  DB_ARGS(db_text(question->key.hex), db_real(question->fell_at)), &rows, &arena,
                  err))
        return false;
    *out = (size_t)rows.values[0].integer;
    return true;
}

bool store_share_automated(struct db *db, const struct store_key *question, size_t latest,
                           double *out, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct db_rows rows;

    if (!db_query(db,
                  "SELECT COUNT(CASE WHEN reasons = 0 THEN 1 END), COUNT(reasons) FROM (SELECT"
                  " reasons FROM answers WHERE question = $1 ORDER BY seq DESC LIMIT $2) latest",
                  DB_ARGS(db_text(question->hex), db_integer((int64_t)latest)), &rows, &arena, err))
        return false;
    *out = rows.values[1].integer > 0 ? rows.values[0].real / rows.values[1].real : NAN;
    return true;
}

/* Does nothing if another replica has counted from there. The answers are read before the
 * transaction, which decisions and the queue have to wait for. */
static bool count_answers(struct db *db, int64_t after, int64_t last, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct db_args range = DB_ARGS(db_integer(after), db_integer(last));
    struct db_rows counts, moved;

    if (!db_query(db,
                  "SELECT question, CAST(ROUND(created_at / 3600 - 0.5) AS BIGINT), version,"
                  " COUNT(*), COUNT(CASE WHEN reasons = 0 THEN 1 END)"
                  " FROM answers WHERE seq > $1 AND seq <= $2 AND reasons IS NOT NULL"
                  " GROUP BY 1, 2, 3",
                  range, &counts, &arena, err))
        return false;

    CLEANUP(transaction) struct db *writing = db_begin(db, DB_LOSABLE, err);
    if (!writing || !db_query(db, "UPDATE periods_counted SET seq = $2 WHERE seq = $1 RETURNING 1",
                              range, &moved, &arena, err))
        return false;
    for (size_t i = 0; moved.count > 0 && i < counts.count; i++)
        if (!db_run(db,
                    "INSERT INTO periods AS p (question, hour, version, decisions, automated)"
                    " VALUES ($1, $2, $3, $4, $5) ON CONFLICT (question, hour, version)"
                    " DO UPDATE SET decisions = p.decisions + $4, automated = p.automated + $5",
                    (struct db_args){db_row(&counts, i), counts.columns}, err))
            return false;
    return db_commit(db, err);
}

bool store_count_periods(struct db *db, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct db_rows rows;

    if (!db_query(db, "SELECT MAX(seq), (SELECT MAX(seq) FROM answers) FROM periods_counted",
                  DB_NO_ARGS, &rows, &arena, err))
        return false;

    int64_t after = rows.values[0].integer, last = rows.values[1].integer;
    if (last > after + ANSWERS_COUNTED_AT_ONCE)
        last = after + ANSWERS_COUNTED_AT_ONCE;
    return last <= after || count_answers(db, after, last, err);
}

bool store_note_drift(struct db *db, const struct store_key *question, int64_t version,
                      double score, struct error *err)
{
    CLEANUP(transaction) struct db *writing = db_begin(db, DB_QUICK, err);

    return writing &&
           db_run(
               db,
               "INSERT INTO periods AS p (question, hour, version, drift) VALUES ($1, $2, $3, $4)"
               " ON CONFLICT (question, hour, version) DO UPDATE SET drift = $4 WHERE p.drift < $4",
               DB_ARGS(db_text(question->hex), db_integer((int64_t)(db_now() / 3600)),
                       db_integer(version), db_real(score)),
               err) &&
           db_commit(db, err);
}

bool store_drop_unused_periods(struct db *db, struct error *err)
{
    CLEANUP(transaction) struct db *writing = db_begin(db, DB_QUICK, err);

    return writing &&
           db_run(db,
                  "DELETE FROM periods"
                  " WHERE NOT EXISTS (SELECT 1 FROM questions WHERE key = periods.question)",
                  DB_NO_ARGS, err) &&
           db_commit(db, err);
}

bool store_asked_questions(struct db *db, size_t most, struct db_rows *out, struct arena *arena,
                           struct error *err)
{
    return db_query(db,
                    "SELECT key, name, definition, COALESCE(asked.decisions, 0) FROM questions"
                    " LEFT JOIN (SELECT question, CAST(SUM(decisions) AS BIGINT) AS decisions"
                    "  FROM periods GROUP BY question) asked ON asked.question = key"
                    " ORDER BY 4 DESC, name, key LIMIT $1",
                    DB_ARGS(db_integer((int64_t)most)), out, arena, err);
}

bool store_periods(struct db *db, const struct store_key *question, int64_t hourly_from,
                   size_t most, struct db_rows *out, struct arena *arena, struct error *err)
{
    return db_query(
        db,
        "SELECT * FROM (SELECT CASE WHEN hour < $2 THEN hour / 24 * 24 ELSE hour END,"
        "   version, CAST(SUM(decisions) AS BIGINT) AS decisions,"
        "   CAST(SUM(automated) AS BIGINT) AS automated, MAX(drift)"
        "  FROM periods WHERE question = $1 AND decisions > 0"
        "  GROUP BY 1, 2 ORDER BY 1 DESC, 2 DESC LIMIT $3) latest ORDER BY 1, 2",
        DB_ARGS(db_text(question->hex), db_integer(hourly_from), db_integer((int64_t)most)), out,
        arena, err);
}

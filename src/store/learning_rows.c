#include "store/learning_rows.h"

bool store_labelled_texts(struct db *db, const struct store_key *question, struct db_rows *out,
                          struct arena *arena, struct error *err)
{
    return db_query(db,
                    "SELECT l.state_key, d.state, d.settings, l.label, l.given_at FROM"
                    " (SELECT * FROM (SELECT *, ROW_NUMBER() OVER"
                    "    (PARTITION BY state_key ORDER BY source DESC, given_at DESC) AS place"
                    "   FROM labels WHERE question = $1) ranked"
                    "  WHERE place = 1 ORDER BY given_at DESC LIMIT $2) l"
                    " JOIN decisions d ON d.id = l.decision ORDER BY l.given_at DESC, l.state_key",
                    DB_ARGS(db_text(question->hex), db_integer(MOST_LABELLED_TEXTS)), out, arena,
                    err);
}

bool store_random_sample(struct db *db, const struct question_state *question, struct db_rows *out,
                         struct arena *arena, struct error *err)
{
    return db_query(db,
                    "SELECT * FROM (SELECT state_key, label, seq,"
                    "   CASE WHEN labelled_decision = decision AND answer IS NOT NULL"
                    "    THEN version ELSE -1 END AS version, answer, reasons"
                    "  FROM labelled_answers"
                    "  WHERE question = $1 AND audited = 1 AND created_at >= $2 AND given_at >= $2"
                    "  ORDER BY seq DESC LIMIT $3) latest ORDER BY state_key, label, seq",
                    DB_ARGS(db_text(question->key.hex), db_real(question->fell_at),
                            db_integer(MOST_SAMPLED_REQUESTS)),
                    out, arena, err);
}

bool store_confirmed_options(struct db *db, const struct store_key *question, struct db_rows *out,
                             struct arena *arena, struct error *err)
{
    return db_query(db,
                    "SELECT f.began_at, confirmed.answer FROM fallbacks f LEFT JOIN"
                    " (SELECT f.began_at, a.answer FROM fallbacks f"
                    "  JOIN labels l ON l.question = f.question AND l.given_at >= f.began_at"
                    "  JOIN answers a ON a.decision = l.decision AND a.question = l.question"
                    "  WHERE f.question = $1 AND a.version = f.version AND a.answer IS NOT NULL"
                    "  GROUP BY f.began_at, a.answer"
                    "  HAVING SUM(CASE WHEN a.answer = l.label THEN 1 ELSE -1 END) > 0) confirmed"
                    " ON confirmed.began_at = f.began_at WHERE f.question = $1 ORDER BY f.began_at",
                    DB_ARGS(db_text(question->hex)), out, arena, err);
}

bool store_question_definition(struct db *db, const struct store_key *question, struct str *out,
                               struct arena *arena, struct error *err)
{
    struct db_rows rows;

    if (!db_query(db, "SELECT definition FROM questions WHERE key = $1",
                  DB_ARGS(db_text(question->hex)), &rows, arena, err))
        return false;
    if (rows.count == 0)
        return fail(err, ERR_INPUT, "%s no longer has the question", db_name(db));
    *out = rows.values[0].bytes;
    return true;
}

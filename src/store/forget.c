#include "store/forget.h"

#include "store/walk.h"

static bool remove_decision(struct db *db, struct db_value id, struct error *err)
{
    return db_run(db, "DELETE FROM queue WHERE decision = $1", DB_ARGS(id), err) &&
           db_run(db, "DELETE FROM labels WHERE decision = $1", DB_ARGS(id), err) &&
           db_run(db, "DELETE FROM answers WHERE decision = $1", DB_ARGS(id), err) &&
           db_run(db, "DELETE FROM decisions WHERE id = $1", DB_ARGS(id), err);
}

/* A question's options may have been a user's text too. */
static bool remove_unused_questions(struct db *db, struct error *err)
{
    CLEANUP(transaction) struct db *writing = db_begin(db, DB_DURABLE, err);

    return writing &&
           db_run(db,
                  "DELETE FROM questions WHERE key NOT IN (SELECT question FROM versions)"
                  " AND (SELECT 1 FROM answers WHERE question = questions.key LIMIT 1) IS NULL",
                  DB_NO_ARGS, err) &&
           db_commit(db, err);
}

static bool remove_old(struct db *db, double time, bool spare_labelled, const atomic_bool *stop,
                       size_t *count, struct error *err)
{
    struct walk walk = {.before = time};
    size_t at_first = *count;

    while (!*stop) {
        CLEANUP(arena) struct arena arena = {0};
        CLEANUP(transaction) struct db *writing = db_begin(db, DB_QUICK, err);
        struct db_rows rows;
        size_t removed = 0;

        if (!writing || !walk_next(db, &walk, &rows, &arena, err))
            return false;
        if (rows.count == 0)
            break;
        for (size_t i = 0; i < rows.count; i++) {
            if (spare_labelled && db_row(&rows, i)[WALK_IS_LABELLED].integer)
                continue;
            if (!remove_decision(db, db_row(&rows, i)[WALK_ID], err))
                return false;
            removed++;
        }
        if (!db_commit_and_yield(db, err))
            return false;
        *count += removed;
    }
    return (spare_labelled && *count == at_first) || remove_unused_questions(db, err);
}

bool store_expire(struct db *db, double time, const atomic_bool *stop, size_t *count,
                  struct error *err)
{
    return remove_old(db, time, true, stop, count, err);
}

bool store_forget_before(struct db *db, double time, size_t *count, struct error *err)
{
    static const atomic_bool never;

    return remove_old(db, time, false, &never, count, err) && db_purge(db, err);
}

/* The decision with that id goes last, so that after a failure the same call can finish the job. */
bool store_forget_text(struct db *db, const char *id, size_t *count, struct error *err)
{
    for (bool is_last = false; !is_last;) {
        CLEANUP(arena) struct arena arena = {0};
        CLEANUP(transaction) struct db *writing = db_begin(db, DB_DURABLE, err);
        struct db_rows rows;

        if (!writing ||
            !db_query(db,
                      "SELECT id FROM decisions WHERE id <> $1"
                      " AND state_key = (SELECT state_key FROM decisions WHERE id = $1) LIMIT 200",
                      DB_ARGS(db_text(id)), &rows, &arena, err))
            return false;
        is_last = rows.count == 0;
        if (is_last && !db_query(db, "SELECT id FROM decisions WHERE id = $1", DB_ARGS(db_text(id)),
                                 &rows, &arena, err))
            return false;
        for (size_t i = 0; i < rows.count; i++)
            if (!remove_decision(db, rows.values[i], err))
                return false;
        if (!db_commit_and_yield(db, err))
            return false;
        *count += rows.count;
    }
    return remove_unused_questions(db, err) && db_purge(db, err);
}

#include "store/labels.h"

#include "api/dumps.h"
#include "rows/labels.h"
#include "store/queue.h"

enum { NAME, KEY, DEFINITION, LABEL };

/* If the decision was one for the queue it goes back there, blind, and leased as if it had just
 * been fetched, since whoever undid the label is looking at it. */
static bool withdraw(struct db *db, const char *id, const char *question_key,
                     struct labeller labeller, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct db_rows removed;
    double now = db_now();

    if (!db_query(db,
                  "DELETE FROM labels WHERE decision = $1 AND question = $2"
                  " AND source IN ('model', $3) RETURNING state_key",
                  DB_ARGS(db_text(id), db_text(question_key),
                          db_text(label_source_names[labeller.is_model])),
                  &removed, &arena, err))
        return false;
    return removed.count == 0 ||
           (db_run(db,
                   "INSERT INTO queue (state_key, question, decision, priority, leased_until)"
                   " SELECT $3, $2, $1, $4, 0 WHERE EXISTS (SELECT 1 FROM answers"
                   "  WHERE decision = $1 AND (audited = 1 AND model IS NOT NULL OR reasons <> 0))"
                   " ON CONFLICT DO NOTHING",
                   DB_ARGS(db_text(id), db_text(question_key), removed.values[0], db_real(now)),
                   err) &&
            db_run(db, "UPDATE queue SET leased_until = $2 WHERE decision = $1",
                   DB_ARGS(db_text(id), db_real(now + LEASE_SECONDS)), err));
}

static bool read_option(size_t *option, const json_t *label, const struct question *q,
                        struct error *err)
{
    struct error problem = {0};

    if (!json_is_array(label) && !json_is_object(label) &&
        label_read(option, label, q, NULL, 0, &problem) && *option != NO_LABEL)
        return true;
    if (q->type == QUESTION_SCORE)
        return fail(err, ERR_REQUEST, "labels.%.*s: must be a level from 0 to %zu",
                    STR_BRIEF(q->id), q->option_count - 1);
    if (q->type == QUESTION_NOUL)
        return fail(err, ERR_REQUEST, "labels.%.*s: must be true or false", STR_BRIEF(q->id));
    return fail(err, ERR_REQUEST, "labels.%.*s: must be the name of one of the question's options",
                STR_BRIEF(q->id));
}

static bool apply(struct db *db, const struct feedback *f, const struct db_value *row,
                  const json_t *label, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct question q;
    size_t option;

    if (json_is_null(label))
        return withdraw(db, f->id, row[KEY].bytes.data, f->labeller, err);

    CLEANUP(json)
    json_t *kept = store_read_question(&q, row[NAME].bytes, row[DEFINITION].bytes, &arena, err);
    return kept && read_option(&option, label, &q, err) &&
           store_put_label(db, f->id, row[KEY].bytes.data, q.options[option].name, f->labeller,
                           err);
}

static bool read_questions(struct db *db, const char *id, struct db_rows *rows, struct arena *arena,
                           struct error *err)
{
    return db_query(db,
                    "SELECT a.name, a.question, q.definition, l.label FROM answers a"
                    " JOIN questions q ON q.key = a.question"
                    " LEFT JOIN labels l ON l.decision = a.decision AND l.question = a.question"
                    " WHERE a.decision = $1 ORDER BY a.seq",
                    DB_ARGS(db_text(id)), rows, arena, err);
}

static bool apply_all(struct db *db, const struct feedback *f, const struct db_rows *questions,
                      struct error *err)
{
    struct str name;
    json_t *label;

    json_object_keylen_foreach ((json_t *)f->labels, name.data, name.length, label) {
        size_t i = 0;

        while (i < questions->count && !str_equal(db_row(questions, i)[NAME].bytes, name))
            i++;
        if (i == questions->count)
            return fail(err, ERR_REQUEST, "labels.%.*s: no question with that id was asked",
                        STR_BRIEF(name));
        if (!apply(db, f, db_row(questions, i), label, err))
            return false;
    }
    return true;
}

void store_write_label(struct buffer *out, enum question_type type, struct str option)
{
    if (type == QUESTION_CHOICE)
        dumps_string(out, option);
    else
        buffer_add(out, option); /* the other names are JSON as they are */
}

static bool write_standing(struct buffer *out, const struct db_rows *questions, struct arena *arena,
                           struct error *err)
{
    buffer_add_char(out, '{');
    for (size_t i = 0, written = 0; i < questions->count; i++) {
        const struct db_value *row = db_row(questions, i);
        struct question q;

        if (row[LABEL].type == DB_NULL)
            continue;

        CLEANUP(json)
        json_t *kept = store_read_question(&q, row[NAME].bytes, row[DEFINITION].bytes, arena, err);
        if (!kept)
            return false;
        buffer_add(out, written++ > 0 ? STR(",") : STR(""));
        dumps_string(out, q.id);
        buffer_add_char(out, ':');
        store_write_label(out, q.type, row[LABEL].bytes);
    }
    buffer_add_char(out, '}');
    return buffer_check(out, err);
}

bool store_label(struct db *db, const struct feedback *f, struct buffer *standing, bool *found,
                 struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    CLEANUP(transaction) struct db *writing = db_begin(db, DB_DURABLE, err);
    struct db_rows questions;

    *found = true;
    if (!writing || (f->text && !decision_batch_write(db, f->text, err)) ||
        !read_questions(db, f->id, &questions, &arena, err))
        return false;
    *found = questions.count > 0;
    if (!*found)
        return fail(err, ERR_REQUEST, "no decision has the id %s; it may have expired", f->id);
    return apply_all(db, f, &questions, err) &&
           read_questions(db, f->id, &questions, &arena, err) &&
           write_standing(standing, &questions, &arena, err) && db_commit(db, err);
}

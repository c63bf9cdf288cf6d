#include "store/queue.h"

#include "api/dumps.h"
#include "clean/clean.h"
#include "clean/mime.h"
#include "store/questions.h"

enum { ENOUGH_BYTES = 8 << 20, ROWS_PER_ITEM = 4 };
enum { NAME, DEFINITION, SHOWN };

static void write_by_name(struct buffer *out, const struct db_rows *rows, size_t column)
{
    for (size_t i = 0; i < rows->count; i++) {
        buffer_add(out, i > 0 ? STR(",") : STR(""));
        dumps_string(out, db_row(rows, i)[NAME].bytes);
        buffer_add_char(out, ':');
        buffer_add(out, db_row(rows, i)[column].bytes);
    }
}

/* Nobody can read base64. A mail that cannot be shown so is still there as the state. */
static void write_mail(struct buffer *out, struct str state)
{
    CLEANUP(buffer) struct buffer mail = {0};
    struct error unused;
    CLEANUP(json)
    json_t *raw = str_starts_with(state, STR("\"")) ? store_parse(state, &unused) : NULL;

    if (raw && mime_is_message(json_str(raw)) && clean_show_mail(&mail, json_str(raw), &unused)) {
        buffer_add(out, STR(",\"mail\":"));
        buffer_add(out, buffer_str(&mail));
    }
}

static void write_item(struct buffer *out, struct str id, struct str state,
                       const struct db_rows *questions)
{
    bool is_blind = false;

    for (size_t i = 0; i < questions->count; i++)
        is_blind |= db_row(questions, i)[SHOWN].type == DB_NULL;
    buffer_printf(out, "{\"id\":\"%s\",\"state\":", id.data);
    buffer_add(out, state);
    write_mail(out, state);
    buffer_add(out, STR(",\"questions\":{"));
    write_by_name(out, questions, DEFINITION);
    buffer_add(out, STR("},\"answers\":{"));
    if (!is_blind)
        write_by_name(out, questions, SHOWN);
    buffer_printf(out, "},\"why\":\"%s\"}", is_blind ? "blind" : "unsure");
}

static bool lease_item(struct db *db, struct db_value id, double now, size_t *count,
                       struct buffer *out, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct db_rows rows; /* the text, and then the questions: one round trip */

    if (!db_query(db,
                  "SELECT state, '', '', 0 FROM decisions WHERE id = $1 UNION ALL"
                  " SELECT a.name, q.definition, w.answer, a.seq FROM queue w"
                  " JOIN answers a ON a.decision = w.decision AND a.question = w.question"
                  " JOIN questions q ON q.key = w.question"
                  " WHERE w.decision = $1 AND w.leased_until <= $2 ORDER BY 4",
                  DB_ARGS(id, db_real(now)), &rows, &arena, err) ||
        !db_run(db, "UPDATE queue SET leased_until = $2 WHERE decision = $1",
                DB_ARGS(id, db_real(now + LEASE_SECONDS)), err))
        return false;
    if (rows.count > 1) {
        struct db_rows questions = {rows.values + rows.columns, rows.count - 1, rows.columns};

        buffer_add(out, (*count)++ > 0 ? STR(",") : STR(""));
        write_item(out, id.bytes, rows.values[0].bytes, &questions);
    }
    return buffer_check(out, err);
}

/* An item has a row for each question, and a round trip for each would hold up the writers. */
static bool is_repeat(const struct db_rows *ids, size_t index)
{
    for (size_t i = index; i-- > 0;)
        if (str_equal(ids->values[i].bytes, ids->values[index].bytes))
            return true;
    return false;
}

bool store_lease(struct db *db, size_t limit, struct buffer *out, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    CLEANUP(transaction) struct db *writing = db_begin(db, DB_LOSABLE, err);
    struct db_rows next = {0};
    double now = db_now();

    if (!writing)
        return false;
    buffer_add_char(out, '[');
    for (size_t count = 0, i = 0; count < limit && out->length < ENOUGH_BYTES; i++) {
        if (i == next.count) {
            if (!db_query(db,
                          "SELECT decision FROM queue WHERE leased_until <= $1"
                          " ORDER BY priority DESC LIMIT $2",
                          DB_ARGS(db_real(now), db_integer((int64_t)(ROWS_PER_ITEM * limit))),
                          &next, &arena, err))
                return false;
            if (next.count == 0)
                break;
            i = 0;
        }
        if (!is_repeat(&next, i) && !lease_item(db, next.values[i], now, &count, out, err))
            return false;
    }
    buffer_add_char(out, ']');
    return buffer_check(out, err) && db_commit(db, err);
}

bool store_release(struct db *db, const struct str *ids, size_t count, bool skip, size_t *released,
                   struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    CLEANUP(transaction) struct db *writing = db_begin(db, DB_LOSABLE, err);
    struct db_rows rows;

    *released = 0;
    for (size_t i = 0; writing && i < count; i++) {
        if (!db_query(db,
                      "UPDATE queue SET leased_until = 0,"
                      " priority = CASE WHEN $2 = 1 THEN $3 ELSE priority END"
                      " WHERE decision = $1 RETURNING 1",
                      DB_ARGS(db_str(ids[i]), db_integer(skip), db_real(-db_now())), &rows, &arena,
                      err))
            return false;
        *released += rows.count > 0;
    }
    return writing && db_commit(db, err);
}

bool store_count_waiting(struct db *db, size_t *count, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    struct db_rows rows;

    _Static_assert(MOST_WAITING_COUNTED == 10000, "written out, so that the plan can rely on it");
    if (!db_query(db,
                  "SELECT count(*) FROM"
                  " (SELECT DISTINCT decision FROM queue ORDER BY decision DESC LIMIT 10000) items",
                  DB_NO_ARGS, &rows, &arena, err))
        return false;
    *count = (size_t)rows.values[0].integer;
    return true;
}

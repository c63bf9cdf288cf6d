#include "store/export.h"

#include "api/dumps.h"
#include "base/file.h"
#include "rows/pick.h"
#include "store/labels.h"
#include "store/walk.h"

#include <math.h>

enum { NAME, KEY, DEFINITION, LABEL, SOURCE, REVIEWER, AUDITED };

/* A line's objects, each without its braces. */
struct line {
    struct buffer labels, reviewers, questions, whole;
    bool is_random;
};

static void line_cleanup(struct line *line)
{
    buffer_cleanup(&line->labels);
    buffer_cleanup(&line->reviewers);
    buffer_cleanup(&line->questions);
    buffer_cleanup(&line->whole);
}

static void add_key(struct buffer *members, struct str key)
{
    buffer_add(members, members->length > 0 ? STR(", ") : STR(""));
    dumps_string(members, key);
    buffer_add(members, STR(": "));
}

static void add_label(struct line *line, const struct question *q, const struct db_value *row)
{
    add_key(&line->labels, q->id);
    store_write_label(&line->labels, q->type, row[LABEL].bytes);
    add_key(&line->reviewers, q->id);
    buffer_add(&line->reviewers, STR("{\"name\": "));
    dumps_string(&line->reviewers, row[REVIEWER].bytes);
    buffer_printf(&line->reviewers, ", \"source\": \"%s\"}", row[SOURCE].bytes.data);
    line->is_random &= row[AUDITED].integer != 0;
}

static bool add_all(struct line *line, const struct db_rows *labels, struct arena *arena,
                    struct error *err)
{
    for (size_t i = 0; i < labels->count; i++) {
        const struct db_value *row = db_row(labels, i);
        struct question q;
        CLEANUP(json)
        json_t *kept = store_read_question(&q, row[NAME].bytes, row[DEFINITION].bytes, arena, err);

        if (!kept)
            return false;
        add_label(line, &q, row);
        add_key(&line->questions, q.id);
        buffer_add(&line->questions, row[DEFINITION].bytes);
    }
    return true;
}

static void add_chosen(struct line *line, const struct db_rows *labels, const struct request *only,
                       const struct store_key *keys)
{
    for (size_t q = 0; q < only->question_count; q++) {
        size_t i = 0;

        while (i < labels->count && !str_is(db_row(labels, i)[KEY].bytes, keys[q].hex))
            i++;
        if (i < labels->count)
            add_label(line, &only->questions[q], db_row(labels, i));
    }
}

static void add_object(struct buffer *out, const char *key, const struct buffer *members)
{
    out->failed |= members->failed;
    if (members->length == 0)
        return;
    buffer_printf(out, ", \"%s\": {", key);
    buffer_add(out, buffer_str(members));
    buffer_add_char(out, '}');
}

static bool export_decision(struct db *db, struct store_export *job, const struct store_key *keys,
                            const struct db_value *decision, struct error *err)
{
    CLEANUP(arena) struct arena arena = {0};
    CLEANUP(line) struct line line = {.is_random = true};
    struct buffer *out = &line.whole;
    struct db_rows labels, text;

    if (!db_query(
            db,
            "SELECT a.name, a.question, q.definition, a.label, a.source, a.reviewer, a.audited"
            " FROM labelled_answers a JOIN questions q ON q.key = a.question"
            " WHERE a.decision = $1 AND (a.audited <> 0 OR a.labelled_decision = $1)"
            " ORDER BY a.seq",
            DB_ARGS(decision[WALK_ID]), &labels, &arena, err) ||
        !db_query(db, "SELECT state, settings FROM decisions WHERE id = $1",
                  DB_ARGS(decision[WALK_ID]), &text, &arena, err))
        return false;
    if (job->only)
        add_chosen(&line, &labels, job->only, keys);
    else if (!add_all(&line, &labels, &arena, err))
        return false;
    if (line.labels.length == 0 || text.count == 0)
        return buffer_check(&line.labels, err);

    buffer_printf(out, "{\"id\": \"%s\", \"state\": ", decision[WALK_ID].bytes.data);
    buffer_add(out, text.values[0].bytes);
    add_object(out, "labels", &line.labels);
    buffer_printf(out, ", \"" PICK_COLUMN "\": \"%s\", \"created_at\": %.3f",
                  line.is_random ? PICK_RANDOM : PICK_UNSURE, decision[WALK_CREATED_AT].real);
    add_object(out, "reviewers", &line.reviewers);
    add_object(out, "questions", &line.questions);
    if (!job->only && text.values[1].type != DB_NULL)
        buffer_printf(out, ", \"x_umpire\": %s", text.values[1].bytes.data);
    buffer_add(out, STR("}\n"));
    job->count++;
    return buffer_check(out, err) && stream_write(job->out, job->out_name, buffer_str(out), err);
}

bool store_export(struct db *db, struct store_export *job, struct error *err)
{
    size_t key_count = job->only ? job->only->question_count : 0;
    CLEANUP(mem) struct store_key *keys = mem_alloc(key_count, sizeof *keys, err);
    struct walk walk = {.before = INFINITY};

    for (size_t q = 0; keys && q < key_count; q++)
        if (!store_question_key(&keys[q], &job->only->questions[q], err))
            return false;
    while (keys) {
        CLEANUP(arena) struct arena arena = {0};
        struct db_rows rows;

        if (!walk_next(db, &walk, &rows, &arena, err))
            return false;
        if (rows.count == 0)
            return true;
        for (size_t i = 0; i < rows.count; i++)
            if (db_row(&rows, i)[WALK_IS_LABELLED].integer &&
                !export_decision(db, job, keys, db_row(&rows, i), err))
                return false;
    }
    return false;
}

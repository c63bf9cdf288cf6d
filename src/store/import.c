#include "store/import.h"

#include "api/jev.h"
#include "base/numbers.h"
#include "rows/pick.h"

#include <math.h>

enum { ROWS_PER_COMMIT = 200 };

struct kept_rows {
    struct row *rows;
    size_t count, capacity;
};

static void kept_rows_cleanup(struct kept_rows *kept)
{
    for (size_t i = 0; i < kept->count; i++)
        row_cleanup(&kept->rows[i]);
    mem_free(kept->rows);
}

/* A row, understood. */
struct entry {
    struct request request;
    const json_t *questions, *settings;
    size_t *labels, label_count;
    struct labeller *labellers;
    bool is_random;
    struct arena arena;
};

static void entry_cleanup(struct entry *entry)
{
    arena_cleanup(&entry->arena);
}

/* An export also keeps its ids and times, and says who gave each label. */
static bool is_exported(const struct row *row)
{
    return json_is_object(json_object_get(row->record, "reviewers")) &&
           json_is_number(json_object_get(row->record, "created_at")) &&
           store_is_id(json_str(json_object_get(row->record, "id")));
}

static bool read_labeller(struct labeller *labeller, const struct row *row, struct str question,
                          struct error *err)
{
    const json_t *reviewers = is_exported(row) ? json_object_get(row->record, "reviewers") : NULL;
    struct fields f = fields_of(json_object_getn(reviewers, question.data, question.length),
                                "reviewers", ERR_INPUT, err);

    labeller->name = field_string_or(&f, "name", labeller->name);
    labeller->is_model = field_choice_or(&f, "source", label_source_names, labeller->is_model);
    return f.ok;
}

static bool read_request(struct entry *e, const struct store_import *job, const struct row *row,
                         struct error *err)
{
    e->questions = job->questions ? job->questions : json_object_get(row->record, "questions");
    e->settings = job->questions ? job->settings : json_object_get(row->record, "x_umpire");
    if (!e->questions)
        return fail(err, ERR_INPUT, "it has no \"questions\", so give --questions FILE");
    return job->questions ? questions_read(&e->request, e->questions, &e->arena, err) &&
                                state_read(&e->request, row->state, &e->arena, err)
                          : request_read(&e->request, row->record, &e->arena, err);
}

static bool read_entry(struct entry *e, const struct store_import *job, const struct row *row,
                       struct error *err)
{
    CLEANUP(json) json_t *pick = NULL;
    struct labelling labelling;

    if (!read_request(e, job, row, err) ||
        !labelling_find(&labelling, &e->request, job->rows, job->options, &e->arena, err) ||
        !row_value(&pick, row, &labelling.pick, err))
        return false;

    size_t count = e->request.question_count;
    e->is_random =
        json_str(pick).length == 0 || label_names_alike(json_str(pick), STR(PICK_RANDOM));
    e->labels = arena_alloc(&e->arena, count, sizeof *e->labels, err);
    e->labellers = arena_alloc(&e->arena, count, sizeof *e->labellers, err);
    if (!e->labels || !e->labellers)
        return false;
    for (size_t q = 0; q < count; q++) {
        e->labellers[q] = job->labeller;
        if (!labelling_read(&e->labels[q], &labelling, row, q, err) ||
            !read_labeller(&e->labellers[q], row, e->request.questions[q].id, err))
            return false;
        e->label_count += e->labels[q] != NO_LABEL;
    }
    return true;
}

/* A text counts as often as it comes, each time with its own labels, so a repeat gets another id.
 * `seen` counts the file's rows by their first id. */
static bool number_repeat(struct store_key *id, json_t *seen, struct error *err)
{
    struct store_key first = *id;
    json_int_t before = json_integer_value(json_object_get(seen, first.hex));
    char number[32];

    if (json_object_set_new(seen, first.hex, json_integer(before + 1)) != 0)
        return fail(err, ERR_MEMORY, "out of memory");
    snprintf(number, sizeof number, "%" JSON_INTEGER_FORMAT, before);
    return before == 0 ||
           store_key_of(id, (struct str[]){str_of(first.hex), str_of(number)}, 2, err);
}

/* An exported row keeps its id, unless its text was edited: its labels are not the old text's. */
static bool choose_id(struct db *db, struct stored_decision *d, const struct row *row, json_t *seen,
                      struct error *err)
{
    const char *id = json_string_value(json_object_get(row->record, "id"));
    CLEANUP(arena) struct arena arena = {0};
    struct db_rows others;

    if (!is_exported(row))
        return number_repeat(&d->id, seen, err);
    if (!db_query(db, "SELECT 1 FROM decisions WHERE id = $1 AND state_key <> $2",
                  DB_ARGS(db_text(id), db_text(d->state_key.hex)), &others, &arena, err))
        return false;
    if (others.count > 0)
        return number_repeat(&d->id, seen, err);
    memcpy(d->id.hex, id, sizeof d->id.hex);
    return true;
}

static bool write_row(struct db *db, const struct store_import *job, const struct row *row,
                      json_t *seen, struct error *err)
{
    CLEANUP(entry) struct entry e = {0};
    CLEANUP(decision_batch) struct decision_batch *batch = NULL;
    struct stored_decision *d;

    if (!read_entry(&e, job, row, err) ||
        !(batch = decision_batch_create(&e.request, e.questions, e.settings, err)) ||
        !(d = decision_batch_add_text(batch, e.request.state.json, err)) ||
        !choose_id(db, d, row, seen, err))
        return false;
    d->is_random = e.is_random;
    if (is_exported(row))
        batch->created_at = fmax(json_number_value(json_object_get(row->record, "created_at")), 1);
    if (!decision_batch_write(db, batch, err))
        return false;
    for (size_t q = 0; q < e.request.question_count; q++)
        if (e.labels[q] != NO_LABEL &&
            !store_put_label(db, d->id.hex, batch->questions[q].key.hex,
                             e.request.questions[q].options[e.labels[q]].name, e.labellers[q], err))
            return false;
    return true;
}

static bool read_rows(struct kept_rows *kept, struct store_import *job, struct error *err)
{
    for (;;) {
        CLEANUP(row) struct row row = {0};
        CLEANUP(entry) struct entry e = {0};
        enum read_status status = rows_next(job->rows, &row, err);

        if (status == READ_END || status == READ_FAILED)
            return status == READ_END;
        if (status == READ_BAD || !read_entry(&e, job, &row, err)) {
            row_blame(rows_name(job->rows), row.line, err);
            return fail(err, err->kind, "%s; nothing was imported", err->message);
        }
        job->unlabelled += e.label_count == 0;
        if (e.label_count == 0)
            continue;
        if (!mem_reserve(&kept->rows, &kept->capacity, kept->count + 1, sizeof row, err))
            return false;
        kept->rows[kept->count++] = row;
        row = (struct row){0};
    }
}

bool store_import(struct db *db, struct store_import *job, struct error *err)
{
    CLEANUP(kept_rows) struct kept_rows kept = {0};
    CLEANUP(json) json_t *seen = json_object();

    if (!read_rows(&kept, job, err))
        return false;
    if (kept.count == 0)
        return fail(err, ERR_INPUT,
                    "%s has no labels; they go in a column, or a key of \"labels\", that is named "
                    "as the question is",
                    rows_name(job->rows));
    while (job->count < kept.count) {
        CLEANUP(transaction) struct db *writing = db_begin(db, DB_DURABLE, err);
        size_t end = min_size(job->count + ROWS_PER_COMMIT, kept.count), i = job->count;

        while (writing && i < end && write_row(db, job, &kept.rows[i], seen, err))
            i++;
        if (i < end || !db_commit_and_yield(db, err))
            return fail(err, err->kind,
                        "%s; %zu rows were imported, and it is safe to run it again", err->message,
                        job->count);
        job->count = end;
    }
    return true;
}

#include "rows/batch.h"

#include "api/jev.h"
#include "base/file.h"
#include "base/log.h"
#include "rows/record.h"

enum { CHUNK_ROWS = 64, CHUNK_BYTES = 1 << 20 };

/* The rows that are in memory at once. */
struct row_chunk {
    struct row rows[DECIDE_MANY_STATES];
    struct error problems[DECIDE_MANY_STATES]; /* ERR_NONE for a row that has a state */
    size_t count;
    struct content states[DECIDE_MANY_STATES];
    struct outcome outcomes[DECIDE_MANY_STATES];
    size_t state_count;
    struct arena arena;
    const json_t *keys; /* for a table's columns, in JSON Lines */
};

/* The fields of an answer that get a column in a table. Each list ends in NULL. */
static const char *const COLUMNS[][5] = {
    [QUESTION_CHOICE] = {"choice", "confidence", "verdict", "reasons"},
    [QUESTION_SCORE] = {"score", "confidence", "verdict", "reasons"},
    [QUESTION_NOUL] = {"noul", "verdict", "reasons"},
};

static void empty_chunk(struct row_chunk *chunk)
{
    for (size_t i = 0; i < COUNT_OF(chunk->rows); i++)
        row_cleanup(&chunk->rows[i]);
    arena_cleanup(&chunk->arena);
    chunk->count = chunk->state_count = 0;
}

/* Gives READ_OK if there may be more rows. */
static enum read_status fill_chunk(struct row_chunk *chunk, const struct batch_job *job,
                                   struct error *err)
{
    size_t most = decider_has_experts(job->decider) ? DECIDE_MANY_STATES : CHUNK_ROWS;

    for (size_t start = rows_bytes_read(job->rows);
         chunk->count < most && rows_bytes_read(job->rows) - start < CHUNK_BYTES;) {
        struct row *row = &chunk->rows[chunk->count];
        struct error *problem = &chunk->problems[chunk->count];
        struct request request = {0};

        problem->kind = ERR_NONE;

        enum read_status status = rows_next(job->rows, row, problem);
        bool labelled = false;
        if (status == READ_OK && job->picker &&
            !labelling_check_row(&labelled, job->labelling, row, err))
            return READ_FAILED;
        if (labelled)
            continue;
        if (status == READ_OK && state_read(&request, row->state, &chunk->arena, problem))
            chunk->states[chunk->state_count++] = request.state;
        if (status == READ_FAILED || problem->kind == ERR_MEMORY) {
            *err = *problem;
            return READ_FAILED;
        }
        if (status == READ_END)
            return READ_END;
        chunk->count++;
    }
    return READ_OK;
}

static bool writes_table(const struct batch_job *job)
{
    return rows_header(job->rows) && !job->json;
}

static bool is_column_of(const struct question *question, struct str name)
{
    size_t dot = question->id.length;

    if (name.length <= dot || name.data[dot] != '.' || !str_starts_with(name, question->id))
        return false;
    for (const char *const *column = COLUMNS[question->type]; *column; column++)
        if (str_is((struct str){name.data + dot + 1, name.length - dot - 1}, *column))
            return true;
    return false;
}

static bool is_ours(const struct batch_job *job, struct str name)
{
    for (size_t q = 0; writes_table(job) && q < job->questions->question_count; q++)
        if (is_column_of(&job->questions->questions[q], name))
            return true;
    return str_is(name, "answers") || str_is(name, "error") ||
           (job->picker && label_names_alike(name, STR(PICK_COLUMN)));
}

/* Writes the name of one of the input's keys or columns, which gives way to ours. */
static void own_name(struct buffer *out, const struct batch_job *job, struct str name)
{
    struct str rest = name;

    while (!is_ours(job, rest) && str_starts_with(rest, STR("input_")))
        rest = (struct str){rest.data + strlen("input_"), rest.length - strlen("input_")};
    buffer_clear(out);
    if (is_ours(job, rest))
        buffer_add(out, STR("input_"));
    buffer_add(out, name);
}

static void write_member(struct buffer *out, const struct batch_job *job, struct str name,
                         const json_t *value)
{
    CLEANUP(buffer) struct buffer key = {0};

    own_name(&key, job, name);
    dumps_string(out, buffer_str(&key));
    buffer_add_char(out, ':');
    dumps_value(out, value);
    buffer_add_char(out, ',');
    out->failed |= key.failed;
}

/* Columns may share a name, but of keys that do a reader would keep only one. */
static json_t *distinct_keys(const json_t *header, struct error *err)
{
    CLEANUP(json) json_t *keys = json_array();
    CLEANUP(json) json_t *taken = json_object();
    CLEANUP(buffer) struct buffer name = {0};
    bool ok = keys && taken;

    for (size_t i = 0; ok && i < json_array_size(header); i++) {
        buffer_clear(&name);
        buffer_add(&name, json_str(json_array_get(header, i)));
        while (!name.failed && json_object_getn(taken, buffer_str(&name).data, name.length))
            buffer_printf(&name, " (%zu)", i + 1);

        struct str key = buffer_str(&name);
        ok = !name.failed && json_object_setn_new(taken, key.data, key.length, json_null()) == 0 &&
             json_array_append_new(keys, json_stringn(key.data, key.length)) == 0;
    }
    return ok ? TAKE(keys) : fail(err, ERR_MEMORY, "out of memory");
}

static void write_json_row(struct buffer *out, const struct batch_job *job, const json_t *keys,
                           const struct row *row, const struct reply *reply, const char *problem)
{
    const char *key;
    size_t length;
    json_t *value;

    buffer_add_char(out, '{');
    json_object_keylen_foreach (row->record, key, length, value)
        write_member(out, job, (struct str){key, length}, value);
    for (size_t i = 0; i < json_array_size(row->record); i++)
        write_member(out, job, json_str(json_array_get(keys, i)), json_array_get(row->record, i));
    buffer_add(out, reply ? STR("\"answers\":") : STR("\"error\":"));
    if (reply)
        answers_write(out, reply);
    else
        dumps_string(out, str_of(problem));
    buffer_add(out, STR("}\n"));
}

static void write_cell(struct buffer *out, struct buffer *cell, char delimiter)
{
    record_write_cell(out, buffer_str(cell), delimiter);
    buffer_add_char(out, delimiter);
    out->failed |= cell->failed;
    buffer_clear(cell);
}

static void write_header(struct buffer *out, const struct batch_job *job)
{
    const json_t *header = rows_header(job->rows);
    char delimiter = rows_delimiter(job->rows);
    CLEANUP(buffer) struct buffer cell = {0};

    if (rows_need_byte_order_mark(job->rows)) /* by which a spreadsheet knows UTF-8 */
        buffer_add(out, BYTE_ORDER_MARK);
    for (size_t i = 0; i < json_array_size(header); i++) {
        own_name(&cell, job, json_str(json_array_get(header, i)));
        write_cell(out, &cell, delimiter);
    }
    for (size_t q = 0; q < job->questions->question_count; q++) {
        const struct question *question = &job->questions->questions[q];

        for (const char *const *column = COLUMNS[question->type]; *column; column++) {
            buffer_add(&cell, question->id);
            buffer_printf(&cell, ".%s", *column);
            write_cell(out, &cell, delimiter);
        }
    }
    buffer_add(out, STR("error"));
    if (job->picker)
        buffer_printf(out, "%c" PICK_COLUMN, delimiter);
    buffer_add_char(out, '\n');
}

static void field_text(struct buffer *cell, const json_t *answer, const char *name)
{
    const json_t *ours = json_object_get(json_object_get(answer, "x_umpire"), name);
    const json_t *value = ours ? ours : json_object_get(answer, name);

    if (json_is_number(value))
        buffer_printf(cell, "%.6f", json_number_value(value));
    buffer_add(cell, json_str(value));
    for (size_t i = 0; i < json_array_size(value); i++)
        buffer_printf(cell, "%s%s", i ? " " : "", json_string_value(json_array_get(value, i)));
}

/* The cells are taken from the JSON reply, so that they are its very figures. */
static bool write_table_row(struct buffer *out, const struct batch_job *job, const struct row *row,
                            const struct reply *reply, const char *problem, struct error *err)
{
    char delimiter = rows_delimiter(job->rows);
    CLEANUP(buffer) struct buffer cell = {0};
    CLEANUP(json) json_t *answers = NULL;

    if (reply) {
        answers_write(&cell, reply);
        if (!buffer_check(&cell, err) ||
            !(answers = json_parse(buffer_str(&cell), "a reply", ERR_INPUT, err)))
            return false;
        buffer_clear(&cell);
    }
    for (size_t i = 0; i < json_array_size(rows_header(job->rows)); i++) {
        buffer_add(&cell, json_str(json_array_get(row->record, i)));
        write_cell(out, &cell, delimiter);
    }
    for (size_t q = 0; q < job->questions->question_count; q++) {
        const struct question *question = &job->questions->questions[q];
        const json_t *answer = json_object_getn(answers, question->id.data, question->id.length);

        for (const char *const *column = COLUMNS[question->type]; *column; column++) {
            field_text(&cell, answer, *column);
            write_cell(out, &cell, delimiter);
        }
    }
    record_write_cell(out, str_of(reply ? "" : problem), delimiter);
    buffer_add_char(out, '\n');
    return true;
}

static bool write_row(struct buffer *out, struct batch_job *job, const json_t *keys,
                      const struct row *row, const struct reply *reply, struct error problem,
                      struct error *err)
{
    job->done++;
    if (!reply) {
        row_locate(row, &problem);
        log_error("%s, %s", rows_name(job->rows), problem.message);
        job->bad++;
    }
    if (writes_table(job))
        return write_table_row(out, job, row, reply, problem.message, err);
    write_json_row(out, job, keys, row, reply, problem.message);
    return true;
}

static bool offer_row(struct batch_job *job, struct str text, struct str state,
                      const struct reply *reply, struct error *err)
{
    uint64_t mark;

    return reply->answers[0].reasons & REASON_BIT(REASON_EMPTY_STATE) ||
           (dataset_state_mark(&mark, state, err) &&
            picker_offer(job->picker, text, mark, reply, err));
}

/* Each row's text ends in a line break, and in JSON in a brace before that. */
static bool write_picked(struct batch_job *job, struct error *err)
{
    struct picker *picker = job->picker;
    CLEANUP(buffer) struct buffer out = {0};
    size_t random = 0;

    picker_finish(picker);
    for (const struct picked_row *row = picker->rows; row && row < picker->rows + picker->count;
         row++) {
        const char *how = row->is_random ? PICK_RANDOM : PICK_UNSURE;

        buffer_add(&out, (struct str){row->text, row->length - (writes_table(job) ? 1 : 2)});
        if (writes_table(job))
            buffer_printf(&out, "%c%s\n", rows_delimiter(job->rows), how);
        else
            buffer_printf(&out, ",\"" PICK_COLUMN "\":\"%s\"}\n", how);
        random += row->is_random;
    }
    log_info("picked %zu of %zu unlabelled rows, %zu of them at random", picker->count,
             picker->offered, random);
    return buffer_check(&out, err) && stream_write(job->out, job->out_name, buffer_str(&out), err);
}

/* The fault is then in the questions or the model, and every row to come would repeat it. */
static bool all_fail_alike(const struct row_chunk *chunk)
{
    const struct error *first = &chunk->outcomes[0].error;

    for (size_t i = 0; i < chunk->state_count; i++)
        if (chunk->outcomes[i].error.kind != ERR_REQUEST ||
            strcmp(chunk->outcomes[i].error.message, first->message) != 0)
            return false;
    return chunk->state_count > 1;
}

static bool answer_chunk(struct buffer *out, struct row_chunk *chunk, struct batch_job *job,
                         struct error *err)
{
    const struct outcome *next = chunk->outcomes;
    struct call call = {0};

    if (chunk->state_count > 0)
        decide_many(job->decider, job->questions, chunk->states, chunk->state_count, &call,
                    chunk->outcomes, &chunk->arena);
    if (call.check_error.kind != ERR_NONE)
        log_warning("%s, lines %zu to %zu: a cross-check failed: %s", rows_name(job->rows),
                    chunk->rows[0].line, chunk->rows[chunk->count - 1].line,
                    call.check_error.message);
    if (job->done == 0 && all_fail_alike(chunk))
        return fail(err, ERR_REQUEST, "%s", next->error.message);
    for (size_t i = 0; i < chunk->count; i++) {
        const struct outcome *outcome = chunk->problems[i].kind == ERR_NONE ? next++ : NULL;
        const struct error *problem = outcome ? &outcome->error : &chunk->problems[i];
        const struct reply *reply = outcome && problem->kind == ERR_NONE ? &outcome->reply : NULL;
        CLEANUP(buffer) struct buffer held = {0};

        if (!write_row(job->picker ? &held : out, job, chunk->keys, &chunk->rows[i], reply,
                       *problem, err) ||
            !buffer_check(&held, err))
            return false;
        if (job->picker && reply &&
            !offer_row(job, buffer_str(&held), chunk->states[outcome - chunk->outcomes].text, reply,
                       err))
            return false;
    }
    return buffer_check(out, err);
}

bool batch_run(struct batch_job *job, struct error *err)
{
    CLEANUP(mem) struct row_chunk *chunk = mem_alloc(1, sizeof *chunk, err);
    CLEANUP(buffer) struct buffer out = {0};
    CLEANUP(json) json_t *keys = chunk ? distinct_keys(rows_header(job->rows), err) : NULL;
    enum read_status status = READ_OK;

    if (!keys)
        return false;
    chunk->keys = keys;
    if (writes_table(job))
        write_header(&out, job);
    while (status == READ_OK) {
        status = fill_chunk(chunk, job, err);
        if (status != READ_FAILED &&
            !(answer_chunk(&out, chunk, job, err) &&
              stream_write(job->out, job->out_name, buffer_str(&out), err)))
            status = READ_FAILED;
        empty_chunk(chunk);
        buffer_clear(&out);
        if (job->progress && job->done > 0)
            job->progress(rows_name(job->rows), job->done, status == READ_OK ? 0 : job->done);
    }
    if (status == READ_END && job->done == 0)
        log_warning("%s has no %srows", rows_name(job->rows), job->picker ? "unlabelled " : "");
    return status == READ_END && (!job->picker || write_picked(job, err));
}

#include "rows/rows.h"

#include "base/log.h"
#include "base/numbers.h"
#include "rows/json_rows.h"
#include "rows/state_columns.h"
#include "rows/table.h"

#include <errno.h>
#include <stdint.h>
#include <strings.h>

struct rows {
    char *name;
    FILE *owned;
    const struct row_options *options;
    struct lines lines;
    struct json_rows json;
    struct table table; /* it has no header if the rows are JSON */
    struct state_columns state;
};

const char *rows_name(const struct rows *rows)
{
    return rows->name;
}

size_t rows_bytes_read(const struct rows *rows)
{
    return rows->lines.bytes - (rows->lines.kept.length - rows->lines.place.at);
}

bool rows_need_byte_order_mark(const struct rows *rows)
{
    const char *encoding = rows->options->encoding;

    return rows->lines.marked ||
           (encoding && strcasecmp(encoding, "utf-8") != 0 && strcasecmp(encoding, "utf8") != 0);
}

const json_t *rows_header(const struct rows *rows)
{
    return rows->table.header.names;
}

char rows_delimiter(const struct rows *rows)
{
    return (char)(rows->table.header.delimiter ? rows->table.header.delimiter : ',');
}

static bool has_json_extension(const char *name)
{
    const char *dot = strrchr(name, '.');

    return dot && (strcasecmp(dot, ".jsonl") == 0 || strcasecmp(dot, ".ndjson") == 0 ||
                   strcasecmp(dot, ".json") == 0);
}

static bool open_format(struct rows *rows, struct error *err)
{
    struct lines *lines = &rows->lines;
    bool json = rows->options->stateless || has_json_extension(rows->name);
    enum read_status status;

    do
        status = lines_start_row(lines, err);
    while (status == READ_OK && json_rows_is_remark(lines->text));
    if (status == READ_END)
        return true;
    if (status == READ_FAILED || !text_input_check_start(lines->text, err))
        return false;
    lines->place = lines->start;
    rows->table.name = rows->name;
    return json_rows_open(&rows->json, lines->text, json) ||
           table_open(&rows->table, lines, rows->state.names, rows->state.count, err);
}

/* A name that nobody gave may have met the wrong cell: "Text" is also a ticket's channel. */
static bool check_guess(const struct rows *rows, struct error *err)
{
    const struct table_header *header = &rows->table.header;
    const struct column *text = rows->state.columns;
    struct str title = json_str(json_array_get(header->names, text->index));

    if (header->doubtful)
        return fail(err, ERR_INPUT,
                    "%s, line %zu: it has \"%.*s\" as a header would, but a line above it has as "
                    "many cells; name the column that has the text with --text-column",
                    rows->name, header->line, STR_BRIEF(title));
    if (str_is(text->name, "state"))
        log_warning("%s: the text is read from the column \"%.*s\" of line %zu; --text-column "
                    "names another",
                    rows->name, STR_BRIEF(title), header->line);
    return true;
}

static bool settle_table(struct rows *rows, struct error *err)
{
    struct table *table = &rows->table;

    table->text_column = SIZE_MAX;
    for (size_t i = 0; i < rows->state.count; i++)
        table->text_column = min_size(table->text_column, rows->state.columns[i].index);
    if (table->header.title_line > 0)
        log_warning("%s: line %zu is read as a title, and line %zu as the header", rows->name,
                    table->header.title_line, table->header.line);
    return !rows->state.usual || check_guess(rows, err);
}

struct rows *rows_open_stream(FILE *stream, const char *name, const struct row_options *options,
                              struct error *err)
{
    CLEANUP(rows) struct rows *rows = mem_alloc(1, sizeof *rows, err);

    if (!rows || !(rows->name = mem_strdup(name, err)) ||
        !text_input_open(&rows->lines.input, stream, options->encoding, err))
        return NULL;
    rows->options = options;
    rows->state =
        (struct state_columns){rows->name, options->text_columns, options->text_column_count};
    state_columns_init(&rows->state);
    if (!open_format(rows, err) || !state_columns_find(&rows->state, rows_header(rows), err))
        return fail_within(err, "%s", name);
    if (rows_header(rows) && !settle_table(rows, err))
        return NULL;
    *err = (struct error){0}; /* looking ahead may have met a line that is too long */
    return TAKE(rows);
}

struct rows *rows_open(const char *path, const struct row_options *options, struct error *err)
{
    if (strcmp(path, "-") == 0)
        return rows_open_stream(stdin, "standard input", options, err);

    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return fail(err, ERR_IO, "cannot open %s: %s", path, strerror(errno));

    struct rows *rows = rows_open_stream(stream, path, options, err);
    if (rows)
        rows->owned = stream;
    else
        fclose(stream);
    return rows;
}

void rows_destroy(struct rows *rows)
{
    if (!rows)
        return;
    if (rows->owned)
        fclose(rows->owned);
    table_cleanup(&rows->table);
    lines_cleanup(&rows->lines);
    state_columns_cleanup(&rows->state);
    mem_free(rows->name);
    mem_free(rows);
}

enum read_status rows_next(struct rows *rows, struct row *row, struct error *err)
{
    struct error problem = {0}; /* looking ahead may set it for a row that is good */

    row_cleanup(row);

    enum read_status status = rows_header(rows)
                                  ? table_next(&rows->table, &rows->lines, row, &problem)
                                  : json_rows_next(&rows->json, &rows->lines, row, &problem);
    if (status == READ_OK && !rows->options->stateless &&
        !state_columns_read(&rows->state, row, &problem))
        status = problem.kind == ERR_MEMORY ? READ_FAILED : READ_BAD;
    if (status == READ_FAILED)
        error_prefix(&problem, "%s", rows->name);
    if (status == READ_FAILED || status == READ_BAD)
        *err = problem;
    return status;
}

#include "rows/rows.h"

#include "base/log.h"
#include "rows/labels.h"
#include "rows/table.h"

#include <errno.h>
#include <strings.h>
#include <utf8proc.h>

static const char *const USUAL_TEXT_COLUMNS[] = {"state", "text", "message", "body"};

struct rows {
    char *name;
    FILE *owned;
    const struct row_options *options;
    struct lines lines;
    struct table table; /* its header is NULL for JSON Lines */
    struct column *texts;
    size_t text_count;
};

const char *rows_name(const struct rows *rows)
{
    return rows->name;
}

size_t rows_bytes_read(const struct rows *rows)
{
    return rows->lines.bytes;
}

bool rows_have_byte_order_mark(const struct rows *rows)
{
    return rows->lines.marked;
}

const json_t *rows_header(const struct rows *rows)
{
    return rows->table.header;
}

char rows_delimiter(const struct rows *rows)
{
    return (char)(rows->table.delimiter ? rows->table.delimiter : ',');
}

void row_blame(const char *name, size_t line, struct error *err)
{
    error_prefix(err, "%s, line %zu", name, line);
}

bool rows_find_column(const struct rows *rows, struct str name, struct column *out,
                      struct error *err)
{
    const json_t *header = rows->table.header;
    size_t exact = 0, alike = 0;

    *out = (struct column){.name = name, .found = !header};
    for (size_t i = 0; i < json_array_size(header); i++) {
        struct str title = json_str(json_array_get(header, i));

        if (!label_names_alike(title, name))
            continue;
        if (exact == 0)
            out->index = i;
        exact += str_equal(title, name);
        alike++;
        out->found = true;
    }
    if (alike > 1 && exact != 1)
        return fail(err, ERR_INPUT, "%s: %zu columns are named \"%.*s\"; rename all but one",
                    rows->name, alike, STR_BRIEF(name));
    return true;
}

json_t *row_cell(const struct row *row, const struct column *column)
{
    if (json_is_object(row->record))
        return json_object_getn(row->record, column->name.data, column->name.length);
    return column->found ? json_array_get(row->record, column->index) : NULL;
}

static bool has_extension(const char *name, const char *extension)
{
    const char *dot = strrchr(name, '.');

    return dot && strcasecmp(dot, extension) == 0;
}

static bool is_json_lines(const struct rows *rows, struct str first)
{
    return rows->options->stateless || str_starts_with(first, STR("{")) ||
           has_extension(rows->name, ".jsonl") || has_extension(rows->name, ".ndjson") ||
           has_extension(rows->name, ".json");
}

static bool open_format(struct rows *rows, const char *const *names, size_t count,
                        struct error *err)
{
    enum read_status status = lines_next_filled(&rows->lines, err);

    if (status == READ_END)
        return true;
    if (status != READ_OK)
        return status == READ_BAD && fail_within(err, "line %zu", rows->lines.number);
    lines_hold(&rows->lines);

    struct str first = str_trimmed(buffer_str(&rows->lines.text));
    if (str_is(first, "{") || str_is(first, "[") || str_starts_with(first, STR("[{")))
        return fail(err, ERR_INPUT,
                    "JSON Lines has one whole object on each line; `jq -c '.[]'` makes that of a "
                    "list, and `jq -c .` of indented objects");
    return is_json_lines(rows, first) || table_open(&rows->table, &rows->lines, names, count, err);
}

static bool find_text_columns(struct rows *rows, const char *const *names, size_t count,
                              struct error *err)
{
    rows->text_count = count;
    rows->texts = mem_alloc(count, sizeof *rows->texts, err);
    for (size_t i = 0; rows->texts && i < count; i++) {
        if (!rows_find_column(rows, str_of(names[i]), &rows->texts[i], err))
            return false;
        if (!rows->texts[i].found && rows->options->text_column_count > 0)
            return fail(err, ERR_INPUT, "%s: there is no column named \"%s\"", rows->name,
                        names[i]);
    }
    return rows->texts;
}

/* In a help desk's export "state" is more often open or closed than the text. */
static void prefer_text_to_state(struct rows *rows)
{
    struct column state = rows->texts[0];

    memmove(rows->texts, rows->texts + 1, (rows->text_count - 1) * sizeof state);
    rows->texts[rows->text_count - 1] = state;
}

/* A name that nobody gave may have met the wrong cell: "Text" is also a ticket's channel. */
static bool check_guess(const struct rows *rows, struct error *err)
{
    const struct column *text = rows->texts, *last = text + rows->text_count - 1;
    size_t line = rows->lines.number;

    while (text < last && !text->found)
        text++;

    struct str title = json_str(json_array_get(rows->table.header, text->index));
    /* Any title with a comma in it has two cells. */
    if (rows->table.doubtful && json_array_size(rows->table.header) > 2)
        return fail(err, ERR_INPUT,
                    "%s, line %zu: it has \"%.*s\" as a header would, but a line above it has as "
                    "many cells; name the column that has the text with --text-column",
                    rows->name, line, STR_BRIEF(title));
    if (rows->table.doubtful || text == last)
        log_warning("%s: the text is read from the column \"%.*s\" of line %zu; --text-column "
                    "names another",
                    rows->name, STR_BRIEF(title), line);
    return true;
}

struct rows *rows_open_stream(FILE *stream, const char *name, const struct row_options *options,
                              struct error *err)
{
    CLEANUP(rows) struct rows *rows = mem_alloc(1, sizeof *rows, err);
    bool named = options->text_column_count > 0;
    const char *const *names = named ? options->text_columns : USUAL_TEXT_COLUMNS;
    size_t count = named ? options->text_column_count : COUNT_OF(USUAL_TEXT_COLUMNS);

    if (!rows || !(rows->name = mem_strdup(name, err)))
        return NULL;
    rows->options = options;
    rows->lines.stream = stream;
    if (!open_format(rows, names, count, err))
        return fail_within(err, "%s", name);
    if (!find_text_columns(rows, names, count, err))
        return NULL;
    if (named || !rows->table.header)
        return TAKE(rows);
    prefer_text_to_state(rows);
    return check_guess(rows, err) ? TAKE(rows) : NULL;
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
    buffer_cleanup(&rows->lines.text);
    mem_free(rows->texts);
    mem_free(rows->name);
    mem_free(rows);
}

void row_cleanup(struct row *row)
{
    json_decref(row->record);
    json_decref(row->state);
    *row = (struct row){0};
}

static bool parse_object(struct row *row, struct str line, struct error *err)
{
    json_error_t problem;
    size_t flags = JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY;
    CLEANUP(json) json_t *value = json_load_text(line, flags, &problem);

    if (!value && problem.text[0] == '\0')
        return fail(err, ERR_MEMORY, "out of memory");
    if (!value && json_error_code(&problem) == json_error_invalid_utf8)
        return fail(err, ERR_INPUT, "it is not UTF-8; save the file as UTF-8");
    if (!value)
        return fail(err, ERR_INPUT, "bad JSON at column %d: %s", problem.column, problem.text);
    if (!json_is_object(value))
        return fail(err, ERR_INPUT, "a row must be an object, such as {\"state\": \"...\"}");
    row->record = TAKE(value);
    return true;
}

/* A cell that is a plain number becomes one, so that a head can use it. NULL: out of memory. */
static json_t *field_value(const struct row *row, json_t *cell)
{
    struct str text = json_str(cell);

    if (json_is_array(row->record) && text.length < 32) {
        json_error_t problem;
        CLEANUP(json) json_t *number = json_load_text(text, JSON_DECODE_ANY, &problem);

        if (json_is_number(number) || (!number && problem.text[0] == '\0'))
            return TAKE(number);
    }
    return json_incref(cell);
}

/* Such as "1,200.5", "1200,5" or "1 200". What "1,200" means depends on who wrote it. */
static bool looks_like_number(struct str text)
{
    bool digits = false;

    for (size_t i = 0; i < text.length;) {
        utf8proc_int32_t code;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text.data + i,
                                                 (utf8proc_ssize_t)(text.length - i), &code);
        utf8proc_category_t kind = utf8proc_category(code);

        if (size < 1 || (kind != UTF8PROC_CATEGORY_ND && kind != UTF8PROC_CATEGORY_ZS &&
                         !str_has(i == 0 ? STR("+-.,") : STR(".,'"), text.data[i])))
            return false;
        digits |= kind == UTF8PROC_CATEGORY_ND;
        i += (size_t)size;
    }
    return digits;
}

static bool gather_state(struct rows *rows, struct row *row, struct error *err)
{
    row->state = json_object();
    for (size_t i = 0; i < rows->text_count; i++) {
        struct column *column = &rows->texts[i];
        json_t *cell = row_cell(row, column);

        if (!cell)
            return fail(err, ERR_INPUT, "it has no \"%s\"", column->name.data);

        json_t *value = field_value(row, cell);
        if (json_object_set_new(row->state, column->name.data, value) != 0)
            return fail(err, ERR_MEMORY, "out of memory");
        if (rows->table.header && !column->warned && looks_like_number(json_str(value))) {
            log_warning("%s, line %zu: \"%.*s\" in \"%s\" is read as text, as are others like it; "
                        "a number is written as 1200.5",
                        rows->name, row->line, STR_BRIEF(json_str(value)), column->name.data);
            column->warned = true;
        }
    }
    return true;
}

static bool find_state(struct rows *rows, struct row *row, struct error *err)
{
    if (rows->options->stateless)
        return true;
    if (rows->options->text_column_count > 1)
        return gather_state(rows, row, err);
    for (size_t i = 0; i < rows->text_count && !row->state; i++)
        row->state = json_incref(row_cell(row, &rows->texts[i]));
    return row->state || fail(err, ERR_INPUT, "it has no \"%s\"; --text-column names another key",
                              rows->texts[0].name.data);
}

enum read_status rows_next(struct rows *rows, struct row *row, struct error *err)
{
    enum read_status status;

    row_cleanup(row);
    if (rows->table.header) {
        status = table_next(&rows->table, &rows->lines, &row->record, &row->line, err);
    } else {
        status = lines_next_filled(&rows->lines, err);
        row->line = rows->lines.number;
    }
    if (status == READ_OK &&
        !((row->record || parse_object(row, buffer_str(&rows->lines.text), err)) &&
          find_state(rows, row, err)))
        status = err->kind == ERR_MEMORY ? READ_FAILED : READ_BAD;
    if (status == READ_FAILED)
        error_prefix(err, "%s", rows->name);
    return status;
}

#include "rows/json_rows.h"

#include "base/mem.h"

bool json_rows_is_remark(struct str line)
{
    line = str_trimmed(line);
    return str_starts_with(line, STR("```")) || str_starts_with(line, STR("//"));
}

bool json_rows_open(struct json_rows *reader, struct str first_line, bool expected)
{
    struct str line = str_trimmed(str_without_bom(first_line));

    if (!str_starts_with(line, STR("["))) {
        reader->by_brackets = str_is(line, "{");
        return expected || str_starts_with(line, STR("{"));
    }

    /* A table's first column may be named "[id]". */
    struct str rest = str_trimmed((struct str){line.data + 1, line.length - 1});
    reader->by_brackets = expected || rest.length == 0 || str_has(STR("{]"), rest.data[0]);
    return reader->by_brackets;
}

static enum read_status keep_text(struct row *row, struct str text, struct error *err)
{
    row->record = json_object();
    if (json_object_set_new(row->record, "input", text_repaired(text)) == 0)
        return READ_BAD;
    error_set(err, ERR_MEMORY, "out of memory");
    return READ_FAILED;
}

static bool parse_object(struct row *row, struct str text, const struct lines *lines,
                         struct error *err)
{
    size_t flags = JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY;
    json_error_t problem;

    if (!text_check_json_size(text, err))
        return false;

    CLEANUP(json) json_t *value = json_load_text(text, flags, &problem);
    if (json_is_object(value))
        return (row->record = TAKE(value));
    if (value)
        return fail(err, ERR_INPUT, "a row must be an object, such as {\"state\": \"...\"}");
    if (problem.text[0] == '\0')
        return fail(err, ERR_MEMORY, "out of memory");
    if (!text_is_utf8(text))
        return text_input_refuse(&lines->input, err);
    row->half_character = str_starts_with(str_of(problem.text), STR("invalid Unicode '"));
    if (row->half_character)
        return fail(err, ERR_INPUT, "it has half of a character, as when an emoji is cut: %s",
                    problem.text);
    if (lines->place.line > row->line)
        return fail(err, ERR_INPUT, "bad JSON on line %zu: %s (the row runs to line %zu)",
                    row->line + (size_t)problem.line - 1, problem.text, lines->place.line);
    return fail(err, ERR_INPUT, "bad JSON at column %d: %s", problem.column, problem.text);
}

static enum read_status read_object(struct row *row, struct str text, const struct lines *lines,
                                    struct error *err)
{
    if (parse_object(row, text, lines, err))
        return READ_OK;
    return err->kind == ERR_MEMORY ? READ_FAILED : keep_text(row, text, err);
}

/* Reads a remark if the line at hand, of which one byte was read, is one. */
static bool skip_remark(struct lines *lines)
{
    struct line_place back = lines->place;

    lines->place = lines->start;
    if (lines_next(lines, &(struct error){0}) == READ_OK && json_rows_is_remark(lines->text))
        return true;
    lines->place = back;
    return false;
}

/* Reads what stands between rows, and then a row's first byte. */
static int start_row(struct json_rows *reader, struct lines *lines)
{
    for (bool line_opens = false;;) {
        line_opens |= !lines->place.within;
        lines_forget(lines);

        int c = lines_byte(lines);
        if (line_opens && (c == '`' || c == '/') && skip_remark(lines))
            continue;
        line_opens &= c == ' ' || c == '\t';
        if (c == (reader->in_list ? ']' : '['))
            reader->in_list = !reader->in_list;
        else if (c == EOF ||
                 !(str_has(STR(" \t\n,"), (char)c) || str_has(BYTE_ORDER_MARK, (char)c)))
            return c;
    }
}

struct brackets {
    size_t depth;
    bool quoted, escaped;
};

/* Whether this is the row's last byte. No string spans lines, so an odd quote spoils only one. */
static bool ends_row(struct brackets *open, int c, bool on_first_line)
{
    bool quoted = open->quoted, escaped = open->escaped;

    open->escaped = quoted && !escaped && c == '\\';
    if (c == '\n') {
        open->quoted = false;
        return open->depth == 0 || (quoted && on_first_line);
    }
    if (c == '"' && !escaped)
        open->quoted = !quoted;
    if (!quoted && (c == '{' || c == '['))
        open->depth++;
    else if (!quoted && (c == '}' || c == ']'))
        return open->depth == 0 || --open->depth == 0;
    return !quoted && open->depth == 0 && c == ',';
}

static enum read_status next_by_brackets(struct json_rows *reader, struct lines *lines,
                                         struct row *row, struct error *err)
{
    struct brackets open = {0};
    int c = start_row(reader, lines);
    bool bracketed = c == '{' || c == '[';

    if (c == EOF && lines_check(lines, err) && reader->in_list)
        error_set(err, ERR_INPUT, "its list is never closed, so the file may be cut short");
    if (c == EOF)
        return reader->in_list || !lines_check(lines, err) ? READ_FAILED : READ_END;
    row->line = lines->place.line;
    row->item = reader->in_list ? ++reader->items : 0;
    for (; c != EOF && !ends_row(&open, c, lines->place.line == row->line); c = lines_byte(lines)) {
        if (row->record)
            lines_forget(lines);
        else if (lines_row_text(lines).length >= MAX_ROW_BYTES &&
                 keep_text(row, lines_too_long(lines_row_text(lines), err), err) == READ_FAILED)
            return READ_FAILED;
    }
    if (!lines_check(lines, err))
        return READ_FAILED;

    /* A row with no brackets of its own, such as null, was read up to the byte after it. */
    struct str text = lines_row_text(lines);
    text.length -= !bracketed && c != EOF && text.length > 1;
    if (c == EOF || (!bracketed && c == ']'))
        reader->in_list = false;
    return row->record ? READ_BAD : read_object(row, str_trimmed(text), lines, err);
}

enum read_status json_rows_next(struct json_rows *reader, struct lines *lines, struct row *row,
                                struct error *err)
{
    if (reader->by_brackets)
        return next_by_brackets(reader, lines, row, err);

    enum read_status status;
    do
        status = lines_start_row(lines, err);
    while (status == READ_OK && json_rows_is_remark(lines->text));
    row->line = lines->place.line;
    if (status == READ_BAD)
        return keep_text(row, lines->text, err);
    return status == READ_OK ? read_object(row, lines->text, lines, err) : status;
}

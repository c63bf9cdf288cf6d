/* Damage stays in its own row. A quote that is not closed or doubled is text in TSV, and spoils
 * one line of CSV. A quoted cell whose lines each have a cell for every column may be rows that
 * two stray quotes joined: TSV splits them, and CSV does only if all open with ids of one shape. */
#include "rows/table.h"

#include "base/log.h"
#include "base/mem.h"

#include <ctype.h>

enum { MAX_WARNINGS = 20, LONGEST_ID = 32, MAX_PIECES = 200 };

bool table_open(struct table *table, struct lines *lines, const char *const *names, size_t count,
                struct error *err)
{
    record_parser_init(&table->parser);
    if (!table_header_read(&table->header, lines, &table->parser, names, count, err))
        return false;
    for (size_t i = 0; i < json_array_size(table->header.names); i++) {
        struct str name = json_str(json_array_get(table->header.names, i));

        for (size_t at = 0; at < name.length; at++)
            table->breaks_in_cells += name.data[at] == '\n';
    }
    return true;
}

void table_cleanup(struct table *table)
{
    table_header_cleanup(&table->header);
    csv_free(&table->parser);
}

static size_t column_count(const struct table *table)
{
    return json_array_size(table->header.names);
}

static bool may_warn(struct table *table)
{
    if (table->warnings++ == MAX_WARNINGS)
        log_warning("%s has more such lines", table->name);
    return table->warnings <= MAX_WARNINGS;
}

/* Gives `status`, unless memory runs out. Takes over `cells`. */
static enum read_status give_cells(const struct table *table, struct row *row, json_t *cells,
                                   enum read_status status, struct error *err)
{
    row->record = cells;
    while (json_array_size(cells) > column_count(table))
        json_array_remove(cells, json_array_size(cells) - 1);
    while (json_array_size(cells) < column_count(table)) {
        if (json_array_append_new(cells, json_string_nocheck("")) != 0) {
            error_set(err, ERR_MEMORY, "out of memory");
            return READ_FAILED;
        }
    }
    return status;
}

/* A row whose cells cannot be told apart keeps all its text: the last column has what is left. */
static enum read_status give_text(const struct table *table, struct row *row, struct str text,
                                  struct error *err)
{
    CLEANUP(json) json_t *cells = json_array();

    while (cells && text.length > 0) {
        bool last = json_array_size(cells) + 1 == column_count(table);
        const char *end = last ? NULL : memchr(text.data, table->header.delimiter, text.length);
        struct str cell = {text.data, end ? (size_t)(end - text.data) : text.length};

        if (json_array_append_new(cells, text_repaired(cell)) != 0)
            json_decref(TAKE(cells));
        text = end ? (struct str){end + 1, text.length - cell.length - 1} : STR("");
    }
    return give_cells(table, row, TAKE(cells), READ_BAD, err);
}

/* A first cell such as "17" or "HD-17": what stands around its digits, and how many those are. */
struct id_shape {
    char others[LONGEST_ID + 1];
    size_t digits; /* 0 if it is no id */
};

static struct id_shape id_shape_of(struct str line, char delimiter)
{
    struct id_shape shape = {0};

    for (size_t i = 0; i < line.length && i < LONGEST_ID && line.data[i] != '"'; i++) {
        if (line.data[i] == delimiter)
            return shape;
        if (isdigit((unsigned char)line.data[i]))
            shape.digits++;
        else
            shape.others[i - shape.digits] = line.data[i];
    }
    return (struct id_shape){0};
}

static bool ids_are_alike(const struct id_shape *a, const struct id_shape *b)
{
    return a->digits > 0 && b->digits > 0 && strcmp(a->others, b->others) == 0 &&
           a->digits <= b->digits + 1 && b->digits <= a->digits + 1;
}

static size_t unquoted_width(const struct table *table, struct str line)
{
    size_t cells = 1;

    for (size_t i = 0; i < line.length; i++)
        cells += line.data[i] == table->header.delimiter;
    return cells;
}

/* The lines of one record, as they look if quotes are ignored. */
struct line_shapes {
    size_t filled; /* not blank */
    size_t whole;  /* with a cell for each column */
    bool first_whole;
    bool later_row;     /* a later whole one is not indented, as a stack trace would be */
    struct id_shape id; /* of the first */
    size_t alike_ids;   /* how many open with an id of that shape */
};

static void note_shape(struct line_shapes *shapes, const struct table *table, struct str line)
{
    if (str_trimmed(line).length == 0)
        return;

    struct id_shape id = id_shape_of(line, table->header.delimiter);
    size_t cells = unquoted_width(table, line);
    bool whole = cells > 1 && cells == column_count(table);

    shapes->whole += whole;
    if (shapes->filled++ == 0) {
        shapes->first_whole = whole;
        shapes->id = id;
    } else {
        shapes->later_row |= whole && !isspace((unsigned char)line.data[0]);
    }
    shapes->alike_ids += ids_are_alike(&shapes->id, &id);
}

/* Parses the row's first line, and goes on for as long as a quote is open. */
static bool read_quoted(struct table *table, struct lines *lines, struct record *record,
                        struct line_shapes *shapes, struct error *err)
{
    bool one_line = lines->place.line < table->unclosed_until;
    enum read_status status = READ_OK;

    record_begin(record, &table->parser, table->header.delimiter, true);
    for (; status == READ_OK; status = lines_next(lines, err)) {
        note_shape(shapes, table, lines->text);
        if (!record_add_line(record, lines->text, err))
            return false;
        if (record->ended || one_line || lines_row_text(lines).length > MAX_ROW_BYTES)
            break;
    }
    return status != READ_FAILED;
}

/* Ends the row with its first line, so that the lines after it are rows of their own. */
static void cut_to_first_line(struct table *table, struct lines *lines)
{
    if (lines->place.line > table->unclosed_until)
        table->unclosed_until = lines->place.line;
    lines->place = lines->start;
    lines_next(lines, &(struct error){0});
}

/* Spreadsheets quote TSV as they do CSV. Databases and scripts do not, and their quotes are text.
 */
static enum read_status read_record(struct table *table, struct lines *lines, struct row *row,
                                    struct record *record, struct error *err)
{
    struct line_shapes shapes = {0};

    if (!read_quoted(table, lines, record, &shapes, err))
        return READ_FAILED;

    size_t last = lines->place.line;
    bool tabs = table->header.delimiter == '\t', broken = !record->ended || record->stray_quote;
    bool merged = !broken && shapes.later_row && shapes.whole == shapes.filled;
    bool misfit = shapes.first_whole && json_array_size(record->cells) != column_count(table);

    if (tabs && (broken || merged || misfit)) {
        if (merged && may_warn(table))
            log_warning("%s, lines %zu to %zu: each is read as a row, though their quotes could "
                        "make them one",
                        table->name, row->line, last);
        cut_to_first_line(table, lines);
        record_begin(record, &table->parser, '\t', false);
        return record_add_line(record, lines->text, err) ? READ_OK : READ_FAILED;
    }
    /* "Thanks, Kim" in a mail of two lines has as many cells as a row, but opens with no id. */
    if (broken || (merged && shapes.alike_ids == shapes.filled)) {
        if (!broken)
            error_set(err, ERR_INPUT,
                      "its quote closes on line %zu, but the lines up to there look like rows; "
                      "double a quote that is text, or indent the later lines of the cell",
                      last);
        else if (record->stray_quote && last == row->line)
            error_set(err, ERR_INPUT,
                      "text follows a closing quote; a quoted cell must double its quotes");
        else if (record->stray_quote)
            error_set(err, ERR_INPUT,
                      "a quote is opened and not closed, or else one on line %zu must be doubled",
                      last);
        else
            error_set(err, ERR_INPUT, "a quote is opened and never closed");
        cut_to_first_line(table, lines);
        return give_text(table, row, lines->text, err);
    }
    if ((merged || (tabs && shapes.later_row)) && may_warn(table))
        log_warning("%s, lines %zu to %zu: their quotes make them one row, though they look like "
                    "several",
                    table->name, row->line, last);
    return READ_OK;
}

enum cell_kind { CELL_ID, CELL_WORD, CELL_PHRASE };

static enum cell_kind first_cell_kind(const json_t *cells)
{
    const char *text = json_str(json_array_get(cells, 0)).data;

    if (strchr(text, ' '))
        return isdigit((unsigned char)text[0]) && strchr(text, ':') ? CELL_ID : CELL_PHRASE;
    return strpbrk(text, "0123456789") ? CELL_ID : CELL_WORD;
}

/* A line break outside quotes leaves short lines whose cells add up to one row. So may the rows of
 * a program that leaves out empty cells, but those open alike, with an id or else from the start.
 */
static bool is_split(const struct table *table, const json_t *first, const json_t *last)
{
    enum cell_kind kind = first_cell_kind(first);

    if (json_array_size(first) == 1)
        return true;
    return table->text_column > 0 &&
           (kind != first_cell_kind(last) ||
            (kind != CELL_ID && table->short_rows == 0 && table->full_rows > 0));
}

static bool look_for_split(struct table *table, struct lines *lines, const struct row *row,
                           const json_t *cells, struct error *err)
{
    CLEANUP(record) struct record piece = {0};
    struct line_place back = lines->place;
    size_t width = json_array_size(cells), needed = record_filled_width(table->header.names);
    enum read_status status = READ_OK;

    while (width < needed && lines->place.line < back.line + MAX_PIECES &&
           lines_row_text(lines).length <= MAX_ROW_BYTES &&
           (status = lines_next(lines, err)) == READ_OK) {
        if (str_trimmed(lines->text).length == 0)
            continue;
        record_begin(&piece, &table->parser, table->header.delimiter, false);
        if (!record_add_line(&piece, lines->text, err))
            return false;
        width += json_array_size(piece.cells) - 1;
    }
    if (width >= needed && width <= column_count(table) && is_split(table, cells, piece.cells)) {
        table->split_from = row->line;
        table->split_to = lines->place.line;
    }
    if (width == 1)
        table->undelimited_until = lines->place.line;
    lines->place = back;
    return status != READ_FAILED;
}

/* Some programs leave out the empty cells at the end of a row. */
static enum read_status check_short_row(struct table *table, struct lines *lines,
                                        const struct row *row, const json_t *cells,
                                        struct error *err)
{
    size_t width = json_array_size(cells), needed = record_filled_width(table->header.names);

    if (row->line > table->split_to && row->line >= table->undelimited_until &&
        width > table->text_column && width < needed &&
        !look_for_split(table, lines, row, cells, err))
        return READ_FAILED;
    if (row->line <= table->split_to) {
        error_set(err, ERR_INPUT,
                  "lines %zu to %zu look like one row with a line break in a cell; put that cell "
                  "in quotes, or give each row all its %zu cells",
                  table->split_from, table->split_to, needed);
        return READ_BAD;
    }
    if (width <= table->text_column) {
        error_set(err, ERR_INPUT,
                  "it ends before the column with the text; if it is the rest of the row above, a "
                  "cell that holds a line break must be in quotes");
        return READ_BAD;
    }
    table->short_rows += width < needed;
    table->full_rows += width == column_count(table);
    table->long_rows += width > column_count(table);
    if (width < needed && may_warn(table))
        log_warning("%s, line %zu: it has %zu of the %zu cells; the others are read as empty",
                    table->name, row->line, width, needed);
    return READ_OK;
}

/* Some programs end every row with a delimiter. Where the other rows have none to spare, one in the
 * text has pushed the rest of it into the next column, and the empty cells past the last. */
static bool check_shifted(bool *shifted, const struct table *table, struct lines *lines,
                          const json_t *cells, struct error *err)
{
    struct line_place back = lines->place;
    enum read_status status = READ_END;

    if (json_array_size(cells) <= column_count(table) ||
        json_string_length(json_array_get(cells, table->text_column + 1)) == 0)
        return true;
    if (table->full_rows + table->long_rows == 0)
        status = lines_next(lines, err);
    *shifted = status == READ_OK ? unquoted_width(table, lines->text) == column_count(table)
                                 : table->full_rows > 0 && table->full_rows >= table->long_rows;
    lines->place = back;
    return status != READ_FAILED;
}

static enum read_status fit_to_header(struct table *table, struct lines *lines, struct row *row,
                                      struct record *record, struct error *err)
{
    bool shifted = false;

    if (!check_shifted(&shifted, table, lines, record->cells, err))
        return READ_FAILED;

    size_t filled = shifted ? json_array_size(record->cells) : record_filled_width(record->cells);

    if (record->too_wide || filled > column_count(table)) {
        struct str text = str_without_bom(lines_row_text(lines));

        error_set(err, ERR_INPUT,
                  "it has %s%zu cells and the header has %zu; a cell that holds the delimiter must "
                  "be in quotes",
                  record->too_wide ? "more than " : "", record->too_wide ? MAX_COLUMNS : filled,
                  column_count(table));
        if (lines->place.line > row->line)
            error_set(err, ERR_INPUT, "%s (the row runs to line %zu)", err->message,
                      lines->place.line);
        text.length -= str_ends_with(text, STR("\n"));
        return give_text(table, row, text, err);
    }

    enum read_status status = check_short_row(table, lines, row, record->cells, err);
    if (status == READ_OK && record->not_utf8 && !text_input_refuse(&lines->input, err))
        status = READ_BAD;
    return give_cells(table, row, TAKE(record->cells), status, err);
}

/* Exports that were joined repeat their header, and a chat model closes a file with a fence. */
static bool is_no_row(const struct table *table, const struct record *record)
{
    size_t width = record_filled_width(record->cells);
    bool header = table->header.delimiter && width == record_filled_width(table->header.names);

    for (size_t i = 0; header && i < width; i++)
        header =
            json_equal(json_array_get(record->cells, i), json_array_get(table->header.names, i));

    bool fence = column_count(table) > 1 && json_array_size(record->cells) == 1 &&
                 str_is(json_str(json_array_get(record->cells, 0)), "```");
    return !record->too_wide && (width == 0 || header || fence);
}

enum read_status table_next(struct table *table, struct lines *lines, struct row *row,
                            struct error *err)
{
    CLEANUP(record) struct record record = {0};

    do {
        enum read_status status = lines_start_row(lines, err);

        row->line = lines->place.line;
        if (status == READ_BAD)
            return give_text(table, row, lines->text, err);
        if (status != READ_OK || (status = read_record(table, lines, row, &record, err)) != READ_OK)
            return status;
        row->sheet_row = row->line - table->breaks_in_cells;
        table->breaks_in_cells += lines->place.line - row->line;
    } while (is_no_row(table, &record));
    return fit_to_header(table, lines, row, &record, err);
}

#include "rows/table.h"

#include "base/mem.h"
#include "base/numbers.h"
#include "rows/labels.h"

#include <utf8proc.h>

enum { MAX_COLUMNS = 16384, HEADER_WITHIN_LINES = 50, PARSER_STEP = 65536 };

static const char DELIMITERS[] = ",;\t|";

/* A record as libcsv's callbacks build it. */
struct record {
    json_t *cells;
    bool ended;
    bool bare_quote; /* the cell at hand has a quote, and did not open with one */
    const char *problem;
    bool out_of_memory;
};

static void record_cleanup(struct record *record)
{
    json_decref(record->cells);
}

static void add_cell(void *bytes, size_t size, void *context)
{
    struct record *record = context;

    record->bare_quote = false;
    if (json_array_size(record->cells) == MAX_COLUMNS)
        record->problem = "it has more than 16384 cells";
    else if (utf8proc_decompose(bytes, (utf8proc_ssize_t)size, NULL, 0, 0) < 0)
        record->problem = "it is not UTF-8; save the file as UTF-8";
    else if (json_array_append_new(record->cells, json_stringn_nocheck(size ? bytes : "", size)))
        record->out_of_memory = true;
}

static void end_record(int terminator, void *context)
{
    (void)terminator;
    ((struct record *)context)->ended = true;
}

static void *reallocate(void *block, size_t size)
{
    return mem_resize(block, size, 1, &(struct error){0});
}

static void record_begin(struct record *record, struct table *table, char delimiter)
{
    *record = (struct record){.cells = json_array()};
    record->out_of_memory = !record->cells;
    csv_fini(&table->parser, NULL, NULL, NULL); /* forgets a record that broke off */
    csv_set_delim(&table->parser, delimiter ? (unsigned char)delimiter : 0xff /* not in UTF-8 */);
}

/* Whether the byte that libcsv refused is the first quote of a cell that did not open with one. */
static bool is_bare_quote(struct str bytes, size_t at)
{
    return bytes.data[at] == '"' &&
           !str_ends_with(str_trimmed((struct str){bytes.data, at}), STR("\""));
}

/* Strict parsing stops a stray quote from swallowing rows unseen. It also refuses a quote inside a
 * cell that did not open with one, as in `a 5" screen`; that is harmless, so it is let through. */
static void feed(struct csv_parser *parser, struct record *record, struct str bytes)
{
    while (bytes.length > 0 && !record->ended && !record->out_of_memory) {
        size_t used = csv_parse(parser, bytes.data, bytes.length, add_cell, end_record, record);

        if (used == bytes.length)
            return;
        if (csv_error(parser) != CSV_EPARSE) {
            record->out_of_memory = true;
        } else if (!record->bare_quote && !is_bare_quote(bytes, used)) {
            record->problem = "text follows a closing quote; a quoted cell must double its quotes";
            record->ended = true;
        } else {
            record->bare_quote = true;
            csv_set_opts(parser, 0);
            used += csv_parse(parser, bytes.data + used, 1, add_cell, end_record, record);
            csv_set_opts(parser, CSV_STRICT);
        }
        bytes = (struct str){bytes.data + used, bytes.length - used};
    }
}

static bool feed_line(struct table *table, struct record *record, struct str line,
                      struct error *err)
{
    feed(&table->parser, record, line);
    feed(&table->parser, record, STR("\n"));
    return !record->out_of_memory || fail(err, ERR_MEMORY, "out of memory");
}

static bool has_name(const json_t *cells, const char *const *names, size_t count)
{
    for (size_t i = 0; i < json_array_size(cells); i++)
        for (size_t n = 0; n < count; n++)
            if (label_names_alike(json_str(json_array_get(cells, i)), str_of(names[n])))
                return true;
    return false;
}

static size_t filled_width(const json_t *cells)
{
    size_t width = json_array_size(cells);

    while (width > 0 && json_string_length(json_array_get(cells, width - 1)) == 0)
        width--;
    return width;
}

/* The search for the header. */
struct header_search {
    const char *const *names;
    size_t name_count;
    struct buffer text;              /* the lines of the record at hand */
    bool open;                       /* it ends inside quotes */
    json_t *widest;                  /* the likeliest header among those that lack the name */
    size_t above[sizeof DELIMITERS]; /* the most cells that each has found in a line so far */
    const char *problem;
};

static void header_search_cleanup(struct header_search *search)
{
    buffer_cleanup(&search->text);
    json_decref(search->widest);
}

static bool try_delimiter(struct table *table, struct header_search *search, size_t which,
                          struct error *err)
{
    CLEANUP(record) struct record record;
    char delimiter = DELIMITERS[which];

    record_begin(&record, table, delimiter);
    if (!feed_line(table, &record, buffer_str(&search->text), err))
        return false;

    bool named = has_name(record.cells, search->names, search->name_count);
    json_t **best = named ? &table->header : &search->widest;
    size_t width = record.ended ? filled_width(record.cells) : 0;
    search->open |= !record.ended;
    if (record.ended && json_array_size(record.cells) > json_array_size(*best)) {
        json_decref(*best);
        *best = json_incref(record.cells);
        if (named) {
            table->delimiter = (char)(json_array_size(record.cells) > 1 ? delimiter : '\0');
            table->doubtful = width > 1 && search->above[which] >= width;
            search->problem = record.problem;
        }
    }
    search->above[which] = max_size(search->above[which], width);
    return true;
}

static bool fail_without_header(const struct header_search *search, struct error *err)
{
    CLEANUP(buffer) struct buffer wanted = {0}, found = {0};

    for (size_t i = 0; i < search->name_count; i++)
        buffer_printf(&wanted, "%s\"%s\"", i ? " or " : "", search->names[i]);
    for (size_t i = 0; i < json_array_size(search->widest) && found.length < 300; i++)
        buffer_printf(&found, "%s\"%.*s\"", i ? ", " : " among ",
                      STR_BRIEF(json_str(json_array_get(search->widest, i))));
    return fail(err, ERR_INPUT,
                "there is no column named %s%s; the file needs a header row, and --text-column "
                "names the column that has the text",
                buffer_str(&wanted).data, buffer_str(&found).data);
}

bool table_open(struct table *table, struct lines *lines, const char *const *names, size_t count,
                struct error *err)
{
    CLEANUP(header_search) struct header_search search = {names, count};

    csv_init(&table->parser, CSV_STRICT);
    csv_set_realloc_func(&table->parser, reallocate);
    csv_set_free_func(&table->parser, mem_free);
    csv_set_blk_size(&table->parser, PARSER_STEP);
    while (!table->header && lines->number <= HEADER_WITHIN_LINES) {
        enum read_status status = lines_next_filled(lines, err);

        if (status == READ_END)
            break;
        if (status != READ_OK)
            return status == READ_BAD && fail_within(err, "line %zu", lines->number);
        if (search.open && search.text.length < PARSER_STEP)
            buffer_add_char(&search.text, '\n');
        else
            buffer_clear(&search.text);
        buffer_add(&search.text, buffer_str(&lines->text));
        search.open = false;
        for (size_t i = 0; DELIMITERS[i]; i++)
            if (!buffer_check(&search.text, err) || !try_delimiter(table, &search, i, err))
                return false;
    }
    if (search.problem)
        return fail(err, ERR_INPUT, "line %zu: %s", lines->number, search.problem);
    return table->header || fail_without_header(&search, err);
}

static enum read_status read_record(struct table *table, struct lines *lines, struct record *record,
                                    size_t *line, struct error *err)
{
    enum read_status status = lines_next_filled(lines, err);
    size_t bytes = 0;

    *line = lines->number;
    for (; status == READ_OK; status = lines_next(lines, err)) {
        bytes += lines->text.length + 1;
        if (!feed_line(table, record, buffer_str(&lines->text), err))
            return READ_FAILED;
        if (record->ended || bytes > MAX_ROW_BYTES)
            break;
    }
    if (status != READ_OK && (status != READ_END || bytes == 0))
        return status;
    if (!record->ended)
        record->problem = "a quote is opened and never closed";
    if (!record->problem)
        return READ_OK;
    if (lines->number > *line)
        error_set(err, ERR_INPUT, "%s (the row runs to line %zu)", record->problem, lines->number);
    else
        error_set(err, ERR_INPUT, "%s", record->problem);
    return READ_BAD;
}

/* Some programs leave out the empty cells at the end of a row, and some add more. */
static enum read_status fit_to_header(const struct table *table, json_t *cells, struct error *err)
{
    size_t columns = json_array_size(table->header);

    if (filled_width(cells) > columns) {
        error_set(err, ERR_INPUT,
                  "it has %zu cells and the header has %zu; a cell that holds the delimiter must "
                  "be in quotes",
                  filled_width(cells), columns);
        return READ_BAD;
    }
    while (json_array_size(cells) > columns)
        json_array_remove(cells, json_array_size(cells) - 1);
    while (json_array_size(cells) < columns) {
        if (json_array_append_new(cells, json_string_nocheck("")) != 0) {
            error_set(err, ERR_MEMORY, "out of memory");
            return READ_FAILED;
        }
    }
    return READ_OK;
}

enum read_status table_next(struct table *table, struct lines *lines, json_t **out, size_t *line,
                            struct error *err)
{
    for (;;) {
        CLEANUP(record) struct record record;

        record_begin(&record, table, table->delimiter);

        enum read_status status = read_record(table, lines, &record, line, err);
        if (status == READ_OK)
            status = fit_to_header(table, record.cells, err);
        if (status != READ_OK)
            return status;

        /* Exports that were joined repeat their header. */
        bool repeated = table->delimiter && json_equal(record.cells, table->header);
        if (filled_width(record.cells) > 0 && !repeated) {
            *out = TAKE(record.cells);
            return READ_OK;
        }
    }
}

void table_cleanup(struct table *table)
{
    json_decref(table->header);
    csv_free(&table->parser);
}

/* A signed number is not a formula, and must stay a number. */
static bool runs_as_formula(struct str text)
{
    struct str word = str_trimmed(text);
    size_t end = 1;

    if (text.length > 0 && (text.data[0] == '\t' || text.data[0] == '\r'))
        return true;
    if (word.length == 0 || !str_has(STR("=+-@"), word.data[0]))
        return false;
    while (end < word.length && str_has(STR("0123456789.,"), word.data[end]))
        end++;
    return word.data[0] == '=' || word.data[0] == '@' || end < word.length;
}

void table_write_cell(struct buffer *out, struct str text, char delimiter)
{
    CLEANUP(buffer) struct buffer cell = {0};

    /* Any delimiter is quoted, since a spreadsheet may split on another than the file's. */
    bool quoted = str_trimmed(text).length != text.length;

    for (size_t i = 0; i < text.length; i++)
        quoted |= text.data[i] == delimiter || str_has(STR(",;\t\"\n\r"), text.data[i]);
    if (runs_as_formula(text))
        buffer_add_char(&cell, '\'');
    buffer_add(&cell, text);

    size_t room = 2 * cell.length + 2;
    CLEANUP(mem) char *in_quotes = quoted ? mem_alloc(room, 1, &(struct error){0}) : NULL;

    text = buffer_str(&cell);
    if (in_quotes)
        text = (struct str){in_quotes, csv_write(in_quotes, room, text.data, text.length)};
    buffer_add(out, text);
    out->failed |= cell.failed || (quoted && !in_quotes);
}

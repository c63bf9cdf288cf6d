#include "rows/record.h"

#include "base/mem.h"
#include "rows/lines.h"

enum { PARSER_STEP = 65536, IN_NO_LINE = '\r' };

static void *reallocate(void *block, size_t size)
{
    return mem_resize(block, size, 1, &(struct error){0});
}

void record_parser_init(struct csv_parser *parser)
{
    csv_init(parser, CSV_STRICT);
    csv_set_realloc_func(parser, reallocate);
    csv_set_free_func(parser, mem_free);
    csv_set_blk_size(parser, PARSER_STEP);
}

void record_cleanup(struct record *record)
{
    json_decref(record->cells);
}

void record_begin(struct record *record, struct csv_parser *parser, char delimiter, bool quoting)
{
    record_cleanup(record);
    *record = (struct record){.parser = parser, .cells = json_array()};
    record->out_of_memory = !record->cells;
    csv_fini(parser, NULL, NULL, NULL); /* forgets a record that broke off */
    csv_set_delim(parser, delimiter ? (unsigned char)delimiter : IN_NO_LINE);
    csv_set_quote(parser, quoting ? CSV_QUOTE : IN_NO_LINE);
}

static void add_cell(void *bytes, size_t size, void *context)
{
    struct record *record = context;
    struct str text = {size ? bytes : "", size};

    record->bare_quote = false;
    record->too_wide = json_array_size(record->cells) == MAX_COLUMNS;
    if (record->too_wide)
        return;

    bool valid = text_is_utf8(text);
    json_t *cell = valid ? json_stringn_nocheck(text.data, text.length) : text_repaired(text);
    record->not_utf8 |= !valid;
    record->out_of_memory |= json_array_append_new(record->cells, cell) != 0;
}

static void end_record(int terminator, void *context)
{
    (void)terminator;
    ((struct record *)context)->ended = true;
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
            record->stray_quote = true;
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

bool record_add_line(struct record *record, struct str line, struct error *err)
{
    feed(record->parser, record, line);
    feed(record->parser, record, STR("\n"));
    return !record->out_of_memory || fail(err, ERR_MEMORY, "out of memory");
}

size_t record_filled_width(const json_t *cells)
{
    size_t width = json_array_size(cells);

    while (width > 0 && json_string_length(json_array_get(cells, width - 1)) == 0)
        width--;
    return width;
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

void record_write_cell(struct buffer *out, struct str text, char delimiter)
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

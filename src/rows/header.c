#include "rows/header.h"

#include "base/mem.h"
#include "base/numbers.h"
#include "rows/labels.h"

enum { HEADER_WITHIN_LINES = 50, MAX_HEADER_BYTES = 65536 };

static const char DELIMITERS[] = ",;\t|";

struct header_search {
    struct csv_parser *parser;
    const char *const *names;
    size_t name_count;
    struct buffer text;              /* the lines of the record at hand */
    bool open;                       /* it ends inside quotes */
    json_t *widest;                  /* the likeliest header among those that lack the name */
    size_t above[sizeof DELIMITERS]; /* the most cells that each has found in a line so far */
    bool terse[sizeof DELIMITERS]; /* it has split a line with no ", ", which a title would have */
    bool not_utf8;                 /* one of the lines so far */
};

static void header_search_cleanup(struct header_search *search)
{
    buffer_cleanup(&search->text);
    json_decref(search->widest);
}

void table_header_cleanup(struct table_header *header)
{
    json_decref(header->names);
    *header = (struct table_header){0};
}

static bool has_name(const json_t *cells, const struct header_search *search)
{
    for (size_t i = 0; i < json_array_size(cells); i++)
        for (size_t n = 0; n < search->name_count; n++)
            if (label_names_alike(json_str(json_array_get(cells, i)), str_of(search->names[n])))
                return true;
    return false;
}

static bool try_delimiter(struct table_header *header, struct header_search *search, size_t which,
                          struct error *err)
{
    CLEANUP(record) struct record record = {0};
    char delimiter = DELIMITERS[which];

    record_begin(&record, search->parser, delimiter, true);
    if (!record_add_line(&record, buffer_str(&search->text), err))
        return false;

    bool named = has_name(record.cells, search), whole = record.ended && !record.stray_quote;
    json_t **best = named ? &header->names : &search->widest;
    size_t width = whole ? record_filled_width(record.cells) : 0;
    search->open |= !record.ended;
    search->not_utf8 |= record.not_utf8;
    if (whole && json_array_size(record.cells) > json_array_size(*best)) {
        json_decref(*best);
        *best = json_incref(record.cells);
        if (named) {
            header->delimiter = (char)(json_array_size(record.cells) > 1 ? delimiter : '\0');
            header->doubtful = search->above[which] >= width &&
                               (width > 2 || (width == 2 && search->terse[which]));
            header->not_utf8 = record.not_utf8;
            header->too_wide = record.too_wide;
        }
    }
    search->terse[which] |= width > 1 && !strstr(buffer_str(&search->text).data, ", ");
    search->above[which] = max_size(search->above[which], width);
    return true;
}

/* Reads a line, and fills in the header if the line ends one. READ_END: it is too far down. */
static enum read_status try_line(struct table_header *header, struct header_search *search,
                                 struct lines *lines, struct error *err)
{
    if (lines->place.line > HEADER_WITHIN_LINES || lines_row_text(lines).length > MAX_ROW_BYTES)
        return READ_END;

    enum read_status status = lines_next(lines, err);
    if (status != READ_OK)
        return status;
    if (str_trimmed(lines->text).length == 0)
        return READ_OK;
    if (search->open && search->text.length < MAX_HEADER_BYTES)
        buffer_add_char(&search->text, '\n');
    else
        buffer_clear(&search->text);
    buffer_add(&search->text, lines->text);
    search->open = false;
    header->line = lines->place.line;
    for (size_t i = 0; DELIMITERS[i]; i++)
        if (!buffer_check(&search->text, err) || !try_delimiter(header, search, i, err))
            return READ_FAILED;
    return READ_OK;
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
                "names the column that has the text%s",
                buffer_str(&wanted).data, buffer_str(&found).data,
                search->not_utf8 ? "; it is not UTF-8 either, so give its --encoding" : "");
}

/* Looks ahead for a row of more than `width` cells under a header. */
static bool check_next_row(bool *wider, const struct table_header *header, size_t width,
                           struct csv_parser *parser, struct lines *lines, struct error *err)
{
    CLEANUP(record) struct record record = {0};
    struct line_place back = lines->place;
    enum read_status status;

    do
        status = lines_next(lines, err);
    while (status == READ_OK && str_trimmed(lines->text).length == 0 &&
           lines->place.line < back.line + HEADER_WITHIN_LINES);
    lines->place = back;
    if (status != READ_OK)
        return status != READ_FAILED;
    record_begin(&record, parser, header->delimiter, true);
    if (!record_add_line(&record, lines->text, err))
        return false;
    *wider = !record.ended || json_array_size(record.cells) > width;
    return true;
}

/* A title may have the name too, as "Message" does. Then a wider header follows, with wider rows.
 */
static bool skip_named_title(struct table_header *header, const struct header_search *earlier,
                             struct lines *lines, struct error *err)
{
    CLEANUP(header_search)
    struct header_search search = {earlier->parser, earlier->names, earlier->name_count};
    struct line_place back = lines->place;
    size_t width = record_filled_width(header->names);
    size_t which = (size_t)(strchr(DELIMITERS, header->delimiter) - DELIMITERS);

    while (width == 1 || search.above[which] < width) { /* until a row fits the header */
        CLEANUP(table_header) struct table_header later = {0};
        enum read_status status = try_line(&later, &search, lines, err);
        bool wider = false;

        if (status == READ_FAILED ||
            (record_filled_width(later.names) > width &&
             !check_next_row(&wider, &later, width, search.parser, lines, err)))
            return false;
        if (status != READ_OK)
            break;
        if (wider) {
            later.title_line = header->line;
            table_header_cleanup(header);
            *header = later;
            later.names = NULL;
            return true;
        }
    }
    lines->place = back;
    return true;
}

bool table_header_read(struct table_header *header, struct lines *lines, struct csv_parser *parser,
                       const char *const *names, size_t count, struct error *err)
{
    CLEANUP(header_search) struct header_search search = {parser, names, count};

    while (!header->names) {
        enum read_status status = try_line(header, &search, lines, err);

        if (status == READ_END)
            return fail_without_header(&search, err);
        if (status != READ_OK)
            return status == READ_BAD && fail_within(err, "line %zu", lines->place.line);
    }
    if (!skip_named_title(header, &search, lines, err))
        return false;
    if (header->too_wide)
        return fail(err, ERR_INPUT, "line %zu: it has more than %d cells", header->line,
                    MAX_COLUMNS);
    if (header->not_utf8)
        return text_input_refuse(&lines->input, err) || fail_within(err, "line %zu", header->line);
    return true;
}

#include "rows/lines.h"

#include <ctype.h>
#include <errno.h>

enum { OPENING_BYTES = 1000 };

struct str str_trimmed(struct str text)
{
    while (text.length > 0 && isspace((unsigned char)text.data[0]))
        text = (struct str){text.data + 1, text.length - 1};
    while (text.length > 0 && isspace((unsigned char)text.data[text.length - 1]))
        text.length--;
    return text;
}

static bool keep_another_byte(struct lines *lines)
{
    int c = text_input_byte(&lines->input);

    if (c == '\n' && lines->after_return)
        c = text_input_byte(&lines->input);
    lines->after_return = c == '\r';
    if (c == EOF)
        return false;
    lines->bytes++;
    buffer_add_char(&lines->kept, (char)(c == '\r' ? '\n' : c));
    return !lines->kept.failed;
}

int lines_byte(struct lines *lines)
{
    struct line_place *place = &lines->place;

    if (place->at == lines->kept.length && !keep_another_byte(lines))
        return EOF;

    unsigned char c = (unsigned char)lines->kept.data[place->at++];
    place->line += !place->within;
    place->within = c != '\n';
    return c;
}

bool lines_check(const struct lines *lines, struct error *err)
{
    if (ferror(lines->input.stream))
        return fail(err, ERR_IO, "%s", strerror(errno));
    return buffer_check(&lines->kept, err);
}

void lines_forget(struct lines *lines)
{
    struct buffer *kept = &lines->kept;
    size_t ahead = kept->length - lines->place.at;

    if (lines->place.at > ahead) { /* so that no more is moved than was read */
        memmove(kept->data, kept->data + lines->place.at, ahead + 1);
        kept->length = ahead;
        lines->place.at = 0;
    }
    lines->start = lines->place;
}

static struct str kept_since(const struct lines *lines, size_t at)
{
    return (struct str){buffer_str(&lines->kept).data + at, lines->place.at - at};
}

struct str lines_row_text(const struct lines *lines)
{
    return kept_since(lines, lines->start.at);
}

struct str lines_too_long(struct str text, struct error *err)
{
    error_set(err, ERR_INPUT, "it is longer than the limit of %d MiB", MAX_ROW_BYTES >> 20);
    return (struct str){text.data, OPENING_BYTES};
}

enum read_status lines_next(struct lines *lines, struct error *err)
{
    size_t from = lines->place.at;
    int c;

    do
        c = lines_byte(lines);
    while (c != '\n' && c != EOF && lines->place.at - from <= MAX_ROW_BYTES);
    if (!lines_check(lines, err))
        return READ_FAILED;

    struct str text = kept_since(lines, from);
    if (text.length == 0)
        return READ_END;
    text.length -= c == '\n';
    for (; str_starts_with(text, BYTE_ORDER_MARK); text = str_without_bom(text))
        lines->marked = true;
    lines->text = text;
    if (c == '\n' || c == EOF)
        return READ_OK;
    lines->text = lines_too_long(kept_since(lines, from), err);
    return READ_BAD;
}

enum read_status lines_start_row(struct lines *lines, struct error *err)
{
    enum read_status status;

    while (lines->place.within && lines_byte(lines) != EOF) /* the rest of a line too long */
        lines_forget(lines);
    do {
        lines_forget(lines);
        status = lines_next(lines, err);
    } while (status == READ_OK && str_trimmed(lines->text).length == 0);
    return status;
}

void lines_cleanup(struct lines *lines)
{
    text_input_cleanup(&lines->input);
    buffer_cleanup(&lines->kept);
}

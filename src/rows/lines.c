#include "rows/lines.h"

#include <ctype.h>
#include <errno.h>

struct str str_trimmed(struct str text)
{
    while (text.length > 0 && isspace((unsigned char)text.data[0]))
        text = (struct str){text.data + 1, text.length - 1};
    while (text.length > 0 && isspace((unsigned char)text.data[text.length - 1]))
        text.length--;
    return text;
}

/* The next byte, with every line ending as one LF. */
static int next_byte(struct lines *lines)
{
    int c = getc_unlocked(lines->stream);

    if (c == '\n' && lines->after_return)
        c = getc_unlocked(lines->stream);
    lines->after_return = c == '\r';
    return c == '\r' ? '\n' : c;
}

static bool check_is_text(struct str first_line, struct error *err)
{
    if (str_starts_with(first_line, STR("\xff\xfe")) ||
        str_starts_with(first_line, STR("\xfe\xff")))
        return fail(err, ERR_INPUT, "it is UTF-16; save it as UTF-8");
    if (str_starts_with(first_line, STR("PK\x03\x04")))
        return fail(err, ERR_INPUT, "it is a workbook or an archive; save it as CSV in UTF-8");
    if (memchr(first_line.data, '\0', first_line.length))
        return fail(err, ERR_INPUT, "it is not UTF-8 text; save it as CSV or JSON Lines in UTF-8");
    return true;
}

enum read_status lines_next(struct lines *lines, struct error *err)
{
    struct buffer *text = &lines->text;
    int c = 0;

    if (lines->held) {
        lines->held = false;
        return READ_OK;
    }
    while (lines->unfinished && c != '\n' && c != EOF)
        c = next_byte(lines);
    buffer_clear(text);
    while ((c = next_byte(lines)) != '\n' && c != EOF && text->length < MAX_ROW_BYTES) {
        buffer_add_char(text, (char)c);
        if (text->length == 3 && str_equal(buffer_str(text), BYTE_ORDER_MARK)) {
            lines->marked = true;
            buffer_clear(text);
        }
        if (!buffer_check(text, err))
            return READ_FAILED;
    }
    if (ferror(lines->stream)) {
        error_set(err, ERR_IO, "%s", strerror(errno));
        return READ_FAILED;
    }
    if (c == EOF && text->length == 0)
        return READ_END;
    if (++lines->number == 1 && !check_is_text(buffer_str(text), err))
        return READ_FAILED;
    lines->bytes += text->length;
    lines->unfinished = c != '\n' && c != EOF;
    if (lines->unfinished)
        error_set(err, ERR_INPUT, "it is longer than the limit of %d MiB", MAX_ROW_BYTES >> 20);
    return lines->unfinished ? READ_BAD : READ_OK;
}

enum read_status lines_next_filled(struct lines *lines, struct error *err)
{
    enum read_status status;

    do
        status = lines_next(lines, err);
    while (status == READ_OK && str_trimmed(buffer_str(&lines->text)).length == 0);
    return status;
}

void lines_hold(struct lines *lines)
{
    lines->held = true;
}

#include "rows/text_input.h"

#include "api/jev.h"
#include "base/file.h"
#include "base/mem.h"
#include "base/numbers.h"

#include <errno.h>
#include <stdint.h>
#include <utf8proc.h>

bool text_input_open(struct text_input *input, FILE *stream, const char *encoding,
                     struct error *err)
{
    input->stream = stream;
    if (!encoding)
        return true;
    input->converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)input->converter == -1)
        return fail(err, ERR_USAGE, "--encoding %s is unknown; `iconv -l` lists the names",
                    encoding);
    input->encoding = encoding;
    return true;
}

void text_input_cleanup(struct text_input *input)
{
    if (input->encoding)
        iconv_close(input->converter);
}

/* Takes one more byte, so that a pipe is never waited on for more than the row at hand. */
static bool convert_more(struct text_input *input)
{
    int c = getc_unlocked(input->stream);

    if (c != EOF)
        input->raw[input->raw_length++] = (char)c;

    char *from = input->raw, *to = input->text;
    size_t left = input->raw_length, room = sizeof input->text - 1;
    bool stopped = iconv(input->converter, left ? &from : NULL, &left, &to, &room) == (size_t)-1;
    size_t used = input->raw_length - left;

    if (used > 0 && (input->unit == 0 || used < input->unit))
        input->unit = used;
    if (stopped && (errno != EINVAL || c == EOF || left == sizeof input->raw)) {
        /* Skip one unit only: the next may be the end of the line. */
        used += input->unit ? min_size(input->unit, left) : left;
        *to++ = '\xff';
    }
    input->raw_length -= used;
    memmove(input->raw, input->raw + used, input->raw_length);
    input->text_at = 0;
    input->text_length = (size_t)(to - input->text);
    return c != EOF || input->text_length > 0;
}

int text_input_byte(struct text_input *input)
{
    if (!input->encoding)
        return getc_unlocked(input->stream);
    while (input->text_at == input->text_length)
        if (!convert_more(input))
            return EOF;
    return (unsigned char)input->text[input->text_at++];
}

bool text_input_check_start(struct str line, struct error *err)
{
    if (str_starts_with(line, STR("\xff\xfe")) || str_starts_with(line, STR("\xfe\xff")))
        return fail(err, ERR_INPUT, "it is UTF-16; give --encoding utf-16");
    if (str_starts_with(line, STR("PK\x03\x04")))
        return fail(err, ERR_INPUT, "it is a workbook or an archive; save it as CSV in UTF-8");
    if (str_has(line, '\0'))
        return fail(err, ERR_INPUT,
                    "it has NUL bytes, so it is not text, or needs an --encoding such as utf-16le");
    return true;
}

bool text_input_refuse(const struct text_input *input, struct error *err)
{
    if (input->encoding)
        return fail(err, ERR_INPUT, "it is not %s, as --encoding says", input->encoding);
    return fail(err, ERR_INPUT, "it is not UTF-8; name its encoding, as in --encoding cp1252");
}

static size_t utf8_prefix(struct str text)
{
    size_t length = 0;

    while (length < text.length) {
        utf8proc_int32_t code;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text.data + length,
                                                 (utf8proc_ssize_t)(text.length - length), &code);
        if (size < 1)
            break;
        length += (size_t)size;
    }
    return length;
}

bool text_is_utf8(struct str text)
{
    return utf8_prefix(text) == text.length;
}

json_t *text_repaired(struct str bytes)
{
    CLEANUP(buffer) struct buffer text = {0};
    size_t good;

    while ((good = utf8_prefix(bytes)) < bytes.length) {
        buffer_add(&text, (struct str){bytes.data, good});
        buffer_add(&text, STR("\xef\xbf\xbd"));
        bytes = (struct str){bytes.data + good + 1, bytes.length - good - 1};
    }
    buffer_add(&text, bytes);
    return text.failed ? NULL : json_stringn_nocheck(text.data, text.length);
}

bool text_check_json_size(struct str text, struct error *err)
{
    return json_count_values(text) <= MAX_JSON_VALUES ||
           fail(err, ERR_INPUT, "it has more than %d JSON values", MAX_JSON_VALUES);
}

static bool read_whole(struct buffer *out, struct text_input *input, struct error *err)
{
    for (int c; !out->failed && (c = text_input_byte(input)) != EOF;) {
        if (out->length == MAX_ROW_BYTES)
            return fail(err, ERR_INPUT, "it is larger than the limit of %d MiB",
                        MAX_ROW_BYTES >> 20);
        buffer_add_char(out, (char)c);
        if (str_equal(buffer_str(out), BYTE_ORDER_MARK))
            buffer_clear(out);
    }
    if (ferror(input->stream))
        return fail(err, ERR_IO, "%s", strerror(errno));

    struct str text = buffer_str(out);
    size_t good = utf8_prefix(text), line = 1;

    /* UTF-16 with no byte order mark may be valid UTF-8, in which every other byte is NUL. */
    if (!buffer_check(out, err) ||
        !text_input_check_start((struct str){text.data, min_size(text.length, 4)}, err))
        return false;
    if (good == text.length)
        return true;
    for (size_t i = 0; i < good; i++)
        line += text.data[i] == '\n';
    return text_input_refuse(input, err) || fail_within(err, "line %zu", line);
}

bool text_file_read(struct buffer *out, const char *path, const char *encoding, struct error *err)
{
    CLEANUP(text_input) struct text_input input = {0};
    bool piped = strcmp(path, "-") == 0;
    FILE *stream = piped ? stdin : fopen(path, "rbe");

    if (!stream)
        return fail(err, ERR_IO, "cannot open %s: %s", path, strerror(errno));

    bool ok =
        text_input_open(&input, stream, encoding, err) &&
        (read_whole(out, &input, err) || fail_within(err, "%s", piped ? "standard input" : path));
    if (!piped)
        fclose(stream);
    return ok;
}

json_t *text_file_read_json(const char *path, struct error *err)
{
    CLEANUP(buffer) struct buffer text = {0};
    const char *name = strcmp(path, "-") == 0 ? "standard input" : path;

    if (!file_read(path, MAX_ROW_BYTES, &text, err))
        return NULL;
    if (!text_check_json_size(buffer_str(&text), err))
        return fail_within(err, "%s", name);
    return json_parse(buffer_str(&text), name, ERR_INPUT, err);
}

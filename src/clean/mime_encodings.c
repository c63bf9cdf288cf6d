#include "clean/mime_encodings.h"

#include "base/mem.h"
#include "clean/ascii.h"

#include <endian.h>
#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <stdio.h>
#include <utf8proc.h>

enum { CHARSET_BYTES = 32 };

struct str mime_take_line(struct str *rest)
{
    struct str line = {rest->data, 0};

    while (line.length < rest->length && !ascii_is_among(line.data[line.length], "\r\n"))
        line.length++;
    *rest = ascii_from(*rest, line.length);
    if (rest->length > 0)
        *rest = ascii_from(*rest, str_starts_with(*rest, STR("\r\r\n")) ? 3
                                  : str_starts_with(*rest, STR("\r\n")) ? 2
                                                                        : 1);
    return line;
}

static int digit_value(char c, const char *digits)
{
    return ascii_is_among(c, digits) ? (int)(strchr(digits, c) - digits) : -1;
}

static void decode_base64(struct buffer *out, struct str text)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    unsigned bits = 0, count = 0;

    for (size_t i = 0; i < text.length; i++) {
        int value = digit_value(text.data[i], digits);

        if (text.data[i] == '=')
            count = 0;
        if (value < 0)
            continue;
        bits = (bits & 0xff) << 6 | (unsigned)value;
        if ((count += 6) >= 8)
            buffer_add_char(out, (char)(bits >> (count -= 8)));
    }
}

static void decode_quoted_printable(struct buffer *out, struct str text, bool is_header)
{
    while (text.length > 0) {
        struct str line = mime_take_line(&text);

        line = text.length > 0 ? ascii_trim_end(line) : line;

        bool goes_on = !is_header && str_ends_with(ascii_trim_end(line), STR("="));

        line.length = goes_on ? ascii_trim_end(line).length - 1 : line.length;
        for (size_t i = 0; i < line.length; i++) {
            int high = digit_value(ascii_lower(ascii_at(line, i + 1)), "0123456789abcdef");
            int low = digit_value(ascii_lower(ascii_at(line, i + 2)), "0123456789abcdef");

            if (line.data[i] == '=' && high >= 0 && low >= 0) {
                buffer_add_char(out, (char)(16 * high + low));
                i += 2;
            } else {
                buffer_add_char(out, (char)(is_header && line.data[i] == '_' ? ' ' : line.data[i]));
            }
        }
        if (!goes_on && !is_header)
            buffer_add_char(out, '\n');
    }
}

/* Mail programs name a character set, and send a larger one. */
static const char *iconv_name(struct str charset, char room[CHARSET_BYTES])
{
    static const char *const meant[][2] = {
        {"iso-8859-1|latin1", "CP1252"}, {"gb2312|gbk|eucgb2312_cn", "GB18030"},
        {"shift_jis", "CP932"},          {"ks_c_5601-1987|euc-kr", "CP949"},
        {"iso-8859-8-i", "ISO-8859-8"},  {"us-ascii", "UTF-8"},
    };

    for (size_t i = 0; i < COUNT_OF(meant); i++)
        if (ascii_is(charset, meant[i][0]))
            return meant[i][1];
    if (charset.length == 0 || ascii_has_any(charset, "/,")) /* which iconv takes for options */
        return "UTF-8";
    snprintf(room, CHARSET_BYTES, "%.*s", STR_BRIEF(charset));
    return room;
}

static void add_character(struct buffer *out, uint32_t code)
{
    uint8_t bytes[4];
    ssize_t length = utf8proc_encode_char((int32_t)code, bytes);

    buffer_add(out, (struct str){(const char *)bytes, (size_t)length});
}

static bool is_open(iconv_t converter)
{
    return (intptr_t)converter != -1;
}

/* It goes by way of UTF-32, since iconv's UTF-8 lets through what is no character. */
static void convert(struct buffer *out, struct str bytes, struct str charset)
{
    char room[CHARSET_BYTES], *in = (char *)bytes.data;
    iconv_t converter = iconv_open("UTF-32LE", iconv_name(charset, room));

    if (!is_open(converter) && !is_open(converter = iconv_open("UTF-32LE", "UTF-8"))) {
        out->failed = true;
        return;
    }
    for (bool ended = false; !ended;) {
        uint32_t codes[256];
        char *next = (char *)codes;
        size_t space = sizeof codes;

        ended = bytes.length == 0; /* the last call gives what the converter held back */

        bool is_bad =
            iconv(converter, ended ? NULL : &in, &bytes.length, &next, &space) == SIZE_MAX &&
            errno != E2BIG && bytes.length > 0;

        for (size_t i = 0; i < (sizeof codes - space) / sizeof *codes; i++)
            add_character(out, le32toh(codes[i]));
        if (is_bad) {
            add_character(out, 0xfffd);
            in++, bytes.length--;
        }
    }
    iconv_close(converter);
}

static bool is_ascii(struct str text)
{
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] & 0x80)
            return false;
    return true;
}

void mime_decode_body(struct buffer *out, struct str body, struct str transfer, struct str charset)
{
    CLEANUP(buffer) struct buffer bytes = {0};
    CLEANUP(buffer) struct buffer text = {0};

    if (ascii_is(transfer, "base64"))
        decode_base64(&bytes, body);
    else if (ascii_is(transfer, "quoted-printable"))
        decode_quoted_printable(&bytes, body, false);
    else
        buffer_add(&bytes, body);
    /* Whoever put 8-bit text into a JSON string has converted it. */
    convert(&text, buffer_str(&bytes), is_ascii(body) ? charset : STR(""));
    out->failed |= bytes.failed || text.failed;
    for (struct str rest = buffer_str(&text); rest.length > 0;) {
        buffer_add(out, mime_take_line(&rest));
        buffer_add_char(out, '\n');
    }
}

/* Takes one off the start of `rest`, and appends its bytes. */
static bool take_encoded_word(struct str *rest, struct str *charset, struct buffer *bytes)
{
    if (!str_starts_with(*rest, STR("=?")))
        return false;

    struct str after = ascii_from(*rest, 2), name = ascii_take_until(&after, '?');
    struct str encoding = ascii_take_until(&after, '?'), text = ascii_take_until(&after, '?');

    if (!str_starts_with(after, STR("=")) || !ascii_is(encoding, "b|q"))
        return false;
    if (ascii_is(encoding, "b"))
        decode_base64(bytes, text);
    else
        decode_quoted_printable(bytes, text, true);
    *charset = ascii_take_until(&name, '*'); /* a language may follow */
    *rest = ascii_from(after, 1);
    return true;
}

/* A run of words in one character set is converted whole, since mail programs split characters. */
static bool take_encoded_run(struct buffer *out, struct str *rest)
{
    CLEANUP(buffer) struct buffer bytes = {0};
    struct str charset, other;

    if (!take_encoded_word(rest, &charset, &bytes))
        return false;
    for (;;) {
        struct str next = ascii_trim(*rest);
        size_t length = bytes.length;

        if (!take_encoded_word(&next, &other, &bytes))
            break;
        if (!str_equal(other, charset)) {
            bytes.length = length;
            *rest = ascii_trim(*rest);
            break;
        }
        *rest = next;
    }
    out->failed |= bytes.failed;
    convert(out, buffer_str(&bytes), charset);
    return true;
}

void mime_decode_header(struct buffer *out, struct str value)
{
    while (value.length > 0) {
        if (take_encoded_run(out, &value))
            continue;
        if (!ascii_is_among(value.data[0], "\r\n"))
            buffer_add_char(out, value.data[0]);
        value = ascii_from(value, 1);
    }
}

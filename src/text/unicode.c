#include "text/unicode.h"

#include <unictype.h>
#include <unistr.h>

enum {
    MAX_MARKS = 32,     /* UAX #15 holds that no real text has more than 30 in a row */
    MAX_EXPANSION = 18, /* U+FDFA */
    RUN = 64,           /* characters normalised at once, give or take their marks */
};

bool utf8_is_valid(struct str text)
{
    return text.length == 0 || !u8_check((const uint8_t *)text.data, text.length);
}

int32_t utf8_previous(struct str text, size_t *at)
{
    do
        --*at;
    while (*at > 0 && utf8_continues(text.data[*at]));

    size_t from = *at;
    return utf8_next(text, &from);
}

void utf8_add(struct buffer *out, int32_t code)
{
    uint8_t bytes[4];

    buffer_add(out, (struct str){(char *)bytes, (size_t)utf8proc_encode_char(code, bytes)});
}

size_t skip_spaces(struct str text, size_t at)
{
    for (size_t next = at; at < text.length && unicode_is_space(utf8_next(text, &next));)
        at = next;
    return at;
}

size_t skip_spaces_back(struct str text, size_t at)
{
    for (size_t next = at; at > 0 && unicode_is_space(utf8_previous(text, &next));)
        at = next;
    return at;
}

static bool category_is_between(int32_t code, utf8proc_category_t first, utf8proc_category_t last)
{
    utf8proc_category_t category = utf8proc_category(code);

    return category >= first && category <= last;
}

bool unicode_is_space(int32_t code)
{
    return uc_is_property_white_space((ucs4_t)code);
}

bool unicode_is_letter(int32_t code)
{
    return category_is_between(code, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO);
}

bool unicode_is_mark(int32_t code)
{
    return category_is_between(code, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME);
}

bool unicode_is_punctuation(int32_t code)
{
    return category_is_between(code, UTF8PROC_CATEGORY_PC, UTF8PROC_CATEGORY_PO);
}

/* Whether a character may combine with the one before it: a mark, a Hangul vowel or final, or
 * one of the compatibility forms of those. */
static bool joins_previous(int32_t code)
{
    return unicode_is_mark(code) || (code >= 0x1160 && code <= 0x11ff) ||
           (code >= 0x3131 && code <= 0x318e) || (code >= 0xff9e && code <= 0xffdc);
}

/* The end of a run that can be normalised apart from what follows it. */
static size_t run_end(struct str text, size_t at)
{
    for (size_t count = 0, marks = 0; at < text.length; count++) {
        size_t next = at;
        int32_t code = utf8_next(text, &next);

        marks = count > 0 && joins_previous(code) ? marks + 1 : 0;
        if (marks > MAX_MARKS || (marks == 0 && count >= (code < 0x80 ? 1 : RUN)))
            break;
        at = next;
    }
    return at;
}

static void normalize_run(struct str run, enum normal_form form, struct buffer *out)
{
    enum { ROOM = (RUN + MAX_MARKS + 1) * MAX_EXPANSION };
    utf8proc_option_t options = UTF8PROC_STABLE | (utf8proc_option_t)form;
    int32_t codes[ROOM + 1];
    utf8proc_ssize_t size = utf8proc_decompose((const uint8_t *)run.data,
                                               (utf8proc_ssize_t)run.length, codes, ROOM, options);

    if (size >= 0)
        size = utf8proc_reencode(codes, size, options);
    buffer_add(out, size >= 0 ? (struct str){(char *)codes, (size_t)size} : run);
}

void unicode_normalize(struct str text, enum normal_form form, struct buffer *out)
{
    for (size_t at = 0, end; at < text.length; at = end) {
        for (end = at; end < text.length && !(text.data[end] & 0x80);)
            end++;
        if (end > at && end < text.length)
            end--; /* an accent may follow the last one */
        if (end > at) {
            buffer_add(out, text_between(text, at, end));
        } else {
            end = run_end(text, at);
            normalize_run(text_between(text, at, end), form, out);
        }
    }
}

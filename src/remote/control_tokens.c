#include "remote/control_tokens.h"

#include <stdio.h>
#include <utf8proc.h>

enum { MAX_TOKEN_BYTES = 64 };

/* Common in users' text, and a turn marker of no model. */
static bool is_html_tag(struct str name)
{
    static const char tags[] = " a b blockquote body caption code div em footer h1 h2 h3 h4 h5 h6 "
                               "html i iframe li ol span strong sub sup u ul td th tr table tbody "
                               "tfoot thead ";
    char word[MAX_TOKEN_BYTES + 3];
    size_t slash = str_starts_with(name, STR("/"));

    snprintf(word, sizeof word, " %.*s ", (int)(name.length - slash), name.data + slash);
    return strstr(tags, word);
}

/* The bytes of the first character if it is a bracket or a symbol beyond ASCII, else 0. */
static size_t wide_bracket(struct str text)
{
    utf8proc_int32_t code;
    utf8proc_ssize_t length =
        utf8proc_iterate((const utf8proc_uint8_t *)text.data, (utf8proc_ssize_t)text.length, &code);

    if (length < 2 || str_starts_with(text, STR("｜"))) /* a bar, as in <｜User｜> */
        return 0;

    utf8proc_category_t kind = utf8proc_category(code);
    bool fits = kind == UTF8PROC_CATEGORY_PS || kind == UTF8PROC_CATEGORY_PE ||
                kind == UTF8PROC_CATEGORY_SM || kind == UTF8PROC_CATEGORY_SO;
    return fits ? (size_t)length : 0;
}

/* <|im_end|>, <start_of_turn>, <｜User｜>. `rest` follows the opening bracket. */
static bool closes_angled(struct str rest)
{
    bool barred = str_starts_with(rest, STR("|")) || str_starts_with(rest, STR("｜"));

    for (size_t i = 0; i < rest.length; i++) {
        if (rest.data[i] == '>')
            return i > 0 && !is_html_tag((struct str){rest.data, i});
        if (rest.data[i] == '<' || (rest.data[i] == ' ' && !barred))
            return false;
    }
    return false;
}

/* [INST], [gMASK], [|assistant|], [e~[ and ◁think▷, but not a[2] or ["a"]. */
static bool closes_word(struct str rest, bool wide)
{
    bool has_letter = false;

    for (size_t i = 0; i < rest.length; i++) {
        unsigned char c = (unsigned char)rest.data[i];

        if (wide && c >= 0x80)
            return has_letter && wide_bracket((struct str){rest.data + i, rest.length - i});
        if (!wide && (c == ']' || c == '['))
            return has_letter;
        if (c <= ' ' || c == '"' || c == ',')
            return false;
        has_letter |= c >= 0x80 || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z');
    }
    return false;
}

/* The bytes of the opening bracket if the text starts with a control token's shape, else 0. */
static size_t opening_bracket(struct str text)
{
    size_t wide = wide_bracket(text), length = wide ? wide : 1;
    struct str rest = {text.data + length, text.length - length};

    if (rest.length >= MAX_TOKEN_BYTES)
        rest.length = MAX_TOKEN_BYTES - 1;
    if (text.data[0] == '<')
        return closes_angled(rest);
    if (wide || text.data[0] == '[' || str_starts_with(text, STR("]~"))) /* MiniMax has ]~b] */
        return closes_word(rest, wide) ? length : 0;
    return 0;
}

void control_tokens_write_inert(struct buffer *out, struct str text)
{
    size_t written = 0;

    for (size_t at = 0; at < text.length; at++) {
        size_t bracket = opening_bracket((struct str){text.data + at, text.length - at});

        if (bracket > 0) {
            buffer_add(out, (struct str){text.data + written, at + bracket - written});
            buffer_add_char(out, ' ');
            written = at + bracket;
        }
    }
    buffer_add(out, (struct str){text.data + written, text.length - written});
}

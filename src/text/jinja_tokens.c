/* Splits a template into tokens, with Jinja's trim_blocks and lstrip_blocks. */
#include "base/mem.h"
#include "text/jinja_state.h"
#include "text/unicode.h"

#include <ctype.h>
#include <stdlib.h>

static void add(struct jinja *j, struct jinja_token token)
{
    j->ok = jinja_spend(j, sizeof token) &&
            mem_reserve(&j->tokens, &j->token_capacity, j->token_count + 1, sizeof token, j->err);
    if (j->ok)
        j->tokens[j->token_count++] = token;
}

static char char_at(struct str s, size_t at)
{
    return (char)(at < s.length ? s.data[at] : '\0');
}

static bool has_at(struct str s, size_t at, const char *text)
{
    return at <= s.length && str_starts_with(text_between(s, at, s.length), str_of(text));
}

/* Python's escapes. `at` is after the backslash. */
static size_t read_escape(struct jinja *j, struct str s, size_t at, struct buffer *out)
{
    static const char letters[] = "ntrabfv\\'\"", meanings[] = "\n\t\r\a\b\f\v\\'\"";
    char c = char_at(s, at), digits[9] = {0};
    const char *simple = c ? strchr(letters, c) : NULL;
    size_t length = c == 'x' ? 2 : c == 'u' ? 4 : c == 'U' ? 8 : 0;

    for (size_t i = 0; i < length && isxdigit((unsigned char)char_at(s, at + 1 + i)); i++)
        digits[i] = s.data[at + 1 + i];

    long code = strtol(digits, NULL, 16);

    if (strlen(digits) != length || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff) ||
        c == 'N' || (c >= '0' && c <= '7'))
        jinja_fail(j, "the escape \\%c is not supported in this form", c);
    else if (length > 0)
        utf8_add(out, (int32_t)code);
    else if (simple)
        buffer_add_char(out, meanings[simple - letters]);
    else if (c != '\n') {
        buffer_add_char(out, '\\');
        return at;
    }
    return at + 1 + length;
}

static size_t read_string(struct jinja *j, struct str s, size_t at)
{
    CLEANUP(buffer) struct buffer text = {0};
    char quote = s.data[at++];

    while (j->ok && at < s.length && s.data[at] != quote) {
        if (s.data[at++] == '\\')
            at = read_escape(j, s, at, &text);
        else
            buffer_add_char(&text, s.data[at - 1]);
    }
    j->ok = j->ok && buffer_check(&text, j->err);
    add(j, (struct jinja_token){JINJA_LITERAL, .value = jinja_string(j, buffer_str(&text))});
    return at + 1;
}

static size_t read_word(struct jinja *j, struct str s, size_t at)
{
    size_t end = at, digits = 0;
    json_int_t number = 0;

    while (isalnum((unsigned char)char_at(s, end)) || char_at(s, end) == '_')
        end++;
    for (; digits < 9 && isdigit((unsigned char)char_at(s, at + digits)); digits++)
        number = 10 * number + (s.data[at + digits] - '0');
    if (digits > 0 && at + digits == end) {
        add(j, (struct jinja_token){JINJA_LITERAL, .value = jinja_keep(j, json_integer(number))});
        return end;
    }
    if (end == at) {
        end = at + (has_at(s, at, "//") || (strchr("=!<>", s.data[at]) && has_at(s, at + 1, "=")));
        utf8_next(s, &end);
    }
    add(j, (struct jinja_token){JINJA_WORD, text_between(s, at, end)});
    return end;
}

/* Reads the inside of a tag, and gives the position of its closing brackets. */
static size_t read_tag(struct jinja *j, struct str s, size_t at, const char *closing)
{
    for (long braces = 0; j->ok && (at = skip_spaces(s, at)) < s.length;) {
        char c = s.data[at];
        size_t sign = c == '-' || c == '+';

        if (braces <= 0 && has_at(s, at + sign, closing)) {
            add(j, (struct jinja_token){JINJA_CLOSE});
            return at + sign;
        }
        braces += (c == '{') - (c == '}');
        at = c == '"' || c == '\'' ? read_string(j, s, at) : read_word(j, s, at);
    }
    return s.length;
}

static size_t skip_comment(struct str s, size_t at)
{
    while (at < s.length && !has_at(s, at, "#}"))
        at++;
    return at;
}

/* Where the text from `start` ends, before the tag at `tag`. */
static size_t text_end(struct str s, size_t start, size_t tag)
{
    char sign = char_at(s, tag + 2);
    size_t bare = start + skip_spaces_back(text_between(s, start, tag), tag - start), line = tag;

    if (sign == '-')
        return bare;
    while (line > bare && s.data[line - 1] != '\n')
        line--;

    bool opens_line = line == 0 || s.data[line - 1] == '\n';

    return tag < s.length && s.data[tag + 1] != '{' && sign != '+' && opens_line ? line : tag;
}

void jinja_tokenize(struct jinja *j, struct str template)
{
    struct str s = {template.data, template.length - str_ends_with(template, STR("\n"))};

    for (size_t start = 0, at = 0; j->ok && start < s.length; start = at) {
        while (at < s.length && !has_at(s, at, "{{") && !has_at(s, at, "{%") &&
               !has_at(s, at, "{#"))
            at++;
        add(j, (struct jinja_token){JINJA_TEXT, text_between(s, start, text_end(s, start, at))});
        if (at == s.length)
            break;

        char kind = s.data[at + 1];

        at += 2 + (has_at(s, at + 2, "-") || has_at(s, at + 2, "+"));
        if (kind != '#')
            add(j, (struct jinja_token){kind == '{' ? JINJA_PRINT : JINJA_STATEMENT});
        at = kind == '#' ? skip_comment(s, at) : read_tag(j, s, at, kind == '{' ? "}}" : "%}");
        if (at >= s.length)
            jinja_fail(j, "a tag is not closed");
        else if (s.data[at - 1] == '-')
            at = skip_spaces(s, at + 2);
        else
            at += 2 + (kind != '{' && s.data[at - 1] != '+' && has_at(s, at + 2, "\n"));
    }
}

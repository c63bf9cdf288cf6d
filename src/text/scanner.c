#include "text/scanner.h"

#include <stdlib.h>

struct scanner scanner_of(struct str text, size_t at, struct error *err)
{
    return (struct scanner){text, at, err, .ok = true};
}

void scanner_cleanup(struct scanner *s)
{
    json_decref(s->unescaped[0]);
    json_decref(s->unescaped[1]);
}

static void reject(struct scanner *s, const char *problem)
{
    if (s->ok && s->at >= s->text.length)
        error_set(s->err, ERR_MODEL, "the JSON ends too soon; the file may be cut short");
    else if (s->ok)
        error_set(s->err, ERR_MODEL, "bad JSON at byte %zu: %s", s->at, problem);
    s->ok = false;
}

char scan_peek(struct scanner *s)
{
    for (; s->ok && s->at < s->text.length; s->at++) {
        char c = s->text.data[s->at];

        if (c != ' ' && c != '\n' && c != '\r' && c != '\t')
            return c;
    }
    return '\0';
}

void scan_expect(struct scanner *s, char c)
{
    if (scan_peek(s) == c) {
        s->at++;
    } else {
        char problem[] = "? expected";

        problem[0] = c;
        reject(s, problem);
    }
}

void scan_open(struct scanner *s, char bracket)
{
    scan_expect(s, bracket);
    s->opened = true;
}

bool scan_more(struct scanner *s, char closing)
{
    bool more = scan_peek(s) != closing;

    if (!more)
        s->at++;
    else if (!s->opened)
        scan_expect(s, ',');
    s->opened = false;
    return more && s->ok;
}

/* Gives whether the string holds an escape. */
static bool skip_string(struct scanner *s)
{
    bool escaped = false;

    scan_expect(s, '"');
    for (; s->ok && s->at < s->text.length && s->text.data[s->at] != '"'; s->at++)
        if (s->text.data[s->at] == '\\') {
            escaped = true;
            s->at++;
        }
    scan_expect(s, '"');
    return escaped;
}

/* What was passed since `start`. */
static json_t *parse_from(struct scanner *s, size_t start)
{
    json_error_t problem;

    if (!s->ok)
        return NULL;

    json_t *value = json_load_text((struct str){s->text.data + start, s->at - start},
                                   JSON_DECODE_ANY | JSON_ALLOW_NUL, &problem);

    if (!value && problem.text[0] == '\0') {
        s->ok = fail(s->err, ERR_MEMORY, "out of memory");
    } else if (!value) {
        s->at = start + (size_t)problem.position;
        reject(s, problem.text);
    }
    return value;
}

struct str scan_string(struct scanner *s)
{
    scan_peek(s);

    size_t start = s->at;

    if (!skip_string(s))
        return s->ok ? (struct str){s->text.data + start + 1, s->at - start - 2} : STR("");
    json_decref(s->unescaped[1]);
    s->unescaped[1] = s->unescaped[0];
    s->unescaped[0] = parse_from(s, start);
    return json_str(s->unescaped[0]);
}

struct str scan_key(struct scanner *s)
{
    struct str key = scan_string(s);

    scan_expect(s, ':');
    return key;
}

static bool is_in_scalars(char c)
{
    return (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || c == '-' || c == '+' || c == '.' ||
           c == 'E';
}

double scan_number(struct scanner *s)
{
    char digits[64], *end;
    size_t count = 0;

    scan_peek(s);
    while (count + 1 < sizeof digits && s->at < s->text.length &&
           is_in_scalars(s->text.data[s->at]))
        digits[count++] = s->text.data[s->at++];
    digits[count] = '\0';

    double number = strtod(digits, &end);

    if (count == 0 || *end || !(number >= -1e30 && number <= 1e30))
        reject(s, "a number expected");
    return s->ok ? number : 0;
}

size_t scan_skip(struct scanner *s)
{
    size_t depth = 0;

    scan_peek(s);

    size_t start = s->at;

    do {
        char c = scan_peek(s);

        if (c == '"') {
            skip_string(s);
        } else if (is_in_scalars(c)) {
            while (s->at < s->text.length && is_in_scalars(s->text.data[s->at]))
                s->at++;
        } else if (c == '[' || c == '{' || (depth > 0 && c != '\0')) {
            depth += c == '[' || c == '{';
            depth -= c == ']' || c == '}';
            s->at++;
        } else {
            reject(s, "a value expected");
        }
    } while (s->ok && depth > 0);
    return start;
}

json_t *scan_value(struct scanner *s)
{
    return parse_from(s, scan_skip(s));
}

void scan_end(struct scanner *s)
{
    scan_peek(s);
    if (s->at < s->text.length)
        reject(s, "the end expected");
}

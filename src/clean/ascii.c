#include "clean/ascii.h"

struct str ascii_trim_end(struct str s)
{
    while (s.length > 0 && ascii_is_space(s.data[s.length - 1]))
        s.length--;
    return s;
}

struct str ascii_trim(struct str s)
{
    while (s.length > 0 && ascii_is_space(s.data[0]))
        s = ascii_from(s, 1);
    return ascii_trim_end(s);
}

struct str ascii_strip(struct str s, const char *set)
{
    while (s.length > 0 && ascii_is_among(s.data[0], set))
        s = ascii_from(s, 1);
    while (s.length > 0 && ascii_is_among(s.data[s.length - 1], set))
        s.length--;
    return s;
}

struct str ascii_take_until(struct str *rest, char separator)
{
    const char *end = rest->length > 0 ? memchr(rest->data, separator, rest->length) : NULL;
    struct str piece = {rest->data, end ? (size_t)(end - rest->data) : rest->length};

    *rest = ascii_from(*rest, piece.length + (end != NULL));
    return piece;
}

struct str ascii_take_word(struct str *rest)
{
    size_t start = 0, end;

    while (ascii_is_space(ascii_at(*rest, start)))
        start++;
    for (end = start; end < rest->length && !ascii_is_space(rest->data[end]);)
        end++;

    struct str word = {rest->data + start, end - start};

    *rest = ascii_from(*rest, end);
    return word;
}

struct str ascii_take_last_line(struct str *rest)
{
    size_t start = rest->length;

    while (start > 0 && rest->data[start - 1] != '\n')
        start--;

    struct str line = ascii_from(*rest, start);

    rest->length = start - (start > 0);
    return line;
}

bool ascii_has_any(struct str s, const char *set)
{
    while (*set)
        if (str_has(s, *set++))
            return true;
    return false;
}

static bool opens_with(struct str s, struct str phrase)
{
    if (s.length < phrase.length)
        return false;
    for (size_t i = 0; i < phrase.length; i++)
        if (ascii_lower(s.data[i]) != phrase.data[i])
            return false;
    return true;
}

bool ascii_is(struct str s, const char *phrases)
{
    for (struct str rest = str_of(phrases); rest.length > 0;) {
        struct str phrase = ascii_take_until(&rest, '|');

        if (phrase.length == s.length && opens_with(s, phrase))
            return true;
    }
    return false;
}

bool ascii_starts_with(struct str s, const char *phrases)
{
    for (struct str rest = str_of(phrases); rest.length > 0;)
        if (opens_with(s, ascii_take_until(&rest, '|')))
            return true;
    return false;
}

bool ascii_has_phrase(struct str s, const char *phrases)
{
    for (struct str rest = str_of(phrases); rest.length > 0;) {
        struct str phrase = ascii_take_until(&rest, '|');

        for (size_t at = 0; at + phrase.length <= s.length; at++)
            if (opens_with(ascii_from(s, at), phrase) && !ascii_is_letter(ascii_at(s, at - 1)) &&
                !ascii_is_letter(ascii_at(s, at + phrase.length)))
                return true;
    }
    return false;
}

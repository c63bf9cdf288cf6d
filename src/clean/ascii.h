/* Lines, words and phrases of a text. Matching ignores the case of ASCII letters, so write what is
 * sought in lower case. A list of phrases is one string: "from|von|de". */
#pragma once

#include "base/str.h"

static inline bool ascii_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline bool ascii_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool ascii_is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static inline char ascii_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

static inline bool ascii_is_letter(char c)
{
    return ascii_is_lower(ascii_lower(c));
}

static inline bool ascii_is_among(char c, const char *set)
{
    return c && strchr(set, c);
}

/* The byte at `at`, or NUL outside the text. */
static inline char ascii_at(struct str s, size_t at)
{
    return (char)(at < s.length ? s.data[at] : '\0');
}

static inline struct str ascii_from(struct str s, size_t start)
{
    return (struct str){s.data + start, s.length - start};
}

struct str ascii_trim(struct str s);
struct str ascii_trim_end(struct str s);

/* Drops the bytes in `set` from both ends. */
struct str ascii_strip(struct str s, const char *set);

/* These take a piece off `rest`. A line comes without its newline; a word is empty at the end. */
struct str ascii_take_until(struct str *rest, char separator);
struct str ascii_take_word(struct str *rest);
struct str ascii_take_last_line(struct str *rest);

bool ascii_has_any(struct str s, const char *set);

bool ascii_is(struct str s, const char *phrases);
bool ascii_starts_with(struct str s, const char *phrases);

/* Whether one of the phrases stands in `s` with no letter on either side. */
bool ascii_has_phrase(struct str s, const char *phrases);

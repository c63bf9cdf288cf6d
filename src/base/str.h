/* A borrowed run of bytes. Users' text may hold NUL, so it travels with its length. */
#pragma once

#include <stdbool.h>
#include <string.h>

struct str {
    const char *data;
    size_t length;
};

#define STR(literal) ((struct str){"" literal, sizeof(literal) - 1})

/* The arguments of "%.*s", cut to a length that suits a message. */
#define STR_BRIEF(s) (int)((s).length < 120 ? (s).length : 120), (s).data ? (s).data : ""

static inline struct str str_of(const char *text)
{
    return (struct str){text, strlen(text)};
}

static inline bool str_has(struct str s, char c)
{
    return s.length > 0 && memchr(s.data, c, s.length);
}

static inline bool str_starts_with(struct str s, struct str prefix)
{
    return s.length >= prefix.length &&
           (prefix.length == 0 || memcmp(s.data, prefix.data, prefix.length) == 0);
}

static inline bool str_ends_with(struct str s, struct str suffix)
{
    return s.length >= suffix.length &&
           (suffix.length == 0 ||
            memcmp(s.data + s.length - suffix.length, suffix.data, suffix.length) == 0);
}

static inline bool str_equal(struct str a, struct str b)
{
    return a.length == b.length && str_starts_with(a, b);
}

static inline bool str_is(struct str s, const char *text)
{
    return str_equal(s, str_of(text));
}

#define BYTE_ORDER_MARK STR("\xef\xbb\xbf")

/* Windows programs open UTF-8 files with one. */
static inline struct str str_without_bom(struct str s)
{
    size_t skipped = str_starts_with(s, BYTE_ORDER_MARK) ? BYTE_ORDER_MARK.length : 0;

    return skipped ? (struct str){s.data + skipped, s.length - skipped} : s;
}

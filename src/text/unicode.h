/* Characters of UTF-8 text, and their normal forms. */
#pragma once

#include "base/buffer.h"

#include <stdint.h>
#include <utf8proc.h>

bool utf8_is_valid(struct str text);

static inline bool utf8_continues(char byte)
{
    return (byte & 0xc0) == 0x80;
}

/* The character at `*at`, which moves past it. A stray byte reads as U+FFFD. */
static inline int32_t utf8_next(struct str text, size_t *at)
{
    const uint8_t *bytes = (const uint8_t *)text.data + *at;
    int32_t code = *bytes;
    utf8proc_ssize_t size =
        code < 0x80 ? 1 : utf8proc_iterate(bytes, (utf8proc_ssize_t)(text.length - *at), &code);

    *at += size > 0 ? (size_t)size : 1;
    return size > 0 ? code : 0xfffd;
}

/* The character that ends at `*at`, which moves to its start. */
int32_t utf8_previous(struct str text, size_t *at);

void utf8_add(struct buffer *out, int32_t code);

static inline struct str text_between(struct str text, size_t from, size_t to)
{
    return (struct str){text.data + from, to - from};
}

/* The first position from `at` on that is not white space, and the same going backwards. */
size_t skip_spaces(struct str text, size_t at);
size_t skip_spaces_back(struct str text, size_t at);

bool unicode_is_space(int32_t code); /* White_Space */
bool unicode_is_letter(int32_t code);
bool unicode_is_mark(int32_t code);
bool unicode_is_punctuation(int32_t code);

enum normal_form {
    FORM_NFC = UTF8PROC_COMPOSE,
    FORM_NFD = UTF8PROC_DECOMPOSE,
    FORM_NFKC = UTF8PROC_COMPOSE | UTF8PROC_COMPAT,
    FORM_NFKD = UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT,
};

/* Appends the normal form, in linear time: marks are ordered only within runs of 32. */
void unicode_normalize(struct str text, enum normal_form form, struct buffer *out);

/* Code points of UTF-8 text. */
#pragma once

#include "base/str.h"

#include <unictype.h>
#include <unistr.h>

enum {
    ZERO_WIDTH_NON_JOINER = 0x200c,
    ZERO_WIDTH_JOINER = 0x200d,
    TEXT_SELECTOR = 0xfe0e,
    EMOJI_SELECTOR = 0xfe0f,
};

/* The one at `*at`, which moves past it; 0 at the end. */
static inline ucs4_t character_next(struct str text, size_t *at)
{
    ucs4_t code = 0;

    if (*at < text.length)
        *at += (size_t)u8_mbtouc(&code, (const uint8_t *)text.data + *at, text.length - *at);
    return code;
}

static inline ucs4_t character_at(struct str text, size_t at)
{
    return character_next(text, &at);
}

/* Sequences as in Unicode Technical Standard 51. */
#include "clean/emoji.h"

#include "clean/ascii.h"
#include "clean/character.h"

enum { KEYCAP = 0x20e3, BLACK_FLAG = 0x1f3f4, TAGS = 0xe0000, CANCEL_TAG = 0xe007f };

static bool take(struct str text, size_t *at, ucs4_t wanted)
{
    size_t end = *at;

    if (character_next(text, &end) != wanted)
        return false;
    *at = end;
    return true;
}

/* Only these three are drawn. Any other tags would carry a text that nobody sees. */
static size_t skip_flag_tags(struct str text, size_t start)
{
    static const char regions[][6] = {"gbeng", "gbsct", "gbwls"};

    for (size_t r = 0; r < sizeof regions / sizeof *regions; r++) {
        const char *letter = regions[r];
        size_t at = start;

        while (*letter && take(text, &at, TAGS + (ucs4_t)*letter))
            letter++;
        if (!*letter && take(text, &at, CANCEL_TAG))
            return at;
    }
    return start;
}

static size_t skip_pictograph(struct str text, size_t at)
{
    if (character_next(text, &at) == BLACK_FLAG)
        at = skip_flag_tags(text, at);
    if (!take(text, &at, EMOJI_SELECTOR))
        take(text, &at, TEXT_SELECTOR);
    if (uc_is_property_emoji_modifier(character_at(text, at)))
        character_next(text, &at);
    return at;
}

size_t emoji_length(struct str text)
{
    size_t at = 0;
    ucs4_t first = character_next(text, &at);

    if (first < 0x80) {
        take(text, &at, EMOJI_SELECTOR);
        return take(text, &at, KEYCAP) && ascii_is_among((char)first, "0123456789#*") ? at : 0;
    }
    if (uc_is_property_regional_indicator(first)) {
        if (uc_is_property_regional_indicator(character_at(text, at)))
            character_next(text, &at);
        return at;
    }
    if (!uc_is_property_extended_pictographic(first))
        return 0;
    at = skip_pictograph(text, 0);
    for (size_t next = at; take(text, &next, ZERO_WIDTH_JOINER) &&
                           uc_is_property_extended_pictographic(character_at(text, next));)
        at = next = skip_pictograph(text, next);
    return at;
}

/* Below the block of miscellaneous symbols lie signs of ordinary print, such as © and arrows. */
static bool is_sign(struct str found)
{
    size_t at = 0;
    ucs4_t first = character_next(found, &at);

    return first < 0x2600 && !uc_is_property_emoji_presentation(first) &&
           (at == found.length || character_at(found, at) == TEXT_SELECTOR);
}

struct str emoji_next(struct str *rest)
{
    while (rest->length > 0) {
        struct str found = {rest->data, emoji_length(*rest)};
        size_t passed = found.length;

        if (passed == 0)
            character_next(*rest, &passed);
        *rest = ascii_from(*rest, passed);
        if (found.length > 0 && !is_sign(found))
            return found;
    }
    return *rest;
}

#include "clean/invisible.h"

#include "clean/ascii.h"
#include "clean/character.h"
#include "clean/emoji.h"

enum { POP_DIRECTION = 0x202c, RIGHT_TO_LEFT_OVERRIDE = 0x202e };

/* Unicode leaves the annotation and hieroglyph controls out of its default ignorables. */
static bool shows_nothing(ucs4_t code)
{
    return uc_is_property_default_ignorable_code_point(code) ||
           (code >= 0xfff9 && code <= 0xfffb) || (code >= 0x13430 && code <= 0x1343f);
}

static bool is_mongolian(ucs4_t code)
{
    return code >= 0x1800 && code <= 0x18af;
}

/* Arabic to Sinhala, Tibetan and Myanmar, Khmer and Mongolian. */
static bool spells_with_joiners(ucs4_t code)
{
    return (code >= 0x600 && code <= 0xdff) || (code >= 0xf00 && code <= 0x109f) ||
           (code >= 0x1780 && code <= 0x18af);
}

static bool is_spelling(ucs4_t before, ucs4_t code)
{
    if (code == ZERO_WIDTH_JOINER || code == ZERO_WIDTH_NON_JOINER)
        return spells_with_joiners(before) && !shows_nothing(before);
    return is_mongolian(code) && is_mongolian(before) && !shows_nothing(before);
}

/* The bytes before the first invisible character. */
static size_t visible_length(struct str text)
{
    ucs4_t before = 0;

    for (size_t at = 0; at < text.length;) {
        if ((unsigned char)(text.data[at] | ascii_at(text, at + 1)) < 0x80) {
            before = 0;
            at++;
            continue;
        }

        size_t start = at, emoji = emoji_length(ascii_from(text, at));
        ucs4_t code = character_next(text, &at);

        if (emoji > 0)
            at = start + emoji;
        else if (shows_nothing(code) && !is_spelling(before, code))
            return start;
        before = code;
    }
    return text.length;
}

bool invisible_is_in(struct str text)
{
    return visible_length(text) < text.length;
}

bool invisible_is_all(struct str text)
{
    for (size_t at = 0; at < text.length;) {
        ucs4_t code = character_next(text, &at);

        if (!uc_is_property_white_space(code) && !shows_nothing(code))
            return false;
    }
    return true;
}

void invisible_drop(struct buffer *out, struct str text)
{
    while (text.length > 0) {
        size_t passed = visible_length(text);

        buffer_add(out, (struct str){text.data, passed});
        character_next(text, &passed);
        text = ascii_from(text, passed);
    }
}

/* Takes the text before `wanted`, which stays in `rest`. */
static struct str take_before(struct str *rest, ucs4_t wanted, bool within_line)
{
    struct str taken = {rest->data, 0};

    for (size_t next = 0; next < rest->length; taken.length = next) {
        ucs4_t code = character_next(*rest, &next);

        if (code == wanted || (within_line && code == '\n'))
            break;
    }
    *rest = ascii_from(*rest, taken.length);
    return taken;
}

bool invisible_has_override(struct str text)
{
    take_before(&text, RIGHT_TO_LEFT_OVERRIDE, false);
    return text.length > 0;
}

static void add_reversed(struct buffer *out, struct str text)
{
    const uint8_t *start = (const uint8_t *)text.data, *end = start + text.length;
    ucs4_t code;

    for (const uint8_t *at; (at = u8_prev(&code, end, start)); end = at)
        if (!shows_nothing(code))
            buffer_add(out, (struct str){(const char *)at, (size_t)(end - at)});
}

void invisible_drop_as_shown(struct buffer *out, struct str text)
{
    while (text.length > 0) {
        invisible_drop(out, take_before(&text, RIGHT_TO_LEFT_OVERRIDE, false));
        add_reversed(out, take_before(&text, POP_DIRECTION, true));
    }
}

#include "text/script.h"

#include "base/mem.h"
#include "text/unicode.h"

#include <strings.h>

/* Amounts of text, in twentieths of a word. */
enum {
    WORD = 20,
    NAME = 3 * WORD,      /* this much is a name, unless it is most of the text */
    SENTENCE = 12 * WORD, /* this much in a row counts in a text of any length */
    SHARE_PERCENT = 15,
};

struct script {
    const char *languages; /* those written in it; Latin takes all that are listed nowhere */
    int32_t ranges[4][2];
    size_t letter; /* the worth of one, where words are not spaced */
};

static const struct script scripts[] = {
    {"az kk ku sr uz", {{0, 0x2af}, {0x1d00, 0x1eff}, {0xfb00, 0xfb06}, {0xff21, 0xff5a}}},
    {"zh yue wuu ja ko",
     {{0x3005, 0x3007}, {0x3400, 0x9fff}, {0xf900, 0xfaff}, {0x20000, 0x3ffff}},
     14},
    {"ja", {{0x3040, 0x30ff}, {0x31f0, 0x31ff}, {0xff66, 0xff9f}}, 7},
    {"ko", {{0x1100, 0x11ff}, {0x3130, 0x318f}, {0xac00, 0xd7ff}}},
    {"ba be bg ce cv kk ky mk mn ru sr tg tt uk uz", {{0x400, 0x52f}}},
    {"ar az ckb fa ku ps sd ug ur",
     {{0x600, 0x6ff}, {0x750, 0x77f}, {0x870, 0x8ff}, {0xfb50, 0xfeff}}},
    {"el", {{0x370, 0x3ff}, {0x1f00, 0x1fff}}},
    {"hy", {{0x530, 0x58f}}},
    {"he iw yi", {{0x590, 0x5ff}, {0xfb1d, 0xfb4f}}},
    {"dv", {{0x780, 0x7bf}}},
    {"hi mr ne sa", {{0x900, 0x97f}}},
    {"as bn", {{0x980, 0x9ff}}},
    {"pa", {{0xa00, 0xa7f}}},
    {"gu", {{0xa80, 0xaff}}},
    {"or", {{0xb00, 0xb7f}}},
    {"ta", {{0xb80, 0xbff}}},
    {"te", {{0xc00, 0xc7f}}},
    {"kn", {{0xc80, 0xcff}}},
    {"ml", {{0xd00, 0xd7f}}},
    {"si", {{0xd80, 0xdff}}},
    {"th", {{0xe00, 0xe7f}}, 5},
    {"lo", {{0xe80, 0xeff}}, 5},
    {"bo dz", {{0xf00, 0xfff}}, 5},
    {"my", {{0x1000, 0x109f}}, 5},
    {"ka", {{0x10a0, 0x10ff}, {0x1c90, 0x1cbf}}},
    {"am ti", {{0x1200, 0x139f}}},
    {"km", {{0x1780, 0x17ff}}, 5},
    {"", {{0, 0x10ffff}}}, /* any other */
};

enum { LATIN, SCRIPT_COUNT = COUNT_OF(scripts), NO_SCRIPT = SCRIPT_COUNT };

/* Modifier letters, such as an apostrophe or a length mark, belong to no script of their own. */
static size_t script_of(int32_t code)
{
    if (!unicode_is_letter(code) || utf8proc_category(code) == UTF8PROC_CATEGORY_LM)
        return NO_SCRIPT;
    for (size_t s = 0;; s++)
        for (size_t r = 0; r < COUNT_OF(scripts[s].ranges); r++)
            if (code >= scripts[s].ranges[r][0] && code <= scripts[s].ranges[r][1])
                return s;
}

/* "pt" of "pt-BR". */
static struct str primary(struct str tag)
{
    size_t end = 0;

    while (end < tag.length && tag.data[end] != '-' && tag.data[end] != '_')
        end++;
    return text_between(tag, 0, end);
}

static bool same_language(struct str a, struct str b)
{
    a = primary(a);
    b = primary(b);
    return a.length == b.length && strncasecmp(a.data, b.data, a.length) == 0;
}

static bool is_written_in(struct str language, const struct script *script)
{
    for (const char *at = script->languages; *at; at += strspn(at, " ")) {
        struct str listed = {at, strcspn(at, " ")};

        if (same_language(listed, language))
            return true;
        at += listed.length;
    }
    return false;
}

static bool lists(const json_t *languages, struct str language)
{
    for (size_t i = 0; i < json_array_size(languages); i++)
        if (same_language(json_str(json_array_get(languages, i)), language))
            return true;
    return false;
}

static bool lists_all(const json_t *languages)
{
    return json_array_size(languages) == 0 || lists(languages, STR("*")) ||
           lists(languages, STR("multilingual"));
}

bool script_language_is_listed(struct str hint, const json_t *languages)
{
    return hint.length == 0 || lists_all(languages) || lists(languages, hint);
}

static void mark_scripts(struct str language, bool *read)
{
    bool listed = false;

    for (size_t s = 0; s < SCRIPT_COUNT; s++)
        if (is_written_in(language, &scripts[s]))
            listed = read[s] = true;
    read[LATIN] |= !listed;
}

/* Passes `"name":`. The keys of a JSON state are a programmer's words, whatever its values are. */
static size_t skip_key(struct str text, size_t at)
{
    size_t end = at + 1;

    if (text.data[at] != '"')
        return at;
    while (end < text.length && text.data[end] >= ' ' && text.data[end] <= '~' &&
           text.data[end] != '"')
        end++;
    return str_starts_with(text_between(text, end, text.length), STR("\":")) ? end + 1 : at;
}

bool text_in_languages(struct str text, const json_t *languages)
{
    bool read[SCRIPT_COUNT] = {0};
    size_t known = 0, foreign = 0, in_a_row = 0;
    size_t word_script = NO_SCRIPT, word_letters = 0;

    if (lists_all(languages))
        return true;
    for (size_t i = 0; i < json_array_size(languages); i++)
        mark_scripts(json_str(json_array_get(languages, i)), read);
    for (size_t at = 0; at < text.length && in_a_row < SENTENCE;) {
        at = skip_key(text, at);

        int32_t code = utf8_next(text, &at);
        size_t script = script_of(code), worth;

        if (unicode_is_space(code) || code == '"' || code == ',') /* an address is one word */
            word_script = NO_SCRIPT;
        if (script == NO_SCRIPT)
            continue;
        word_letters = script == word_script ? word_letters + 1 : 1;
        word_script = script;
        worth = scripts[script].letter;
        if (worth == 0 && word_letters == 2) /* a lone letter may be a symbol, such as π */
            worth = WORD;
        if (worth > 0)
            in_a_row = read[script] ? 0 : in_a_row + worth;
        *(read[script] ? &known : &foreign) += worth;
    }
    return in_a_row < SENTENCE && foreign <= known &&
           (foreign <= NAME || foreign * 100 < (known + foreign) * SHARE_PERCENT);
}

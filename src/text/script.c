#include "text/script.h"

#include "base/mem.h"
#include "text/unicode.h"

#include <strings.h>
#include <unictype.h>

/* Amounts of text, in twentieths of a word. */
enum {
    WORD = 20,
    NAME = 3 * WORD,      /* this much is a name, unless it is most of the text */
    SENTENCE = 12 * WORD, /* this much in a row counts in a text of any length */
    SHARE_PERCENT = 15,
};

struct script {
    const char *name;      /* Unicode's */
    const char *languages; /* those written in it; Latin takes all that are listed nowhere */
    size_t letter;         /* the worth of one, where words are not spaced */
};

static const struct script scripts[] = {
    {"Latin", "az kk ku sr uz"},
    {"Han", "zh yue wuu ja ko", 14},
    {"Hiragana", "ja", 7},
    {"Katakana", "ja", 7},
    {"Hangul", "ko"},
    {"Cyrillic", "ba be bg ce cv kk ky mk mn ru sr tg tt uk uz"},
    {"Arabic", "ar az ckb fa ku ps sd ug ur"},
    {"Greek", "el"},
    {"Armenian", "hy"},
    {"Hebrew", "he iw yi"},
    {"Thaana", "dv"},
    {"Devanagari", "hi mr ne sa"},
    {"Bengali", "as bn"},
    {"Gurmukhi", "pa"},
    {"Gujarati", "gu"},
    {"Oriya", "or"},
    {"Tamil", "ta"},
    {"Telugu", "te"},
    {"Kannada", "kn"},
    {"Malayalam", "ml"},
    {"Sinhala", "si"},
    {"Thai", "th", 5},
    {"Lao", "lo", 5},
    {"Tibetan", "bo dz", 5},
    {"Myanmar", "my", 5},
    {"Georgian", "ka"},
    {"Ethiopic", "am ti"},
    {"Khmer", "km", 5},
    {"any other", ""},
};

enum { LATIN, SCRIPT_COUNT = COUNT_OF(scripts), NO_SCRIPT = SCRIPT_COUNT };

/* Modifier letters, such as an apostrophe or a length mark, belong to no script of their own. */
static size_t script_of(int32_t code)
{
    if (!unicode_is_letter(code) || utf8proc_category(code) == UTF8PROC_CATEGORY_LM)
        return NO_SCRIPT;
    if (code < 0x2b0) /* with the micro sign, which Unicode gives to no script */
        return LATIN;

    const uc_script_t *script = uc_script((ucs4_t)code);
    size_t s = 0;

    while (s < SCRIPT_COUNT - 1 && !(script && strcmp(script->name, scripts[s].name) == 0))
        s++;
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

bool script_text_in_languages(struct str text, const json_t *languages)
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

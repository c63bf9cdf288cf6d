#include "clean/language.h"

#include "base/mem.h"
#include "clean/ascii.h"
#include "clean/character.h"
#include "clean/cld2.h"

/* The prose is judged a few sentences at a time, so that each part of a mixed text is seen. */
enum { PASSAGE_BYTES = 256, FEWEST_WORDS = 3, FOREIGN_PERCENT = 30 };

/* Two codes for one language, or languages too close for the detector to tell apart. */
static const char *const same_languages[] = {"he|iw", "jv|jw",  "tl|fil",  "no|nb|nn",
                                             "id|ms", "zh|yue", "bs|hr|sr"};

struct language_tally {
    const json_t *languages;
    char expected[32];
    char passage[2 * PASSAGE_BYTES];
    size_t length, words;
    size_t judged, foreign; /* bytes */
    bool is_out_of_memory;
};

/* "pt" of "pt-BR". */
static struct str primary(struct str tag)
{
    tag = ascii_take_until(&tag, '-');
    return ascii_take_until(&tag, '_');
}

static bool is_listed(const json_t *languages, struct str code)
{
    char name[16] = {0};
    const char *names = name;

    code = primary(code);
    memcpy(name, code.data, code.length < sizeof name ? code.length : 0);
    for (size_t i = 0; i < COUNT_OF(same_languages); i++)
        if (ascii_is(code, same_languages[i]))
            names = same_languages[i];
    for (size_t i = 0; i < json_array_size(languages); i++)
        if (ascii_is(primary(json_str(json_array_get(languages, i))), names))
            return true;
    return false;
}

static void judge_passage(struct language_tally *t)
{
    struct cld2_guess guess;

    if (t->words >= FEWEST_WORDS && !t->is_out_of_memory) {
        t->is_out_of_memory = !cld2_detect(&guess, t->passage, t->length, t->expected);
        t->judged += t->length;
        for (size_t i = 0; guess.is_reliable && i < COUNT_OF(guess.codes); i++)
            if (guess.codes[i] && !is_listed(t->languages, str_of(guess.codes[i])))
                t->foreign += t->length * (size_t)guess.percents[i] / 100;
    }
    t->length = t->words = 0;
}

/* Addresses, paths, numbers and names from code are in no language. */
static bool is_prose(struct str word)
{
    bool has_code = false;

    word = ascii_strip(word, ".,:;!?\"'()*");
    for (size_t i = 0; i < word.length; i++) {
        char c = word.data[i];

        if ((unsigned char)c >= 0xe3 &&
            (unsigned char)c <= 0xe9) /* Chinese or Japanese: no spaces */
            return true;
        if (ascii_is_letter(c))
            has_code |= !ascii_is_lower(c) && ascii_is_lower(ascii_at(word, i - 1));
        else
            has_code |= (unsigned char)c < 0x80 && !ascii_is_among(c, "'-,");
    }
    return !has_code && ascii_at(word, 0) != '-';
}

/* Such as "São" or "Müller". A few of them can outweigh a short sentence's own words. */
static bool is_accented_name(struct str word)
{
    bool has_accent = false;

    for (size_t i = 0; i < word.length; i++)
        has_accent |= (unsigned char)word.data[i] >= 0xc3 && (unsigned char)word.data[i] <= 0xc5;
    return has_accent && ascii_is_letter(word.data[0]) && !ascii_is_lower(word.data[0]);
}

static bool is_unspaced(ucs4_t code)
{
    return (code >= 0xe00 && code <= 0x109f) || (code >= 0x3040 && code <= 0x9fff);
}

static void add_word(struct language_tally *t, struct str word)
{
    bool has_letter = false;

    for (size_t at = 0; at < word.length;) {
        ucs4_t code = character_next(word, &at);
        bool is_letter =
            uc_is_general_category_withtable(code, UC_CATEGORY_MASK_L | UC_CATEGORY_MASK_M);

        if (t->length + 8 > sizeof t->passage)
            judge_passage(t);
        t->length +=
            (size_t)u8_uctomb((uint8_t *)t->passage + t->length, is_letter ? code : ' ', 4);
        t->words += is_letter && (!has_letter || is_unspaced(code));
        has_letter |= is_letter;
    }
    t->passage[t->length++] = ' ';
}

static void add_text(struct language_tally *t, struct str text)
{
    while (text.length > 0) {
        struct str line = ascii_take_until(&text, '\n');

        for (struct str word; (word = ascii_take_word(&line)).length > 0;) {
            if (is_prose(word) && (t->words == 0 || !is_accented_name(word)))
                add_word(t, word);
            if (t->length >= PASSAGE_BYTES)
                judge_passage(t);
        }
        if (t->length >= PASSAGE_BYTES / 4) /* the language tends to change at a line's end */
            judge_passage(t);
    }
    judge_passage(t);
}

static void add_values(struct language_tally *t, const json_t *json)
{
    const char *key;
    json_t *value;

    add_text(t, json_str(json));
    for (size_t i = 0; i < json_array_size(json); i++)
        add_values(t, json_array_get(json, i));
    json_object_foreach ((json_t *)json, key, value)
        add_values(t, value);
}

/* Where the evidence is thin, the model's own languages get the benefit of the doubt. */
static void list_expected(struct language_tally *t)
{
    size_t length = 0;

    for (size_t i = 0; i < json_array_size(t->languages); i++) {
        struct str code = primary(json_str(json_array_get(t->languages, i)));

        if (length + code.length + 2 > sizeof t->expected)
            return;
        if (length > 0)
            t->expected[length++] = ',';
        memcpy(t->expected + length, code.data, code.length);
        length += code.length;
    }
}

bool language_detect_foreign(bool *is_foreign, struct content state, const json_t *languages,
                             struct error *err)
{
    struct language_tally t = {languages};

    *is_foreign = false;
    if (json_array_size(languages) == 0 || is_listed(languages, STR("*")) ||
        is_listed(languages, STR("multilingual")))
        return true;
    list_expected(&t);
    if (json_is_object(state.json) || json_is_array(state.json))
        add_values(&t, state.json);
    else
        add_text(&t, state.text);
    if (t.is_out_of_memory)
        return fail(err, ERR_MEMORY, "out of memory");
    *is_foreign = t.foreign > 0 && t.foreign * 100 >= t.judged * FOREIGN_PERCENT;
    return true;
}

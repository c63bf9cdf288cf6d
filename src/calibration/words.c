#include "calibration/words.h"

#include "base/random.h"
#include "text/unicode.h"

#include <math.h>

/* Words with more digits are all one word, so that no account or card number is ever learnt. */
enum { MOST_DIGITS = 3, LONG_NUMBER = 1 };

enum { UNKNOWN_BITS = 1 << 16 };

struct term_scan {
    void (*visit)(void *, uint64_t, bool);
    void *context;
    uint64_t field, previous, word; /* the last two are 0 if there is none */
    size_t digits;
};

static uint64_t mix(uint64_t a, uint64_t b)
{
    uint64_t state = a * 0x100000001b3u + b;

    return random_next(&state);
}

static void end_word(struct term_scan *s)
{
    if (!s->word)
        return;

    uint64_t hash = mix(s->field, s->digits > MOST_DIGITS ? LONG_NUMBER : s->word);
    s->visit(s->context, hash, false);
    if (s->previous)
        s->visit(s->context, mix(s->previous, hash), true);
    s->previous = hash;
    s->word = s->digits = 0;
}

/* Thai, Lao, Myanmar, Khmer, Chinese and Japanese put no spaces between words. */
static bool is_unspaced(int32_t code)
{
    return (code >= 0xe00 && code < 0xf00) || (code >= 0x1000 && code < 0x10a0) ||
           (code >= 0x1780 && code < 0x1800) || (code >= 0x3040 && code < 0xa000) ||
           (code >= 0x20000 && code < 0x40000);
}

static void scan_text(struct term_scan *s, struct str text)
{
    s->previous = 0;
    for (size_t at = 0; at < text.length;) {
        int32_t code = utf8_next(text, &at);
        utf8proc_category_t category = utf8proc_category(code);
        bool is_digit = category == UTF8PROC_CATEGORY_ND;
        bool is_alone =
            code == '?' || code == '!' || category == UTF8PROC_CATEGORY_SO || is_unspaced(code);

        if (category == UTF8PROC_CATEGORY_CF) /* invisible */
            continue;
        if (is_alone || !(is_digit || unicode_is_letter(code) || unicode_is_mark(code))) {
            end_word(s);
            s->word = is_alone ? mix(0, (uint64_t)code) : 0;
            end_word(s);
        } else {
            s->word = mix(s->word, (uint64_t)utf8proc_tolower(code));
            s->digits += is_digit;
        }
    }
    end_word(s);
}

static void scan_value(struct term_scan *s, const json_t *value, const char *const *path,
                       size_t depth)
{
    const char *key;
    json_t *inner;

    for (size_t i = 0; i < json_array_size(value); i++)
        scan_value(s, json_array_get(value, i), path, depth);
    if (depth > 0 && json_is_object(value))
        scan_value(s, json_object_get(value, path[0]), path + 1, depth - 1);
    if (depth > 0)
        return;
    scan_text(s, json_str(value));
    json_object_foreach ((json_t *)value, key, inner)
        scan_value(s, inner, path, 0);
}

void words_scan(const struct text_field *field, const json_t *state,
                void (*visit)(void *context, uint64_t hash, bool is_pair), void *context)
{
    struct term_scan s = {visit, context};

    for (size_t i = 0; i < field->depth; i++) {
        for (const char *c = field->path[i]; *c; c++)
            s.field = mix(s.field, (uint8_t)*c);
        s.field = mix(s.field, 0);
    }
    scan_value(&s, state, field->path, field->depth);
}

/* The index of a term, or `count`. */
static size_t find_term(const struct words *words, uint64_t hash)
{
    uint32_t term = words_term(hash);
    size_t low = 0;

    for (size_t high = words->count; low < high;) {
        size_t middle = (low + high) / 2;

        if (words->terms[middle] < term)
            low = middle + 1;
        else
            high = middle;
    }
    return low < words->count && words->terms[low] == term ? low : words->count;
}

/* The distinct terms of one field. Unlisted ones are told apart by a few bits of their hashes. */
struct term_set {
    const struct words *words;
    uint64_t listed[MAX_TERMS / 64], unlisted[UNKNOWN_BITS / 64];
    double squares;
    const bool *disowned;
    struct word_count count;
};

/* Gives false if the set had it already. */
static bool add_to_set(struct term_set *set, uint64_t hash, size_t index)
{
    bool listed = index < set->words->count;
    size_t bit = listed ? index : hash % UNKNOWN_BITS;
    uint64_t *bits = (listed ? set->listed : set->unlisted) + bit / 64, before = *bits;

    *bits |= UINT64_C(1) << bit % 64;
    return *bits != before;
}

static void add_rarity(void *context, uint64_t hash, bool is_pair)
{
    struct term_set *set = context;
    size_t index = find_term(set->words, hash);

    (void)is_pair;
    if (add_to_set(set, hash, index))
        set->squares += pow(index < set->words->count ? set->words->rarities[index]
                                                      : set->words->unknown_rarity,
                            2);
}

static void add_word(void *context, uint64_t hash, bool is_pair)
{
    struct term_set *set = context;
    size_t index = is_pair ? 0 : find_term(set->words, hash);

    if (is_pair || !add_to_set(set, hash, index))
        return;
    set->count.distinct++;
    set->count.unknown += index == set->words->count || (set->disowned && set->disowned[index]);
}

struct word_count words_count(const struct words *words, const bool *disowned, const json_t *state)
{
    struct term_set set = {words, .disowned = disowned};

    for (size_t f = 0; words->count > 0 && f < words->field_count; f++)
        words_scan(&words->fields[f], state, add_word, &set);
    return set.count;
}

void words_read(const struct words *words, const json_t *state,
                void (*visit)(void *context, size_t index, float input), void *context)
{
    for (size_t f = 0; f < words->field_count; f++) {
        struct term_set set = {words};

        words_scan(&words->fields[f], state, add_rarity, &set);
        for (size_t first = 0; set.squares > 0 && first < words->count; first += 64)
            for (uint64_t bits = set.listed[first / 64]; bits; bits &= bits - 1) {
                size_t index = first + (size_t)__builtin_ctzll(bits);

                visit(context, index, (float)(words->rarities[index] / sqrt(set.squares)));
            }
    }
}

struct weighing {
    double *logits;
    const struct words *words;
    size_t options;
};

static void weigh_term(void *context, size_t index, float input)
{
    const struct weighing *w = context;

    for (size_t k = 0; k < w->options; k++)
        w->logits[k] += input * w->words->weights[k * w->words->count + index];
}

void words_weigh(double *logits, const struct words *words, size_t options, const json_t *state)
{
    memset(logits, 0, options * sizeof *logits);
    if (words->weights)
        words_read(words, state, weigh_term, &(struct weighing){logits, words, options});
}

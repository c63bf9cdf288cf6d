#include "calibration/alike.h"

#include "text/unicode.h"

enum { END_OF_TEXT = -1 };

struct loose_reader {
    struct str text;
    size_t at;
    int32_t last;      /* the character before `at` */
    size_t next_digit; /* where it is, if only separators lie between it and the last; else 0 */
};

static bool is_digit(int32_t code)
{
    return code >= 0 && utf8proc_category(code) == UTF8PROC_CATEGORY_ND;
}

static bool is_in_word(int32_t code)
{
    return code >= 0 && (is_digit(code) || unicode_is_letter(code) || unicode_is_mark(code));
}

static bool is_symbol(int32_t code)
{
    return code >= 0 && utf8proc_category(code) >= UTF8PROC_CATEGORY_SM &&
           utf8proc_category(code) <= UTF8PROC_CATEGORY_SO;
}

/* In a script without case, and often without spaces, a sign may follow a letter at once. */
static bool has_case(int32_t code)
{
    return utf8proc_tolower(code) != utf8proc_toupper(code);
}

static bool is_one_of(int32_t code, const uint32_t *set)
{
    while (*set && *set != (uint32_t)code)
        set++;
    return *set;
}

/* Unicode calls those in the list punctuation, but they stand for words: C#, 5%, and/or. */
static bool is_separator(int32_t code)
{
    return code >= 0 && (unicode_is_space(code) || unicode_is_punctuation(code)) &&
           !is_one_of(code, U"#%&@/\\*＃％＆＠／＼＊§‰‱٪′″");
}

static int32_t character_at(struct str text, size_t at)
{
    return at < text.length ? utf8_next(text, &at) : END_OF_TEXT;
}

/* As in -5, .5, -$5, A-, != and "?". */
static bool has_meaning(int32_t before, int32_t code, int32_t after)
{
    bool opens_number = is_digit(after) && !has_case(before);

    if (utf8proc_category(code) == UTF8PROC_CATEGORY_PD)
        return opens_number || is_symbol(after) || after == '.' ||
               is_in_word(before) != is_in_word(after);
    if (is_one_of(before, U"\"'`“‘«「") && is_one_of(after, U"\"'`”’»」"))
        return true;
    if (code == '!')
        return is_symbol(after) || (is_in_word(after) && !is_in_word(before));
    return opens_number && is_one_of(code, U".．٫");
}

/* Where the separators from `at` on end, if a digit follows them; else 0. */
static size_t find_next_digit(struct str text, size_t at)
{
    while (is_separator(character_at(text, at)))
        utf8_next(text, &at);
    return is_digit(character_at(text, at)) ? at : 0;
}

/* Between digits everything counts, since 1.5, "1, 5" and "1 - 5" are not 15. */
static int32_t next_character(struct loose_reader *r)
{
    while (r->at < r->text.length) {
        int32_t before = r->last, code = r->last = utf8_next(r->text, &r->at);

        if (is_digit(code))
            r->next_digit = find_next_digit(r->text, r->at);
        if (!is_separator(code))
            return utf8proc_tolower(code);
        if (r->at <= r->next_digit && !(unicode_is_space(code) && unicode_is_space(before)))
            return unicode_is_space(code) ? ' ' : code;
        if (has_meaning(before, code, character_at(r->text, r->at)))
            return code;
    }
    return END_OF_TEXT;
}

static bool texts_alike(struct str a, struct str b, enum likeness likeness)
{
    struct loose_reader x = {a}, y = {b};

    if (likeness == ALIKE_EXACTLY)
        return str_equal(a, b);
    for (bool any = false;; any = true) {
        int32_t code = next_character(&x);

        if (code != next_character(&y))
            return false;
        if (code == END_OF_TEXT) /* a text of punctuation alone, such as ":)", means just that */
            return any || str_equal(a, b);
    }
}

static bool contents_alike(const struct content *a, const struct content *b, enum likeness likeness)
{
    return (a->text.length == 0 && b->text.length == 0) || json_equal(a->json, b->json) ||
           (likeness == ALIKE_LOOSELY && texts_alike(a->text, b->text, likeness));
}

enum combine question_combine(const struct question *question)
{
    if (question->combine != COMBINE_DEFAULT)
        return question->combine;
    return question->type == QUESTION_NOUL ? COMBINE_ANY : COMBINE_MEAN;
}

/* Looks from `likely` on, since options mostly keep their order. */
static bool find_option(const struct question *question, struct str name, enum likeness likeness,
                        size_t likely, size_t *found)
{
    for (size_t step = 0; step < question->option_count; step++) {
        *found = (likely + step) % question->option_count;
        if (texts_alike(question->options[*found].name, name, likeness))
            return true;
    }
    return false;
}

static bool pair_options(const struct question *a, const struct question *b, enum likeness likeness,
                         size_t order[MAX_OPTIONS])
{
    bool taken[MAX_OPTIONS] = {0};

    if (a->option_count != b->option_count)
        return false;
    for (size_t i = 0; i < a->option_count; i++) {
        struct str name = a->options[i].name;

        if (!(find_option(b, name, ALIKE_EXACTLY, i, &order[i]) ||
              find_option(b, name, likeness, i, &order[i])) ||
            taken[order[i]])
            return false;
        taken[order[i]] = true;
    }
    return true;
}

bool questions_alike(const struct question *a, const struct question *b, enum likeness likeness,
                     size_t order[MAX_OPTIONS])
{
    if (a->type != b->type || question_combine(a) != question_combine(b) ||
        !contents_alike(&a->instructions, &b->instructions, likeness) ||
        !pair_options(a, b, likeness, order))
        return false;
    for (size_t i = 0; i < a->option_count; i++)
        if (!contents_alike(&a->options[i].description, &b->options[order[i]].description,
                            likeness))
            return false;
    return true;
}

const char *questions_difference(const struct question *before, const struct question *now)
{
    size_t order[MAX_OPTIONS];
    bool same_instructions =
        contents_alike(&before->instructions, &now->instructions, ALIKE_LOOSELY);
    bool same_options =
        before->type == now->type && pair_options(before, now, ALIKE_LOOSELY, order);

    if (!str_equal(before->id, now->id) && !(same_instructions && now->instructions.text.length) &&
        !(same_options && now->type == QUESTION_CHOICE))
        return NULL;
    if (before->type != now->type)
        return "its type";
    if (!same_options)
        return "its options";
    if (!same_instructions)
        return "its instructions";
    return question_combine(before) != question_combine(now) ? "its combine" : "its descriptions";
}

#include "calibration/alike.h"

#include "text/unicode.h"

enum { END_OF_TEXT = -1 };

struct loose_reader {
    struct str text;
    size_t at;
    int32_t last; /* the character before `at` */
};

static bool is_digit(int32_t code)
{
    return code >= '0' && code <= '9';
}

/* Unicode calls these punctuation, but they stand for words: C#, 5%, and/or. */
static bool is_a_sign(int32_t code)
{
    return code > 0 && code < 0x80 && strchr("#%&@/", code);
}

/* Skips spaces and punctuation, except where they make 1.5, -5 or "1 5" differ from 15 and 5. */
static int32_t next_character(struct loose_reader *r)
{
    while (r->at < r->text.length) {
        int32_t before = r->last, code = r->last = utf8_next(r->text, &r->at);
        bool is_space = unicode_is_space(code);

        if (is_a_sign(code) || !(is_space || unicode_is_punctuation(code)))
            return utf8proc_tolower(code);
        if (is_space && is_digit(before)) {
            r->at = skip_spaces(r->text, r->at);
            code = ' ';
        }
        if (r->at < r->text.length && is_digit(r->text.data[r->at]) &&
            (is_digit(before) || ((code == '-' || code == '.') && !unicode_is_letter(before))))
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

#include "rows/labels.h"

#include "base/buffer.h"
#include "base/mem.h"
#include "rows/lines.h"

#include <utf8proc.h>

enum { LONGEST_NAME = 256, OPTIONS_LISTED = 12 };

struct folded {
    utf8proc_int32_t codes[LONGEST_NAME];
    size_t count;
};

static bool fold(struct folded *out, struct str name)
{
    utf8proc_int32_t codes[LONGEST_NAME];
    utf8proc_ssize_t count = utf8proc_decompose(
        (const utf8proc_uint8_t *)name.data, (utf8proc_ssize_t)name.length, codes, LONGEST_NAME,
        UTF8PROC_DECOMPOSE | UTF8PROC_COMPAT | UTF8PROC_CASEFOLD | UTF8PROC_IGNORE);

    if (count < 0 || count > LONGEST_NAME)
        return false;
    while (count > 0 && codes[count - 1] <= ' ')
        count--;
    out->count = 0;
    for (utf8proc_ssize_t i = 0; i < count; i++) {
        bool inner = out->count > 0 && i + 1 < count; /* so "-1" is not "1" */
        bool gap = codes[i] <= ' ' || (inner && (codes[i] == '_' || codes[i] == '-'));

        if (!gap)
            out->codes[out->count++] = codes[i];
        else if (out->count > 0 && out->codes[out->count - 1] != ' ')
            out->codes[out->count++] = ' ';
    }
    return true;
}

bool label_names_alike(struct str a, struct str b)
{
    struct folded x, y;

    return str_equal(a, b) || (fold(&x, a) && fold(&y, b) && x.count == y.count &&
                               memcmp(x.codes, y.codes, x.count * sizeof x.codes[0]) == 0);
}

static bool is_one_of(struct str text, const char *const *words)
{
    while (*words && !label_names_alike(text, str_of(*words)))
        words++;
    return *words;
}

/* A whole number, as "3", "3.0" or "3,0"; or NO_LABEL. */
static size_t whole_number(struct str text)
{
    size_t number = 0, i = 0;

    for (; i < text.length && i < 9 && text.data[i] >= '0' && text.data[i] <= '9'; i++)
        number = number * 10 + (size_t)(text.data[i] - '0');
    if (i == 0)
        return NO_LABEL;
    if (i + 1 < text.length && (text.data[i] == '.' || text.data[i] == ','))
        for (i++; i < text.length && text.data[i] == '0';)
            i++;
    return i == text.length ? number : NO_LABEL;
}

static size_t noul_named(struct str text)
{
    static const char *const yes[] = {"yes", "true", "y", "t", NULL};
    static const char *const no[] = {"no", "false", "n", "f", NULL};

    if (is_one_of(text, yes) || whole_number(text) == 1)
        return NOUL_YES;
    return is_one_of(text, no) || whole_number(text) == 0 ? NOUL_NO : NO_LABEL;
}

/* A choice's option by its name, or a score's level by its description, if just one is like it. */
static size_t option_named(const struct question *question, struct str text)
{
    size_t found = NO_LABEL, matches = 0;

    for (size_t i = 0; i < question->option_count; i++) {
        const struct question_option *option = &question->options[i];
        struct str name =
            question->type == QUESTION_SCORE ? option->description.text : option->name;

        if (question->type == QUESTION_CHOICE && str_equal(name, text))
            return i;
        if (label_names_alike(name, text)) {
            found = i;
            matches++;
        }
    }
    return matches == 1 ? found : NO_LABEL;
}

/* Levels that are described by numbers, such as "1" to "5", are known by those in a cell. */
static bool levels_are_numbers(const struct question *question)
{
    for (size_t i = 0; i < question->option_count; i++)
        if (whole_number(question->options[i].description.text) == NO_LABEL)
            return false;
    return true;
}

static size_t level_named(const struct question *question, struct str text, bool is_index)
{
    size_t number = whole_number(text);

    if (number == NO_LABEL)
        return option_named(question, text);
    if (is_index || !levels_are_numbers(question))
        return number < question->option_count ? number : NO_LABEL;
    for (size_t i = 0; i < question->option_count; i++)
        if (whole_number(question->options[i].description.text) == number)
            return i;
    return NO_LABEL;
}

static size_t resolve(const struct question *question, struct str text, bool is_index)
{
    if (question->type == QUESTION_CHOICE)
        return option_named(question, text);
    if (question->type == QUESTION_SCORE)
        return level_named(question, str_trimmed(text), is_index);
    return noul_named(str_trimmed(text));
}

static bool reject(struct str text, const struct question *question, struct error *err)
{
    CLEANUP(buffer) struct buffer wanted = {0};
    size_t count = question->option_count;

    if (question->type == QUESTION_NOUL)
        buffer_add(&wanted, STR("yes or no (or true or false, 1 or 0)"));
    else if (question->type == QUESTION_SCORE && levels_are_numbers(question))
        buffer_add(&wanted, STR("one of its levels (a JSON number counts them from 0)"));
    else if (question->type == QUESTION_SCORE)
        buffer_printf(&wanted, "a level from 0 to %zu, or a level's description", count - 1);
    for (size_t i = 0; question->type == QUESTION_CHOICE && i < count && i < OPTIONS_LISTED; i++)
        buffer_printf(&wanted, "%s%.*s%s", i ? ", " : "one of ",
                      STR_BRIEF(question->options[i].name),
                      i + 1 == OPTIONS_LISTED && i + 1 < count ? ", ..." : "");
    return fail(err, ERR_INPUT,
                "the label \"%.*s\" for \"%.*s\" must be %s; --map-label OLD=NEW renames one, "
                "and 'OLD=?' leaves it out",
                STR_BRIEF(text), STR_BRIEF(question->id), buffer_str(&wanted).data);
}

/* The maps are shared by all questions: shifting stars to levels must not turn a yes into a no. */
static bool map_applies(const struct label_map *map, struct str text,
                        const struct question *question)
{
    bool shifts_a_noul = question->type == QUESTION_NOUL && whole_number(map->before) <= 1 &&
                         whole_number(map->now) != NO_LABEL;

    return label_names_alike(text, map->before) && !shifts_a_noul;
}

static bool says_unknown(struct str text)
{
    static const char *const unknown[] = {"", "-", "?", "n/a", "#n/a", "na", "nan", "null", NULL};

    return is_one_of(text, unknown);
}

static bool read_one(size_t *option, const json_t *value, const struct question *question,
                     const struct label_map *maps, size_t map_count, struct error *err)
{
    struct str text = json_str(value);
    bool dropped = false;
    char number[32];

    *option = NO_LABEL;
    if (!value || json_is_null(value))
        return true;
    if (json_is_array(value) || json_is_object(value))
        return fail(err, ERR_INPUT, "the label for \"%.*s\" must be one value, or a list of them",
                    STR_BRIEF(question->id));
    if (json_is_boolean(value))
        text = json_is_true(value) ? STR("true") : STR("false");
    if (json_is_number(value)) {
        snprintf(number, sizeof number, "%.15g", json_number_value(value));
        text = str_of(number);
    }
    for (size_t i = 0; i < map_count && *option == NO_LABEL; i++) {
        if (map_applies(&maps[i], text, question)) {
            *option = resolve(question, maps[i].now, false);
            dropped |= says_unknown(maps[i].now);
        }
    }
    if (*option == NO_LABEL)
        *option = resolve(question, text, json_is_number(value));
    return *option != NO_LABEL || dropped || says_unknown(text) || reject(text, question, err);
}

bool label_read(size_t *option, const json_t *value, const struct question *question,
                const struct label_map *maps, size_t map_count, struct error *err)
{
    struct error stranger = {0};

    if (json_is_array(json_object_get(value, "choices"))) /* Label Studio's JSON-MIN */
        value = json_object_get(value, "choices");
    if (!json_is_array(value))
        return read_one(option, value, question, maps, map_count, err);
    *option = NO_LABEL;
    for (size_t i = 0, one; i < json_array_size(value); i++) {
        read_one(&one, json_array_get(value, i), question, maps, map_count, &stranger);
        if (one != NO_LABEL && *option != NO_LABEL && one != *option)
            return fail(err, ERR_INPUT, "it has two labels for \"%.*s\": \"%.*s\" and \"%.*s\"",
                        STR_BRIEF(question->id), STR_BRIEF(labels_option_title(question, *option)),
                        STR_BRIEF(labels_option_title(question, one)));
        if (one != NO_LABEL)
            *option = one;
    }
    return *option != NO_LABEL || stranger.kind == ERR_NONE ||
           fail(err, stranger.kind, "%s", stranger.message);
}

struct str labels_option_title(const struct question *question, size_t option)
{
    if (question->type == QUESTION_NOUL)
        return option == NOUL_YES ? STR("yes") : STR("no");
    if (question->type == QUESTION_SCORE && question->options[option].description.text.length > 0)
        return question->options[option].description.text;
    return question->options[option].name;
}

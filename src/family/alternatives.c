#include "family/alternatives.h"

#include "family/word_list.h"

#include <ctype.h>

enum { MAX_WORDS = 32, MAX_ITEM_WORDS = 3 };

/* With one of these, "any item" is no longer what the statement means. */
static const char changes_meaning[] = "no not never neither nor none nothing nobody cannot without "
                                      "free only all every each always if unless whether and to ";
static const char starts_a_phrase[] = PREPOSITIONS "of or but that which who other else ";

struct words {
    struct str items[MAX_WORDS];
    size_t count;
};

/* Letters and hyphens, and perhaps a comma. So "isn't" and a second sentence are not plain. */
static bool is_plain(struct str word)
{
    word.length -= str_ends_with(word, STR(","));
    for (size_t i = 0; i < word.length; i++)
        if (!isalpha((unsigned char)word.data[i]) && word.data[i] != '-')
            return false;
    return word.length > 0 && !word_is_in(word, changes_meaning);
}

static bool split_plain_words(struct words *words, struct str text)
{
    for (size_t start = 0, end = 0; end <= text.length; end++) {
        if (end < text.length && text.data[end] != ' ')
            continue;

        struct str word = {text.data + start, end - start};

        if (words->count == MAX_WORDS || !is_plain(word))
            return false;
        words->items[words->count++] = word;
        start = end + 1;
    }
    return true;
}

/* The word after the last verb before the first comma; 0 if there is none. */
static size_t first_of_list(const struct words *words, const json_t *verbs)
{
    size_t first = 0;

    for (size_t i = 0; i < words->count; i++) {
        if (str_ends_with(words->items[i], STR(",")))
            return first;
        if (json_has_string(verbs, words->items[i]))
            first = i + 1;
    }
    return 0;
}

/* In "is requesting a refund, exchange or credit" the list does not begin after "is". */
static bool continues_verb(const struct words *words, size_t first)
{
    struct str word = words->items[first];

    return word_is_in(words->items[first - 1], "is are has ") &&
           (str_ends_with(word, STR("ing")) || str_ends_with(word, STR("ed")) ||
            word_is_in(word, "been got had made paid sent given lost "));
}

static bool add_item(struct alternatives *out, const struct words *words, size_t first, size_t end)
{
    if (first >= end || end - first > MAX_ITEM_WORDS || out->count == MAX_ALTERNATIVES)
        return false;
    for (size_t i = first; i < end; i++)
        if (word_is_in(words->items[i], starts_a_phrase) ||
            (i + 1 < end && str_ends_with(words->items[i], STR(","))))
            return false;

    struct str last = words->items[end - 1];
    const char *start = words->items[first].data;

    last.length -= str_ends_with(last, STR(","));
    out->items[out->count++] = (struct str){start, (size_t)(last.data + last.length - start)};
    return true;
}

/* "A, B or C", with or without a comma before the "or". */
static bool add_items(struct alternatives *out, const struct words *words, size_t first)
{
    for (size_t i = first; i + 1 < words->count; i++) {
        bool before_or = str_is(words->items[i + 1], "or");

        if (!before_or && !str_ends_with(words->items[i], STR(",")))
            continue;
        if (!add_item(out, words, first, i + 1))
            return false;
        if (before_or)
            return out->count > 1 && add_item(out, words, i + 2, words->count);
        first = i + 1;
    }
    return false;
}

struct alternatives alternatives_of(struct str statement, const json_t *verbs)
{
    struct str end = str_ends_with(statement, STR(".")) ? STR(".") : STR("");
    struct alternatives split = {.end = end};
    struct words words = {0};
    size_t first;

    if (statement.length == 0 ||
        !split_plain_words(&words, (struct str){statement.data, statement.length - end.length}) ||
        !(first = first_of_list(&words, verbs)) || continues_verb(&words, first) ||
        !add_items(&split, &words, first))
        return (struct alternatives){.items = {statement}, .count = 1};
    split.start = (struct str){statement.data, (size_t)(words.items[first].data - statement.data)};
    return split;
}

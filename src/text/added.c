#include "text/added.h"

#include "base/mem.h"
#include "base/numbers.h"
#include "text/unicode.h"

#include <stdlib.h>

bool added_set_add(struct added_set *set, struct added_token token, struct error *err)
{
    if (token.spelling.length == 0)
        return true;
    token.spelling.data = arena_str(&set->spellings, token.spelling, err);
    if (!token.spelling.data ||
        !mem_reserve(&set->tokens, &set->capacity, set->count + 1, sizeof token, err))
        return false;
    set->tokens[set->count++] = token;
    set->opens[true][(uint8_t)token.spelling.data[0]] = true;
    set->opens[false][(uint8_t)token.spelling.data[0]] |= !token.control;
    return true;
}

static int compare_spellings(const void *left, const void *right)
{
    struct str a = ((const struct added_token *)left)->spelling;
    struct str b = ((const struct added_token *)right)->spelling;
    int order = memcmp(a.data, b.data, min_size(a.length, b.length));

    return order ? order : (a.length > b.length) - (a.length < b.length);
}

void added_set_sort(struct added_set *set)
{
    if (set->count > 0)
        qsort(set->tokens, set->count, sizeof *set->tokens, compare_spellings);
}

void added_set_cleanup(struct added_set *set)
{
    mem_free(set->tokens);
    arena_cleanup(&set->spellings);
}

/* Among tokens that agree on `depth` bytes and have more, the first whose next is `byte` or above.
 */
static size_t first_from(const struct added_set *set, size_t low, size_t high, size_t depth,
                         int byte)
{
    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if ((uint8_t)set->tokens[middle].spelling.data[depth] < byte)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Walks the sorted tokens as a trie. */
static const struct added_token *longest_prefix(const struct added_set *set, struct str text,
                                                bool markup)
{
    const struct added_token *longest = NULL;
    size_t low = 0, high = set->count;

    for (size_t depth = 0; depth < text.length && low < high; depth++) {
        uint8_t byte = (uint8_t)text.data[depth];

        low = first_from(set, low, high, depth, byte);
        high = first_from(set, low, high, depth, byte + 1);
        for (; low < high && set->tokens[low].spelling.length == depth + 1; low++)
            if (markup || !set->tokens[low].control)
                longest = &set->tokens[low];
    }
    return longest;
}

static bool is_in_words(int32_t code)
{
    utf8proc_category_t category = utf8proc_category(code);

    return unicode_is_letter(code) || unicode_is_mark(code) || category == UTF8PROC_CATEGORY_ND ||
           category == UTF8PROC_CATEGORY_NL || category == UTF8PROC_CATEGORY_PC;
}

static bool touches_word(struct str text, size_t start, size_t end)
{
    return (start > 0 && is_in_words(utf8_previous(text, &start))) ||
           (end < text.length && is_in_words(utf8_next(text, &end)));
}

struct added_match added_set_find(const struct added_set *set, struct str text, size_t from,
                                  bool markup)
{
    for (size_t at = from; at < text.length; at++) {
        if (!set->opens[markup][(uint8_t)text.data[at]])
            continue;

        const struct added_token *token =
            longest_prefix(set, text_between(text, at, text.length), markup);

        if (!token)
            continue;

        struct added_match match = {at, at + token->spelling.length, token->id};

        if (token->single_word && touches_word(text, match.start, match.end)) {
            at = match.end - 1;
            continue;
        }
        if (token->lstrip)
            match.start = from + skip_spaces_back(text_between(text, from, at), at - from);
        if (token->rstrip)
            match.end = skip_spaces(text, match.end);
        return match;
    }
    return (struct added_match){text.length, text.length, -1};
}

/* Gemma has these as tokens of ordinary text. <s> is left out: elsewhere it starts a sequence. */
static bool is_html_tag(struct str name)
{
    static const char *const tags[] = {
        "a",   "b",  "blockquote", "body",  "caption", "code",  "div",   "em", "footer",
        "h1",  "h2", "h3",         "h4",    "h5",      "h6",    "html",  "i",  "iframe",
        "img", "li", "ol",         "span",  "strong",  "sub",   "sup",   "u",  "ul",
        "td",  "th", "tr",         "table", "tbody",   "tfoot", "thead",
    };

    if (str_starts_with(name, STR("/")))
        name = text_between(name, 1, name.length);
    for (size_t i = 0; i < COUNT_OF(tags); i++)
        if (str_is(name, tags[i]))
            return true;
    return false;
}

bool added_looks_like_control(struct str spelling)
{
    if (spelling.length < 3)
        return false;

    struct str name = text_between(spelling, 1, spelling.length - 1);
    char open = spelling.data[0], close = spelling.data[spelling.length - 1];

    if (open == '<' && close == '>')
        return !is_html_tag(name);
    return open == '[' && close == ']' && !str_starts_with(name, STR("unused"));
}

#include "family/gliner_words.h"

#include "text/unicode.h"

/* The letter from a to z that Python matches a character with when it ignores case, or itself. */
static int32_t folded(int32_t code)
{
    switch (code) {
    case 0x130: /* I with a dot */
    case 0x131: /* i without one */
        return 'i';
    case 0x17f: /* long s */
        return 's';
    case 0x212a: /* kelvin */
        return 'k';
    default:
        return code >= 'A' && code <= 'Z' ? code - 'A' + 'a' : code;
    }
}

static bool is_letter(int32_t code)
{
    return folded(code) >= 'a' && folded(code) <= 'z';
}

static bool is_alphanumeric(int32_t code)
{
    return is_letter(code) || (code >= '0' && code <= '9');
}

static bool in_handle(int32_t code)
{
    return is_alphanumeric(code) || code == '_';
}

static bool in_domain(int32_t code)
{
    return is_alphanumeric(code) || code == '.' || code == '-';
}

static bool in_mailbox(int32_t code)
{
    return in_domain(code) || code == '_' || code == '%' || code == '+';
}

static bool in_word(int32_t code)
{
    utf8proc_category_t category = utf8proc_category(code);

    return unicode_is_letter(code) || unicode_is_mark(code) || category == UTF8PROC_CATEGORY_ND ||
           category == UTF8PROC_CATEGORY_NL || category == UTF8PROC_CATEGORY_NO || code == '_' ||
           code == 0x200c || code == 0x200d;
}

/* Python also counts the four ASCII separators. */
static bool is_space(int32_t code)
{
    return unicode_is_space(code) || (code >= 0x1c && code <= 0x1f);
}

static bool is_visible(int32_t code)
{
    return !is_space(code);
}

/* The end of the run of `wanted` characters that starts at `at`. */
static size_t skip(struct str text, size_t at, bool (*wanted)(int32_t))
{
    for (size_t next = at; at < text.length && wanted(utf8_next(text, &next));)
        at = next;
    return at;
}

static bool has(struct str text, size_t at, char c)
{
    return at < text.length && text.data[at] == c;
}

/* Each match_ function gives the end of what matches from `at` on, or 0. */

static size_t match_link(struct str text, size_t at, const char *opening)
{
    for (; *opening; opening++)
        if (at == text.length || folded(utf8_next(text, &at)) != *opening)
            return 0;

    size_t end = skip(text, at, is_visible);

    return end > at ? end : 0;
}

/* It ends with the letters after the last dot that is followed by two and is not its start. */
static size_t match_domain(struct str text, size_t at)
{
    for (size_t dot = skip(text, at, in_domain); dot-- > at + 1;) {
        size_t second = dot + 1;

        if (!has(text, dot, '.') || second == text.length || !is_letter(utf8_next(text, &second)))
            continue;

        size_t end = skip(text, second, is_letter);

        if (end > second)
            return end;
    }
    return 0;
}

/* If an address fails from one start, it fails from all later ones in the same mailbox. */
static size_t match_address(struct gliner_words *words)
{
    if (words->at < words->no_address_before)
        return 0;

    size_t sign = skip(words->text, words->at, in_mailbox);

    words->no_address_before = sign;
    return sign > words->at && has(words->text, sign, '@') ? match_domain(words->text, sign + 1)
                                                           : 0;
}

/* A `sign`, then a run of `wanted` characters. */
static size_t match_after(struct str text, size_t at, char sign, bool (*wanted)(int32_t))
{
    size_t end = has(text, at, sign) ? skip(text, at + 1, wanted) : 0;

    return end > at + 1 ? end : 0;
}

static size_t match_word(struct str text, size_t at)
{
    size_t end = 0;

    for (size_t next = skip(text, at, in_word); next > at;
         next = match_after(text, end, '-', in_word))
        end = next;
    return end;
}

static size_t match(struct gliner_words *words)
{
    static const char *const openings[] = {"http://", "https://", "www."};
    struct str text = words->text;
    size_t at = words->at, end = 0;

    for (size_t i = 0; !end && i < sizeof openings / sizeof *openings; i++)
        end = match_link(text, at, openings[i]);
    end = end ? end : match_address(words);
    end = end ? end : match_after(text, at, '@', in_handle);
    return end ? end : match_word(text, at);
}

struct str gliner_next_word(struct gliner_words *words)
{
    size_t start = words->at = skip(words->text, words->at, is_space);

    if (start == words->text.length)
        return STR("");

    size_t end = match(words);

    if (end)
        words->at = end;
    else
        utf8_next(words->text, &words->at);
    return text_between(words->text, start, words->at);
}

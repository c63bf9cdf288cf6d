#include "text/lower_case.h"

#include "text/unicode.h"

#include <unictype.h>

enum { CAPITAL_I_WITH_DOT = 0x130, CAPITAL_SIGMA = 0x3a3, FINAL_SIGMA = 0x3c2 };

/* A modifier letter such as U+02B0 has both properties, and is passed over. */
static bool is_cased(ucs4_t code)
{
    return uc_is_property_cased(code) && !uc_is_property_case_ignorable(code);
}

/* Whether the character from `start` to `end` is the last cased one of a word, and not its first.
 * This is Python's rule, which u8_tolower() does not follow around an apostrophe.
 */
static bool ends_word(struct str text, size_t start, size_t end)
{
    ucs4_t before = '.', after = '.';

    while (start > 0 && uc_is_property_case_ignorable(before))
        before = (ucs4_t)utf8_previous(text, &start);
    while (end < text.length && uc_is_property_case_ignorable(after))
        after = (ucs4_t)utf8_next(text, &end);
    return is_cased(before) && !is_cased(after);
}

void lower_case(struct str text, struct buffer *out)
{
    for (size_t at = 0; at < text.length;) {
        size_t start = at;
        int32_t code = utf8_next(text, &at);

        if (code == CAPITAL_I_WITH_DOT)
            buffer_add(out, STR("i\u0307"));
        else if (code == CAPITAL_SIGMA && ends_word(text, start, at))
            utf8_add(out, FINAL_SIGMA);
        else
            utf8_add(out, utf8proc_tolower(code));
    }
}

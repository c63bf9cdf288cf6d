#include "text/lower_case.h"

#include "text/unicode.h"

enum { CAPITAL_I_WITH_DOT = 0x130, CAPITAL_SIGMA = 0x3a3, FINAL_SIGMA = 0x3c2 };

/* Unicode's Case_Ignorable: marks, modifiers, and the stops and apostrophes inside words. */
static bool is_case_ignorable(int32_t code)
{
    static const int32_t within_words[] = {'\'',   '.',    ':',    0xb7,   0x387,  0x55f,
                                           0x5f4,  0x2018, 0x2019, 0x2024, 0x2027, 0xfe13,
                                           0xfe52, 0xfe55, 0xff07, 0xff0e, 0xff1a};
    utf8proc_category_t category = utf8proc_category(code);

    for (size_t i = 0; i < sizeof within_words / sizeof *within_words; i++)
        if (code == within_words[i])
            return true;
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME ||
           category == UTF8PROC_CATEGORY_CF || category == UTF8PROC_CATEGORY_LM ||
           category == UTF8PROC_CATEGORY_SK;
}

/* Unicode's Cased: letters with a case, and the ordinals, numerals and enclosed letters like them.
 */
static bool is_cased(int32_t code)
{
    static const int32_t others[][2] = {{0xaa, 0xaa},      {0xba, 0xba},       {0x2160, 0x217f},
                                        {0x24b6, 0x24e9},  {0x1f130, 0x1f149}, {0x1f150, 0x1f169},
                                        {0x1f170, 0x1f189}};
    utf8proc_category_t category = utf8proc_category(code);

    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        if (code >= others[i][0] && code <= others[i][1])
            return true;
    return category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LL ||
           category == UTF8PROC_CATEGORY_LT;
}

/* Whether the character from `start` to `end` is the last cased one of a word, and not its first.
 */
static bool ends_word(struct str text, size_t start, size_t end)
{
    int32_t before = '.', after = '.';

    while (start > 0 && is_case_ignorable(before))
        before = utf8_previous(text, &start);
    while (end < text.length && is_case_ignorable(after))
        after = utf8_next(text, &end);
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

#include "family/catch_all.h"

#include "text/unicode.h"

#include <ctype.h>

/* "None_of_these." is "none of these". */
static bool is_listed(struct str text, const json_t *phrases)
{
    size_t index;
    const json_t *phrase;

    text.length = skip_spaces_back(text, text.length);
    text.length -= str_ends_with(text, STR("."));
    json_array_foreach (phrases, index, phrase) {
        struct str listed = json_str(phrase);
        bool same = listed.length == text.length;

        for (size_t i = 0; same && i < text.length; i++) {
            int c = tolower((unsigned char)text.data[i]);

            same = listed.data[i] == (c == '_' || c == '-' ? ' ' : c);
        }
        if (same)
            return true;
    }
    return false;
}

bool catch_all_lists_have(const json_t *lists, const struct question_option *option)
{
    struct str meaning =
        option->description.text.length > 0 ? option->description.text : option->name;

    return is_listed(option->name, json_object_get(lists, "if_name")) ||
           is_listed(meaning, json_object_get(lists, "if_meaning"));
}

bool wording_is_catch_all(struct wording wording, const struct question_option *option)
{
    return catch_all_lists_have(json_object_get(wording.texts, "catch_all"), option);
}

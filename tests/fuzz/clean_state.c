/* A state's text, in each format. What is left of it is UTF-8, and is never nothing. */
#include "fuzz.h"

#include "base/json.h"
#include "clean/clean.h"
#include "clean/emoji.h"
#include "clean/invisible.h"
#include "clean/language.h"

#include <unistr.h>

static bool is_utf8(struct str text)
{
    return !u8_check((const uint8_t *)text.data, text.length);
}

static void expect_readable(struct content cleaned, struct str input)
{
    assert(is_utf8(cleaned.text) && str_equal(cleaned.text, json_str(cleaned.json)));
    assert(invisible_is_all(input) || !invisible_is_all(cleaned.text));
}

void fuzz(struct str input)
{
    CLEANUP(json) json_t *string = json_stringn(input.data, input.length);
    CLEANUP(json) json_t *english = json_pack("[s]", "en");
    struct content state = {string, json_str(string)};
    struct error err = {0};
    bool is_foreign;

    if (!string) /* a state is always UTF-8 */
        return;
    for (enum text_format format = TEXT_FORMAT_AUTO; format <= TEXT_FORMAT_HTML; format++) {
        CLEANUP(arena) struct arena arena = {0};
        CLEANUP(cleaned) struct cleaned out = {0};

        if (!clean_state(&out, state, format, &arena, &err)) {
            expect_explained(&err);
            continue;
        }
        expect_readable(out.state, input);
        if (out.whole.json)
            expect_readable(out.whole, input);
        assert((out.set_aside == 0) == (out.state.json == string));
    }
    if (!language_detect_foreign(&is_foreign, state, english, &err))
        expect_explained(&err);
    for (struct str rest = state.text, emoji; (emoji = emoji_next(&rest)).length > 0;)
        assert(is_utf8(emoji));
}

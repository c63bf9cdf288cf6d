#include "decide/unreadable.h"

#include "base/buffer.h"
#include "clean/emoji.h"
#include "clean/language.h"
#include "text/script.h"

#include <utf8proc.h>

static void add_line(struct buffer *text, struct str line)
{
    buffer_add(text, line);
    buffer_add_char(text, '\n');
}

static void add_values(struct buffer *text, const json_t *value)
{
    const char *key;
    json_t *inner;

    if (json_is_string(value))
        add_line(text, json_str(value));
    if (json_is_number(value) || json_is_boolean(value))
        add_line(text, STR("0")); /* not blank, and in no script */
    for (size_t i = 0; i < json_array_size(value); i++)
        add_values(text, json_array_get(value, i));
    json_object_foreach ((json_t *)value, key, inner)
        add_values(text, inner);
}

static bool is_blank(struct str text)
{
    for (size_t at = 0; at < text.length;) {
        utf8proc_int32_t code;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text.data + at,
                                                 (utf8proc_ssize_t)(text.length - at), &code);
        const char *category = utf8proc_category_string(code);

        if (size <= 0 || (category[0] != 'Z' && !strstr("Cc Cf", category)))
            return false;
        at += (size_t)size;
    }
    return true;
}

bool unreadable_check_state(unsigned *reasons, const struct content *state, struct str hint,
                            const json_t *languages, struct error *err)
{
    CLEANUP(buffer) struct buffer values = {0};
    struct str text = state->text;
    bool is_foreign = false;

    if (json_is_object(state->json) || json_is_array(state->json)) {
        add_values(&values, state->json);
        text = buffer_str(&values);
    }
    if (is_blank(text))
        *reasons |= REASON_BIT(REASON_EMPTY_STATE);
    if (!language_detect_foreign(&is_foreign, *state, languages, err))
        return false;
    if (is_foreign || (hint.length > 0 && !script_language_is_listed(hint, languages)) ||
        !script_text_in_languages(text, languages))
        *reasons |= REASON_BIT(REASON_UNSUPPORTED_LANGUAGE);
    return buffer_check(&values, err);
}

bool unreadable_check_question(unsigned *reasons, const struct question *question,
                               const json_t *languages, struct error *err)
{
    CLEANUP(buffer) struct buffer text = {0};

    if (!languages)
        return true;
    add_values(&text, question->instructions.json);
    for (size_t i = 0; i < question->option_count; i++) {
        if (question->type == QUESTION_CHOICE)
            add_line(&text, question->options[i].name);
        add_values(&text, question->options[i].description.json);
    }
    if (!script_text_in_languages(buffer_str(&text), languages))
        *reasons |= REASON_BIT(REASON_UNSUPPORTED_LANGUAGE);
    return buffer_check(&text, err);
}

static size_t count_unknown(const struct tokenizer *tokenizer, struct window tokens)
{
    size_t count = 0;

    for (size_t i = 0; i < tokens.count; i++)
        count += tokens.ids[i] == tokenizer_unknown(tokenizer);
    return count;
}

static bool find_unread_emoji(bool *found, const struct tokenizer *tokenizer, struct str text,
                              struct error *err)
{
    CLEANUP(tokens) struct tokens tokens = {0};

    for (struct str emoji; !*found && (emoji = emoji_next(&text)).length > 0; tokens.count = 0) {
        if (!tokenizer_encode(tokenizer, emoji, SIZE_MAX, &tokens, err))
            return false;
        *found = count_unknown(tokenizer, (struct window){tokens.ids, tokens.count}) > 0;
    }
    return true;
}

/* One stray symbol among words is no sign. A tenth of the tokens is, and so is a lone one that
 * makes up half the text, since an unknown token can stand for a whole run of characters. So is any
 * emoji, which can be all that gives a text's mood. */
bool unreadable_check_tokens(unsigned *reasons, const struct tokenizer *tokenizer, struct str text,
                             struct window tokens, struct error *err)
{
    size_t count = count_unknown(tokenizer, tokens);
    bool unread = count > 0 && count * (count == 1 ? 2 : 10) >= tokens.count;

    if (count > 0 && !find_unread_emoji(&unread, tokenizer, text, err))
        return false;
    if (unread)
        *reasons |= REASON_BIT(REASON_UNKNOWN_TOKENS);
    return true;
}

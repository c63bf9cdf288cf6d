#include "decide/unreadable.h"

#include "base/buffer.h"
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

    if (json_is_object(state->json) || json_is_array(state->json)) {
        add_values(&values, state->json);
        text = buffer_str(&values);
    }
    if (is_blank(text))
        *reasons |= REASON_BIT(REASON_EMPTY_STATE);
    if ((hint.length > 0 && !script_language_is_listed(hint, languages)) ||
        !text_in_languages(text, languages))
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
    if (!text_in_languages(buffer_str(&text), languages))
        *reasons |= REASON_BIT(REASON_UNSUPPORTED_LANGUAGE);
    return buffer_check(&text, err);
}

/* One emoji among words is no sign. A tenth of the tokens is, and so is a lone one that makes up
 * half the text, since an unknown token can stand for a whole run of characters. */
void unreadable_check_tokens(unsigned *reasons, const struct tokenizer *tokenizer,
                             struct window state)
{
    int32_t unknown = tokenizer_unknown(tokenizer);
    size_t count = 0;

    for (size_t i = 0; i < state.count; i++)
        count += state.ids[i] == unknown;
    if (count > 0 && count * (count == 1 ? 2 : 10) >= state.count)
        *reasons |= REASON_BIT(REASON_UNKNOWN_TOKENS);
}

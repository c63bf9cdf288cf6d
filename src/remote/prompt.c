#include "remote/prompt.h"

#include "base/mem.h"
#include "remote/control_tokens.h"

#include <strings.h>

static void write_text(struct buffer *out, const struct content *content)
{
    buffer_add(out, content->text);
}

static void write_sides(struct buffer *out, struct wording wording, const struct question *q)
{
    for (int side = NOUL_YES; side >= NOUL_NO; side--) {
        if (q->options[side].description.text.length == 0)
            continue;
        buffer_add(out, wording_text(wording, side == NOUL_YES ? "before_true" : "before_false"));
        write_text(out, &q->options[side].description);
    }
    buffer_add(out, wording_text(wording, "after_noul"));
}

static void write_options(struct buffer *out, struct wording wording, const struct question *q,
                          bool reversed)
{
    for (size_t i = 0; i < q->option_count; i++) {
        wording_write_letter(out, wording, i);
        wording_write_option(out, q, reversed ? q->option_count - 1 - i : i, write_text);
    }
    buffer_add(out, wording_text(wording, "after_options"));
}

bool prompt_write(struct buffer *out, struct wording wording, const struct content *state,
                  const struct question *question, bool reversed, struct error *err)
{
    CLEANUP(buffer) struct buffer plain = {0};

    buffer_add(&plain, wording_text(wording, "before_state"));
    write_text(&plain, state);
    buffer_add(&plain, wording_text(wording, "before_instructions"));
    buffer_add(&plain, wording_instructions(wording, question));
    if (question->type == QUESTION_NOUL)
        write_sides(&plain, wording, question);
    else
        write_options(&plain, wording, question, reversed);
    control_tokens_write_inert(out, buffer_str(&plain));
    return buffer_check(&plain, err) && buffer_check(out, err);
}

/* Without the spaces and punctuation that tokenizers attach to a letter. */
static struct str trim(struct str token)
{
    while (token.length > 0 && strchr(" \n(*", token.data[0]))
        token = (struct str){token.data + 1, token.length - 1};
    while (token.length > 0 && strchr(" \n).:*", token.data[token.length - 1]))
        token.length--;
    return token;
}

static bool is_word(struct str token, const char *word)
{
    return token.length == strlen(word) && strncasecmp(token.data, word, token.length) == 0;
}

int prompt_option_of(const struct question *question, bool reversed, struct str token)
{
    int count = (int)question->option_count;

    token = trim(token);
    if (question->type == QUESTION_NOUL)
        return is_word(token, "yes") ? NOUL_YES : is_word(token, "no") ? NOUL_NO : -1;

    int letter = token.length == 1 ? token.data[0] - 'A' : -1;

    if (letter < 0 || letter >= count)
        return -1;
    return reversed ? count - 1 - letter : letter;
}

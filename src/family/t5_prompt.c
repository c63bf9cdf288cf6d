#include "family/t5_prompt.h"

static void write_answer(struct buffer *out, struct wording wording, const char *word,
                         const struct content *meaning)
{
    buffer_add(out, wording_text(wording, "before_answer"));
    buffer_add(out, str_of(word));
    if (meaning->text.length > 0) {
        buffer_add(out, wording_text(wording, "before_meaning"));
        wording_write_content(out, meaning);
        buffer_add(out, wording_text(wording, "after_meaning"));
    }
}

bool t5_asks_opposite(const struct question *question)
{
    return question->type == QUESTION_NOUL && question->instructions.text.length == 0 &&
           question->options[NOUL_YES].description.text.length == 0;
}

/* Which answer comes first moves the result. Each order here is the one that measured best. */
static void write_noul(struct buffer *out, struct wording wording, const struct question *question)
{
    bool opposite = t5_asks_opposite(question);
    const struct content *no = &question->options[opposite ? NOUL_YES : NOUL_NO].description;
    const struct content *yes = &question->options[opposite ? NOUL_NO : NOUL_YES].description;

    buffer_add(out, wording_text(wording, "before_noul"));
    if (question->instructions.text.length > 0) {
        wording_write_content(out, &question->instructions);
    } else {
        buffer_add(out, wording_text(wording, "before_criterion"));
        wording_write_content(out, yes);
        buffer_add(out, wording_text(wording, "after_criterion"));
    }
    buffer_add(out, wording_text(wording, "before_answers"));
    if (yes->text.length > 0) {
        write_answer(out, wording, "yes", yes);
        write_answer(out, wording, "no", no);
    } else {
        write_answer(out, wording, "no", no);
        write_answer(out, wording, "yes", yes);
    }
}

static void write_lettered(struct buffer *out, struct wording wording,
                           const struct question *question)
{
    if (question->instructions.text.length > 0)
        wording_write_content(out, &question->instructions);
    else
        buffer_add(out, wording_instructions(wording, question));
    buffer_add(out, wording_text(wording, "before_options"));
    for (size_t i = 0; i < question->option_count; i++) {
        wording_write_letter(out, wording, i);
        wording_write_option(out, question, i, wording_write_content);
    }
    buffer_add(out, wording_text(wording, "after_options"));
}

void t5_write_question(struct buffer *out, struct wording wording, const struct question *question)
{
    if (question->type == QUESTION_NOUL)
        write_noul(out, wording, question);
    else
        write_lettered(out, wording, question);
}

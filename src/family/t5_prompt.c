#include "family/t5_prompt.h"

static void write_json(struct buffer *out, json_t *value)
{
    const char *key, *separator = "";
    size_t length, index;
    json_t *item;

    switch (json_typeof(value)) {
    case JSON_OBJECT:
        json_object_keylen_foreach (value, key, length, item) {
            buffer_add(out, str_of(separator));
            wording_write_name(out, (struct str){key, length});
            buffer_add(out, STR(": "));
            write_json(out, item);
            separator = "\n";
        }
        break;
    case JSON_ARRAY:
        json_array_foreach (value, index, item) {
            buffer_add(out, str_of(separator));
            write_json(out, item);
            separator = json_is_object(item) ? "\n" : ", ";
        }
        break;
    case JSON_STRING:
        buffer_add(out, json_str(value));
        break;
    case JSON_INTEGER:
        buffer_printf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
        break;
    case JSON_REAL:
        buffer_printf(out, "%.15g", json_real_value(value));
        break;
    default:
        buffer_add(out, json_is_null(value)   ? STR("none")
                        : json_is_true(value) ? STR("true")
                                              : STR("false"));
    }
}

void t5_write_content(struct buffer *out, const struct content *content)
{
    if (json_is_object(content->json) || json_is_array(content->json))
        write_json(out, (json_t *)content->json);
    else
        buffer_add(out, content->text);
}

static void write_answer(struct buffer *out, struct wording wording, const char *word,
                         const struct content *meaning)
{
    buffer_add(out, wording_text(wording, "before_answer"));
    buffer_add(out, str_of(word));
    if (meaning->text.length > 0) {
        buffer_add(out, wording_text(wording, "before_meaning"));
        t5_write_content(out, meaning);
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
        t5_write_content(out, &question->instructions);
    } else {
        buffer_add(out, wording_text(wording, "before_criterion"));
        t5_write_content(out, yes);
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
        t5_write_content(out, &question->instructions);
    else
        buffer_add(out, wording_instructions(wording, question));
    buffer_add(out, wording_text(wording, "before_options"));
    for (size_t i = 0; i < question->option_count; i++) {
        wording_write_letter(out, wording, i);
        wording_write_option(out, question, i, t5_write_content);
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

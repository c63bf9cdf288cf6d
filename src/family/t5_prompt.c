#include "family/t5_prompt.h"

#include "family/sequences.h"
#include "family/wording.h"

static void write_json(struct buffer *out, json_t *value)
{
    const char *key, *separator = "";
    size_t length, index;
    json_t *item;

    switch (json_typeof(value)) {
    case JSON_OBJECT:
        json_object_keylen_foreach (value, key, length, item) {
            buffer_add(out, str_of(separator));
            write_as_words(out, (struct str){key, length});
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

static void write_instructions(struct buffer *out, const struct question *question)
{
    if (question->instructions.text.length > 0)
        t5_write_content(out, &question->instructions);
    else
        buffer_add(out, instructions_or_default(question));
}

static void write_noul(struct buffer *out, const struct question *question)
{
    buffer_add(out, STR("Based on the above text, what's the best answer to this question: "));
    write_instructions(out, question);
    buffer_add(out, STR("\nOPTIONS:"));
    for (size_t i = 0; i < question->option_count; i++) {
        buffer_add(out, i == NOUL_YES ? STR("\n- yes") : STR("\n- no"));
        if (question->options[i].description.text.length > 0) {
            buffer_add(out, STR(", "));
            t5_write_content(out, &question->options[i].description);
        }
    }
}

static void write_lettered(struct buffer *out, const struct question *question)
{
    write_instructions(out, question);
    buffer_add(out, STR("\nOptions:"));
    for (size_t i = 0; i < question->option_count; i++) {
        buffer_printf(out, "\n%c. ", (int)('A' + i));
        write_option(out, question, i, t5_write_content);
    }
    buffer_add(out, STR("\nAnswer:"));
}

void t5_write_question(struct buffer *out, const struct question *question)
{
    if (question->type == QUESTION_NOUL)
        write_noul(out, question);
    else
        write_lettered(out, question);
}

#include "family/hypotheses.h"

#include "api/answer.h"
#include "base/mem.h"
#include "family/statement.h"
#include "family/t5_prompt.h"
#include "text/unicode.h"

#include <assert.h>
#include <ctype.h>

/* One "{field}" or "{field:statement}" of a template. */
struct placeholder {
    size_t start, end;
    struct str field;
    bool as_statement;
};

static bool next_placeholder(struct str template, size_t from, struct placeholder *out)
{
    const char *open = memchr(template.data + from, '{', template.length - from);

    if (!open)
        return false;
    *out = (struct placeholder){(size_t)(open - template.data),
                                (size_t)(strchr(open, '}') + 1 - template.data),
                                {open + 1, strcspn(open + 1, ":}")}};
    out->as_statement = open[1 + out->field.length] == ':';
    return true;
}

/* A name such as "B" or "3" says nothing that its description does not. */
static bool is_word(struct str name)
{
    size_t letters = 0;

    for (size_t i = 0; i < name.length; i++)
        letters += isalpha((unsigned char)name.data[i]) || (name.data[i] & 0x80);
    return letters > 1;
}

/* Its text is empty if the question does not have it. */
static struct content field_of(struct str field, const struct question *question, size_t index)
{
    const struct question_option *option = &question->options[index];
    bool named = is_word(option->name) || option->description.text.length == 0;

    if (str_is(field, "name"))
        return (struct content){.text = named ? option->name : STR("")};
    if (str_is(field, "instructions"))
        return question->instructions;
    if (str_is(field, "description"))
        return option->description;
    assert(question->type == QUESTION_NOUL && (str_is(field, "true") || str_is(field, "false")));
    return question->options[str_is(field, "true") ? NOUL_YES : NOUL_NO].description;
}

static bool can_fill(json_t *hypotheses, const struct question *question, size_t option)
{
    const char *template;
    const json_t *weight;

    json_object_foreach (hypotheses, template, weight)
        for (struct placeholder p = {0}; next_placeholder(str_of(template), p.end, &p);) {
            struct str text = field_of(p.field, question, option).text;

            if (skip_spaces(text, 0) == text.length)
                return false;
        }
    return true;
}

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

static bool picks_out(const json_t *rule, const struct question_option *option)
{
    struct str meaning =
        option->description.text.length > 0 ? option->description.text : option->name;

    return is_listed(option->name, json_object_get(rule, "if_name")) ||
           is_listed(meaning, json_object_get(rule, "if_meaning"));
}

struct hypothesis_rule hypotheses_find(struct wording wording, const struct question *question,
                                       size_t option, bool special)
{
    const json_t *rules = json_object_get(wording.texts, question_type_names[question->type]),
                 *rule;
    size_t index;

    json_array_foreach (rules, index, rule) {
        json_t *hypotheses = json_object_get(rule, "hypotheses");
        bool general = !json_object_get(rule, "if_name") && !json_object_get(rule, "if_meaning");

        if ((general || (special && picks_out(rule, &question->options[option]))) &&
            can_fill(hypotheses, question, option))
            return (struct hypothesis_rule){hypotheses,
                                            json_number_value(json_object_get(rule, "bias"))};
    }
    assert(!"a wording's last rule needs no field");
    return (struct hypothesis_rule){0};
}

void hypotheses_write(struct buffer *out, struct wording wording, struct str template,
                      const struct question *question, size_t option)
{
    CLEANUP(buffer) struct buffer value = {0};
    struct placeholder p = {0};
    size_t written = 0;

    for (; next_placeholder(template, written, &p); written = p.end) {
        struct content content = field_of(p.field, question, option);

        buffer_add(out, text_between(template, written, p.start));
        buffer_clear(&value);
        if (str_is(p.field, "name"))
            wording_write_name(&value, content.text);
        else
            t5_write_content(&value, &content);
        out->failed = out->failed || value.failed;

        struct str text = buffer_str(&value);

        if (template.data[p.end] == '.' && str_ends_with(text, STR(".")))
            text.length--;
        if (p.as_statement)
            statement_write(out, text, wording_text(wording, "subject"));
        else
            buffer_add(out, text);
    }
    buffer_add(out, text_between(template, written, template.length));
}

/* A wording has a list of rules for each type of question, such as
 *
 *     {"hypotheses": {"This text is about {name}.": 0.5, "{description:statement}": 0.5}, "bias":
 * 0}
 *
 * An option takes the first rule whose fields it has, so the last must suit every option.
 * `catch_all` comes before a choice's others. `if_name` and `if_meaning` keep a rule to options
 * whose name, or whose description (else name), is one of those lower-case phrases. These models
 * lean towards "no", so a noul's bias is above 0.
 *
 * The fields are {instructions}, {name} and {description}, a noul's {true} and {false}, and
 * {question}: the instructions, if they are a short question. ":statement" rewrites a field,
 * with the wording's `subject` for a fragment. `split_lists_after` has the words that a list may
 * follow. */
#include "family/hypotheses.h"

#include "api/answer.h"
#include "base/mem.h"
#include "family/catch_all.h"
#include "family/statement.h"
#include "text/unicode.h"

#include <assert.h>
#include <ctype.h>

/* Longer instructions would drown the option that follows them. */
enum { MAX_QUESTION_BYTES = 120 };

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

static bool is_short_question(struct str text)
{
    text.length = skip_spaces_back(text, text.length);
    return text.length <= MAX_QUESTION_BYTES && str_ends_with(text, STR("?"));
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
    if (str_is(field, "question"))
        return is_short_question(question->instructions.text) ? question->instructions
                                                              : (struct content){.text = STR("")};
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

static struct hypothesis_rule rule_of(const json_t *rule)
{
    return (struct hypothesis_rule){json_object_get(rule, "hypotheses"),
                                    json_number_value(json_object_get(rule, "bias"))};
}

struct hypothesis_rule hypotheses_find(struct wording wording, const struct question *question,
                                       size_t option, bool special)
{
    const json_t *rules = json_object_get(wording.texts, question_type_names[question->type]),
                 *rule;
    size_t index;

    if (special && question->type == QUESTION_CHOICE &&
        wording_is_catch_all(wording, &question->options[option]))
        return rule_of(json_object_get(wording.texts, "catch_all"));
    json_array_foreach (rules, index, rule) {
        bool general = !json_object_get(rule, "if_name") && !json_object_get(rule, "if_meaning");

        if ((general || (special && catch_all_lists_have(rule, &question->options[option]))) &&
            can_fill(rule_of(rule).hypotheses, question, option))
            return rule_of(rule);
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
            wording_write_content(&value, &content);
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

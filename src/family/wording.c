#include "family/wording.h"

#include "base/embedded.h"
#include "base/fields.h"

#include <assert.h>
#include <stdio.h>

extern const struct embedded embedded_wordings[];

bool wordings_load(struct wordings *out, const char *family, const json_t *settings,
                   struct error *err)
{
    const struct str fixed = STR("{\"default\": \"1\", \"wordings\": {\"1\": {}}}");
    char file_name[64];

    snprintf(file_name, sizeof file_name, "%s.json", family);

    const struct embedded *file = embedded_find(embedded_wordings, file_name);

    *out = (struct wordings){json_parse(file ? file->content : fixed, file_name, ERR_MODEL, err)};
    if (!out->file)
        return false;

    struct fields own = fields_of(out->file, file_name, ERR_MODEL, err);
    struct fields chosen = fields_of(settings, "the model's settings", ERR_INPUT, err);
    const char *name;
    json_t *texts;
    size_t count = 0;

    json_object_foreach (field_get(&own, "wordings"), name, texts) {
        assert(count < MAX_WORDINGS);
        out->names[count] = name;
        out->items[count++].texts = texts;
    }
    out->default_index = (size_t)field_choice_or(&chosen, "wording", out->names,
                                                 field_choice_or(&own, "default", out->names, 0));
    return own.ok && chosen.ok;
}

void wordings_cleanup(struct wordings *wordings)
{
    json_decref(wordings->file);
}

struct str wording_text(struct wording wording, const char *key)
{
    const json_t *text = json_object_get(wording.texts, key);

    assert(json_is_string(text));
    return json_str(text);
}

struct str wording_instructions(struct wording wording, const struct question *question)
{
    static const char *const keys[] = {
        [QUESTION_CHOICE] = "choice_instructions",
        [QUESTION_SCORE] = "score_instructions",
        [QUESTION_NOUL] = "noul_instructions",
    };
    struct str given = question->instructions.text;

    return given.length > 0 ? given : wording_text(wording, keys[question->type]);
}

void wording_write_letter(struct buffer *out, struct wording wording, size_t index)
{
    buffer_add(out, wording_text(wording, "before_letter"));
    buffer_add_char(out, (char)('A' + index));
    buffer_add(out, wording_text(wording, "after_letter"));
}

void wording_write_name(struct buffer *out, struct str name)
{
    for (size_t i = 0; i < name.length; i++)
        buffer_add_char(out, (char)(name.data[i] == '_' ? ' ' : name.data[i]));
}

void wording_write_option(struct buffer *out, const struct question *question, size_t index,
                          void (*write_content)(struct buffer *out, const struct content *content))
{
    const struct question_option *option = &question->options[index];
    bool described = option->description.text.length > 0;

    if (!described || question->type == QUESTION_CHOICE) {
        wording_write_name(out, option->name);
        buffer_add(out, described ? STR(": ") : STR(""));
    }
    write_content(out, &option->description);
}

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

void wording_write_content(struct buffer *out, const struct content *content)
{
    if (json_is_object(content->json) || json_is_array(content->json))
        write_json(out, (json_t *)content->json);
    else
        buffer_add(out, content->text);
}

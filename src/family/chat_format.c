#include "family/chat_format.h"

#include "base/embedded.h"
#include "base/fields.h"
#include "base/numbers.h"
#include "family/chat_template.h"

enum { LONGEST_TAG = 48 };

static bool contains(struct str text, struct str part)
{
    return memmem(text.data, text.length, part.data, part.length);
}

/* A row without signs is for a model without a template. */
static bool row_matches(const json_t *row, struct str template, const char *architecture)
{
    const json_t *signs = json_object_get(row, "signs");
    const json_t *only = json_object_get(row, "architecture");

    if (!signs || template.length == 0)
        return !signs && template.length == 0;
    for (size_t i = 0; i < json_array_size(signs); i++)
        if (!contains(template, json_str(json_array_get(signs, i))))
            return false;
    return !only || str_is(json_str(only), architecture);
}

static json_t *recognise(const json_t *table, const struct model_files *files,
                         const char *architecture, struct error *err)
{
    CLEANUP(buffer) struct buffer template = {0};

    if (!chat_template_read(&template, files, err))
        return NULL;
    for (size_t i = 0; i < json_array_size(table); i++)
        if (row_matches(json_array_get(table, i), buffer_str(&template), architecture))
            return json_array_get(table, i);
    return fail(err, ERR_MODEL,
                "its chat template is of no known format; give the model the setting "
                "\"chat_format\": {\"before\": \"...\", \"after\": \"...\"}");
}

static json_t *row_named(const json_t *table, struct str name, struct error *err)
{
    CLEANUP(buffer) struct buffer known = {0};

    for (size_t i = 0; i < json_array_size(table); i++) {
        struct str own = json_str(json_object_get(json_array_get(table, i), "name"));

        if (str_equal(own, name))
            return json_array_get(table, i);
        buffer_printf(&known, "%s%s", i ? ", " : "", own.data);
    }
    if (!buffer_check(&known, err))
        return NULL;
    return fail(err, ERR_INPUT, "\"chat_format\" is \"%.*s\", but must be an object or one of: %s",
                STR_BRIEF(name), known.data);
}

bool chat_format_load(struct chat_format *format, const struct model_files *files,
                      const char *architecture, struct error *err)
{
    const struct embedded *file = embedded_find(embedded_models, "chat-formats.json");
    CLEANUP(json) json_t *table = json_parse(file->content, file->name, ERR_MODEL, err);
    json_t *setting = json_object_get(files->settings, "chat_format"), *row = setting;

    if (!table)
        return false;
    if (json_is_string(setting))
        row = row_named(table, json_str(setting), err);
    else if (!setting || json_is_null(setting))
        row = recognise(table, files, architecture, err);
    if (!row)
        return false;

    struct fields f = fields_of(row, "\"chat_format\"", ERR_INPUT, err);

    if (row == setting)
        fields_allow(&f, (const char *const[]){"before", "after", "bos", NULL});
    format->row = json_incref(row);
    format->name = field_string_or(&f, "name", "custom");
    format->bos = field_bool_or(&f, "bos", false);
    format->before = str_of(field_string(&f, "before"));
    format->after = str_of(field_string(&f, "after"));
    return f.ok;
}

void chat_format_cleanup(struct chat_format *format)
{
    json_decref(format->row);
}

/* Whether the text opens with a `<tag>` or a `[tag]` that the format has. */
static bool opens_with_tag(const struct chat_format *format, struct str text)
{
    char opening = text.data[0];

    if (opening != '<' && opening != '[')
        return false;

    const char *end =
        memchr(text.data, opening == '<' ? '>' : ']', min_size(text.length, LONGEST_TAG));
    struct str tag = {text.data, end ? (size_t)(end - text.data) + 1 : 0};

    return end && (contains(format->before, tag) || contains(format->after, tag));
}

void chat_format_quote(struct buffer *out, const struct chat_format *format, struct str text)
{
    size_t copied = 0;

    for (size_t i = 0; i < text.length; i++) {
        if (opens_with_tag(format, (struct str){text.data + i, text.length - i})) {
            buffer_add(out, (struct str){text.data + copied, i + 1 - copied});
            buffer_add_char(out, ' ');
            copied = i + 1;
        }
    }
    if (copied < text.length)
        buffer_add(out, (struct str){text.data + copied, text.length - copied});
}

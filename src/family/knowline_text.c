#include "family/knowline_text.h"

#include "api/dumps.h"
#include "base/mem.h"
#include "family/decision_model.h"
#include "text/unicode.h"

/* What lies deeper stays JSON, or its indents could make a small request huge. */
enum { DEEPEST = 16 };

static void write_value(struct buffer *out, const json_t *value, int depth);

static void indent(struct buffer *out, int depth)
{
    for (int i = 0; i < depth; i++)
        buffer_add(out, STR("  "));
}

/* For Python's splitlines(). */
static bool ends_line(int32_t code)
{
    return (code >= '\n' && code <= '\r') || (code >= 0x1c && code <= 0x1e) || code == 0x85 ||
           code == 0x2028 || code == 0x2029;
}

static void write_lines(struct buffer *out, struct str text, int depth)
{
    indent(out, depth);
    for (size_t at = 0, next = 0; at < text.length; at = next) {
        if (!ends_line(utf8_next(text, &next))) {
            buffer_add(out, text_between(text, at, next));
            continue;
        }
        next += str_starts_with(text_between(text, at, text.length), STR("\r\n"));
        if (next < text.length) {
            buffer_add_char(out, '\n');
            indent(out, depth);
        }
    }
}

/* As Python's str(). */
static void write_scalar(struct buffer *out, const json_t *value)
{
    if (json_is_string(value))
        buffer_add(out, json_str(value));
    else if (json_is_boolean(value))
        buffer_add(out, json_is_true(value) ? STR("True") : STR("False"));
    else if (json_is_null(value))
        buffer_add(out, STR("None"));
    else
        dumps_value(out, value);
}

static void write_object(struct buffer *out, const json_t *object, int depth)
{
    const char *key, *separator = "";
    size_t length;
    const json_t *value;

    json_object_keylen_foreach ((json_t *)object, key, length, value) {
        buffer_add(out, str_of(separator));
        indent(out, depth);
        buffer_add(out, (struct str){key, length});
        if (json_is_object(value) || json_is_array(value) || str_has(json_str(value), '\n')) {
            buffer_add(out, STR(":\n"));
            write_value(out, value, depth + 1);
        } else {
            buffer_add(out, STR(": "));
            write_scalar(out, value);
        }
        separator = "\n";
    }
}

static void write_array(struct buffer *out, const json_t *array, int depth)
{
    CLEANUP(buffer) struct buffer item = {0};

    for (size_t i = 0; i < json_array_size(array); i++) {
        buffer_clear(&item);
        write_value(&item, json_array_get(array, i), depth + 1);
        out->failed |= item.failed;

        bool has_lines = str_has(buffer_str(&item), '\n');

        buffer_add(out, i > 0 ? STR("\n") : STR(""));
        indent(out, depth);
        buffer_add(out, has_lines ? STR("-\n") : STR("- "));
        buffer_add(out, has_lines ? buffer_str(&item) : decision_trim(buffer_str(&item)));
    }
}

static void write_value(struct buffer *out, const json_t *value, int depth)
{
    if (json_is_object(value) && depth < DEEPEST) {
        write_object(out, value, depth);
    } else if (json_is_array(value) && depth < DEEPEST) {
        write_array(out, value, depth);
    } else if (json_is_string(value)) {
        write_lines(out, json_str(value), depth);
    } else {
        indent(out, depth);
        write_scalar(out, value);
    }
}

void knowline_write_content(struct buffer *out, const struct content *content)
{
    if (json_is_object(content->json) || json_is_array(content->json))
        write_value(out, content->json, 0);
    else
        buffer_add(out, content->text);
}

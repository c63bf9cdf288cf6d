#include "api/reader.h"

#include "base/mem.h"

#include <stdarg.h>
#include <stdio.h>

static bool reject(struct reader *r, struct fault fault, const char *text)
{
    error_set(r->err, ERR_REQUEST, "%.*s", (int)sizeof fault.text - 1, text); /* valid UTF-8 */
    memcpy(fault.text, r->err->message, sizeof fault.text);
    *r->fault = fault;
    if (fault.place.depth > 0)
        error_prefix(r->err, "%s", place_text(&fault.place).text);
    return false;
}

bool reader_reject_field(struct reader *r, struct place at, const char *type, const char *text)
{
    return reject(r, (struct fault){FAULT_FIELD, type, at}, text);
}

bool reader_reject_text(struct reader *r, struct place at, const char *format, ...)
{
    char text[sizeof r->fault->text];
    va_list args;

    va_start(args, format);
    vsnprintf(text, sizeof text, format, args);
    va_end(args);
    return reject(r, (struct fault){FAULT_TEXT, .place = at}, text);
}

bool reader_reject_usage(struct reader *r, struct place at, const char *text)
{
    return reject(r, (struct fault){FAULT_TYPED, "api_usage_error", at}, text);
}

bool reader_accept_fields(struct reader *r, struct place at, const struct fields *f)
{
    if (f->ok)
        return true;
    /* The message opens with f->place, which `at` replaces. */
    const char *text = f->err->message + strlen(f->place);
    return reader_reject_field(r, at, "value_error", text + strspn(text, ": "));
}

static bool expect_present(struct reader *r, struct place at, const json_t *json)
{
    return json || reader_reject_field(r, at, "missing", "Field required");
}

bool reader_expect_object(struct reader *r, struct place at, const json_t *json)
{
    return expect_present(r, at, json) &&
           (json_is_object(json) ||
            reader_reject_field(r, at, "dict_type", "Input should be an object"));
}

bool reader_expect_array(struct reader *r, struct place at, const json_t *json)
{
    return expect_present(r, at, json) &&
           (json_is_array(json) ||
            reader_reject_field(r, at, "list_type", "Input should be an array"));
}

static bool nests_within(const json_t *json, size_t depth)
{
    const char *key;
    json_t *value;

    if (!json_is_object(json) && !json_is_array(json))
        return true;
    if (depth == 0)
        return false;
    for (size_t i = 0; i < json_array_size(json); i++)
        if (!nests_within(json_array_get(json, i), depth - 1))
            return false;
    json_object_foreach ((json_t *)json, key, value)
        if (!nests_within(value, depth - 1))
            return false;
    return true;
}

bool reader_content(struct reader *r, struct place at, const json_t *json, struct content *out)
{
    CLEANUP(buffer) struct buffer text = {0};

    *out = (struct content){json, json_str(json)};
    if (json_is_string(json))
        return true;
    if (!expect_present(r, at, json))
        return false;
    if (!json_is_object(json) && !json_is_array(json))
        return reader_reject_field(r, at, "string_type",
                                   "Input should be a string, an object or an array");
    if (!nests_within(json, MAX_CONTENT_DEPTH))
        return reader_reject_text(r, at, "JSON is nested more than %d levels deep.",
                                  MAX_CONTENT_DEPTH);
    dumps_value(&text, json);
    if (!buffer_check(&text, r->err))
        return false;
    out->text = (struct str){arena_str(r->arena, buffer_str(&text), r->err), text.length};
    return out->text.data;
}

bool reader_optional_content(struct reader *r, struct place at, const json_t *json,
                             struct content *out)
{
    *out = (struct content){.text = STR("")};
    return !json || json_is_null(json) || reader_content(r, at, json, out);
}

static struct threshold read_threshold(struct fields *f, const char *key)
{
    return (struct threshold){field_get(f, key) != NULL, field_number_or(f, key, 0, 1, 0)};
}

struct thresholds thresholds_read(struct fields *f)
{
    struct thresholds t;

    t.min_confidence = read_threshold(f, "min_confidence");
    t.yes_above = read_threshold(f, "yes_above");
    t.no_below = read_threshold(f, "no_below");
    if (t.yes_above.set && t.no_below.value > t.yes_above.value)
        field_reject(f, "no_below", "must not be more than \"yes_above\"");
    return t;
}

int request_enum_read(struct fields *f, const char *key, const char *const *names)
{
    return 1 + field_choice_or(f, key, names + 1, -1);
}

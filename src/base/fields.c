#include "base/fields.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

struct fields fields_of(const json_t *object, const char *place, enum error_kind kind,
                        struct error *err)
{
    struct fields f = {object, place, kind, err, .ok = !object || json_is_object(object)};

    if (!f.ok)
        error_set(err, kind, "%s must be a JSON object", place);
    return f;
}

void field_reject(struct fields *f, const char *key, const char *problem, ...)
{
    char text[sizeof f->err->message];
    va_list args;

    if (!f->ok)
        return;
    va_start(args, problem);
    vsnprintf(text, sizeof text, problem, args);
    va_end(args);
    error_set(f->err, f->kind, "%s: \"%.120s\" %s", f->place, key, text);
    f->ok = false;
}

static int index_of(const char *name, const char *const *names)
{
    for (int i = 0; names[i]; i++)
        if (strcmp(names[i], name) == 0)
            return i;
    return -1;
}

static void reject_naming(struct fields *f, const char *key, const char *problem,
                          const char *const *names)
{
    char list[sizeof f->err->message] = "none";
    size_t used = 0;

    for (size_t i = 0; names[i] && used < sizeof list; i++)
        used += (size_t)snprintf(list + used, sizeof list - used, "%s%s", i ? ", " : "", names[i]);
    field_reject(f, key, "%s %s", problem, list);
}

void fields_allow(struct fields *f, const char *const *keys)
{
    const char *key;
    json_t *value;

    json_object_foreach ((json_t *)f->object, key, value)
        if (index_of(key, keys) < 0)
            reject_naming(f, key, "is not a known key; the known keys are:", keys);
}

json_t *field_get(const struct fields *f, const char *key)
{
    json_t *value = json_object_get(f->object, key);

    return json_is_null(value) ? NULL : value;
}

static void require(struct fields *f, const char *key)
{
    if (!field_get(f, key))
        field_reject(f, key, "is missing");
}

static json_t *typed(struct fields *f, const char *key, json_type type, const char *wanted)
{
    json_t *value = field_get(f, key);

    if (!value || json_typeof(value) == type)
        return value;
    field_reject(f, key, "must be %s", wanted);
    return NULL;
}

/* Negative unless it is a whole number. As in JSON Schema, 2.0 and 1e3 are whole. From 2^53 on, a
 * real may have been rounded. */
static json_int_t whole_number(const json_t *value)
{
    double real = json_real_value(value);

    if (json_is_integer(value))
        return json_integer_value(value);
    return json_is_real(value) && real == floor(real) && fabs(real) < 0x1p53 ? (json_int_t)real
                                                                             : -1;
}

size_t field_size_or(struct fields *f, const char *key, size_t least, size_t most, size_t absent)
{
    json_t *value = field_get(f, key);
    json_int_t number = whole_number(value);

    if (!value)
        return absent;
    if (number >= 0 && (size_t)number >= least && (size_t)number <= most)
        return (size_t)number;
    field_reject(f, key, "must be a whole number from %zu to %zu", least, most);
    return least;
}

size_t field_size(struct fields *f, const char *key, size_t least, size_t most)
{
    require(f, key);
    return field_size_or(f, key, least, most, least);
}

double field_number_or(struct fields *f, const char *key, double least, double most, double absent)
{
    json_t *value = field_get(f, key);
    double number = json_number_value(value);

    if (!value)
        return absent;
    if (json_is_number(value) && number >= least && number <= most)
        return number;
    field_reject(f, key, "must be a number from %g to %g", least, most);
    return least;
}

double field_number(struct fields *f, const char *key, double least, double most)
{
    require(f, key);
    return field_number_or(f, key, least, most, least);
}

bool field_bool_or(struct fields *f, const char *key, bool absent)
{
    json_t *value = field_get(f, key);

    if (value && !json_is_boolean(value))
        field_reject(f, key, "must be true or false");
    return json_is_boolean(value) ? json_is_true(value) : absent;
}

const char *field_string_or(struct fields *f, const char *key, const char *absent)
{
    json_t *value = typed(f, key, JSON_STRING, "a string");

    if (value && strlen(json_string_value(value)) != json_string_length(value))
        field_reject(f, key, "must not hold a NUL character");
    return value ? json_string_value(value) : absent;
}

const char *field_string(struct fields *f, const char *key)
{
    require(f, key);
    return field_string_or(f, key, "");
}

int field_choice_or(struct fields *f, const char *key, const char *const *names, int absent)
{
    const char *name = field_string_or(f, key, NULL);
    int index = name ? index_of(name, names) : absent;
    char problem[128];

    if (!name || index >= 0)
        return index;
    snprintf(problem, sizeof problem, "is \"%.60s\", but must be one of:", name);
    reject_naming(f, key, problem, names);
    return absent;
}

unsigned field_mask_or(struct fields *f, const char *key, const char *const *names, unsigned absent)
{
    const json_t *list = field_array(f, key);
    unsigned mask = 0;

    for (size_t i = 0; i < json_array_size(list); i++) {
        int index = index_of(json_str(json_array_get(list, i)).data, names);

        if (index < 0)
            reject_naming(f, key, "may hold only names that are one of:", names);
        else
            mask |= 1u << index;
    }
    return list ? mask : absent;
}

json_t *field_object(struct fields *f, const char *key)
{
    return typed(f, key, JSON_OBJECT, "an object");
}

json_t *field_array(struct fields *f, const char *key)
{
    return typed(f, key, JSON_ARRAY, "an array");
}

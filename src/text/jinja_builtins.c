/* Jinja's filters, tests and functions, and the methods of Python's strings and dicts. */
#include "base/mem.h"
#include "text/jinja_state.h"
#include "text/unicode.h"

#include <ctype.h>
#include <stdlib.h>
#include <time.h>

static json_t *argument(const struct jinja_arguments *a, size_t index, json_t *absent)
{
    return index < a->count ? a->values[index] : absent;
}

static json_t *string_from(struct jinja *j, const struct buffer *text)
{
    j->ok = j->ok && buffer_check(text, j->err);
    return jinja_string(j, buffer_str(text));
}

static bool is_ascii(struct str text)
{
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] & 0x80)
            return false;
    return true;
}

static json_t *strip(struct jinja *j, struct str text, const json_t *characters, bool left,
                     bool right)
{
    struct str set = json_is_string(characters) ? json_str(characters) : STR(" \t\n\r\f\v");
    size_t start = 0, end = text.length;

    if (!is_ascii(set) || set.length > 128)
        return jinja_fail(j, "stripping such characters is not supported");
    while (left && start < end && str_has(set, text.data[start]))
        start++;
    while (right && start < end && str_has(set, text.data[end - 1]))
        end--;
    return jinja_string(j, text_between(text, start, end));
}

static json_t *split(struct jinja *j, struct str text, struct str separator)
{
    json_t *parts = jinja_keep(j, json_array());

    if (separator.length == 0)
        return jinja_fail(j, "splitting without a separator is not supported");
    for (const char *at = text.data, *end = at + text.length; j->ok;) {
        const char *found = memmem(at, (size_t)(end - at), separator.data, separator.length);

        jinja_append(j, parts,
                     jinja_string(j, (struct str){at, (size_t)((found ? found : end) - at)}));
        if (!found)
            break;
        at = found + separator.length;
    }
    return parts;
}

static json_t *join(struct jinja *j, json_t *list, struct str separator)
{
    CLEANUP(buffer) struct buffer text = {0};

    for (size_t i = 0; i < json_array_size(list); i++) {
        struct str item = jinja_text(j, json_array_get(list, i));

        if (!jinja_spend(j, 1 + item.length + separator.length))
            break;
        buffer_add(&text, i > 0 ? separator : STR(""));
        buffer_add(&text, item);
    }
    return string_from(j, &text);
}

/* The first `capitals` letters become upper case, and the rest lower. */
static json_t *change_case(struct jinja *j, struct str text, size_t capitals)
{
    CLEANUP(buffer) struct buffer changed = {0};

    if (!is_ascii(text))
        return jinja_fail(j, "changing the case of \"%.*s\" is not supported", STR_BRIEF(text));
    for (size_t i = 0; i < text.length; i++)
        buffer_add_char(&changed, (char)(i < capitals ? toupper : tolower)(text.data[i]));
    return string_from(j, &changed);
}

/* NULL if there is none of that name that takes these arguments. */
static json_t *filter_text(struct jinja *j, struct str name, struct str text,
                           const struct jinja_arguments *a)
{
    json_t *first = argument(a, 0, NULL);

    if (str_is(name, "replace") && a->count == 2)
        return join(j, split(j, text, json_str(first)), jinja_text(j, a->values[1]));
    if (a->count > 1 || (first && !json_is_string(first)))
        return NULL;
    if (str_is(name, "trim") || str_is(name, "strip") || str_is(name, "lstrip") ||
        str_is(name, "rstrip"))
        return strip(j, text, first, name.data[0] != 'r', name.data[0] != 'l');
    if (str_is(name, "split"))
        return split(j, text, json_str(first));
    if (str_is(name, "startswith"))
        return json_boolean(str_starts_with(text, json_str(first)));
    if (str_is(name, "endswith"))
        return json_boolean(str_ends_with(text, json_str(first)));
    if (str_is(name, "lower") || str_is(name, "upper"))
        return change_case(j, text, name.data[0] == 'u' ? SIZE_MAX : 0);
    if (str_is(name, "int") && !first && text.length > 0 && text.length < 10 &&
        strspn(text.data, "0123456789") == text.length)
        return jinja_keep(j, json_integer(strtol(text.data, NULL, 10)));
    if (str_is(name, "capitalize"))
        return change_case(j, text, 1);
    return str_is(name, "string") || str_is(name, "safe") ? jinja_string(j, text) : NULL;
}

static json_t *select_by_attribute(struct jinja *j, json_t *list, const struct jinja_arguments *a,
                                   bool wanted)
{
    json_t *chosen = jinja_keep(j, json_array());

    for (size_t i = 0; j->ok && i < json_array_size(list); i++) {
        json_t *item = json_array_get(list, i), *value = jinja_item(j, item, a->values[0]);
        bool passes = a->count > 1 ? jinja_test(j, json_str(a->values[1]), value,
                                                argument(a, 2, j->undefined))
                                   : jinja_is_true(value);

        if (passes == wanted)
            jinja_append(j, chosen, item);
    }
    return chosen;
}

static json_t *filter_list(struct jinja *j, struct str name, json_t *value,
                           const struct jinja_arguments *a)
{
    if (str_is(name, "list"))
        return jinja_list(j, value);
    if (str_is(name, "length") || str_is(name, "count"))
        return a->count > 0
                   ? NULL
                   : jinja_keep(j, json_integer((json_int_t)json_array_size(jinja_list(j, value))));
    if (str_is(name, "first") || str_is(name, "last"))
        return jinja_item(j, jinja_list(j, value),
                          jinja_keep(j, json_integer(str_is(name, "first") ? 0 : -1)));
    if (str_is(name, "join") && json_is_array(value) && a->count < 2)
        return join(j, value, json_str(argument(a, 0, NULL)));
    if ((str_is(name, "selectattr") || str_is(name, "rejectattr")) && a->count > 0)
        return select_by_attribute(j, json_is_null(value) ? NULL : jinja_list(j, value), a,
                                   str_is(name, "selectattr"));
    return NULL;
}

static bool has_named(const struct jinja_arguments *a)
{
    return a->count > 0 && a->names[a->count - 1].length > 0;
}

json_t *jinja_filter(struct jinja *j, struct str name, json_t *value,
                     const struct jinja_arguments *a)
{
    json_t *result = NULL;

    if (!jinja_spend(j, json_string_length(value) + json_array_size(value)))
        return j->undefined;
    if (str_is(name, "default") && a->count > 0) {
        bool lacking =
            jinja_is_true(argument(a, 1, NULL)) ? !jinja_is_true(value) : value == j->undefined;

        return lacking ? a->values[0] : value;
    }
    if (str_is(name, "get") && json_is_object(value) && a->count > 0) {
        result = jinja_item(j, value, a->values[0]);
        return result == j->undefined ? argument(a, 1, json_null()) : result;
    }
    if (!has_named(a))
        result = filter_list(j, name, value, a);
    if (!has_named(a) && !result && !json_is_array(value) && !json_is_object(value))
        result = filter_text(j, name, jinja_text(j, value), a);
    return result ? result
                  : jinja_fail(j, "this use of \"%.*s\" is not supported", STR_BRIEF(name));
}

bool jinja_test(struct jinja *j, struct str name, json_t *value, json_t *other)
{
    bool has_items = json_is_array(value) || json_is_object(value) || json_is_string(value);
    const struct {
        const char *name;
        bool holds;
    } tests[] = {
        {"defined", value != j->undefined},
        {"undefined", value == j->undefined},
        {"none", json_is_null(value)},
        {"true", json_is_true(value)},
        {"false", json_is_false(value)},
        {"boolean", json_is_boolean(value)},
        {"integer", json_is_integer(value)},
        {"number", json_is_integer(value) || json_is_boolean(value)},
        {"string", json_is_string(value)},
        {"mapping", json_is_object(value) && !json_object_get(value, JINJA_NAMESPACE)},
        {"iterable", has_items || value == j->undefined},
        {"sequence", has_items || value == j->undefined},
    };

    for (size_t i = 0; i < COUNT_OF(tests); i++)
        if (str_is(name, tests[i].name))
            return tests[i].holds;
    if (str_is(name, "equalto") || str_is(name, "eq") || str_is(name, "=="))
        return json_is_true(jinja_operate(j, STR("=="), value, other));
    jinja_fail(j, "the test \"%.*s\" is not supported", STR_BRIEF(name));
    return false;
}

/* A prompt that changed each day would change the answers. Llama 3's template has this date too. */
static json_t *fixed_date(struct jinja *j, const json_t *format)
{
    const struct tm day = {
        .tm_year = 124, .tm_mon = 6, .tm_mday = 26, .tm_wday = 5, .tm_yday = 207};
    char text[256];

    return jinja_string(
        j, (struct str){text, strftime(text, sizeof text, json_str(format).data, &day)});
}

static json_t *range(struct jinja *j, const struct jinja_arguments *a)
{
    json_t *list = jinja_keep(j, json_array());
    json_int_t end = json_integer_value(a->values[a->count > 1]);
    json_int_t step = a->count > 2 ? json_integer_value(a->values[2]) : 1;

    for (json_int_t i = a->count > 1 ? json_integer_value(a->values[0]) : 0;
         j->ok && (step < 0 ? i > end : i < end); i += step)
        jinja_append(j, list, jinja_keep(j, json_integer(i)));
    return list;
}

bool jinja_has_function(struct str name)
{
    return str_is(name, "strftime_now") || str_is(name, "raise_exception");
}

json_t *jinja_function(struct jinja *j, struct str name, const struct jinja_arguments *a)
{
    if (str_is(name, "namespace") && (a->count == 0 || a->names[0].length > 0)) {
        json_t *namespace = jinja_keep(j, json_object());

        jinja_set(j, namespace, STR(JINJA_NAMESPACE), json_true());
        for (size_t i = 0; i < a->count; i++)
            jinja_set(j, namespace, a->names[i], a->values[i]);
        return namespace;
    }
    if (str_is(name, "range") && a->count > 0)
        return range(j, a);
    if (str_is(name, "strftime_now") && a->count > 0)
        return fixed_date(j, a->values[0]);
    if (str_is(name, "raise_exception") && a->count > 0)
        return jinja_fail(j, "it says: %.*s", STR_BRIEF(json_str(a->values[0])));
    return jinja_fail(j, "the function \"%.*s\" is not supported", STR_BRIEF(name));
}
